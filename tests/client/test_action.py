"""The GitHub Action: its definition through actionlint, and its script run as a runner would."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import yaml

from tests.client.projects import CLIENT_SOURCE, FAILS, PASSES, REPOSITORY
from tests.client.versions import send_versions
from tests.support.services import require_program

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]
JOBS = yaml.safe_load((REPOSITORY / "examples/receipts-workflow.yml").read_text())["jobs"]


def test_inputs_reach_the_shell_only_through_the_environment():
    assert not any("${{" in step["run"] for step in STEPS)
    assert sorted(STEPS[-1]["env"].values()) == sorted(
        f"${{{{ inputs.{name} }}}}" for name in ACTION["inputs"]
    )


def test_actionlint_accepts_the_action_through_the_example_workflow(project):
    actionlint = require_program("actionlint")
    shutil.copy(REPOSITORY / "action.yml", project.root)
    # Only for a local action does actionlint read the definition.
    workflow = (
        (REPOSITORY / "examples/receipts-workflow.yml").read_text().replace("YOUR-ORG/calibsite@main", "./")
    )

    def lint(text):
        project.write(".github/workflows/receipts.yml", text)
        return subprocess.run([actionlint], capture_output=True, text=True)

    done = lint(workflow)
    assert done.returncode == 0, done.stdout
    assert 'input "enforced" is not defined' in lint(workflow.replace("enforce:", "enforced:")).stdout


def test_the_example_keeps_the_scorer_key_in_an_environment_and_skips_forks():
    [scorer] = [job for job in JOBS.values() if "CALIBSITE_SCORER_KEY" in str(job)]
    assert f"`{scorer['environment']}`" in (REPOSITORY / "docs/guides/receipts.md").read_text()
    assert "head.repo.full_name == github.repository" in JOBS["gate"]["if"]
    assert JOBS["auto-merge"]["if"] == "always() && needs.gate.result != 'skipped'"


@pytest.mark.parametrize(
    ("eligible", "view", "code", "merge"),
    [
        ("true", "echo false", 0, "pr merge --auto --squash --match-head-commit abc 7"),
        ("false", "echo true", 0, "pr merge --disable-auto 7"),
        ("", "echo true", 0, "pr merge --disable-auto 7"),
        ("false", "echo false", 0, ""),
        ("false", "false", 1, ""),
    ],
    ids=["open", "closed after open", "the gate failed", "never open", "GitHub is unavailable"],
)
def test_the_example_turns_auto_merge_off_unless_the_latest_push_is_eligible(eligible, view, code, merge):
    fake_gh = f'gh() {{ if [ "$2" = view ]; then {view}; else echo "$@"; fi; }}\n'
    [step] = JOBS["auto-merge"]["steps"]
    env = os.environ | {"ELIGIBLE": eligible, "COMMIT": "abc", "PULL_REQUEST": "7"}
    done = subprocess.run(["bash", "-ec", fake_gh + step["run"]], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (code, merge)


@pytest.fixture
def action(site, agent, project, tmp_path):
    """Runs the Action's last step. This Python stands in for the one that its first step installs."""
    python = tmp_path / "calibsite/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)

    def run(**given):
        inputs = {name: about.get("default", "") for name, about in ACTION["inputs"].items()}
        inputs |= {"url": site.url, "key": site.scorer_key, "agent": agent} | given
        env = {
            name: inputs[re.search(r"inputs\.(\S+)", value)[1]] for name, value in STEPS[-1]["env"].items()
        }
        files = {name: tmp_path / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for file in files.values():
            file.write_text("")
        env |= files | {"RUNNER_TEMP": tmp_path, "PYTHONPATH": CLIENT_SOURCE}
        script = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[-1]["run"]]
        done = subprocess.run(script, env={**os.environ, **env}, capture_output=True, text=True)
        outputs = dict(line.split("=") for line in files["GITHUB_OUTPUT"].read_text().splitlines())
        summary = files["GITHUB_STEP_SUMMARY"].read_text()
        return SimpleNamespace(
            code=done.returncode, eligible=outputs.get("eligible"), summary=summary, outputs=outputs
        )

    return run


def test_it_scores_after_merge_and_gates_a_pull_request(action, project):
    for number in range(10):
        project.receipt(f"{number}-fix", PASSES)
    project.receipt("10-tooling", FAILS)
    project.merge()
    scored = action(mode="score")
    assert scored.code == 0
    assert (scored.summary.count("| held |"), scored.summary.count("| failed | bash fail.sh")) == (10, 1)

    # The gate must run nothing from the pull request: no command, and no module that shadows ours.
    project.write("touch.sh", "touch ran")
    project.write("httpx.py", "open('ran', 'w')")
    project.receipt("11-fix", "bash touch.sh", confidence="0.99")
    project.commit()
    opened = action(mode="gate")
    assert (opened.code, opened.eligible) == (0, "true")
    assert "| bugfix | open | 100% held (n=10, 95% lower bound 74%) |" in opened.summary
    assert "1 miss in 100" in opened.summary
    assert not (project.root / "ran").exists()

    closed = action(mode="gate", **{"class": "tooling"})
    assert (closed.code, closed.eligible) == (1, "false")

    project.receipt("12-fix", "npm test")
    project.receipt("13-fix", PASSES, confidence="0.84")
    project.write("tests/test_new.py", "def test_new(): ...")
    project.receipt("14-fix", "pytest tests/test_new.py")
    project.receipt("0-fix", PASSES, PASSES)
    project.commit()
    unscorable = action(mode="gate", enforce="false")
    assert (unscorable.code, unscorable.eligible) == (0, "false")
    for obstacle in [
        "12-fix.md cannot be",
        "13-fix.md states 0.84",
        "14-fix.md is a pin",
        "0-fix.md is merged",
    ]:
        assert obstacle in unscorable.summary


def test_it_fails_closed_without_a_server_and_escapes_names(action, project, dead_url):
    done = action(mode="gate", url=dead_url, enforce="false", agent="$(touch ran)\n| <b>[a](b)")
    assert (done.code, done.eligible) == (2, "false")
    assert r"\$(touch ran) \| \<b\>\[a\](b) is not eligible" in done.summary
    assert not (project.root / "ran").exists()


def test_a_bad_input_is_named_in_the_summary(action):
    done = action(mode="score", timeout="soon")
    assert done.code == 2
    assert "timeout" in done.summary


def test_it_compares_two_versions(action, site, agent, dead_url):
    send_versions(site, agent, {"v1": 0, "<b>|v2": 15, "v3": 1})
    worse = action(mode="compare", baseline="v1", candidate="<b>|v2")
    assert (worse.code, worse.outputs) == (1, {"verdict": "worse", "passed": "false"})
    assert r"\<b\>\|v2 is worse than v1. Of 60 pairs, 15 broke" in worse.summary
    assert "| Broke (10 of 15) |" in worse.summary
    thin = {"mode": "compare", "baseline": "v1", "candidate": "v3"}
    assert action(**thin).outputs == {"verdict": "inconclusive", "passed": "true"}
    unproven = action(**thin, enforce="false", **{"fail-on": "unproven"})
    assert (unproven.code, unproven.outputs["passed"]) == (0, "false")
    for fault in ({"url": dead_url}, {"fail-on": "never"}, {"margin": "wide"}):
        done = action(**thin | fault, enforce="false")
        assert (done.code, done.outputs) == (2, {"passed": "false"})
        assert "could not finish" in done.summary


def test_a_version_is_gated_on_its_own_record(action, project):
    for number in range(10):
        project.receipt(f"{number}-fix", PASSES)
    project.merge()
    assert "(version v1)" in action(mode="score", version="v1").summary
    assert [action(mode="gate", version=each).eligible for each in ("v1", "v2")] == ["true", "false"]
