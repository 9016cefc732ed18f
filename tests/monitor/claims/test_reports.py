"""What is computed on request reads one moment of the database, whatever is written meanwhile."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, connections

from monitor.claims.segments import find_segment
from tests.support.records import add_claims, fresh_report
from tests.support.tallies import tallied


def write_from_another_connection():
    add_claims([*tallied((0.9, 1, 2)), {"confidence": 0.9}], tags={"model": "a"})
    connections.close_all()


@pytest.fixture
def busy(transactional_db):
    """Another connection stores claims before each query that this one makes on claims."""
    write_from_another_connection()

    def interleave(execute, sql, *rest):
        if "monitor_claim" in sql:
            writer.submit(write_from_another_connection).result()
        return execute(sql, *rest)

    with ThreadPoolExecutor(1) as writer, connection.execute_wrapper(interleave):
        yield


def test_a_report_agrees_with_itself(busy):
    report = fresh_report(find_segment("bot"))
    assert report["counts"]["resolved"] == sum(one["n"] for one in report["bins"])
    assert report["counts"]["resolved"] == 2 * report["counts"]["pending"]


def test_a_breakdown_agrees_with_itself(busy, api):
    found = api.get("/api/v1/breakdown?agent=bot&by=tag:model").json()
    assert found["scored"] == sum(group["n"] for group in found["groups"])


def test_the_claims_page_agrees_with_itself(busy, signed_in):
    page = signed_in().get("/claims?agent=bot").context
    assert page["page"].paginator.count * 2 == page["scored"]["n"] * 3 == len(page["claims"]) * 2
