"""The TypeScript client, installed from `npm pack`, against a real server."""

import json
import subprocess

from tests.support import node
from tests.support.services import require_program, wait_for
from tests.support.tallies import tallied

START = (
    'import { Client } from "calibsite-client";\nconst calib = new Client({ agent: process.env.AGENT });\n'
)
QUESTIONS = """
const answers = [
  await calib.decide(0.95, { id: "asked", text: "é", maxError: 0.1 }),
  await calib.decide(0.95, { clasName: "typo" }),
  await calib.gate(),
];
calib.claim(85, { id: "bad" });
calib.outcome("asked", true);
calib.outcome("asked", false);
console.log(JSON.stringify(answers)); // and it ends with no flush
"""
STREAM = """
for (let id = 0; id < 600; id++) {
  calib.outcome(calib.claim(0.9, { id }), id % 3 > 0);
  if (id === 300) await new Promise((resolve) => process.stdin.once("data", resolve));
  await new Promise((resolve) => setTimeout(resolve, 2));
}
console.log((await calib.decide(0.99)).reason, (await calib.gate({ waitMs: 10 })).eligible);
process.stdin.destroy();
while (!(await calib.flush(500)));
console.log(calib.dropped);
"""
TYPED = """
const action: "answer" | "escalate" | "abstain" = (await calib.decide(0.9, { className: "c" })).action;
// @ts-expect-error: a misspelt field
calib.claim(0.9, { clas: action });
"""


def script(folder, name, body):
    (folder / name).write_text(START + body)
    return name


def test_its_own_tests_pass(node_project):
    done = node.run(
        "node", "--test", "--test-reporter=tap", "test/client.test.js", cwd=node.package("client-js")
    )
    assert "# fail 0" in done.stdout


def test_the_package_has_types_and_no_dependency(node_project):
    (node_project / "typed.ts").write_text(START.replace("process.env.AGENT", '"a"') + TYPED)
    compiler = node.package("client-js") / "node_modules/typescript/bin/tsc"
    options = ["--strict", "--noEmit", "--skipLibCheck", "--module", "nodenext"]
    node.run("node", compiler, *options, "typed.ts", cwd=node_project)
    assert [each.name for each in (node_project / "node_modules").glob("[!.]*")] == ["calibsite-client"]


def test_it_decides_and_sends_what_is_left_when_the_program_ends(node_project, site, agent):
    with site.client(site.scorer_key) as scorer:
        scorer.post("/api/v1/claims", json=[row | {"agent": agent} for row in tallied((0.95, 100, 100))])
    site.settle()
    done = node.run("node", script(node_project, "ask.js", QUESTIONS), cwd=node_project, AGENT=agent)
    decision, misspelt, gate = json.loads(done.stdout)
    assert (decision["action"], decision["maxError"], decision["earned"]["n"]) == ("answer", 0.1, 100)
    assert (misspelt["action"], misspelt["reason"]) == ("escalate", "refused")
    assert (gate["eligible"], gate["hitRate"]) == (True, 1)
    (claim,) = site.get("claims", agent=agent, id="asked")["results"]
    assert (claim["action"], claim["text"], claim["outcome"]) == ("answer", "é", 0)
    assert 'Dropped from claims: "bad". confidence: 85 is above 1' in done.stderr


def test_a_process_that_exits_early_or_in_an_outage_says_what_it_lost(node_project, dead_url):
    for ending, said in [("process.exit(0)", "The process ended first"), ("", "The client closed before")]:
        body = f'new Client({{ timeoutMs: 300 }}).claim(0.9, {{ id: "x" }}); {ending}'
        name = script(node_project, "lose.js", body)
        done = node.run("node", name, cwd=node_project, CALIBSITE_URL=dead_url, CALIBSITE_KEY="key")
        assert f'Dropped from claims: "x". {said}' in done.stderr


def test_a_server_killed_mid_stream_loses_nothing_and_doubles_nothing(node_project, new_site):
    site = new_site.serve()
    env = site.env | {"CALIBSITE_URL": site.url, "CALIBSITE_KEY": site.key, "AGENT": "streamer"}
    command = [require_program("node"), script(node_project, "stream.js", STREAM)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    site.processes.append(sender := subprocess.Popen(command, cwd=node_project, env=env, **pipes))
    wait_for(lambda: site.get("claims")["results"], "the first rows", pause=0.01)
    print(file=sender.stdin, flush=True)
    site.kill_server()
    assert sender.stdout.readline() == "unavailable false\n"
    site.serve()
    assert (sender.communicate(timeout=90)[0], sender.returncode) == ("0\n", 0)
    stored = sorted((int(each["id"]), each["outcome"]) for each in site.every("claims"))
    assert stored == [(number, number % 3 > 0) for number in range(600)]
