"""`calibctl receipt new` and `calibctl receipt check`."""

import json
from pathlib import Path

from tests.client.projects import PASSES, receipt_text


def check(calibctl, name):
    [found] = json.loads(calibctl("receipt", "check", name, "--json").stdout)["receipts"]
    return found


def risks(calibctl, name):
    return [risk["code"] for risk in check(calibctl, name)["risks"]]


def test_a_new_receipt_takes_the_next_number_and_passes_only_once_filled_in(project, calibctl):
    project.receipt("0041-earlier")
    path = Path(calibctl("receipt", "new", "Fix the ../retry loop!").stdout.strip())
    assert path == Path("receipts/0042-fix-the-retry-loop.md")
    unfilled = calibctl("receipt", "check", path)
    assert unfilled.returncode == 2
    assert "'## Verdict' is empty" in unfilled.stderr

    text = path.read_text().replace("```bash\n", f"```bash\n{PASSES}\n")
    path.write_text(
        text.replace("## Verdict\n", "## Verdict\nparity\n").replace("else runs it. -->", "-->\n0.8")
    )
    found = check(calibctl, path)
    assert (found["confidence"], found["class"], found["commands"]) == (0.8, "bugfix", [PASSES])
    assert found["risks"] == found["notes"] == []


def test_it_runs_nothing_and_names_every_line_that_cannot_run(project, calibctl):
    project.write("touch.sh", f"touch {project.root}/ran")
    done = calibctl(
        "receipt", "check", project.receipt("1-fix", "bash touch.sh", "make test", "pytest | tail")
    )
    assert done.returncode == 1
    assert "line 7, make test" in done.stdout
    assert "line 8, pytest | tail" in done.stdout
    assert not (project.root / "ran").exists()


def test_it_reports_each_risk_before_merge(project, calibctl):
    project.write("tests/test_new.py", "def test_new(): ...")
    assert risks(calibctl, project.receipt("1", PASSES, PASSES)) == ["several_commands"]
    assert risks(calibctl, project.receipt("2", PASSES, confidence="95%")) == ["very_high_confidence"]
    assert risks(calibctl, project.receipt("3", "pytest tests/test_new.py")) == ["invariant_pin"]
    assert risks(calibctl, project.receipt("4", "pytest tests/test_new.py tests/test_old.py")) == []
    assert risks(calibctl, project.receipt("5")) == ["nothing_to_run"]
    assert risks(calibctl, project.receipt("6", "PYTHONPATH=$PWD pytest")) == ["unexpanded_variable"]
    assert risks(calibctl, project.receipt("7", "cd api", PASSES)) == ["skipped_line"]
    launched = project.receipt("8", "uv run python -m pytest tests/test_new.py")
    assert risks(calibctl, launched) == ["replaced_launcher", "invariant_pin"]
    project.merge()
    assert risks(calibctl, "receipts/3.md") == ["invariant_pin"]
    assert risks(calibctl, project.receipt("3", PASSES)) == ["edited_after_merge"]


def test_it_needs_neither_git_nor_the_server(tmp_path, calibctl, monkeypatch, dead_url):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CALIBSITE_URL", dead_url)
    monkeypatch.setenv("CALIBSITE_KEY", "key")
    Path("fix.md").write_text(receipt_text(PASSES))
    done = calibctl("receipt", "check", "fix.md", "--agent", "coder")
    assert done.returncode == 0
    assert "Could not tell whether its tests are new" in done.stdout
    assert "Could not read the agent's record" in done.stdout


def test_one_unreadable_file_does_not_hide_the_others(project, calibctl):
    done = calibctl("receipt", "check", "gone.md", "receipts", project.receipt("1-fix", PASSES))
    assert done.returncode == 2
    assert [line.split(": ")[1] for line in done.stderr.splitlines()] == ["gone.md", "receipts"]
    assert "bugfix" in done.stdout
