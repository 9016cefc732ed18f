"""The order of the review sample, its backlog, and leases under a race."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from threading import Barrier

import pytest
from django.db import connection

from monitor.claims import handouts, sample
from monitor.models.access import User
from monitor.models.ledger import Segment
from tests.support.records import add_outcomes
from tests.support.sampling import AGENT, add_with_draws, start_sampling

NOW = datetime(2026, 3, 10, 0, 5, tzinfo=UTC)


@pytest.fixture(autouse=True)
def sampling(db):
    start_sampling()


def class_ids():
    return list(Segment.objects.classes().values_list("pk", flat=True))


def add_drawn(count, days_ago, reviewed=0, **shared):
    names = [f"{shared}-{days_ago}-{number}" for number in range(count)]
    add_with_draws(dict.fromkeys(names, 0.1), now=NOW - timedelta(days=days_ago), **shared)
    add_outcomes([{"id": name, "outcome": True} for name in names[:reviewed]])


def test_after_midnight_yesterdays_claims_follow_todays():
    add_with_draws({"too old": 0.1}, now=NOW - timedelta(days=31))
    add_with_draws({"older": 0.01}, now=NOW - timedelta(days=2))
    add_with_draws({"late": 0.2}, now=NOW - timedelta(minutes=6))
    add_with_draws({"early": 0.3}, now=NOW - timedelta(hours=20))
    add_with_draws({"backdated": 0.4}, now=NOW, claimed_at="2020-01-01", origin=AGENT)
    order = [claim.external_id for claim in sample.waiting(class_ids(), NOW)]
    assert order == ["backdated", "late", "early", "older"]
    assert sample.progress(class_ids(), NOW) == sample.Progress(drawn=1, reviewed=0, earlier=3)


@pytest.mark.parametrize(
    ("count", "days_ago", "reviewed", "is_behind"),
    [(50, 2, 39, True), (50, 2, 40, False), (4, 2, 0, False), (50, 0.9, 0, False), (50, 8.1, 0, False)],
)
def test_reviewers_are_behind_when_over_a_fifth_have_waited_a_day(count, days_ago, reviewed, is_behind):
    add_drawn(count, days_ago, reviewed)
    backlog = sample.backlog(class_ids(), NOW)
    assert (backlog.is_behind, bool(backlog.sentence)) == (is_behind, is_behind)


def test_a_class_that_is_behind_is_not_hidden_by_the_rest():
    add_drawn(100, 2, reviewed=100)
    add_drawn(6, 2, class_="rare")
    assert sample.backlog(class_ids(), NOW).sentence.startswith("Reviewers are behind on bot / rare: 6 of")


@pytest.mark.slow
def test_reviewers_who_ask_at_once_get_different_claims(transactional_db):
    add_drawn(5, 0)
    people, ids = [User.objects.create(username=f"p{number}") for number in range(6)], class_ids()
    together = Barrier(len(people))

    def take(person):
        with closing(connection):
            together.wait()
            return handouts.take_next(ids, person, now)

    for now in (NOW, NOW + handouts.LEASE, NOW + 2 * handouts.LEASE):  # noqa: B007
        with ThreadPoolExecutor(len(people)) as pool:
            taken = list(pool.map(take, people))
        assert len(set(taken)) == len(people)
        assert taken.count(None) == 1
