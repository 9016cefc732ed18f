"""Recording a DataFrame, and reading lists back, against a real server."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from calibsite_client import Client, Refused
from tests.client.conftest import BlockingAsyncClient

COLUMNS = {
    "p": [0.9, 0.9, 0.6],
    "correct": [True, None, False],
    "prompt": ["a", None, "b"],
    "action": ["x"] * 3,
}
NAMED = {"confidence": "p", "outcome": "correct"}


@pytest.fixture(params=[Client, BlockingAsyncClient], ids=["sync", "async"])
def either(request, agent):
    client = request.param(agent=agent, timeout=60)
    yield client
    client.close()


@pytest.fixture
def calib(agent):
    with Client(agent=agent, timeout=60) as client:
        yield client


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes().set_index("p"),
        pl.DataFrame(COLUMNS),
        COLUMNS | {"correct": np.array([1, np.nan, 0])},
        pl.DataFrame(COLUMNS).to_dicts(),
        pd.DataFrame(COLUMNS).to_dict(),
        dict(pd.DataFrame(COLUMNS).convert_dtypes()),
        pd.DataFrame(COLUMNS).astype({"p": "float32"}),
        pl.DataFrame(COLUMNS).cast({"p": pl.Float32}),
    ],
    ids=[
        "pandas",
        "nullable",
        "polars",
        "arrays",
        "records",
        "keyed",
        "series",
        "pandas single",
        "polars single",
    ],
)
def test_each_kind_of_frame_is_stored_once(calib, data):
    first, again = (calib.record(data, **NAMED, tags=["prompt"]) for _ in range(2))
    assert (first.created, again.created, again.duplicates, again.ids) == (3, 0, 3, first.ids)
    assert [(each["confidence"], each["outcome"], each["tags"]) for each in calib.claims()] == [
        (0.9, 1, {"prompt": "a"}),
        (0.9, None, {}),
        (0.6, 0, {"prompt": "b"}),
    ]


def test_series_in_different_orders_are_not_paired_by_position(calib):
    frame = pd.DataFrame(COLUMNS)
    with pytest.raises(ValueError, match="differ in their order"):
        calib.record({"confidence": frame["p"][::-1], "outcome": frame["correct"]})


def test_the_threshold_counts_what_was_just_recorded(either):
    either.record({"confidence": [0.95] * 100, "outcome": [True] * 100})
    threshold = either.threshold(max_error=0.1, wait=60)
    assert (threshold["stale"], threshold["n"] + threshold["self_reported"] >= 100) == (False, True)


def test_equal_rows_of_two_frames_are_two_claims(calib):
    assert [calib.record({"confidence": [0.9, last]}).created for last in (0.5, 0.6)] == [2, 2]


def test_a_bad_row_is_named_and_fixing_it_doubles_nothing(either):
    frame = pd.DataFrame({"confidence": [0.5] * 1_200, "class": "db"})
    frame.loc[1_100, "confidence"] = 85
    with pytest.raises(Refused, match=r"Row 1100, .* 85 is above 1.* first 1,000 rows") as refused:
        either.record(frame)
    assert list(refused.value.rows) == [1_100]
    frame.loc[1_100, "confidence"] = 0.85
    recorded = either.record(frame)
    assert (recorded.created, recorded.duplicates) == (200, 1_000)
    assert [each["id"] for each in either.claims(class_name="db")] == recorded.ids
    assert len(either.claims(limit=1_001)) == 1_001


@pytest.mark.parametrize(
    ("columns", "error", "message"),
    [
        ({}, ValueError, "with confidence=. The columns are 'action', "),
        ({"confidence": "q"}, ValueError, "no column 'q', for confidence"),
        ({"confidence": "p", "outcome": "p"}, ValueError, "both the confidence and the outcome"),
        ({"confidence": ["p"]}, TypeError, "one column"),
        ({"confidense": "p"}, TypeError, "confidense"),
    ],
)
def test_mistaken_columns_store_nothing(calib, columns, error, message):
    with pytest.raises(error, match=message):
        calib.record(COLUMNS, **columns)
    assert calib.alerts() == calib.claims() == []


def test_reports_claims_and_alerts_take_the_apis_filters(either, site):
    either.record({"confidence": [0.95, 0.55] * 100, "outcome": [False, True] * 100})
    either.claim(0.7, tags={"run": "old"}, claimed_at=datetime(2020, 1, 1, tzinfo=UTC))
    assert either.report(until=datetime(2021, 1, 1, tzinfo=UTC))["counts"]["claims"] == 1
    assert [each["confidence"] for each in either.claims(tag=["run:old"])] == [0.7]
    assert len(either.claims(outcome="failed", min_confidence=0.9)) == 100
    site.settle()
    assert [each["state"] for each in either.alerts(kind="inversion")] == ["open"]
    assert either.alerts(state="resolved") == []
