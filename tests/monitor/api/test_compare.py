"""GET /compare, for two versions and for two agents."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from calibsite.cli import main
from monitor.accounts.keys import create_key
from monitor.claims.segments import find_segment
from monitor.models.ledger import Claim, Load, Status
from tests.support.files import Files, jsonl
from tests.support.records import add_claims

VERSIONS = {"agent": "bot", "baseline": "v1", "candidate": "v2"}


def run_of(n, failures=0, key="case_id", **fields):
    return [{key: f"q{i}", "confidence": 0.9, "outcome": i >= failures, **fields} for i in range(n)]


def compared(api, **query):
    response = api.get("/api/v1/compare", query)
    assert response.status_code == 200, response.text
    return response.json()


def test_two_versions_overall_and_in_one_class(api):
    for version, failures in (("v1", 0), ("v2", 20), ("v3", 50)):
        add_claims(run_of(100, failures), version=version, class_="sql")
        add_claims(run_of(200), version=version, class_="chat")
    found = compared(api, **VERSIONS)
    assert [found[name] for name in ("verdict", "pairs", "broke", "fixed")] == ["worse", 300, 20, 0]
    assert [(one["class"], one["verdict"]) for one in found["classes"]] == [
        ("sql", "worse"),
        ("chat", "equivalent"),
    ]
    assert found["summary"].startswith("v2 is worse than v1.")
    assert compared(api, **VERSIONS, **{"class": "chat"})["verdict"] == "equivalent"
    assert compared(api, **VERSIONS, **{"class": "chat"}, margin=0.01)["verdict"] == "inconclusive"


def test_two_agents_give_what_their_files_give(api, tmp_path, capsys):
    paths = []
    for agent, failures in (("old", 3), ("new", 30)):
        rows = run_of(90, failures, "id", text="why")
        rows = [row | {"class": "ab"[i % 2], "confidence": i / 100} for i, row in enumerate(rows)]
        rows += [{"id": "q90", "abstained": True}, {"id": "q91", "confidence": 0.5}]
        paths.append(str(Files(tmp_path).write(jsonl(rows), f"{agent}.jsonl")))
        add_claims(rows, agent=agent)
    main(["compare", *paths, "--json"])
    printed = capsys.readouterr().out.replace(paths[0], "old").replace(paths[1], "new")
    found = compared(api, agent="old", candidate_agent="new")
    assert (found["paired_on"], found["broke"]) == ("id", 27)
    assert found == json.loads(printed)


def test_a_weekly_run_counts_each_case_once(api):
    add_claims(run_of(10), version="v1")
    for days, failures in ((30, 10), (20, 10), (10, 4), (9, 0)):
        add_claims(run_of(10, failures), version="v2", claimed_at=timezone.now() - timedelta(days=days))
    found = compared(api, **VERSIONS)
    assert (found["pairs"], found["broke"], found["candidate"]["scored"]) == (10, 4, 10)
    assert (found["baseline"]["repeats"], found["candidate"]["repeats"]) == (0, 30)


def as_a_file(**which):
    Claim.objects.filter(**which).update(load=Load.objects.create(source="a.csv", finished_at=timezone.now()))


def live(n, key):
    return [{key: f"live-{i}", "confidence": 0.9, "outcome": True} for i in range(n)]


@pytest.mark.parametrize("from_file", [False, True])
def test_a_shared_eval_passes_beside_live_work_unless_it_lacks_a_class(api, from_file):
    for version, classes in (("v1", "ab"), ("v2", "ab"), ("v3", "a")):
        for name in classes:
            add_claims(run_of(200), version=version, class_=name)
    if from_file:
        as_a_file(version="v1")
    add_claims(live(300, "case_id"), version="v1", class_="a")
    add_claims(live(50, "case_id" if from_file else "id"), version="v1", class_="only-live")
    assert compared(api, **VERSIONS)["verdict"] == "equivalent"
    found = compared(api, **VERSIONS | {"candidate": "v3"})
    assert (found["verdict"], found["missing_classes"]) == ("inconclusive", ["b"])


def test_a_run_must_finish_the_baselines_eval_file_but_not_its_log(api):
    for version, n in (("v1", 300), ("v2", 300), ("v3", 200)):
        add_claims(run_of(n), version=version)
    as_a_file(version="v1")
    add_claims(live(300, "case_id"), version="v1")
    as_a_file(case_id__in=["q0", *(f"live-{i}" for i in range(300))], version="v1")
    assert compared(api, **VERSIONS)["verdict"] == "equivalent"
    found = compared(api, **VERSIONS | {"candidate": "v3"})
    assert (found["verdict"], found["missing_cases"]) == ("inconclusive", 100)


@pytest.mark.parametrize(
    ("claim_id", "case", "on"), [("q{}@v2", "q{}", "case_id"), ("q{}", "other-{}", "id")]
)
def test_an_agent_with_no_case_ids_pairs_with_a_version(api, claim_id, case, on):
    add_claims(run_of(40, key="id"), agent="plain")
    rows = [
        row | {"id": claim_id.format(i), "case_id": case.format(i)} for i, row in enumerate(run_of(40, 9))
    ]
    add_claims(rows, version="v2")
    found = compared(api, agent="plain", candidate_agent="bot", candidate="v2")
    assert (found["paired_on"], found["pairs"], found["broke"]) == (on, 40, 9)


def test_an_id_does_not_take_the_place_of_a_case(api):
    add_claims(run_of(10, 10, "id"), version="v1", claimed_at=timezone.now() - timedelta(days=1))
    for version in ("v1", "v2"):
        add_claims(run_of(10), version=version)
    found = compared(api, **VERSIONS)
    assert (found["pairs"], found["fixed"]) == (10, 0)


def test_only_the_sample_counts_and_the_draw_stays_hidden(api):
    add_claims(run_of(40), version="v1")
    add_claims(run_of(40, 20), version="v2")
    claims = Claim.objects.filter(version="v2", segment=find_segment("bot", "default"))
    drawn = {"sample_probability": 0.5, "sample_regime": 2, "sample_rank": 0.5}
    claims.filter(outcome=1).update(**drawn)
    claims.filter(outcome=0).update(**drawn | {"sample_rank": 1.5}, status=Status.VOLUNTEERED)
    found = compared(api, **VERSIONS)
    assert (found["pairs"], found["broke"], found["candidate"]["no_outcome"]) == (20, 0, 0)
    assert "Reviews from a sample are weighted" in found["notes"][-1]
    claims.filter(outcome=0).update(**drawn, status=Status.PENDING, outcome=None)
    assert compared(api, **VERSIONS) == found


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ({"baseline": "v1", "candidate": "v1"}, 400, "two versions, or two agents"),
        ({"baseline": "v1"}, 400, "two versions, or two agents"),
        ({"candidate_agent": "bot"}, 400, "two versions, or two agents"),
        ({"baseline": "v1", "candidate": "v9"}, 404, "no version named 'v9'"),
        ({"baseline": "v1", "candidate": "v2", "margin": 2}, 400, "margin"),
    ],
)
def test_a_mistake_is_refused(api, query, status, cause):
    for version in ("v1", "v2"):
        add_claims(run_of(1), version=version)
    response = api.get("/api/v1/compare", {"agent": "bot", **query})
    assert (response.status_code, cause in response.json()["error"]["message"]) == (status, True)


def test_it_waits_for_an_import(api):
    for version in ("v1", "v2"):
        add_claims(run_of(1), version=version)
    load = Load.objects.create(source="v2.csv", lease_until=timezone.now() + Load.LEASE)
    load.segments.add(find_segment("bot", "default"))
    assert api.get("/api/v1/compare", VERSIONS).status_code == 409
    Load.objects.update(finished_at=timezone.now())
    assert compared(api, **VERSIONS)["pairs"] == 1


def test_a_bound_key_cannot_read_another_agent(db, client):
    for agent in ("bot", "rival"):
        add_claims(run_of(1), agent=agent)
    headers = {"Authorization": f"Bearer {create_key('k', ['read'], actor='test', agent_name='bot')}"}
    for query in ({"candidate_agent": "rival"}, {"agent": "rival", "candidate_agent": "bot"}):
        assert client.get("/api/v1/compare", query, headers=headers).status_code == 403
