import re
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.browser.checks import assert_accessible, assert_fits_a_phone

AGENT = "queue/sampled"
SETUP = f"""
from monitor.accounts import one_time_links
from monitor.models.access import Purpose, User
from django.utils import timezone
from tests.support.sampling import start_sampling
start_sampling({AGENT!r}, sample_rate=1)
colleague = User.objects.create(username="second reviewer", role="member")
print(one_time_links.issue(colleague, Purpose.SIGN_IN, timezone.now()))
"""
PRESS_AT_ONCE = """keys => keys.forEach(
    key => document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true})))"""


def press(page, key):
    """Press a key, and return the id of the claim that was showing."""
    shown = page.locator("#current h2").all_inner_texts()
    with page.expect_navigation():
        page.keyboard.press(key)
    return "".join(shown)


def test_two_people_review_the_sample_by_keyboard(page, new_page, site):
    token = site.manage("shell", "-c", SETUP).stdout.split()[-1]
    site.post("claims", [{"agent": AGENT, "id": f"case-{at}", "confidence": 0.9} for at in range(4)])
    other = new_page(viewport={"width": 390, "height": 800})
    other.goto(f"/sign-in/{token}")
    for each in (page, other):
        each.goto(f"/queue?{urlencode({'agent': AGENT})}")
    assert_accessible(page)
    assert_fits_a_phone(other)

    expected = {press(page, "h"): ("resolved", 1), press(other, "h"): ("resolved", 0)}
    # The second reviewer takes theirs back, and marks it failed.
    press(other, "z")
    press(other, "f")
    expected[press(page, "n")] = ("unchecked", None)
    expect(page.get_by_role("heading", name="Other reviewers have the rest")).to_be_visible()
    expected[press(other, "f")] = ("resolved", 0)

    expect(other.locator("#left")).to_contain_text("4 of 4 reviewed today")
    stored = {claim["id"]: (claim["status"], claim["outcome"]) for claim in site.every("claims", agent=AGENT)}
    assert stored == expected


def open_queue(page, site, agent, claims):
    site.post("claims", [{"agent": agent, "id": f"case-{at}", "confidence": 0.87} for at in range(claims)])
    page.goto(f"/queue?{urlencode({'agent': agent})}")
    return lambda: [(claim["status"], claim["outcome"]) for claim in site.every("claims", agent=agent)]


def test_pending_claims_are_worked_by_keyboard_alone(page, site):
    stored = open_queue(page, site, "queue/keys", 4)
    reason = page.get_by_label("Reason")
    page.keyboard.press("r")
    page.keyboard.type("half fine")
    assert press(page, "Enter") == "case-0"
    expect(page.get_by_text("Your reason is saved")).to_be_visible()
    expect(reason).to_have_value("half fine")
    assert stored()[0] == ("pending", None)
    assert_accessible(page)

    page.keyboard.press("r")
    expect(reason).to_be_focused()
    page.keyboard.press("Escape")
    # The second claim is marked held by mistake, made pending again, and marked failed.
    assert [press(page, key) for key in "hhzu"] == ["case-0", "case-1", "case-2", "case-1"]
    assert stored()[:2] == [("resolved", 1), ("pending", None)]
    assert [press(page, key) for key in "fns"] == ["case-1", "case-2", "case-3"]
    expect(page.get_by_role("heading", name="That is the end of the queue")).to_be_visible()
    assert stored() == [("resolved", 1), ("resolved", 0), ("unchecked", None), ("pending", None)]
    page.goto("/claims?agent=queue/keys")
    page.get_by_role("link", name="case-0").click()
    expect(page.locator("#history li")).to_have_text([re.compile("Held.*half fine", re.S)])


def test_a_second_key_going_back_and_a_typed_score_do_what_was_meant(page, site, faults):
    stored = open_queue(page, site, "queue/slips", 3)
    with page.expect_navigation():
        page.evaluate(PRESS_AT_ONCE, ["h", "f"])
    assert stored()[:2] == [("resolved", 1), ("pending", None)]

    page.go_back()
    shown = press(page, "f")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert stored()[int(shown[-1])] == ("resolved", 0)

    page.get_by_text("A partial score").click()
    page.get_by_label("Score").fill("0.4")
    page.keyboard.press("Escape")
    shown = press(page, "h")
    expect(page.get_by_text("You typed a score")).to_be_visible()
    assert "400" in faults.pop()
    assert "0.87" not in page.content()
    page.get_by_label("Score").focus()
    press(page, "Enter")
    assert stored()[int(shown[-1])] == ("resolved", 0.4)
