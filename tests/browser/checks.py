"""What any page must pass."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.services import wait_for

PHONE = {"width": 360, "height": 740}


def wait_for_charts(page):
    # A page that is still loading has neither all its charts nor what its scripts add.
    page.wait_for_load_state()
    expect(page.locator(".plot:not([data-drawn])")).to_have_count(0)


def assert_accessible(page):
    wait_for_charts(page)
    violations = Axe().run(page).response["violations"]
    found = [
        f"{violation['id']}: {node['html'][:200]} {node['failureSummary']}"
        for violation in violations
        for node in violation["nodes"]
    ]
    assert not found, "\n".join([page.url, *found])


def assert_fits_a_phone(page):
    """Leaves the page at phone width."""
    page.set_viewport_size(PHONE)
    # Charts take a moment to follow. The test polls from outside, as the page's policy forbids eval.
    wait_for(
        lambda: page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "the page to fit", 20
    )
