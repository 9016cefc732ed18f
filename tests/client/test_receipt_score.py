"""Scoring into a ledger, which needs no server."""

import json
import os
import shutil
import venv
from pathlib import Path

import psutil
import pytest

from calibsite_client.receipts.pins import merged_with_its_tests
from calibsite_client.receipts.receipt import parse_receipt
from calibsite_client.receipts.repository import Repository
from tests.client.projects import FAILS, PASSES, REPOSITORY, receipt_text

pytestmark = pytest.mark.slow


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "ledger.jsonl"


@pytest.fixture
def score(calibctl, ledger):
    return lambda *arguments: calibctl("receipt", "score", *arguments, "--ledger", ledger)


def rows(ledger):
    return [json.loads(line) for line in ledger.read_text().splitlines()] if ledger.exists() else []


def held(ledger):
    return [(row["receipt_id"], row["held"]) for row in rows(ledger)]


def statuses(done):
    return [result["status"] for result in json.loads(done.stdout)["receipts"]]


def test_a_failed_claim_exits_0_and_shows_its_command_and_output(project, score, ledger):
    done = score(project.merged("1-fix", PASSES, FAILS))
    assert done.returncode == 0
    assert done.stdout == "receipts/1-fix.md: failed: bash fail.sh -> exit 1\n  | expected 3, got 4\n"
    assert rows(ledger) == [
        {
            "claim": "1-fix",
            "receipt_id": "1-fix",
            "confidence": 0.9,
            "held": False,
            "change_class": "bugfix",
            "scored_by": "measured",
            "verdict": "improvement",
            "measure_errors": ["bash fail.sh -> exit 1"],
        }
    ]


def test_not_checked_is_neither_held_nor_failed(project, score, ledger):
    project.write("slow.sh", "sleep 60")
    files = [
        project.receipt("1-slow", "bash slow.sh"),
        project.receipt("2-cannot-start", "PATH=/nowhere pytest"),
        project.receipt("3-empty", "not measured"),
        project.receipt("4-unknown-line", PASSES, "npm test"),
        project.receipt("5-no-pytest", "python -S -m pytest"),
        project.receipt("6-no-claim", PASSES, verdict="not_applicable"),
        project.receipt("7-pipe", f"{PASSES} | cat"),
    ]
    project.merge()
    assert statuses(score(files[0], "--timeout", "0.1", "--json")) == ["not_checked"]
    done = score(*files[1:], "--json")
    assert (done.returncode, statuses(done)) == (0, ["not_checked"] * 4 + ["not_applicable", "failed"])
    assert held(ledger) == [("7-pipe", False)]


def test_a_folder_written_for_signalbrain_scores_unchanged(project, score, ledger):
    project.write("tests/test_red.py", "def test_red(): assert False")
    project.merge()
    files = [
        project.receipt("0000-template", "pytest <path>", confidence="<0 to 1>", verdict="<verdict>"),
        project.write("receipts/README.md", "# Receipts"),
        project.receipt(
            "1", "set -e", "cd /home/author/project", "uv run python -m pytest tests/test_old.py"
        ),
        project.receipt("2", "source .venv/bin/activate", ".venv/bin/python -m pytest tests/test_red.py"),
        project.receipt("3", "set -e", "echo passed"),
    ]
    project.merge()
    done = score(*files, "--json")
    assert done.returncode == 0
    assert statuses(done) == ["not_applicable", "held", "failed", "not_checked", "not_applicable"]
    assert held(ledger) == [("1", True), ("2", False)]


def test_a_command_that_cannot_start_does_not_hide_a_failure(project, score, ledger):
    score(project.merged("1", "PATH=/nowhere pytest", FAILS))
    assert held(ledger) == [("1", False)]


def test_each_guard_has_its_exit_code_and_stops_only_its_own_receipt(project, score, ledger, tmp_path):
    good, edited = project.merged("1-good", PASSES), project.merged("2-edited", FAILS)
    project.receipt("2-edited", PASSES)
    unmerged = project.receipt("3-unmerged", PASSES)
    project.commit()
    outside = shutil.copy(good, tmp_path)
    for rescore in ([], ["--rescore"]):
        assert [score(file, *rescore).returncode for file in (unmerged, outside, edited)] == [3, 3, 4]
    assert score(good, "--ref", "origin/gone").returncode == 5
    assert held(ledger) == []
    assert score(unmerged, good).returncode == 3
    assert held(ledger) == [("1-good", True)]


def test_converted_line_ends_do_not_count_as_an_edit(project, score, ledger, monkeypatch):
    name = project.merged("1", PASSES)
    project.write(name, receipt_text(PASSES).replace("\n", "\r\n"))
    monkeypatch.chdir(project.root.parent)
    assert score(name, "--root", project.root).returncode == 0
    assert held(ledger) == [("1", True)]


def test_a_shallow_clone_is_refused_rather_than_read_as_all_pins(project, score, tmp_path):
    name = project.merged("1", "pytest tests/test_old.py")
    project.git("clone", "--quiet", "--depth=1", project.root.as_uri(), str(tmp_path / "shallow"))
    done = score(name, "--root", tmp_path / "shallow")
    assert done.returncode == 2
    assert "fetch-depth: 0" in done.stderr


def test_receipts_are_scored_in_merge_order_each_in_its_own_tree(project, score, ledger):
    project.write("spoil.sh", "echo 'exit 0' > fail.sh")
    files = [project.merged("9-first", "bash spoil.sh"), project.merged("1-second", FAILS)]
    score(*sorted(files), files[0])
    assert held(ledger) == [("9-first", True), ("1-second", False)]
    assert project.git("status", "--porcelain") == ""
    assert len(project.git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize("route", ["PYTHONPATH", "editable install"])
def test_an_uncommitted_fix_is_not_imported(project, score, ledger, monkeypatch, tmp_path, route):
    project.write("src/app.py", "FIXED = False")
    name = project.merged("1", "python -c 'import app; print(app.FIXED); assert app.FIXED'")
    project.write("src/app.py", "FIXED = True")
    if route == "PYTHONPATH":
        monkeypatch.setenv("PYTHONPATH", str(project.root / "src"))
    else:
        venv.create(project.root / ".venv", symlinks=True)
        [packages] = project.root.glob(".venv/lib/*/site-packages")
        (packages / "app.pth").write_text(str(project.root / "src"))
        monkeypatch.setenv("PATH", f"{project.root}/.venv/bin{os.pathsep}{os.environ['PATH']}")
    assert "| False" in score(name).stdout
    assert held(ledger) == [("1", False)]


def test_commands_see_their_variables_and_never_the_key(project, score, monkeypatch, tmp_path):
    monkeypatch.setenv("CALIBSITE_KEY", "cs_secret")
    monkeypatch.setenv("COPY", "Bearer cs_secret")
    project.write("env.sh", f"env > {tmp_path}/seen")
    score(project.merged("1", "export A=1", "B=2 bash env.sh"))
    seen = (tmp_path / "seen").read_text()
    assert {"A=1", "B=2"} <= set(seen.splitlines())
    assert "cs_secret" not in seen


def test_a_time_out_ends_the_whole_tree(project, score, tmp_path):
    pids = tmp_path / "pids"
    # `set -m` puts the second child in a process group of its own, out of reach of one signal.
    project.write(
        "tree.sh", f"trap '' TERM; sleep 60 & echo $! >> {pids}; set -m; sleep 60 & echo $! >> {pids}; wait"
    )
    assert "timed out" in score(project.merged("1", "bash tree.sh"), "--timeout", "1").stdout
    children = [int(pid) for pid in pids.read_text().split()]
    assert len(children) == 2
    assert all(map(has_ended, children))


def has_ended(pid):
    try:
        for _ in range(100):
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
            psutil.wait_procs([psutil.Process(pid)], timeout=0.05)
    except psutil.NoSuchProcess:
        return True
    return False


def test_a_rescore_keeps_the_row_in_place_and_an_unfinished_one_changes_nothing(project, score, ledger):
    earlier = (REPOSITORY / "tests/cases/ledger-57.jsonl").read_text()
    ledger.write_text(earlier.rstrip())
    first, second = project.merged("first", FAILS), project.merged("second", PASSES)
    score(first, second)
    before = ledger.read_text()
    assert before.startswith(earlier)

    project.write("fail.sh", "sleep 60")
    project.merge()
    assert statuses(score(first, second, "--json")) == ["already_scored"] * 2
    assert "The earlier result is kept" in score(first, "--rescore", "--timeout", "0.1").stdout
    assert ledger.read_text() == before

    project.write("fail.sh", "exit 0")
    project.merge()
    score(first, "--rescore")
    assert held(ledger)[61:] == [("first", True), ("second", True)]


def test_a_confidence_cannot_be_lowered_once_the_result_is_known(project, score, ledger):
    score(project.merged("1", FAILS))
    done = score(project.merged("1", FAILS, confidence="0.5"), "--rescore")
    assert done.returncode == 2
    assert [row["confidence"] for row in rows(ledger)] == [0.9]


def test_a_damaged_or_locked_ledger_is_left_alone(project, score, ledger):
    name = project.merged("1", PASSES)
    ledger.write_text("{}\n<<<<<<< HEAD\n")
    assert f"{ledger}:2:" in score(name).stderr
    ledger.write_text("")
    Path(f"{ledger}.lock").touch()
    done = score(name)
    assert (done.returncode, ledger.read_text()) == (2, "")
    assert ".lock exists" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_ledger_is_read_in_any_unicode_encoding_and_written_as_utf_8(project, score, ledger, encoding):
    earlier = '{"claim": "café\u2028", "held": true}\r\n'
    ledger.write_bytes(earlier.encode(encoding))
    assert score(project.merged("1", PASSES)).returncode == 0
    assert ledger.read_bytes().startswith(earlier.encode() + b'{"claim": "1"')


def test_a_ledger_that_cannot_be_decoded_is_named_and_left_alone(project, score, ledger):
    content = '{}\n{"claim": "café"}\n'.encode("cp1252")
    ledger.write_bytes(content)
    assert f"{ledger}:2: this is not UTF-8" in score(project.merged("1", PASSES)).stderr
    assert ledger.read_bytes() == content


PINS = [
    ["pytest tests/test_new.py -q"],
    ["pytest ./tests/test_new.py --tb short -k tests", "A=1 python3 -m pytest tests/test_new.py::test_new"],
    ["pytest tests/test_old.py::test_added tests/test_old.py::TestAdded::test_old[1]"],
    ["pytest tests/new --cov tests"],
]
CLAIMS = [
    [],
    ["pytest"],
    ["pytest ."],
    ["pytest tests"],
    ["pytest tests/test_old.py"],
    ["pytest tests/test_old.py::test_old"],
    ["pytest tests/test_new.py tests/test_old.py"],
    ["pytest tests/test_new.py", PASSES],
    ["pytest tests/test_absent.py"],
    ["python tests/test_new.py"],
]


def test_a_receipt_is_a_pin_if_its_branch_added_every_test_that_it_runs(project):
    project.git("switch", "--quiet", "--create", "change")
    project.write("tests/test_new.py", "def test_new(): ...")
    project.write("tests/new/test_more.py", "def test_more(): ...")
    added = "def test_added(): ...\nclass TestAdded:\n    def test_old(self): ...\n"
    project.write("tests/test_old.py", f"def test_old(): ...\n{added}")
    project.commit()
    file = Path(project.receipt("1"))
    project.commit()
    project.git("switch", "--quiet", "main")
    project.git("merge", "--quiet", "--no-ff", "--no-edit", "change")
    project.merge()

    repository = Repository(project.root, "origin/main")
    merge = repository.merge_of(file, file.read_bytes())

    def is_pin(lines):
        commands = parse_receipt(receipt_text(*lines).encode(), file).claim.measures.commands
        return merged_with_its_tests(commands, repository, merge)

    assert list(filter(is_pin, PINS + CLAIMS)) == PINS


def test_a_pin_by_name_is_recorded_as_one(project, score, ledger):
    score(project.merged("1-trust-pin", PASSES), project.merged("2-trust_pin", PASSES))
    assert [row["claim_kind"] for row in rows(ledger)] == ["invariant_pin"] * 2
