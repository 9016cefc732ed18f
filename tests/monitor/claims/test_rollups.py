"""Roll-ups give what the claims give, whatever has happened to the claims and however far behind they are."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from calibsite import cli
from calibsite.commands import rollups as command
from ingest.housekeeping import agents, imports
from ingest.origin import Origin
from monitor import tasks
from monitor.claims import cells, listing, rollups
from monitor.claims.query import ClaimFilter, claims_of
from monitor.claims.reports import stated_words
from monitor.claims.rollup_repair import agrees_with_claims
from monitor.claims.segments import class_ids, find_segment
from monitor.claims.totals import Totals, count_claims
from monitor.db.pacing import Pacer
from monitor.decisions.overrides import update_override
from monitor.models.ledger import DRAWN, Agent, Claim, Load, Segment
from monitor.models.rollups import ClaimChange, Rollup, RollupMark
from tests.support.records import add_claims, add_outcomes, fresh_report, refresh_all
from tests.support.sampling import seeded_draws, start_sampling

pytestmark = pytest.mark.django_db

START = datetime(2025, 3, 1, tzinfo=UTC)
NOW = START + timedelta(days=30)
CORRECTOR = Origin("a person", corrects=True)


class History:
    """Makes random changes of every kind that can befall stored claims."""

    def __init__(self, seed):
        self.random, self.now, self.ids = random.Random(seed), NOW, []
        self.post()
        self.renumber()

    def step(self):
        self.now += timedelta(minutes=1)
        rare = [self.load, self.delete_import, self.renumber, self.sample, self.add_actions]
        self.random.choice([self.post, self.check, self.roll_up] * 2 + rare)()

    def time(self):
        return START + timedelta(seconds=self.random.randrange(4 * 86_400))

    def post(self, origin=CORRECTOR):
        choice, rows = self.random.choice, []
        for _ in range(self.random.randrange(10, 40)):
            self.ids.append(f"c{len(self.ids)}")
            stated = choice([0, 0.9, 0.9, 1, self.random.random(), "high" if len(self.ids) > 40 else 0.5])
            row = {"id": self.ids[-1], "class": choice("ab"), "confidence": stated, "claimed_at": self.time()}
            row |= choice([{}, {"version": "v1"}, {"version": "v2"}])
            row |= choice([{}, {}, {"outcome": 0}, {"outcome": 1}, {"outcome": 0.37}, {"outcome": None}])
            row |= choice([{}] * 4 + [{"case_id": choice("xy")}, {"abstained": True}, {"excluded": "a test"}])
            rows.append(row)
        add_claims(rows, now=self.now, origin=origin)

    def check(self, origin=CORRECTOR):
        choice = self.random.choice
        rows = [
            {"id": name, "outcome": choice([0, 1, 0.5, None]), "checked_at": self.now}
            for name in self.random.sample(self.ids, 10)
        ]
        add_outcomes(rows, now=self.now, origin=origin)

    def add_actions(self):
        waiting = Claim.objects.filter(outcome=None, word=None, abstained=False).order_by("pk")[:10]
        rows = [
            {"id": one.external_id, "class": one.segment.class_name, "confidence": one.confidence}
            for one in waiting
        ]
        add_claims(rows, now=self.now, action="escalate")

    def load(self):
        load = Load.objects.create(source="eval.csv", lease_until=self.now, finished_at=self.now)
        self.check(Origin("eval.csv", load=load))
        self.post(Origin("eval.csv", load=load))

    def delete_import(self):
        if load := Load.objects.first():
            imports.delete_import(load, "test")

    def renumber(self):
        update_override(None, {"words": {"high": round(self.random.random(), 4)}}, "test", self.now)

    def sample(self):
        start_sampling(sample_rate=self.random.choice([0.3, 0.6]))

    def roll_up(self):
        """Take one step, which may leave part of the backlog."""
        for pk in class_ids(find_segment("bot")):
            rollups._start(pk)
            rollups._step(pk, 1, Pacer())


def summed_by_hand(claims):
    """Count, and sum confidence, outcome and squared error at one over the probability, for each status."""
    sums = Counter()
    for one in claims:
        stated, outcome = one.confidence or 0, one.outcome or 0
        weighted = [
            value / (one.sample_probability or 1) for value in (stated, outcome, (stated - outcome) ** 2)
        ]
        for place, value in enumerate([1, *weighted]):
            sums[one.status, place] += value
    return dict(sums)


def summed(found):
    sums = Counter()
    columns = found["n"], cells.confidences(found) * found["weight"], found["held"], found["squared_error"]
    for status, *values in zip(found["status"], *columns, strict=True):
        for place, value in enumerate(values):
            sums[cells.STATUSES[status], place] += value
    return dict(sums)


@pytest.mark.parametrize("seed", range(4))
def test_random_histories_sum_as_their_claims_do(seed, monkeypatch):
    monkeypatch.setattr(rollups, "STEP_ROWS", [5, 50][seed % 2])
    with seeded_draws(seed):
        history = History(seed)
        history.roll_up()
        for _ in range(25):
            history.step()
            segment = history.random.choice(list(Segment.with_versions.order_by("pk")))
            since, until = sorted([history.time(), history.time()])
            only = ClaimFilter(
                **history.random.choice([{}, {"since": since}, {"since": since, "until": until}])
            )
            expected = pytest.approx(summed_by_hand(claims_of(segment, only)), abs=1e-7)
            for detail in ("time", "confidence"):
                totals = Totals(detail)
                totals.add_classes(class_ids(segment), segment.agent_version, only)
                assert summed(getattr(totals, f"by_{detail}")) == expected
            assert count_claims(segment, only)["sampled"] == claims_of(segment, only).filter(DRAWN).count()

    aggregate = find_segment("bot")
    assert all(map(agrees_with_claims, class_ids(aggregate)))
    for pk in class_ids(aggregate):
        rollups.catch_up(pk, min_backlog=1)
    assert not ClaimChange.objects.exists()
    assert all(map(agrees_with_claims, class_ids(aggregate)))
    with_rollups = fresh_report(aggregate)
    rollups.discard(class_ids(aggregate))
    assert fresh_report(aggregate) == with_rollups

    worded = Claim.objects.exclude(word=None).exclude(confidence=None)
    assert stated_words(class_ids(aggregate)) == dict(worded.values_list("confidence", "word"))
    for segment in Segment.with_versions.all():
        for newest_first in (False, True):
            everything = list(listing.ordered_ids(claims_of(segment), newest_first))
            for count in (7, 1000):
                assert listing.first_ids(segment, newest_first, count) == everything[:count]


def rolled_up(n=300):
    add_claims([{"id": f"c{i}", "confidence": 0.9, "outcome": i % 10 > 0} for i in range(n)])
    refresh_all()
    return find_segment("bot", "default")


def test_a_check_rolls_up_a_backlog_and_a_reader_then_reads_only_what_came_since():
    segment = rolled_up()
    add_claims([{"confidence": 0.9}] * 3)
    add_outcomes([{"id": "c0", "outcome": 1}], origin=CORRECTOR)
    read, real = [], cells.read_claims

    def counting(*arguments, **options):
        for found in real(*arguments, **options):
            read.append(len(found[0]))
            yield found

    with patch.object(cells, "read_claims", counting):
        counts = count_claims(segment)
    assert (counts["resolved"], counts["pending"], read) == (300, 3, [3, 1, 1])


def test_a_worker_that_was_overtaken_changes_nothing():
    segment = rolled_up()
    add_claims([{"confidence": 0.9}] * 100)
    stale_mark = RollupMark.objects.get()
    rollups.catch_up(segment.pk)
    assert not rollups._take_in_backlog(stale_mark, Pacer())
    assert count_claims(segment)["claims"] == 400


def test_missing_rollups_are_built_in_the_background(monkeypatch):
    segment = rolled_up()
    rollups.discard([segment.pk])
    monkeypatch.setattr(rollups, "STEP_ROWS", 100)
    monkeypatch.setattr(tasks, "_rested_at", 0)
    while tasks.report():
        assert count_claims(segment)["claims"] == 300
    assert RollupMark.objects.values_list("last_claim", "built").get() == (
        Claim.objects.latest("pk").pk,
        True,
    )


def test_deleting_an_agent_deletes_its_rollups():
    rolled_up()
    agents.delete_agent(Agent.objects.get(), "test")
    assert (Rollup.objects.count(), RollupMark.objects.count()) == (0, 0)


def test_the_command_finds_rollups_that_differ_and_rebuilds_them(capsys):
    def run(*arguments):
        command.add_arguments(parser := cli.Parser())
        return command.run(parser.parse_args(arguments))

    segment = rolled_up()
    assert run("check") == 0
    Claim.objects.update(outcome=0)
    assert run("check", "--agent", "bot") == 1
    assert "The roll-ups of bot / default differ" in capsys.readouterr().out
    Rollup.objects.update(by_time=b"damaged")
    assert (run("check"), run("rebuild"), run("check")) == (1, 0, 0)
    refresh_all()
    assert segment.decision_state.certification.curve["errors"] == [300]


def test_the_first_pages_of_claims_follow_an_index_and_sort_nothing():
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL scans so small a table, whatever its indexes")
    segment = rolled_up()
    with CaptureQueriesContext(connection) as queries:
        listing.first_ids(segment, False, 10)
        listing.first_arrivals([segment.pk], 0, 10)
    plans = [
        str(connection.cursor().execute(f"EXPLAIN QUERY PLAN {one['sql']}").fetchall()) for one in queries
    ]
    assert ["claim_failures" in plans[0], "claim_arrival" in plans[1], "TEMP" in str(plans)] == [
        True,
        True,
        False,
    ]
