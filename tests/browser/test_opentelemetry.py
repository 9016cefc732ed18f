from playwright.sync_api import expect

from tests.browser.checks import assert_accessible, assert_fits_a_phone
from tests.support.otlp import span, traces


def test_from_a_span_that_was_ignored_to_a_claim(page, site):
    def export(number):
        output = {"output.value": '{"confidence": 0.8}', "a.very.long.attribute." + "name" * 20: 1}
        site.api.post("/v1/traces", json=traces(span(number, output), service="traced")).raise_for_status()

    page.goto("/opentelemetry")
    expect(page.locator("#arrivals")).to_contain_text("Nothing yet")
    page.get_by_label("Confidence").fill("output.value.confidence")
    export(1)
    expect(page.locator("#arrivals")).to_contain_text("It has output.value.confidence, which could be set")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    export(2)
    page.reload()
    expect(page.locator("#arrivals")).to_contain_text("A claim of traced")
    page.get_by_text("Its attributes").first.click()
    assert_accessible(page)
    assert_fits_a_phone(page)
