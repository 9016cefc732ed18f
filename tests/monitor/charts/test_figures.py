import json
import re
import subprocess
import sys
from datetime import UTC, datetime
from xml.etree import ElementTree

import numpy as np
import plotly.graph_objects as go
import pytest

from monitor.charts.embed import chart_html
from monitor.charts.histogram import confidence_histogram
from monitor.charts.reliability import compared_curves, reliability_diagram
from monitor.charts.sparkline import small_curve
from monitor.charts.trend import gap_over_time
from monitor.core.times import to_microseconds
from monitor.reporting.build import build_report
from monitor.stats.series import Series
from tests.support.shared import ROOT

DAY = 86_400_000_000
START = to_microseconds(datetime(2026, 3, 1, tzinfo=UTC))


def report_of(*groups, bins="standard", words=None):
    """Groups are (confidence, held, n), with a day as a fourth where time matters."""
    rows = [(c, i < held, day[0] if day else 0) for c, held, n, *day in groups for i in range(n)]
    confidence, outcome, days = np.array(rows, dtype=float).reshape(-1, 3).T
    order = np.random.default_rng(0).permutation(len(rows)).astype(np.int32)
    series = Series.ordered(START + days.astype(np.int64) * DAY, order, confidence, outcome)
    counts = dict.fromkeys(["pending", "unchecked", "abstained", "excluded"], 0)
    counts |= {"claims": len(rows), "resolved": len(rows)}
    return build_report("bot", None, counts, series, words or {}, bins)


def trace(figure, name):
    [found] = [one for one in figure["data"] if one["name"] == name]
    return found


INVERTED = [(0.3, 40, 60, 0), (0.6, 40, 60, 5), (0.9, 10, 60, 9)]
WORDS = {0.3: "low", 0.6: "medium", 0.9: "high"}


@pytest.mark.parametrize("groups", [[], [(1.0, 1, 1)], [(0.0, 0, 3)], INVERTED])
def test_figures_follow_plotlys_schema_and_name_real_colours(groups):
    report = report_of(*groups, words=WORDS)
    stylesheet = (ROOT / "monitor/static/monitor/site.css").read_text()
    for figure in (
        reliability_diagram(report, lambda one: "/claims"),
        compared_curves([(str(index), report["bins"]) for index in range(9)]),
        gap_over_time(report, datetime(2026, 3, 4, tzinfo=UTC)),
        confidence_histogram(report),
    ):
        assert len(go.Figure(figure).data) == len(figure["data"])
        for variable in re.findall(r"var\((--[\w-]+)\)", json.dumps(figure, allow_nan=False)):
            assert f"{variable}:" in stylesheet


@pytest.mark.slow
def test_building_figures_imports_neither_plotly_nor_django():
    modules = ", ".join(f"monitor.charts.{name}" for name in ("reliability", "trend", "embed", "bundle"))
    code = f"import sys, {modules}; print(sorted({{'plotly', 'django'}} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "[]"


def test_an_empty_bin_has_no_dot():
    report = report_of((0.2, 0, 1), (0.8, 1, 1), (0.9, 1, 1), bins="10")
    dots = trace(reliability_diagram(report), "Hold rate")
    assert (dots["x"], dots["y"]) == ([0.2, 0.8, 0.9], [0, 1, 1])
    assert small_curve(report["bins"]).count("h0") == 3


def test_a_small_bin_is_shown_but_left_off_the_line():
    report = report_of((0.5, 25, 50), (0.7, 0, 1), (0.9, 45, 50))
    figure = reliability_diagram(report)
    assert (trace(figure, "")["x"], trace(figure, "Few outcomes")["x"]) == ([0.5, 0.9], [0.7])
    assert [one["x"] for one in compared_curves([("bot", report["bins"])])["data"][1:]] == [[0.5, 0.9], [0.7]]


def test_three_of_three_has_a_whisker_and_its_count():
    figure = reliability_diagram(report_of((0.9, 3, 3)))
    assert trace(figure, "Hold rate")["error_y"]["arrayminus"] == [pytest.approx(1 - 0.4385, abs=1e-4)]
    assert trace(figure, "Outcomes")["text"] == ["3"]


def test_inverted_bins_differ_in_shape_and_words_stay_on_the_axis():
    report = report_of(*INVERTED, words=WORDS)
    figure = reliability_diagram(report, lambda one: f"/{one['label']}")
    inverted = trace(figure, "Inverted")
    assert (inverted["x"], inverted["meta"]["links"]) == ([0.9], ["/High"])
    assert inverted["marker"]["symbol"] != trace(figure, "Hold rate")["marker"]["symbol"]
    assert figure["layout"]["xaxis"]["ticktext"] == ["Low<br>0.30", "Medium<br>0.60", "High<br>0.90"]
    assert "inverted" in [part.get("class") for part in ElementTree.fromstring(small_curve(report["bins"]))]


def test_axes_zoom_to_the_data_and_keep_every_interval_in_view():
    report = report_of((0.9, 800, 1000), (0.99, 950, 1000))
    layout = reliability_diagram(report)["layout"]
    lowest = min(one["ci"][0] for one in report["bins"] if one["n"])
    assert 0.85 < layout["xaxis"]["range"][0] < 0.9
    assert 0.7 < layout["yaxis"]["range"][0] < lowest
    assert layout["yaxis"]["range"][1] > 0.99


def test_a_day_with_no_outcomes_breaks_the_line_and_the_band():
    figure = gap_over_time(report_of(*[(0.9, 20, 30, day) for day in (0, 1, 2, 4, 5, 6, 8)]))
    gaps = trace(figure, "Gap")
    assert [day for day, gap in enumerate(gaps["y"]) if gap is None] == [3, 7]
    assert gaps["connectgaps"] is False
    assert "2026-03-04 00:00:00" not in trace(figure, "95% interval")["x"]
    assert [day for day, reach in enumerate(gaps["error_y"]["array"]) if reach] == [8]


def test_a_drift_is_marked_and_only_a_clear_trend_is_drawn():
    steady = gap_over_time(report_of(*[(0.9, 90, 100, day) for day in range(10)]))
    drifted = gap_over_time(report_of(*[(0.9, 90 if day < 6 else 50, 100, day) for day in range(10)]))
    assert "Fitted line" not in json.dumps(steady)
    assert "Drift began" not in json.dumps(steady)
    sliding = gap_over_time(report_of(*[(0.9, 900 - 5 * day, 1000, day) for day in range(10)]))
    assert trace(sliding, "Fitted line")["y"] == pytest.approx([0, 4.5], abs=0.01)
    assert "Fitted line" not in json.dumps(drifted)
    assert drifted["layout"]["annotations"][-1]["x"][:10] in ("2026-03-06", "2026-03-07")


def test_users_text_stays_text():
    name = "</script><!--<a href=x> & %{y}"
    figure = compared_curves([(name, report_of((0.9, 3, 3))["bins"])])
    assert figure["data"][1]["name"] == "&lt;/script&gt;&lt;!--&lt;a href=x&gt; &amp; %&#123;y}"
    figure["layout"]["meta"] = name
    markup = chart_html(figure, name)
    assert markup.count("</script>") == 1
    assert "<!--" not in markup
    assert json.loads(re.search(r'json">(.*)</script>', markup)[1]) == figure
