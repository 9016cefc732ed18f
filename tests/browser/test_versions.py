from playwright.sync_api import expect

from tests.browser.checks import assert_accessible, assert_fits_a_phone
from tests.support.tallies import tallied


def test_a_worse_canary_leads_from_the_pooled_page_to_a_claim_that_broke(page):
    page.goto("/agent?agent=demo/versioned")
    expect(page.locator("#pooling")).to_contain_text("This page pools 3 versions")
    page.get_by_role("link", name="See each version").click()
    expect(page.locator("#finding")).to_contain_text(
        "Version v3 is worse than v2. They were compared on the 400"
    )
    assert_accessible(page)
    assert_fits_a_phone(page)
    page.get_by_text("Broke:").click()
    page.locator("#paired details[open] tbody a").nth(1).click()
    page.locator("#claims tbody a").first.click()
    expect(page.locator(".facts").get_by_role("link", name="v3", exact=True)).to_be_visible()
    expect(page.locator("#standing")).to_contain_text("Failed")


def test_a_picked_version_survives_tabs_the_slider_and_live_updates(site, page):
    name, rows = "<img src=x> & v2", tallied((0.7, 35, 50), (0.9, 150, 150))
    site.post("claims", [{"agent": "released", "version": "v1", **row} for row in rows])
    site.post("claims", [{"agent": "released", "version": name, **row} for row in rows[-3:]])
    site.settle()
    page.goto("/agent?agent=released")
    page.get_by_label("Version", exact=True).select_option(name)
    expect(page.locator("#version")).to_have_text(f"version {name}")
    page.get_by_role("link", name="Decisions", exact=True).click()
    expect(page.locator("#earning")).to_contain_text(f"--agent-version '{name}'")
    assert_accessible(page)
    page.get_by_role("slider").fill("0.1")
    expect(page.locator("#answering")).to_contain_text(
        "has no threshold of its own at an error budget of 10%"
    )
    site.post("claims", [{"agent": "released", "version": name, **row} for row in tallied((0.9, 90, 90))])
    expect(page.locator("#answering")).to_contain_text("on 93 outcomes")
    expect(page.locator("#earning")).to_be_hidden()
    assert_fits_a_phone(page)
