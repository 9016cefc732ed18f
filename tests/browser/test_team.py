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


def create_key_form(page, name):
    page.goto("/keys")
    page.get_by_label("Name", exact=True).fill(name)
    return page.get_by_role("button", name="Create key")


def test_a_double_click_shows_one_key_and_a_reload_makes_no_other(page):
    create_key_form(page, "clicked-twice").dblclick(delay=20)
    expect(page.locator("#issued pre")).to_contain_text("cs_")
    prefix = page.locator("#issued pre").inner_text()[:11]

    page.reload()
    expect(page.get_by_role("status").filter(has_text=prefix)).to_contain_text("shown only once")
    expect(page.get_by_role("row").filter(has_text="clicked-twice")).to_have_count(1)
    assert_accessible(page)
    assert_fits_a_phone(page)


def test_someone_whose_first_response_was_lost_is_told_of_the_key(page):
    button = create_key_form(page, "response-lost")
    button.evaluate("({ form }) => fetch(form.action, { method: 'POST', body: new FormData(form) })")
    button.click()
    expect(page.get_by_role("status").filter(has_text="response-lost")).to_contain_text("revoke that key")
    expect(page.get_by_role("row").filter(has_text="response-lost")).to_have_count(1)


def test_a_comment_keeps_its_token_through_a_live_update(page, site):
    page.goto(f"/alerts/{site.every('alerts')[0]['id']}")
    comments = page.get_by_role("listitem").filter(has_text="Sent twice")
    box, button = page.get_by_label("Add a comment"), page.get_by_role("button", name="Comment")
    box.fill("Sent twice")
    # Its action is read as an attribute, since the form has a control of that name.
    button.evaluate(
        "b => fetch(b.form.getAttribute('action'), { method: 'POST', body: new FormData(b.form, b) })"
    )
    expect(comments).to_have_count(1)
    button.click()
    expect(page.get_by_text("already sent")).to_be_visible()
    expect(comments).to_have_count(1)
