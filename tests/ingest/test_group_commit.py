"""Single claims that wait together are stored together, and each is answered as if it had come alone."""

import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest
from django.db import connection

from ingest import record
from ingest.api import group_commit
from ingest.origin import Origin
from ingest.record import Conflict
from ingest.schemas import ClaimIn
from ingest.write import registry
from monitor.db import storage
from monitor.models.ledger import Claim, Outcome
from tests.support.records import add_claims
from tests.support.services import wait_for

pytestmark = pytest.mark.django_db(transaction=True)


def submit_together(pool, post, posts):
    group_commit._busy_until = time.monotonic() + 60
    answers = [pool.submit(post, *each) for each in posts]
    wait_for(lambda: len(group_commit._waiting) == len(posts), pause=0.001)
    with group_commit._changed:
        group_commit._busy_until = 0
        group_commit._changed.notify_all()
    return answers


def post_together(*posts):
    """Posts (sender, id, confidence) while the writer is busy. Returns the answers and the batch sizes."""

    def post(sender, claim_id, confidence):
        claim = ClaimIn(agent="bot", id=claim_id, confidence=confidence, outcome=True)
        try:
            recorded = group_commit.record_posted([claim], Origin(sender))
        except Conflict as error:
            return error.problems[0].index
        finally:
            connection.close()
        return recorded.ids, recorded.created, recorded.duplicates

    spy = patch.object(record, "_agent_names", side_effect=record._agent_names)  # once for each write
    with spy as writes, ThreadPoolExecutor(len(posts)) as pool:
        answers = submit_together(pool, post, posts)
    return [each.result() for each in answers], sorted(len(call.args[0]) for call in writes.call_args_list)


def test_each_sender_gets_one_batch():
    answers, sizes = post_together(("ann", "a", 0.9), ("bob", "b", 0.9), ("ann", "c", 0.9))
    assert (answers, sizes) == ([([name], 1, 0) for name in "abc"], [1, 2])
    assert dict(Outcome.objects.values_list("external_id", "sent_by")) == {"a": "ann", "b": "bob", "c": "ann"}


@pytest.mark.parametrize(("confidence", "answer"), [(0.9, (["old"], 0, 1)), (0.5, 0)])
def test_a_duplicate_or_a_conflict_is_its_own_posts_alone(confidence, answer):
    add_claims([{"id": "old", "confidence": 0.9, "outcome": True}])
    answers, _ = post_together(("ann", "a", 0.9), ("ann", "old", confidence), ("ann", "c", 0.9))
    assert answers == [(["a"], 1, 0), answer, (["c"], 1, 0)]
    assert (Claim.objects.count(), Outcome.objects.count()) == (3, 3)


@pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite has one writer at a time")
@pytest.mark.parametrize("is_in_its_group", [True, False])
def test_a_locked_agent_holds_up_no_other(is_in_its_group):
    def post(agent):
        try:
            return group_commit.record_posted([ClaimIn(agent=agent, confidence=0.9)], Origin("ann")).created
        finally:
            connection.close()

    add_claims([{"confidence": 0.9}])
    with ThreadPoolExecutor(2) as pool:
        with storage.writing():
            registry.lock_agents({"bot"})
            if is_in_its_group:
                locked, other = submit_together(pool, post, [["bot"], ["other"]])
            else:
                (locked,), other = submit_together(pool, post, [["bot"]]), pool.submit(post, "other")
            assert (other.result(timeout=30), locked.done()) == (1, False)
        assert locked.result(timeout=30) == 1
