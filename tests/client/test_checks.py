"""`run_checks` and the two built-in Python checks."""

import asyncio
import threading
from functools import partial

import pytest

from calibsite_client import CheckResult, python_imports_resolve, python_parses, run_checks, run_checks_async


def passes(answer):
    return True


def fails(answer):
    return CheckResult(False, "it is wrong")


def skips(answer):
    return None


def breaks(answer):
    raise OSError("no linter")


@pytest.mark.parametrize(
    ("checks", "verified", "confidence", "reason"),
    [
        ([passes, skips], True, 0.9, "passes passed"),
        ([passes, fails], False, 0.15, "it is wrong"),
        ([breaks, fails], False, 0.15, "it is wrong"),
        ([passes, breaks], None, 0.9, "breaks raised OSError: no linter"),
        ([skips], None, 0.9, "no check applies"),
        ([], None, 0.9, "no check applies"),
        ([str], None, 0.9, "not str"),
    ],
)
def test_only_a_failure_caps_the_confidence(checks, verified, confidence, reason):
    [checked] = run_checks([("answer", 0.9)], checks)
    assert (checked.answer, checked.verified, checked.confidence) == ("answer", verified, confidence)
    assert reason in checked.reason


def test_the_cap_never_raises_a_confidence():
    assert run_checks([("answer", 0.05)], [fails])[0].confidence == 0.05


def test_one_budget_covers_all_candidates_even_if_a_check_hangs():
    release, seen = threading.Event(), []

    def check(answer):
        seen.append(answer)
        return answer == "quick" or release.wait(30)

    results = run_checks([("quick", 0.9), ("hangs", 0.8), ("never", 0.7)], [check], budget=1)
    release.set()
    assert [(result.verified, result.confidence) for result in results] == [
        (True, 0.9),
        (None, 0.8),
        (None, 0.7),
    ]
    assert results[2].reason == "out of time"
    assert "never" not in seen


def test_async_and_sync_checks_run_together():
    async def check(answer):
        await asyncio.sleep(30 if answer == "slow" else 0)
        return False

    results = asyncio.run(run_checks_async([("quick", 0.9), ("slow", 0.9)], [passes, check], budget=1))
    assert [(result.verified, result.reason) for result in results] == [
        (False, "check failed"),
        (None, "out of time"),
    ]


@pytest.mark.parametrize("source", ["def f(:\n", "return 1\n", "x = 1\0", "x = '\ud800'"])
def test_invalid_python_fails_with_its_file_and_line(source):
    result = python_parses({"app/fix.py": source})
    assert result.verified is False
    assert result.reason.startswith("app/fix.py:")


@pytest.mark.parametrize("check", [python_parses, python_imports_resolve])
def test_the_python_checks_run_nothing_and_apply_only_to_python(check, tmp_path):
    mark = tmp_path / "ran"
    assert check({"a.py": f"\ufeffopen({str(mark)!r}, 'w')\n", "b.py": "import a\n"}).verified is True
    assert not mark.exists()
    assert check({"README.md": "def f(:"}).verified is None


PROJECT = {
    "src/app/__init__.py": "from .store import load\n",
    "src/app/store.py": "import json\nLIMIT, (A, B) = 1, (2, 3)\nif A:\n    def load():\n        local = 1\n",
    "src/app/everything.py": "from os.path import *\n",
    "src/app/deep/module.py": "class Thing: ...\n",
}


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("from __future__ import annotations\nimport os.path, app.store", None),
        ("from app import load, store", None),
        ("from .store import LIMIT, B, json\nfrom . import store", None),
        ("from .deep.module import Thing", None),
        ("from app.everything import join", None),
        ("import numpy.linalg", None),
        ("try:\n    import ujson\nexcept (ImportError, OSError):\n    import json", None),
        ("try:\n    import ujson\nexcept KeyError:\n    pass", ":2: there is no module ujson"),
        ("def f():\n    import helpers", ":2: there is no module helpers"),
        ("import app.cache", "no module app.cache"),
        ("import store", "no module store"),
        ("from .json import loads", "no module .json"),
        ("from app.store import save", "app.store does not define save"),
        ("from .store import local", "does not define local"),
        ("from . import cache", "does not define cache"),
        ("from ..... import x", "goes above"),
    ],
)
def test_imports_resolve_within_the_files_given(source, problem):
    check = partial(python_imports_resolve, external=["numpy"])
    [checked] = run_checks([(PROJECT | {"src/app/fix.py": source}, 0.9)], [check], budget=30)
    assert checked.verified is (problem is None)
    assert (problem or "resolve") in checked.reason


def test_a_package_importing_its_own_missing_module_fails():
    assert python_imports_resolve({"app/__init__.py": "from . import gone\n"}).verified is False
