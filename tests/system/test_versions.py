"""Versions over HTTP, on PostgreSQL with two workers. The Moore Accuracy Lab graded the real claims."""

import csv
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.services import wait_for
from tests.support.shared import shared_path
from tests.system.faults import HEALTHY, INVERTED
from tests.system.stack import running


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with running(tmp_path_factory.mktemp("site"), scaled=True) as started:
        yield started


def sciq(model, version):
    for path in sorted(shared_path("data/llm-confidence").glob("llm-confidence-correct.*.csv")):
        with path.open(newline="") as file:
            for row in csv.DictReader(file):
                if (row["llm"], row["qset"]) == (model, "sciq_test") and row["stated_confidence"]:
                    yield {
                        "agent": "science",
                        "version": version,
                        "id": f"{version}-{row['question_id']}",
                        "case_id": row["question_id"],
                        "confidence": float(row["stated_confidence"]),
                        "outcome": row["correct"].upper() == "TRUE",
                    }


def test_an_old_record_does_not_vouch_for_a_new_model(stack):
    def decide(version, **fields):
        body = {"agent": "science", "version": version, "confidence": 1} | fields
        return stack.site.settle().post("decide", body)

    def is_eligible(version):
        return stack.site.get("gate", agent="science", class_="default", version=version)["eligible"]

    old, new = list(sciq("deepseek-r1", "v1")), list(sciq("Meta-Llama-3.1-8B-Instruct", "v2"))
    with stack.site.client(stack.site.create_key("--scorer")) as scorer:
        scorer.post("/api/v1/claims", json=old).raise_for_status()
        pending = [{name: value for name, value in row.items() if name != "outcome"} for row in new]
        scorer.post("/api/v1/claims", json=pending).raise_for_status()
        assert [decide(version)["reason"] for version in ("v1", "v2")] == ["above_threshold", "new_version"]
        assert (decide("v2", max_error=0.2)["action"], is_eligible("v2")) == ("escalate", False)

        outcomes = [{name: row[name] for name in ("agent", "id", "outcome")} for row in new]
        scorer.post("/api/v1/outcomes", json=outcomes).raise_for_status()
    assert [decide("v2", max_error=budget)["action"] for budget in (0.05, 0.2)] == ["escalate", "answer"]
    assert decide("v1")["action"] == "answer"
    assert stack.site.get("threshold", agent="science", version="v2")["n"] == len(new)
    assert stack.site.get("report", agent="science")["counts"]["resolved"] == len(old) + len(new)


def test_versions_written_at_once_each_get_the_record_of_an_agent_of_their_own(stack):
    def send(version):
        with stack.site.client() as api:
            for turn in range(4):
                rows = INVERTED[turn::4] if version == "bad" else HEALTHY
                for agent, named in (("fleet", {"version": version}), (f"alone-{version}", {})):
                    batch = [
                        row | named | {"agent": agent, "class": name, "id": f"{version}-{turn}-{name}-{n}"}
                        for name in ("a", "b")
                        for n, row in enumerate(rows)
                    ]
                    dated = [row | {"claimed_at": "2026-03-02"} for row in batch]
                    api.post("/api/v1/claims", json=dated).raise_for_status()

    def report(**query):
        found = stack.site.get("report", **query)
        return {
            name: value for name, value in found.items() if name not in ("agent", "version", "computed_at")
        }

    versions = ["v1", "v2", "bad"]
    with ThreadPoolExecutor(len(versions)) as pool:
        list(pool.map(send, versions))
    stack.site.settle()
    for version in versions:
        for name in ("a", None):
            assert report(agent="fleet", class_=name, version=version) == report(
                agent=f"alone-{version}", class_=name
            )
    alerts = stack.site.every("alerts", agent="fleet", kind="inversion", state="open")
    assert {(each["class"], each["version"]) for each in alerts} >= {("a", "bad"), ("b", "bad")}
    assert {each["version"] for each in alerts} == {"bad"}
    wait_for(lambda: stack.posts("fleet / a (version bad)"), "the alert")
    assert not stack.query("SELECT count(*) FROM monitor_segment WHERE failure <> ''")
