import re
from urllib.parse import parse_qs, urlencode, urlsplit

from playwright.sync_api import expect

from tests.browser.checks import assert_accessible, assert_fits_a_phone, wait_for_charts
from tests.support.services import wait_for

DRAWN_POINTS = """plot => [...plot.querySelectorAll(".scatterlayer .point")]
    .map(point => [point.__data__.x, point.__data__.y]).sort((a, b) => a[0] - b[0])"""


def claims(agent, confidence, held, n, **fields):
    return [{"agent": agent, "confidence": confidence, "outcome": i < held, **fields} for i in range(n)]


def test_a_reader_opens_an_agent_reads_its_points_and_follows_one(page, site):
    page.goto("/")
    page.get_by_role("link", name="demo/overconfident", exact=True).click()
    page.wait_for_url("/agent?*")
    wait_for_charts(page)

    diagram = page.locator("#reliability .plot")
    bins = [one for one in site.get("report", agent="demo/overconfident")["bins"] if one["n"]]
    assert len(bins) > 3
    assert diagram.evaluate(DRAWN_POINTS) == [[one["mean_confidence"], one["hold_rate"]] for one in bins]
    assert_accessible(page)

    diagram.hover()
    with page.expect_download() as picture:
        diagram.locator(".modebar-btn").first.click()
    assert picture.value.path().read_bytes().startswith(b"\x89PNG")
    assert page.locator(".plotly-notifier").count() == 0

    light = diagram.locator(".point").first.evaluate("point => point.style.fill")
    page.emulate_media(color_scheme="dark")
    expect(diagram.locator(".point").first).not_to_have_css("fill", light)
    assert_fits_a_phone(page)
    assert_accessible(page)

    dot = diagram.locator(".scatterlayer .point").first
    dot.hover(force=True)
    expect(diagram.locator(".hovertext")).to_contain_text(f"n={bins[0]['n']:,}")
    dot.click(force=True)
    page.wait_for_url(re.compile("min_confidence"))
    query = parse_qs(urlsplit(page.url).query)
    assert query["agent"] == ["demo/overconfident"]
    assert float(query["min_confidence"][0]) == bins[0]["low"]
    assert float(query["max_confidence"][0]) == bins[0]["high"]


def test_the_overview_is_searched_by_keyboard_and_follows_new_data(page, site):
    page.clock.install()
    page.goto("/")
    assert_accessible(page)
    page.keyboard.press("/")
    page.keyboard.type("latecomer")
    expect(page.locator("#no-match")).to_contain_text("latecomer")
    assert page.url.endswith("?q=latecomer")

    site.post("claims", claims("latecomer", 0.9, 12, 30))
    site.settle()
    page.clock.fast_forward(60_000)
    expect(page.locator("#agents tbody tr")).to_contain_text(["Overconfident"])
    expect(page.get_by_role("searchbox")).to_be_focused()
    expect(page.get_by_role("searchbox")).to_have_value("latecomer")

    page.get_by_role("searchbox").fill("")
    expect(page.locator("#agents")).to_contain_text("demo/flat")
    page.emulate_media(color_scheme="dark")
    assert_fits_a_phone(page)
    assert_accessible(page)


def test_names_stay_text_days_stay_put_and_a_refresh_keeps_the_readers_place(new_admin_page, site):
    agent, marked_up = "<script>alert(1)</script> a&b", "<a href=x>link</a> &amp; %{x}"
    site.post(
        "claims",
        claims(agent, 0.9, 20, 30, claimed_at="2026-03-04T01:00:00Z", **{"class": marked_up})
        + claims(agent, 0.6, 20, 30, claimed_at="2026-03-12T01:00:00Z", **{"class": "var(--ink)"}),
    )
    site.settle()
    page = new_admin_page(timezone_id="America/Los_Angeles")
    page.clock.install()
    page.goto("/agent?" + urlencode({"agent": agent}))
    wait_for_charts(page)

    expect(page.locator("h1")).to_have_text(agent)
    expect(page.locator("#classes .legendtext")).to_have_text([marked_up, "var(--ink)"])
    assert page.locator(".plot svg a").count() == 0
    trend = page.locator("#history .plot").first
    expect(trend).to_contain_text("UTC")
    first_day = trend.evaluate("plot => new Date(plot.querySelector('.point').__data__.x).toISOString()")
    assert first_day == "2026-03-04T00:00:00.000Z"

    page.get_by_text("Table of periods").click()
    page.locator("#dates summary").click()
    page.get_by_label("From (UTC)").fill("2026-01-01")
    site.post("claims", claims(agent, 0.3, 3, 10, claimed_at="2026-03-08", **{"class": marked_up}))
    site.settle()
    page.clock.fast_forward(60_000)
    expect(page.locator("#reliability .scatterlayer .point")).to_have_count(3)
    expect(page.locator("#history details")).to_have_attribute("open", "")
    expect(page.get_by_label("From (UTC)")).to_have_value("2026-01-01")


def test_a_page_says_when_it_has_stopped_updating(page):
    page.clock.install()
    page.goto("/")
    page.context.clear_cookies()

    def paused():
        page.clock.fast_forward(60_000)
        return page.locator("#live-paused").is_visible()

    assert wait_for(paused, "the notice")


def test_the_api_reference_works_under_the_security_policy(page):
    page.goto("/api/docs")
    page.locator(".opblock-summary", has_text="/api/v1/report").click()
    expect(page.get_by_role("button", name="Try it out")).to_be_visible()
