"""A compiled query gives what the ORM gives."""

import pytest
from django.db.models import Exists, OuterRef

from monitor.claims.segments import segments_of
from monitor.db.compiled import MAX_VALUES, compiled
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
