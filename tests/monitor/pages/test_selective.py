"""Reports and pages on agents whose outcomes are partly missing."""

import json

import numpy as np
import pytest

from calibsite.cli import main
from monitor.decisions.overrides import set_override
from monitor.models.alerts import Alert
from monitor.models.ledger import Segment
from tests.support.records import fresh_report
from tests.support.selective import complained_about, live, without_outcome
from tests.support.tallies import tallied
from tests.support.timeline import drawn, healthy

COMPLAINTS = complained_about(drawn(2_000, healthy))
# Every mistake is reported, and the curve still rises.
ONLY_THE_LEVEL = tallied((0.3, 30, 100), (0.95, 50, 100)) + [{"confidence": 0.95}] * 900


def report():
    return fresh_report(Segment.objects.wholes().get())


def shuffled(rows):
    return [rows[index] for index in np.random.default_rng(0).permutation(len(rows))]


def test_a_report_says_when_missing_outcomes_could_explain_its_ordering(time):
    live(time, COMPLAINTS)
    found = report()
    assert (found["selective"], found["headline"]) == (True, "Inverted, or selectively checked")
    assert found["summary"].startswith("Among the claims that were checked, confidence is inverted")
    set_override(None, {"outcomes_are_random": True}, "test", time.now)
    assert (report()["selective"], report()["headline"]) == (False, "Inverted")


@pytest.mark.parametrize(
    ("rows", "headline"),
    [
        (ONLY_THE_LEVEL, "Overconfident, or selectively checked"),
        (ONLY_THE_LEVEL + [{"confidence": 0.3}] * 900, "Overconfident"),
        (tallied((0.3, 10, 100), (0.95, 50, 100)) + [{"confidence": 0.95}] * 50, "Overconfident"),
        (tallied((0.5, 700, 1000), (0.9, 700, 1000)) + [{"confidence": 0.9}] * 2000, "Uninformative, or "),
    ],
    ids=["uneven", "even", "stands", "flat"],
)
def test_other_faults_are_selective_only_if_uneven_checking_could_explain_them(time, rows, headline):
    time.post(shuffled(rows))
    found = fresh_report(Segment.objects.wholes().get())
    assert found["headline"].startswith(headline)
    assert found["selective"] == ("," in headline)


def test_a_file_gets_the_same_verdict_offline(time, tmp_path, capsys):
    rows = [{"id": index, "agent": "bot"} | row for index, row in enumerate(COMPLAINTS)]
    time.post(rows)
    path = tmp_path / "claims.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    main(["report", str(path)])
    shown = " ".join(capsys.readouterr().out.split())
    assert report()["headline"] in shown
    assert report()["checking"]["summary"] in shown


@pytest.mark.parametrize("path", ["/", "/agent?agent=bot", "/decisions?agent=bot", "alert"])
@pytest.mark.one_database
def test_pages_give_the_caution_and_the_way_out(time, signed_in, path):
    live(time, COMPLAINTS)
    client, path = signed_in("viewer"), Alert.objects.get().get_absolute_url() if path == "alert" else path
    page = client.get(path).text
    assert "<code>calibsite policy set --agent bot reviews_per_day=50</code>" in page
    assert "Outcomes are known for 100% (n=" in page
    assert "its confidence is inverted" not in page
    set_override(None, {"reviews_per_day": 50}, "test", time.now)
    assert "A review sample is running" in client.get(path).text


@pytest.mark.parametrize("path", ["/", "/agent?agent=bot", "/decisions?agent=bot"])
def test_a_selective_report_needs_no_alert_to_be_flagged(time, signed_in, path):
    live(time, shuffled(ONLY_THE_LEVEL))
    assert 'id="selective"' in signed_in("viewer").get(path).text


def test_evenly_missing_outcomes_get_no_caution(time, signed_in):
    rows = drawn(2_000, lambda stated: stated - 0.2)
    live(time, [row if index % 10 == 0 else without_outcome(row) for index, row in enumerate(rows)])
    assert 'id="selective"' not in signed_in("viewer").get("/agent?agent=bot").text


def test_one_class_with_complaints_makes_an_uneven_agent_selective(time):
    sound = [row | {"class": "sound"} for row in tallied((0.3, 900, 3_000), (0.95, 2_850, 3_000))]
    doubted = [row | {"class": "doubted"} for row in tallied((0.3, 30, 100), (0.95, 15, 30))]
    time.post(sound + doubted + [{"confidence": 0.95, "class": "doubted"}] * 300)
    found = report()
    assert (found["level"].get("uneven_class"), found["selective"]) == ("doubted", True)
