"""The team pages, in Chromium."""

from playwright.sync_api import expect

from tests.browser.checks import assert_accessible, assert_fits_a_phone
from tests.support.receivers import SlackReceiver
from tests.support.team import PASSWORD
from tests.support.timeline import MILD


def test_invite_a_colleague_add_a_channel_test_it_and_acknowledge_an_alert(page, new_page, site):
    page.goto("/people")
    page.get_by_label("Email or name").fill("grace@example.com")
    page.get_by_role("button", name="Create invitation").click()
    link = page.locator("#issued code").inner_text()
    assert_accessible(page)

    grace = new_page()
    grace.goto(link)
    grace.get_by_label("New password", exact=True).fill(PASSWORD)
    grace.get_by_label("New password, again").fill(PASSWORD)
    grace.get_by_role("button", name="Join").click()
    expect(grace.get_by_role("heading", name="Overview")).to_be_visible()

    with SlackReceiver() as slack:
        page.get_by_role("link", name="Channels").click()
        page.get_by_role("link", name="Add a channel").first.click()
        page.get_by_label("Webhook URL").fill(slack.url)
        page.get_by_label("agent").first.fill("first-day")
        page.get_by_role("button", name="Add channel").click()
        page.get_by_role("button", name="Send a test").click()
        expect(page.get_by_text("The test was delivered")).to_be_visible()

        site.post("claims", [claim | {"agent": "first-day"} for claim in MILD])
        assert "first-day" in str(slack.wait_for(2, timeout=90)[1])

    (alert,) = site.every("alerts", agent="first-day")
    grace.goto(f"/alerts/{alert['id']}")
    grace.get_by_role("button", name="Acknowledge").click()
    expect(grace.get_by_role("listitem").filter(has_text="Acknowledged")).to_contain_text("grace@example.com")

    page.get_by_role("link", name="Audit log").click()
    expect(page.get_by_role("row").filter(has_text="Person invited")).to_contain_text("grace@example.com")
    assert_fits_a_phone(page)
