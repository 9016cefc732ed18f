"""`Client.compare` and `calibctl compare`. No fault may read as a pass."""

import json
from typing import get_args

import pytest

from calibsite_client import Client, Comparison, Unavailable
from monitor.stats.comparison import FAILING, Verdict
from tests.client.scripted_server import error, ok
from tests.client.versions import send_versions


def test_the_client_and_the_file_command_fail_the_same_verdicts():
    details = {"hold_rate": {"difference": 0}}
    for gate, failing in FAILING.items():
        assert {one for one in get_args(Verdict) if not Comparison(one, "", [], details).passes(gate)} == set(
            failing
        )


def test_exit_codes_and_output(calibctl, site, agent):
    send_versions(site, agent, {"v1": 0, "v2": 15, "v3": 1})

    def run(candidate, *flags):
        return calibctl("compare", "--agent", agent, "--baseline", "v1", "--candidate", candidate, *flags)

    gates = [[], ["--fail-on", "worse"], ["--fail-on", "unproven"]]
    codes = {name: [run(name, *gate).returncode for gate in gates] for name in ("v2", "v3", "v1", "v9", " ")}
    assert codes == {"v2": [0, 1, 1], "v3": [0, 0, 1], "v1": [2] * 3, "v9": [2] * 3, " ": [2] * 3}
    lines = run("v2").stdout.splitlines()
    assert lines[0] == "worse"
    assert any("75.0% (62.8% to 84.2%, n=60)" in line for line in lines)
    assert not any(line.lstrip().startswith("::") for line in lines)
    assert json.loads(run("v3", "--json", "--margin", "0.2").stdout)["verdict"] == "equivalent"


def test_a_side_with_no_outcomes_passes_no_gate(calibctl, agent):
    with Client(agent=agent) as client:
        client.claim(0.9, outcome=True)
        client.claim(0.9, agent=f"{agent} 2")
    command = "compare", "--agent", agent, "--candidate-agent", f"{agent} 2", "--fail-on"
    assert [calibctl(*command, gate).returncode for gate in ("worse", "unproven")] == [2, 1]


def test_recorded_rows_are_sent_before_comparing(agent):
    with Client(agent=agent) as client:
        for i in range(40):
            client.claim(0.9, id=i, outcome=i >= 20)
            client.claim(0.9, id=i, outcome=True, agent=f"{agent} 2")
        found = client.compare(candidate_agent=f"{agent} 2")
    assert (bool(found), found.verdict, found.details["fixed"]) == (True, "better", 20)


@pytest.mark.parametrize("response", [ok(), ok({"verdict": "better"}), ok(b"<html>"), error(503)])
def test_a_faulty_server_raises(connect, scripted, response):
    scripted.respond_in_order(response)
    with pytest.raises(Unavailable):
        connect(scripted.url).compare("v1", "v2")


def test_an_unreachable_server_exits_2(calibctl, dead_url, monkeypatch):
    monkeypatch.setenv("CALIBSITE_URL", dead_url)
    monkeypatch.setenv("CALIBSITE_KEY", "key")
    done = calibctl("compare", "--baseline", "v1", "--candidate", "v2", "--fail-on", "worse")
    assert (done.returncode, done.stdout, "Could not reach" in done.stderr) == (2, "", True)
