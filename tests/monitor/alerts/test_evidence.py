"""Which claims and which comparison an inversion alert quotes."""

import re

import numpy as np
import pytest

from monitor.alerts import actions
from monitor.alerts.evidence import span_of
from monitor.models.alerts import Alert
from tests.support.records import fresh_report, refresh_all
from tests.support.timeline import drawn, healthy, inverted

SPREAD = (0.55, 0.65, 0.75, 0.82, 0.87, 0.92, 0.97)


def collapsed(confidence):
    return np.where(confidence > 0.9, 0.3, confidence)


@pytest.mark.parametrize("seed", range(6))
def test_an_alert_names_the_comparison_that_the_report_on_its_claims_names(time, seed):
    time.post_history(drawn(400, inverted, seed, SPREAD)).look()
    alert = Alert.objects.get(kind="inversion", state="open")
    report = fresh_report(alert.segment, **span_of(alert).parameters)
    assert span_of(alert).n == report["counts"]["resolved"] > 300
    assert alert.evidence["contrast"] == report["ordering"]["contrast"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.one_database
def test_a_recent_collapse_is_quoted_from_its_onset(time, seed):
    time.post_history(drawn(3000, healthy, seed, SPREAD))
    began = time.wait(hours=1).now
    while not Alert.objects.filter(kind="inversion").exclude(severity="notice").exists():
        time.wait(minutes=1).post(drawn(25, collapsed, time.sent["bot"], SPREAD)).look()
    alert = Alert.objects.get(kind="inversion", state="open")
    sides, span = alert.evidence["contrast"], span_of(alert)
    assert sides["higher"]["ci"][1] < sides["lower"]["hold_rate"] - 0.1
    assert span.n < time.sent["bot"] - 3000 + 100
    assert (began - span.first).total_seconds() < 3 * 3600
    assert alert.summary.startswith(f"Since {span.first:%Y-%m-%d %H:%M} UTC, claims stated at")


def test_after_a_fix_the_link_opens_just_the_claims_that_the_alert_counts(time, signed_in):
    time.story(drawn(200, inverted))
    actions.mark_fixed(Alert.objects.get(), time.wait(hours=1).now, "ana", time.now)
    time.story(drawn(200, inverted, seed=1)).post([{"confidence": 0.95}])
    alert, viewer = Alert.objects.get(state="open"), signed_in("viewer")
    page = viewer.get(alert.get_absolute_url())
    listed = viewer.get(page.context["leads"]["See these claims"]).context["page"]
    assert listed.paginator.count == alert.evidence["contrast"]["higher"]["n"] < 120
    assert "evidence this strong would turn up no more than about 1 time in" in page.text


@pytest.mark.parametrize("path", ["/agent", "/why"])
@pytest.mark.one_database
def test_a_page_gives_one_set_of_figures_or_says_which_claims_each_covers(time, signed_in, path):
    def read():
        refresh_all(time.now)
        return re.sub(r"<script.*?</script>", "", viewer.get(path, {"agent": "bot"}).text, flags=re.S)

    viewer = signed_in("viewer")
    time.post(drawn(200, inverted))
    page = read()
    quoted = f"(n={Alert.objects.get().evidence['contrast']['higher']['n']}, 95% interval"
    assert (page.count(quoted), "when the alert was raised" in page) == (1, False)

    time.wait(hours=1).post(drawn(100, inverted, seed=1))
    page = read()
    assert (page.count(quoted), "From 200 outcomes" in page, "<b>All time" in page) == (1, True, True)
