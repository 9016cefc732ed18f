"""Finds what a test needs from outside the checkout. In CI, a missing piece fails instead of skipping."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests" / "cases"


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def shared_path(relative):
    """Public data that other people own, and that the project therefore holds no copy of."""
    folder = os.environ.get("CALIBSITE_TEST_SHARED", ROOT.parent / "shared")
    if not folder:
        pytest.skip("CALIBSITE_TEST_SHARED is empty, which says that there is no public data here")
    path = Path(folder) / relative
    if not path.exists():
        unavailable(f"{path} is absent")
    return path
