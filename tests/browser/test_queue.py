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
