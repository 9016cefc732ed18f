"""Files with versions: each version keeps its own claims, although an eval gives them all the same ids."""

import json

import pytest

from calibsite.cli import main
from ingest.export.selection import select
from ingest.export.writers import WRITERS
from ingest.housekeeping.agents import delete_agent
from ingest.housekeeping.imports import delete_import
from monitor.claims.segments import find_segment
from monitor.core import limits
from monitor.core.errors import BadInput, NotFound
from monitor.models.ledger import Agent, Claim, Load
from tests.support.records import add_claims, add_outcomes, fresh_report

pytestmark = pytest.mark.django_db

V1 = "id,confidence,outcome\nq1,0.9,true\nq2,0.8,true\n"
V2 = "id,confidence,outcome\nq1,0.9,false\nq2,0.7,true\nq3,0.6,true\n"
BOTH = (
    "id,version,confidence,outcome\nq1,1.0,0.9,true\nq1,1.10,0.9,false\nq2,1.10,0.7,true\nq2,1.0,0.8,true\n"
)
BY_COLUMN = ("--agent", "bot", "--map", "version=version")


@pytest.fixture
def load(files):
    """Loads a text for the agent bot, from a file named after the version unless a name is given."""

    def run(text, version, *flags, name=None, **more):
        named = ("--agent-version", version) if version else ()
        return files.load(
            files.write(text, name or f"{version}.csv"), "--agent", "bot", *named, *flags, **more
        )

    return run


def stored(*fields):
    return list(Claim.objects.order_by("pk").values_list(*(fields or ("external_id", "version", "outcome"))))


def test_two_versions_with_the_same_ids_are_kept_apart_and_pair(load):
    assert "Added the version" not in load(V1, "v1")
    summary = load(V2, "v2")
    assert "3 new" in summary
    assert "Added the version to the id of 2 rows, as in 'q1@v2'" in summary
    assert stored("external_id", "version", "case_id", "outcome", "status") == [
        ("q1", "v1", "q1", 1, "resolved"),
        ("q2", "v1", "q2", 1, "resolved"),
        ("q1@v2", "v2", "q1", 0, "resolved"),
        ("q2@v2", "v2", "q2", 1, "resolved"),
        ("q3", "v2", "q3", 1, "resolved"),
    ]


@pytest.mark.parametrize("deleted", [None, "v1", "v2"])
def test_loading_again_adds_nothing_also_after_the_other_import_is_deleted(load, deleted):
    texts = {"v1": V1, "v2": V2}
    for version, text in texts.items():
        load(text, version)
    if deleted:
        delete_import(Load.objects.get(source=f"{deleted}.csv"), "test")
        del texts[deleted]
    before = stored()
    for version, text in texts.items():
        load(text, version)
        assert ": 0 new" in load(text + "\n", version)
    assert stored() == before


def test_identical_rows_with_no_ids_stay_with_their_version(load):
    rows = "confidence,outcome\n" + "0.9,true\n" * 30
    for _ in range(2):
        load(rows, "v1", name="results.csv")
        load(rows + "0.9,false\n", "v2", name="results.csv")
        rows += "\n"
    counts = [fresh_report(find_segment("bot", None, each))["counts"]["resolved"] for each in ("v1", "v2")]
    assert (counts, set(stored("case_id"))) == ([30, 31], {(None,)})


def test_one_file_holds_both_versions_and_each_is_read_as_written(files):
    files.load(BOTH, *BY_COLUMN)
    assert stored() == [("q1", "1.0", 1), ("q1@1.10", "1.10", 0), ("q2", "1.10", 1), ("q2@1.0", "1.0", 1)]
    header, *rows = BOTH.splitlines(keepends=True)
    assert ": 0 new" in files.load(header + "".join(reversed(rows)), *BY_COLUMN)


def test_a_version_column_is_only_offered(files):
    assert "--map version=version" in files.refusal(BOTH)
    read = files.read("id,version,confidence\nq1,7,0.9\n")
    assert (read.column("version"), read.column("case_id")) == ([None], [None])
    assert "--map version=version" in read.summary


def test_a_row_that_contradicts_its_own_version_is_still_bad(files):
    assert "another confidence" in files.refusal(BOTH + "q1,1.10,0.5,false\n", *BY_COLUMN)


@pytest.mark.parametrize("outcomes_first", [False, True])
def test_outcomes_alone_find_the_claims_of_their_version(load, outcomes_first):
    steps = [
        lambda: load("id,confidence\nq1,0.9\n", "v1"),
        lambda: load("id,confidence\nq1,0.8\n", "v2"),
        lambda: load("id,outcome\nq1,false\n", "v2", "--map", "confidence=", name="checks.csv"),
    ]
    for step in [steps[2], *steps] if outcomes_first else steps:
        step()
    assert stored() == [("q1", "v1", None), ("q1@v2", "v2", 0)]


def test_early_outcomes_loaded_again_find_a_claim_from_the_api(load):
    load("id,outcome\nq1,false\n", "v1", "--map", "confidence=")
    add_claims([{"id": "q1", "confidence": 0.9}], version="v1")
    load("id,outcome\nq1,false\n", "v1", "--map", "confidence=")
    assert stored() == [("q1", "v1", 0)]


def test_outcomes_left_by_a_deleted_import_join_no_other_version(load):
    load("id,confidence\nq1,0.9\n", "v1")
    load("id,outcome\nq1,true\n", "v1", "--map", "confidence=", name="checks.csv")
    delete_import(Load.objects.get(source="v1.csv"), "test")
    load("id,confidence\nq1,0.8\n", "v2")
    load("id,confidence\nq1,0.9\n", "v1")
    assert stored() == [("q1@v2", "v2", None), ("q1", "v1", 1)]


def test_a_file_meets_the_claims_and_outcomes_of_the_api(load):
    add_claims([{"id": "q1", "confidence": 0.9}], version="v1")
    add_outcomes([{"id": "q2", "outcome": False}])
    load("id,confidence,outcome\nq1,0.9,true\nq2,0.8,\n", "v1")
    assert stored() == [("q1", "v1", 1), ("q2", "v1", 0)]


@pytest.mark.parametrize("first", [None, "v1"])
@pytest.mark.parametrize("text", [V1, "confidence,outcome\n0.9,true\n0.9,true\n"], ids=["ids", "no ids"])
def test_the_same_file_under_another_version_is_refused_unless_allowed(load, first, text):
    load(text, first)
    with pytest.raises(BadInput, match=rf"delete-import {Load.objects.get().pk}`.*--allow-copy"):
        load(text, "v2")
    assert (Claim.objects.count(), Load.objects.count()) == (2, 1)
    assert "2 new" in load(text, "v2", allow_copy=True)
    assert "skipped" in load(text, "v2")
    assert Claim.objects.count() == 4


def test_deleting_the_import_lets_its_claims_move_to_a_version(load):
    load(V1, None)
    delete_import(Load.objects.get(), "test")
    load(V1, "v1")
    assert stored() == [("q1", "v1", 1), ("q2", "v1", 1)]


def test_the_refusal_does_not_name_an_import_that_holds_only_some_of_the_claims(load):
    grown = V1 + "q3,0.5,true\n"
    load(V1, None)
    load(grown, None)
    with pytest.raises(BadInput, match="the imports that hold them"):
        load(grown, "v1")


def test_a_file_that_the_release_loaded_keeps_its_digest_and_ids(files):
    """The expected values were recorded by release 7a0625b."""
    files.load("version,confidence,outcome\n1.0,0.9,true\n1.0,0.9,true\n", "--agent", "bot")
    assert Load.objects.get().digest == "464fa875924dc0248e6ea4986c0894ea27b3505d29c6a1e9955b4233f8faf48b"
    assert stored("external_id", "version") == [
        ("5e6e0536fa0e51181a23-1", None),
        ("5e6e0536fa0e51181a23-2", None),
    ]


def test_a_log_that_grew_is_not_doubled_by_naming_its_versions(files):
    log = "id,version,confidence,outcome\n" + "".join(f"q{n},v1,0.9,true\n" for n in range(25))
    files.load(log, "--agent", "bot")
    refusal = files.refusal(log + "new,v1,0.9,true\n", *BY_COLUMN, by=files.load)
    assert "25 rows of version 'v1' are already stored with no version" in refusal
    assert "25 new" in files.load(log.replace("q3,v1,0.9,true", "q3,v1,0.9,false"), *BY_COLUMN)


def test_a_forgotten_version_is_pointed_out(load):
    load(V1, "v1")
    assert "2 rows had no version, and matched claims of 'v1'" in load(V1, None)
    with pytest.raises(BadInput, match="of version 'v1'; for another, use --agent-version"):
        load(V2, None)


def test_the_longest_ids_stay_distinct(load):
    text = "id,confidence\n" + "".join(f"{'x' * (limits.NAME_CHARS - 1)}{n},0.9\n" for n in range(2))
    for blank_lines, version in enumerate(["v1", "v2", "v3", "v3"]):
        load(text + "\n" * blank_lines, version)
    assert Claim.objects.count() == 6


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--agent-version", " "], "is blank"),
        (["--agent-version", "v" * 256], "longer than the limit"),
        (["--agent-version", "v1", "--map", "version=version"], "not both"),
    ],
)
def test_a_bad_version_flag_is_named(files, flags, cause):
    assert cause in files.refusal(BOTH, *flags)


def test_too_many_versions_store_nothing(files, load, monkeypatch):
    monkeypatch.setattr(limits, "VERSIONS", 1)
    assert "1 versions of an agent" in files.refusal(BOTH, *BY_COLUMN, by=files.load)
    load(V1, "v1")
    with pytest.raises(BadInput, match="1 versions of an agent"):
        load(V2, "v2")
    assert Load.objects.count() == 1


RETRIES = (
    "question,version,confidence,outcome\n" + "a,v1,0.9,true\na,v1,0.9,true\na,=2,0.8,false\nb,,0.7,true\n"
)


def test_report_counts_repeats_within_a_version_and_says_that_it_pools(files, capsys):
    flags = (*BY_COLUMN, "--map", "case_id=question")
    files.load(RETRIES, *flags)
    command = ["report", str(files.write(RETRIES)), *flags, "--json"]
    main(command)
    printed = capsys.readouterr()
    pooled = json.loads(printed.out)["reports"][0]
    assert (pooled["counts"]["resolved"], pooled["counts"]["repeats"]) == (3, 1)
    assert "pool its versions ('=2' and 'v1', and claims with none)" in printed.err
    main([*command, "--by-version"])
    apart = {each.get("version"): each for each in json.loads(capsys.readouterr().out)["reports"]}
    assert list(apart) == [None, "=2", "v1"]
    for version in ("v1", "=2"):
        served = fresh_report(find_segment("bot", "default", version))
        assert (apart[version]["counts"], apart[version]["bins"]) == (served["counts"], served["bins"])


@pytest.mark.parametrize("form", WRITERS)
def test_an_export_loads_back_with_its_versions(files, load, form):
    load(V1, "v1")
    load(V2, "v2")
    files.load(RETRIES, *BY_COLUMN, "--map", "case_id=question")
    add_claims([{"id": "live", "confidence": 0.5}], version="NA")
    fields = ("external_id", "version", "case_id", "status", "confidence", "outcome", "claimed_at")
    before, export = stored(*fields), files.write("".join(WRITERS[form](select(None, None))), "export")
    assert ": 0 new" in files.load(export)
    assert "an export has its own" in files.refusal(export, "--agent-version", "v1")
    delete_agent(Agent.objects.get(), "test")
    files.load(export)
    assert stored(*fields) == before


def test_an_export_or_download_of_a_version_has_no_other(load, signed_in):
    member = signed_in()
    load(V1, "v1")
    load(V2, "v2")
    add_outcomes([{"id": "early", "outcome": True}])
    query = {"agent": "bot", "version": "v2", "format": "jsonl"}
    lines = b"".join(member.get("/download", query).streaming_content).splitlines()
    assert [json.loads(line)["version"] for line in lines] == ["v2"] * 3
    assert member.get("/download", query | {"version": "v9"}).status_code == 404
    assert member.get("/download", {"version": "v2"}).status_code == 400
    with pytest.raises(NotFound, match="no version named ''"):
        select("bot", None, version="")
