from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.browser.checks import assert_accessible, assert_fits_a_phone
from tests.support.tallies import tallied

AGENT = "filtered"


def test_filters_are_chosen_one_by_one_and_outlast_tabs_fields_and_a_mistake(page, site, faults):
    now = datetime.now(UTC)
    groups = [(2, "a", "v2", "eu", 11), (3, "a", "v2", "us", 13), (3, "b", "v2", "eu", 17)]
    groups += [(3, "a", "v1", "eu", 19), (20, "a", "v2", "eu", 23)]
    for days, class_name, version, region, n in groups:
        shared = {"agent": AGENT, "class": class_name, "version": version, "tags": {"region": region}}
        when = {"claimed_at": (now - timedelta(days=days)).isoformat()}
        site.post("claims", [row | shared | when for row in tallied((0.9, 5, n))])
    site.settle()
    page.goto(f"/claims?agent={AGENT}")
    bar, tabs = page.get_by_role("group", name="Filters"), page.locator("nav.tabs")

    def shows(n):
        expect(page.locator(".finding")).to_contain_text(f"{n} claims")
        page.wait_for_load_state()

    bar.get_by_role("link", name="7 days").click()
    shows(60)
    bar.locator("#class-picker").select_option("a")
    shows(43)
    bar.locator("select[name=version]").select_option("v2")
    shows(24)
    bar.get_by_text("Add a tag").click()
    expect(bar.get_by_role("button", name="eu", exact=True)).to_be_visible()
    page.emulate_media(color_scheme="dark")
    assert_fits_a_phone(page)
    assert_accessible(page)
    bar.get_by_role("button", name="eu", exact=True).click()
    shows(11)

    since = f"{now - timedelta(days=30):%Y-%m-%d} 14:30"
    bar.locator("#dates summary").click()
    bar.get_by_label("From (UTC)").fill(since)
    bar.get_by_label("Before (UTC)").fill("soon")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("until: must be")
    assert "400" in faults.pop()
    bar.locator("#dates summary").click()
    bar.get_by_label("Before (UTC)").fill("")
    page.keyboard.press("Enter")
    shows(34)

    with page.expect_navigation():
        tabs.get_by_role("link", name="Calibration").click()
    with page.expect_navigation():
        page.get_by_role("combobox", name="Bins").select_option("q10")
    for tab in ("Why", "Decisions", "Claims"):
        with page.expect_navigation():
            tabs.get_by_role("link", name=tab).click()
        expect(bar).to_contain_text(f"Since {since}")
    shows(34)
    bar.get_by_role("link", name="Remove the tag region:eu").click()
    shows(47)
    bar.get_by_role("link", name="Clear").click()
    expect(bar.get_by_role("link", name="All time")).to_have_attribute("aria-current", "true")
