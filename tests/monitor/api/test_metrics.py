"""The gauges of each agent and class, and the rules and dashboard that read them."""

import json
import re
import subprocess

import pytest
import yaml
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from monitor.decisions.overrides import update_override
from tests.support.records import add_claims, refresh_all
from tests.support.services import require_program
from tests.support.shared import ROOT
from tests.support.tallies import tallied
from tests.support.timeline import MILD

FOLDER = ROOT / "examples/monitoring"
NAME = 'a "b"\\\né'


@pytest.fixture
def scrape(api):
    add_claims(tallied((0.6, 12, 20), (0.95, 130, 130)), agent=NAME)
    refresh_all()
    add_claims(tallied((0.6, 5, 10), (0.95, 39, 40)), agent=NAME)
    add_claims([{"confidence": 0.9}], agent="unchecked")
    add_claims(MILD, agent="inverted")
    refresh_all()
    return lambda: api.get("/metrics").text


def gauges(text, agent):
    wanted = {"project": "default", "agent": agent, "class": "default"}
    return {
        each.labels.get("standing", each.name.removeprefix("calibsite_")): each.value
        for family in text_string_to_metric_families(text)
        for each in family.samples
        if wanted.items() <= each.labels.items()
    }


def test_each_class_has_its_figures_from_stored_state(scrape, api):
    with CaptureQueriesContext(connection) as queries:
        text = scrape()
    assert not any('"monitor_claim"' in each["sql"] for each in queries)
    found, report = gauges(text, NAME), api.get("/api/v1/report", {"agent": NAME}).json()
    assert (found["hold_rate"], found["hold_rate_n"], found["gap"]) == (0.93, 200, report["level"]["gap"])
    assert [found["hold_rate_lower"], found["hold_rate_upper"]] == report["hold_rate_ci"]
    assert (found["threshold"], found["error_budget"], found["share_answered"]) == (0.95, 0.05, 0.85)
    assert (found["sampled_error"], found["sampled_error_n"]) == (1 / 40, 40)
    assert (gauges(text, "inverted")["urgent"], found["urgent"]) == (1, 0)


@pytest.mark.one_database
def test_what_is_unknown_or_stopped_has_no_gauge(scrape):
    assert {name for name, value in gauges(scrape(), "unchecked").items() if value} == {"unknown"}
    assert "hold_rate" not in gauges(scrape(), "unchecked")
    update_override(None, {"hold": True}, "test", timezone.now())
    refresh_all()
    held = gauges(scrape(), NAME)
    assert ("threshold" in held, held["share_answered"], held["gate_open"]) == (False, 0, 0)


@pytest.mark.slow
def test_promtool_accepts_the_rules_and_the_dashboards_queries(scrape, tmp_path):
    def promtool(*arguments):
        done = subprocess.run([require_program("promtool"), *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    panels = json.loads((FOLDER / "grafana-dashboard.json").read_text())["panels"]
    queries = [{"record": "query", "expr": each["expr"]} for panel in panels for each in panel["targets"]]
    groups = [{"name": str(at), "rules": [each | {"record": f"q{at}"}]} for at, each in enumerate(queries)]
    (tmp_path / "queries.yml").write_text(yaml.safe_dump({"groups": groups}))
    promtool("check", "rules", FOLDER / "rules.yml", tmp_path / "queries.yml")

    text = scrape()
    used = re.findall(r"calibsite_\w+", (FOLDER / "rules.yml").read_text() + json.dumps(panels))
    assert set(used) <= set(re.findall(r"^calibsite_\w+", text, re.MULTILINE))

    samples = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    summary = "inverted in default has an open warning, a lapsed threshold or a failing check."
    labels = {"severity": "warning", "project": "default", "agent": "inverted"}
    fires = [{"exp_labels": labels, "exp_annotations": {"summary": summary}}]
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": f"{value}+0x10"} for name, value in samples],
        "alert_rule_test": [
            {"eval_time": "10m", "alertname": "AgentNeedsAttention", "exp_alerts": fires},
            {"eval_time": "10m", "alertname": "CalibsiteChannelBroken", "exp_alerts": []},
        ],
    }
    (tmp_path / "test.yml").write_text(
        yaml.safe_dump({"rule_files": [str(FOLDER / "rules.yml")], "tests": [case]})
    )
    promtool("test", "rules", tmp_path / "test.yml")
