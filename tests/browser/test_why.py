from playwright.sync_api import expect

from tests.browser.checks import assert_accessible, assert_fits_a_phone
from tests.support.tallies import tallied


def test_from_an_alert_to_a_failed_claim_and_its_correction(page, site):
    agent = "why/inverted"
    rows = tallied((0.6, 36, 40), (0.9, 8, 40))
    site.post("claims", [row | {"agent": agent, "id": f"case-{at}"} for at, row in enumerate(rows)])
    [alert] = site.settle().get("alerts", agent=agent)["results"]

    page.goto(f"/alerts/{alert['id']}")
    page.get_by_role("link", name="See these claims").click()
    expect(page.locator(".finding")).to_contain_text("40 scored claims stated at 0.90")
    first = page.locator("#claims tbody tr").first
    expect(first).to_contain_text("Failed")
    assert_accessible(page)
    claim_id = first.get_by_role("link").inner_text()
    first.get_by_role("link").click()

    page.get_by_label("Reason").fill("The scorer timed out.")
    page.get_by_role("button", name="Held").click()
    expect(page.locator("#standing")).to_contain_text("Held")
    expect(page.locator("#history li")).to_contain_text(["The scorer timed out.", "Failed"])
    assert_fits_a_phone(page)
    assert_accessible(page)
    assert site.get("claims", agent=agent, id=claim_id)["results"][0]["outcome"] == 1
    assert site.settle().get("report", agent=agent)["hold_rate"] == 45 / 80


def test_the_panels_are_accessible_and_fit_a_phone(page):
    """Light and wide, then dark and narrow, by turns: an axe-core run takes most of a second."""
    addresses = [
        "/why?agent=demo/class-mix",
        "/why?agent=demo/overconfident&show=slices",
        "/why?agent=demo/flat&show=signals",
        "/why?agent=demo/inverted&show=views",
        "/why?agent=demo/overconfident&show=unchecked",
        "/compare",
    ]
    wide = page.viewport_size
    for turn, address in enumerate(addresses):
        page.set_viewport_size(wide)
        page.emulate_media(color_scheme="dark" if turn % 2 else "light")
        page.goto(address)
        expect(page.locator("#finding")).to_be_visible()
        checks = [assert_accessible, assert_fits_a_phone]
        for check in reversed(checks) if turn % 2 else checks:
            check(page)
