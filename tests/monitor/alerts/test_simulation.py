"""A quick run of benchmarks/alert_rules.py: too few agents for its rates, enough to catch a broken rule."""

import subprocess
import sys
from math import inf

import pytest

from benchmarks import alert_rules as simulation
from benchmarks import selection
from monitor.alerts.rules import drift, inversion
from tests.support.shared import ROOT

pytestmark = pytest.mark.slow

FEW_LOOKS = [100, 500, 2_000, 5_000]


def test_it_runs_from_a_terminal():
    command = [sys.executable, "-m", "benchmarks.alert_rules", "--only", "maturity", "--help"]
    assert subprocess.run(command, cwd=ROOT, capture_output=True, check=False).returncode == 0


def test_sound_agents_are_seldom_warned_about():
    assert [figure for figure in simulation.false_alarms(20, FEW_LOOKS) if not figure.met] == []


def test_a_fleet_of_flat_segments_pages_nobody():
    (figure,) = simulation.fleets(1, FEW_LOOKS)
    assert figure.value.startswith("0% ")


def test_a_collapse_and_a_drop_are_caught_in_time():
    looks = range(simulation.HEALTHY, simulation.OUTCOMES, 25)
    assert [figure for figure in simulation.delays(15, looks) if not figure.met] == []


def test_a_slow_slide_is_caught_and_a_steady_gap_is_not():
    slides, steady, slow = (float(one.value.split("%")[0]) for one in simulation.trends(3, [10_000, 20_000]))
    assert (slides > 50, steady, slow) == (True, 0, 0)


def test_maturity_stops_quick_failures_from_looking_like_drift():
    (agent,) = simulation.agents(simulation.calibrated, 1, seed=0)
    delay = simulation.SOON + agent.outcome * 200

    def first_warning(review, mature):
        return simulation.first_alert(review, simulation.delayed(agent, delay, [1_000, 2_000], mature=mature))

    assert first_warning(drift.review, mature=False) < inf
    assert first_warning(drift.review, mature=True) == first_warning(inversion.review, mature=True) == inf


@pytest.mark.parametrize("name", ["a quarter of mistakes reported", "Collapse, a random 50% checked"])
def test_complaints_are_marked_selective_and_a_collapse_is_not(name):
    world = next(one for one in selection.WORLDS if name in one.name)
    (figure,) = selection.measure(2, worlds=[world])
    assert figure.met
    assert figure.value.startswith(f"2 warned, {2 if world.collapses else 0} critical")
