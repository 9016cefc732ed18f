"""The client's version, and the table of earned confidence."""

import json
import math

import pytest

from calibsite_client import POOLED, CalibsiteError, Client, Earned, Refused
from tests.client.projects import FAILS, PASSES
from tests.client.scripted_server import error, ok

ROUTES = ["audit_call", "claim", "decide", "earned", "gate", "report", "threshold"]


def versions_sent(scripted, client, method, **version):
    """Call a method, and return the version in each request that it made."""
    arguments = {"audit_call": ["c"], "claim": [0.9], "decide": [0.9]}.get(method, [])
    more = {"transcript": "Hello"} if method == "audit_call" else {}
    getattr(client, method)(*arguments, **more, **version)
    client.flush()
    sent = [each.body[0] if each.route == "claims" else each.body or each.query for each in scripted.requests]
    scripted.requests.clear()
    return [each.get("version", "left out") for each in sent]


def test_every_method_takes_the_clients_version_or_its_own(scripted, connect, monkeypatch):
    plain = connect(scripted.url)
    monkeypatch.setenv("CALIBSITE_AGENT_VERSION", "env")
    named, from_env, pooled = (connect(scripted.url, version=each) for each in ("v1", None, POOLED))
    for method in ROUTES:
        sent = [versions_sent(scripted, each, method) for each in (plain, named, from_env, pooled)]
        assert sent == [["left out"], ["v1"], ["env"], ["left out"]], method
        assert versions_sent(scripted, named, method, version="v2") == ["v2"], method


def test_asking_the_pooled_record_leaves_the_claim_with_its_version(scripted, connect):
    client = connect(scripted.url, version="v1")
    assert versions_sent(scripted, client, "gate", version=POOLED) == ["left out"]
    assert versions_sent(scripted, client, "decide", version=POOLED, id="a") == ["left out", "v1"]
    assert versions_sent(scripted, client, "decide", version=0, id="b") == [0, 0]


def test_a_blank_version_is_not_taken_for_none(scripted, connect):
    with pytest.raises(CalibsiteError, match="blank"):
        connect(scripted.url, version=" ")


@pytest.mark.parametrize(
    ("response", "reason"),
    [(error(503), "unavailable"), (ok({"bins": [1]}), "unavailable"), (error(403), "refused")],
)
def test_with_no_table_every_confidence_is_unknown(scripted, connect, response, reason):
    scripted.respond_in_order(response)
    table = connect(scripted.url).earned()
    assert (bool(table), table.reason, table.at(0.9), table.at("high")) == (False, reason, Earned(), Earned())


@pytest.mark.slow
def test_a_new_version_starts_with_no_standing(site, agent, calibctl, monkeypatch):
    with Client(agent=agent, version="v1") as client:
        for _ in range(100):
            client.claim(0.95, outcome=True)
        client.audit_call("call", goal="Book a table", transcript="agent: Hello", completion_confidence=0.5)
        assert client.flush()
        site.settle()
        assert client.decide(0.95).reason == "above_threshold"
        assert client.threshold(class_name="default")["certified"]["n"] == 100
        assert client.report()["counts"]["claims"] == 101
        new = client.decide(0.95, version="v2")
        assert (new.action, new.reason, new.inherited, new.more_outcomes) == (
            "escalate",
            "new_version",
            False,
            59,
        )
        with pytest.raises(Refused, match="no version named 'v2'"):
            client.report(version="v2")

    monkeypatch.setenv("CALIBSITE_AGENT_VERSION", "v2")
    decide, gate = (
        ("decide", "--agent", agent, "--confidence", 0.95),
        ("gate", "--agent", agent, "--class", "default"),
    )
    for command in (decide, gate):
        codes = [
            calibctl(*command, *flags).returncode for flags in ([], ["--agent-version", "v1"], ["--pooled"])
        ]
        assert codes == [1, 0, 0]
    site.run("policy", "set", "--agent", agent, "new_version=inherit")
    site.settle()
    borrowed = json.loads(calibctl(*decide, "--id", "asked", "--json").stdout)
    assert (borrowed["action"], borrowed["reason"], borrowed["inherited"]) == ("answer", "inherited", True)
    calibctl("claim", "--agent", agent, "--confidence", 0.5, "--id", "told")
    assert [row["id"] for row in site.get("claims", agent=agent, version="v2")["results"]] == [
        "asked",
        "told",
    ]


@pytest.mark.slow
def test_the_table_agrees_with_decide_at_every_edge(site, agent):
    with Client(agent=agent, version="v1") as client:
        for percent in range(0, 101):
            for attempt in range(3 if percent < 40 or percent >= 60 else 0):
                client.claim(percent / 100, outcome=attempt * 40 < percent)
                client.claim(percent / 100, outcome=False, version="v2")
        client.claim(0.99, outcome=True, class_name="thin")
        assert client.flush()
        site.settle()
        for subject in ({}, {"class_name": "thin"}, {"version": POOLED}, {"version": "unseen"}):
            table = client.earned(**subject)
            edges = [0, *(each.high for each in table.bins)]
            near = [edge + step for edge in edges for step in (-1e-9, -4e-10, 0) if edge + step >= 0]
            for stated in [*near, 0.1 + 0.7, " High", "70%", "0.9", None]:
                assert table.at(stated) == client.decide(stated, **subject).earned, (subject, stated)
            assert table.at(0.99, verified=False) == client.decide(0.99, verified=False, **subject).earned
        table = client.earned()
        assert (table.at(0.55), table.at(1).n > 0) == (Earned(), True)
        assert client.earned(class_name="thin").at(0.1).borrowed
        assert "Its classes include" in client.earned(class_name="misspelt").message
    for bad in (85, -0.1, math.nan, "sure", True):
        with pytest.raises(ValueError, match="from 0 to 1"):
            table.at(bad)


@pytest.mark.slow
def test_a_rescored_receipt_stays_with_the_version_that_wrote_it(site, agent, project, calibctl):
    for version, commands in (("v1", PASSES), ("v2", FAILS)):
        project.receipt(f"{version}-fix", commands)
        project.merge()
        files = sorted(project.root.glob("receipts/*.md"))
        done = calibctl("receipt", "score", *files, "--agent", agent, "--version", version, "--rescore")
        assert done.returncode == 0, done.stderr
    claims = site.get("claims", agent=agent)["results"]
    assert [(row["version"], row["outcome"]) for row in claims] == [("v1", 1), ("v2", 0)]
