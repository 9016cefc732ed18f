"""Whatever is posted, corrected, loaded, deleted, fixed or archived, a standing inversion has an alert."""

import random
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from ingest.housekeeping import agents, imports
from monitor.alerts import actions
from monitor.claims.segments import find_segment
from monitor.models.alerts import Alert
from monitor.models.ledger import Agent, Claim
from tests.support.records import add_claims, add_outcomes, refresh_all
from tests.support.timeline import alerts, drawn, healthy, steady

pytestmark = pytest.mark.django_db


def inverted(confidence):
    return (0.95 - confidence) * 1.5 + 0.3


class History:
    """Makes claims on a clock of its own, a second apart or all at once, and refreshes after each step."""

    def __init__(self, load):
        self.load_file, self.loads, self.made = load, [], 0
        self.clock = timezone.now() - timedelta(days=60)
        self.fixed_at = self.clock

    def _dated(self, rows, at_once):
        dated = [
            row
            | {
                "id": self.made + at,
                "claimed_at": (self.clock + timedelta(seconds=0 if at_once else at)).isoformat(),
            }
            for at, row in enumerate(rows)
        ]
        self.made += len(rows)
        self.clock += timedelta(hours=1)
        return dated

    def post(self, rows, at_once=False):
        add_claims(self._dated(rows, at_once))
        refresh_all()

    def load(self, rows, at_once=False):
        self.loads.append(self.load_file(self._dated(rows, at_once), name=f"from-{self.made}"))
        refresh_all()

    def delete(self, index=-1):
        imports.delete_import(self.loads.pop(index), "grace")
        refresh_all()

    def correct(self, count, chance):
        rng, now = random.Random(self.made), timezone.now()
        latest = Claim.objects.order_by("-claimed_at", "-pk").values_list("external_id", "confidence")[:count]
        add_outcomes(
            [{"id": id_, "outcome": rng.random() < chance(c), "checked_at": now} for id_, c in latest]
        )
        refresh_all()

    def fix(self):
        for alert in filter(actions.can_mark_fixed, Alert.objects.filter(state="open")):
            actions.mark_fixed(alert, self.clock, "grace", timezone.now())
            self.fixed_at = self.clock
        refresh_all()

    def archive_or_not(self):
        for agent in Agent.objects.all():
            agents.set_archived(agent, agent.archived_at is None, "grace", timezone.now())
        refresh_all()

    def is_plainly_inverted(self):
        """Of the latest 150 claims since the last fix, the surest held 40 points less."""
        since_fix = Claim.objects.filter(claimed_at__gte=self.fixed_at, agent__archived_at=None)
        latest = list(since_fix.order_by("-claimed_at", "-pk").values_list("confidence", "outcome")[:150])
        low, high = ([held for stated, held in latest if stated == side] for side in (0.55, 0.95))
        return len(latest) == 150 and sum(low) / len(low) - sum(high) / len(high) > 0.4


@pytest.fixture
def history(load):
    return History(load)


def inversions():
    return [state for _, severity, state in alerts(kind="inversion") if severity != "notice"]


def invert_fix_invert_and_recover(history):
    history.post(drawn(200, inverted))
    history.fix()
    history.post(drawn(200, inverted, seed=1))
    history.load(drawn(600, healthy, seed=2))
    assert inversions() == ["fixed", "recovered"]


def test_deleting_a_recovery_goes_back_to_the_persons_fix(history):
    invert_fix_invert_and_recover(history)
    history.delete()
    assert inversions() == ["fixed", "recovered", "open"]
    assert find_segment("bot", "default").restarted_at == history.fixed_at
    assert Alert.objects.get(kind="inversion", state="open").evidence["span"]["n"] == 200


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_so_it_does_for_alerts_that_format_1_stored(history):
    invert_fix_invert_and_recover(history)
    call_command("migrate", "monitor", "0001", verbosity=0)
    call_command("migrate", verbosity=0)
    history.delete()
    assert inversions() == ["fixed", "recovered", "open"]
    assert find_segment("bot", "default").restarted_at == history.fixed_at


@pytest.mark.slow
def test_deleting_a_recovery_goes_back_to_an_accepted_drift(history):
    history.post(steady(500, 9))
    history.post(steady(200, 7))
    actions.accept(Alert.objects.get(), "grace", timezone.now())
    accepted_at = find_segment("bot", "default").drift_baseline_at
    history.post(steady(400, 7))
    history.post(steady(200, 3))
    history.load(steady(700, 7))
    assert [state for *_, state in alerts(kind="drift")] == ["accepted", "recovered"]
    history.delete()
    assert [state for *_, state in alerts(kind="drift")] == ["accepted", "recovered", "open"]
    assert find_segment("bot", "default").drift_baseline_at == accepted_at


@pytest.mark.slow
def test_deleting_a_later_recovery_keeps_an_earlier_one(history):
    history.post(drawn(200, inverted))
    history.post(drawn(400, healthy, seed=1))
    first_restart = find_segment("bot", "default").restarted_at
    history.post(drawn(400, inverted, seed=2))
    history.load(drawn(600, healthy, seed=3))
    history.delete()
    assert inversions() == ["recovered", "recovered", "open"]
    assert find_segment("bot", "default").restarted_at == first_restart


def test_a_recovery_stands_through_a_small_correction_and_falls_to_one_that_disproves_it(history):
    history.post(drawn(200, inverted))
    history.post(drawn(400, healthy, seed=1), at_once=True)
    history.correct(5, inverted)
    assert inversions() == ["recovered"]
    history.correct(400, inverted)
    assert inversions() == ["recovered", "open"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.one_database
def test_in_a_random_history_an_inversion_that_stands_always_has_an_open_alert(history, seed):
    rng, steps = random.Random(seed), []

    def claims():
        return drawn(
            rng.choice([150, 400]), rng.choice([healthy, inverted]), rng.randrange(10**6)
        ), rng.random() < 0.4

    moves = {
        "post": lambda: history.post(*claims()),
        "load": lambda: history.load(*claims()),
        "delete": lambda: history.loads and history.delete(rng.randrange(len(history.loads))),
        "correct": lambda: history.correct(rng.choice([10, 150, 400]), rng.choice([healthy, inverted])),
        "fix": history.fix,
        "archive": history.archive_or_not,
    }
    history.post(drawn(150, inverted, seed))
    assert history.is_plainly_inverted()
    for move in rng.choices(list(moves), weights=[2, 4, 4, 3, 2, 1], k=16):
        steps.append(move)
        moves[move]()
        if history.is_plainly_inverted():
            assert "open" in inversions(), steps
