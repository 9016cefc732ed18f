"""JSON as each format stored it in a row. Never edit a sample: give its model an upgrade."""

from dataclasses import dataclass

import pytest
from pydantic import ValidationError

from ingest.files.options import Options
from monitor.alerts.rules.steps import Finding
from monitor.claims.policies import Policy
from monitor.core.versioned import VersionedJson
from monitor.decisions.certifications import StoredCurve
from monitor.decisions.oversight import Oversight
from monitor.decisions.recent import Recent
from monitor.decisions.streak import Streak
from monitor.notifications.messages import Message
from monitor.stats.earned import TrackRecord

GAP = {"n": 500, "value": 0.3, "ci": (0.25, 0.35)}
RATE = {"value": 0.6, "ci": (0.56, 0.64), "n": 500, "n_effective": 500.0}
SAMPLES = {
    Finding: {
        "severity": "warning",
        "basis": {"first": 1, "last": 9, "n": 100, "held": 55.0},
        "evidence": 33.7,
        "p": 0.001,
        "contrast": {"start": 3, "split": 7, "stop": 9},
        "change": {"onset": 5, "before": GAP, "since": GAP},
    },
    Message: {
        "type": "alert.opened",
        "at": "2026-03-04T09:30:00+00:00",
        "title": "Warning",
        "summary": "Inverted.",
        "path": "/alerts/1",
        "severity": "warning",
        "kind": "inversion",
        "agent": "bot",
        "class_name": "disk",
        "alert_id": 1,
        "incident": "abc",
        "resolution": "fixed",
        "evidence": {"bins": []},
        "agents": [{"name": "bot"}],
        "paged_as": ["warning"],
        "reached": ["ops@example.com"],
        "id": "msg_1",
    },
    Options: {
        "mapping": {"confidence": "p"},
        "tags": ["model"],
        "agent": "bot",
        "class_name": "disk",
        "scale": 100.0,
        "date_order": "dmy",
        "sheet": "Results",
        "encoding": "cp1252",
        "source": "nightly",
        "skip_bad": True,
        "correct": True,
    },
    Recent: {
        "newest": 9,
        "lately": {
            "since": "2026-03-04T00:00:00+00:00",
            "headline": "Overconfident",
            "finding": "It is right less often than it says.",
            "summary": "Overconfident by 30 points.",
            "ordering": "rising",
            "level": "overconfident",
            "gap": 0.3,
            "selective": False,
            "held": RATE,
        },
        "drift": "worse",
        "drift_onset": "2026-03-05T00:00:00+00:00",
        "certified_error": RATE,
    },
    StoredCurve: {"hundredths": [95, 60], "accepted": [130, 160], "errors": [0.0, 10.0], "attempted": 0.9},
    Streak: {"window": [1.0, None], "lifetime": [12, 11.5], "latest": 9, "ignores_self_reports": True},
    TrackRecord: {"n": [0, 30], "held": [0.0, 20.5], "falls": True},
    # From format 2.
    Oversight: {"thresholds": [0.85, 0.95], "unwatched": [False, True], "newest": [9, None]},
}
POLICY_OVERRIDE = {
    "max_error": 0.1,
    "escalation_band": 0.2,
    "failed_check_cap": 0.1,
    "min_coverage": 0.5,
    "gate_rule": "proven",
    "gate_target": 0.9,
    "gate_confidence": 0.8,
    "gate_record_window": 30,
    "gate_record_minimum": 15,
    "gate_proven_window": 100,
    "gate_max_age_days": 30,
    "gate_trusts_self_reports": True,
}


def fields_in(sample, written):
    """Return what was written for the sample's fields, leaving out those added since, at any depth."""
    if isinstance(sample, dict) and sample:
        return {name: fields_in(value, written[name]) for name, value in sample.items()}
    return written


def test_every_stored_model_has_a_sample():
    assert {model for model in VersionedJson.__subclasses__() if "tests" not in model.__module__} == set(
        SAMPLES
    )


@pytest.mark.parametrize("model", SAMPLES)
def test_a_stored_sample_opens_with_every_value(model):
    opened = model.from_json(SAMPLES[model])
    assert model.from_json(opened.to_json()) == opened
    if not model.UPGRADES:
        assert fields_in(SAMPLES[model], opened.to_json()) == SAMPLES[model]


def test_a_stored_policy_override_still_applies():
    policy = Policy().overridden(POLICY_OVERRIDE)
    assert {name: getattr(policy, name) for name in POLICY_OVERRIDE} == POLICY_OVERRIDE


def test_a_renamed_field_is_refused_and_does_not_take_its_default():
    with pytest.raises(ValidationError, match="newest"):
        Streak.from_json({"newest": 9})
    with pytest.raises(ValidationError, match=r"basis\.count"):
        Finding.from_json(SAMPLES[Finding] | {"basis": SAMPLES[Finding]["basis"] | {"count": 1}})


def test_older_formats_go_through_each_later_upgrade():
    @dataclass(frozen=True)
    class Wait(VersionedJson):
        UPGRADES = (lambda old: {"minutes": old["hours"] * 60}, lambda old: {"seconds": old["minutes"] * 60})
        seconds: int

    assert Wait(3600).to_json() == {"seconds": 3600, "format": 3}
    stored = [{"hours": 1}, {"minutes": 60, "format": 2}, Wait(3600).to_json()]
    assert list(map(Wait.from_json, stored)) == [Wait(3600)] * 3
