from playwright.sync_api import expect

from tests.browser.checks import assert_accessible


def test_from_the_rates_to_a_transcript_and_through_the_queue_by_keyboard(page, site):
    said = "BOT: I think it is $45. Parking is $3. Lunch is $9.\nUSER: Fine."
    site.post("calls", {"agent": "phone/desk", "id": "first-call", "goal": "It is $45.", "transcript": said})
    page.goto("/calls?agent=phone%2Fdesk")
    expect(page.locator(".chart .point")).to_have_count(2)
    assert_accessible(page)

    page.get_by_role("link", name="first-call").click()
    expect(page.locator(".transcript mark.bad")).to_have_text(["$3", "$9"])
    assert_accessible(page)

    page.goto("/calls/review?agent=phone%2Fdesk")
    page.keyboard.press("i")
    expect(page.locator(".finding")).to_contain_text("1 flagged value waits")
    assert_accessible(page)
    page.keyboard.press("t")
    expect(page.locator(".finding")).to_contain_text("n=2")
