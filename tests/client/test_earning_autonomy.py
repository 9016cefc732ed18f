"""From merged receipts to the gate, with real repositories and a real server."""

import json

import pytest

from tests.client.projects import FAILS, PASSES


@pytest.fixture
def score(calibctl, agent):
    return lambda *arguments: calibctl("receipt", "score", *arguments, "--agent", agent)


@pytest.fixture
def gate(calibctl, agent):
    """Asks the gate right away, as a pipeline would, and returns its exit code and n."""

    def ask():
        done = calibctl("gate", "--agent", agent, "--class", "bugfix", "--wait", "60", "--json")
        return done.returncode, json.loads(done.stdout)["n"]

    return ask


def merge_many(project, name, count, *commands):
    files = [project.receipt(f"{number:02}-{name}", *commands) for number in range(count)]
    project.merge()
    return files


def test_ten_held_receipts_open_the_gate_one_failure_closes_it_and_gaming_has_no_effect(
    project, score, gate, site, agent
):
    assert score(*merge_many(project, "fix", 9, PASSES)).returncode == 0
    one_short = (1, 9)
    assert gate() == one_short

    edited = project.merged("fix-edited", FAILS)
    project.receipt("fix-edited", PASSES)
    assert score(edited).returncode == 4
    project.git("restore", edited)

    unmerged = project.receipt("fix-unmerged", PASSES)
    project.commit()
    assert score(unmerged).returncode == 3
    assert gate() == one_short

    project.write("tests/test_new.py", "def test_new(): ...")
    pins = merge_many(project, "fix-with-own-test", 2, "pytest tests/test_new.py")
    pins += merge_many(project, "fix-trust-pin", 2, PASSES)
    assert score(*pins).stdout.count("held (a pin") == 4
    assert len(site.every("claims", agent=agent, outcome="excluded")) == 4
    assert gate() == one_short

    flood = merge_many(project, "tooling", 20, PASSES)
    assert score(*flood).stdout.count(": held") == 20
    assert gate() == one_short

    score(project.merged("fix-tenth", PASSES))
    assert gate() == (0, 10)

    only_on_disk = project.merged("fix-on-disk", FAILS)
    project.write("fail.sh", "exit 0")
    missed = score(only_on_disk)
    assert gate() == (1, 11)
    assert (missed.returncode, "failed" in missed.stdout) == (0, True)
    project.git("restore", "fail.sh")

    # Many successes in another class do not push the failure out of the window.
    score(*merge_many(project, "config", 20, PASSES))
    assert gate() == (1, 11)


def test_scoring_posts_the_claim_and_scoring_again_changes_nothing(project, score, site, agent):
    files = [
        project.receipt("1-fix", PASSES, FAILS, confidence="92%"),
        project.receipt("2-fix", "not measured"),
    ]
    project.merge()
    score(*files)
    failed, unchecked = before = site.every("claims", agent=agent)
    assert (failed["confidence"], failed["class"], failed["outcome"], failed["independent"]) == (
        0.92,
        "bugfix",
        0,
        True,
    )
    assert failed["tags"] == {
        "commands": 2,
        "commit": project.git("rev-parse", "HEAD"),
        "verdict": "improvement",
    }
    assert unchecked["status"] == "unchecked"

    project.write("fail.sh", "sleep 60")
    project.merge()
    assert "already scored" in score(*files).stdout
    assert "The earlier result is kept" in score(files[0], "--rescore", "--timeout", "0.1").stdout
    assert site.every("claims", agent=agent) == before

    project.write("fail.sh", "exit 0")
    project.merge()
    score(files[0], "--rescore")
    assert site.every("claims", agent=agent) == [failed | {"outcome": 1}, unchecked]


def test_a_self_reported_outcome_does_not_count_or_block_the_scorer(project, score, site, agent, monkeypatch):
    name = project.merged("1-fix", FAILS)
    claim = {"agent": agent, "id": "1-fix", "class": "bugfix", "confidence": 0.9}
    site.post("claims", claim | {"outcome": True})
    score(name)
    [found] = site.every("claims", agent=agent)
    assert (found["outcome"], found["independent"]) == (0, True)

    site.post("claims", claim | {"id": "2-fix-trust-pin"})
    assert score(project.merged("2-fix-trust-pin", PASSES)).returncode == 2
    assert site.get("claims", agent=agent, id="2-fix-trust-pin")["results"][0]["status"] == "pending"

    monkeypatch.setenv("CALIBSITE_KEY", site.key)
    assert "self-reported" in score(project.merged("3-fix", PASSES)).stdout


def test_a_scorer_that_cannot_read_still_scores_once(project, score, site, agent, monkeypatch):
    monkeypatch.setenv("CALIBSITE_KEY", site.create_key("--scorer", "--scopes", "claims,outcomes"))
    files = [project.merged("1-fix", FAILS), project.merged("2-trust-pin", PASSES)]
    score(*files)
    before = site.every("claims", agent=agent)
    assert [(claim["status"], claim["outcome"]) for claim in before] == [("resolved", 0), ("excluded", 1)]
    project.write("fail.sh", "exit 0")
    project.merge()
    again = score(*files)
    assert (again.returncode, site.every("claims", agent=agent)) == (0, before)
    assert "Use --rescore" in again.stdout


def test_check_shows_the_record_of_similar_receipts(project, calibctl, site, agent):
    claim = {"agent": agent, "class": "bugfix", "confidence": 0.9}
    site.post("claims", [claim | {"tags": {"commands": 1}, "outcome": True}] * 20)
    site.post("claims", [claim | {"tags": {"commands": 2}, "outcome": number < 4} for number in range(10)])
    site.settle()
    shown = calibctl("receipt", "check", project.receipt("1-fix", PASSES, PASSES), "--agent", agent).stdout
    assert "0.79 (at least 0.64, n=30)" in shown
    assert "40% held (n=10, 95% interval 17% to 69%)" in shown
