"""The published cases, and real forecasts."""

import json

from monitor.models.alerts import Alert
from tests.support.series import read_rows
from tests.support.shared import CASES, shared_path
from tests.support.timeline import alerts, types


def test_the_triage_agent_is_warned_about_in_its_own_words(time, webhook):
    time.story([{**row, "outcome": float(row["outcome"])} for row in read_rows(CASES / "triage-70.csv")])
    assert (alerts(), types(webhook)) == ([("inversion", "warning", "open")], ["opened"])
    alert = Alert.objects.get()
    assert "Medium or High held 7.4% (n=36" in alert.summary
    assert [one["label"] for one in alert.evidence["bins"] if one["inverted"]] == ["Medium", "High"]


def test_the_ledger_gets_a_notice_and_no_warning(time, webhook):
    receipts = [json.loads(line) for line in (CASES / "ledger-57.jsonl").read_text().splitlines()]
    counted = [row for row in receipts if row["scored_by"] == "measured" and "claim_kind" not in row]
    assert len(counted) == 57
    time.story(
        [{"class": r["change_class"], "confidence": r["confidence"], "outcome": r["held"]} for r in counted]
    )
    assert (alerts(), webhook.messages) == ([("inversion", "notice", "open")], [])


def test_a_mix_of_classes_raises_no_alert(time):
    time.story([{**row, "outcome": row["outcome"] == "true"} for row in read_rows(CASES / "class-mix.csv")])
    assert alerts() == []


def test_a_slide_over_seven_seasons_is_too_slow_for_a_drift_alert(time):
    games = read_rows(shared_path("data/nba-forecasts/nba_games.csv"))
    time.story(
        [
            {
                "claimed_at": game["date"],
                "confidence": float(game["prob1"]),
                "outcome": float(game["prob1_outcome"]),
            }
            for game in games
        ]
    )
    assert alerts() == []
