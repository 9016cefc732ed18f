from playwright.sync_api import expect

from tests.browser.checks import assert_accessible, assert_fits_a_phone
from tests.support.tallies import tallied


def test_moving_the_budget_moves_the_answer_and_a_policy_puts_it_in_force(site, page):
    site.post("claims", [{"agent": "budgeted", **row} for row in tallied((0.7, 35, 50), (0.9, 150, 150))])
    site.settle()
    page.goto("/decisions?agent=budgeted")
    finding = page.locator("#answering")
    expect(finding).to_contain_text("it answers 75% of cases, and at most 5% of those are wrong")
    page.get_by_role("slider").fill("0.2")
    expect(finding).to_contain_text("it answers 100% of cases, and at most 20% of those are wrong")
    assert "max_error=0.2" in page.url
    assert_accessible(page)
    assert_fits_a_phone(page)

    case = {"agent": "budgeted", "confidence": 0.7}
    assert site.post("decide", case)["action"] == "abstain"
    page.get_by_role("link", name="Policy", exact=True).click()
    page.get_by_label("Budget", exact=True).fill("0.2")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("The policy is saved.")).to_be_visible()
    assert site.post("decide", case)["action"] == "answer"


def test_a_tried_budget_is_saved_and_a_hold_stops_the_answering(site, page):
    site.post("claims", [{"agent": "stopped", **row} for row in tallied((0.7, 35, 50), (0.9, 150, 150))])
    site.settle()
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/decisions?agent=stopped")
    percent = page.get_by_label("Budget, in percent")
    percent.fill("3")
    page.get_by_role("slider").fill("0.2")
    expect(percent).to_have_value("20")
    page.get_by_role("button", name="Save this budget").click()
    expect(page.get_by_text("The budget in force is 20%")).to_be_visible()
    case = {"agent": "stopped", "confidence": 0.7}
    assert site.post("decide", case)["action"] == "answer"

    page.get_by_role("button", name="Hold", exact=True).click()
    expect(page.locator("#holds")).to_contain_text("stopped is on hold")
    assert site.post("decide", case)["reason"] == "held"
    assert_accessible(page)
    assert_fits_a_phone(page)
    page.get_by_role("button", name="Lift hold").click()
    expect(page.locator("#holds")).to_be_hidden()
    assert site.post("decide", case)["action"] == "answer"


def test_a_long_label_wraps_on_a_phone(page):
    page.goto("/decisions?agent=demo/calibrated")
    assert_fits_a_phone(page)
    long, short = (
        page.locator(f'td[data-label="{label}"]').first.bounding_box()["height"]
        for label in ("Answers alone from", "Budget")
    )
    assert long > 1.5 * short
