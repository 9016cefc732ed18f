"""A compiled query gives what the ORM gives."""

import pytest
from django.db import connection
from django.db.models import Exists, OuterRef

from monitor.claims.segments import segments_of
from monitor.db.compiled import MAX_VALUES, ReadAhead, compiled
from monitor.models.ledger import Agent, Claim
from tests.support.records import add_claims, refresh_all

pytestmark = pytest.mark.django_db


def segments(agent, version, class_names):
    found = segments_of(agent, version).filter(class_name__in=class_names).order_by("pk")
    has_claims = Exists(Claim.objects.filter(segment=OuterRef("pk"), status="resolved"))
    return found.select_related("decision_state").defer("failure").annotate(has_claims=has_claims)


def contents(row):
    fields = {name: value for name, value in vars(row).items() if name != "_state"}
    return fields | {
        name: one and contents(one) for name, one in row._state.fields_cache.items() if name != "segment"
    }


def test_models_are_those_that_the_orm_builds():
    add_claims([{"confidence": 0.9, "outcome": True, "class": name, "version": "v1"} for name in ("a", "%s")])
    refresh_all()
    add_claims([{"confidence": 0.9, "class": "unrefreshed"}])
    run, sizes = compiled(segments), []
    for agent, version in [("bot", None), ("bot", "v1"), ("bot", "v2"), ("nobody", None), ("b\0t", None)]:
        for names in (["a"], ["%s"], {"a", "unrefreshed"}, [None, "a"], [], ["a"] * (MAX_VALUES + 1)):
            found = run(agent, version, names)
            assert list(map(contents, found)) == list(map(contents, segments(agent, version, names)))
            sizes.append(len(found))
    assert sizes[:12] == [1, 1, 2, 1, 0, 1, 1, 1, 1, 1, 0, 1]


def test_it_builds_once_and_reads_every_time():
    built = []

    @compiled
    def read(pk):
        built.append(pk)
        return Agent.objects.filter(pk=pk).values_list("name", "created_at")

    agent = Agent.objects.create(name="before")
    assert (read(agent.pk), read(agent.pk + 1)) == ([("before", agent.created_at)], [])
    Agent.objects.update(name="after")
    assert (read(agent.pk), len(built)) == ([("after", agent.created_at)], 1)


def test_reading_ahead_gives_each_call_its_own_rows_in_order(django_assert_num_queries):
    names = ["a", "%s", "it's", "\\", "é"]
    add_claims([{"confidence": 0.9, "outcome": True, "class": name, "version": "v1"} for name in names])
    refresh_all()
    run, ahead = compiled(segments), ReadAhead()
    calls = [
        (agent, version, [one, other])
        for agent in ("bot", "nobody")
        for version in (None, "v1")
        for one in names
        for other in ("a", "z")
    ]
    expected = [list(map(contents, segments(*call))) for call in calls]
    for call in calls:
        ahead.expect(run, *call)
    # One statement for the calls that name a version, and one for the rest.
    with ahead.answering(), django_assert_num_queries(2 if connection.vendor == "postgresql" else len(calls)):
        assert [list(map(contents, run(*call))) for call in calls] == expected
    assert {len(rows) for rows in expected} == {0, 1, 2}


def test_only_expected_calls_inside_are_answered_from_what_was_read_ahead():
    read, ahead = compiled(lambda pk: Agent.objects.filter(pk=pk).values_list("name")), ReadAhead()
    expected, other = (Agent.objects.create(name=name).pk for name in "ab")
    ahead.expect(read, expected)
    with ahead.answering():
        assert (read(expected), read(other)) == ([("a",)], [("b",)])
        Agent.objects.all().delete()
        assert read(other) == []
    assert read(expected) == []
