"""Writes claims as Parquet: the CSV export's columns, with their types."""

import shutil
import tempfile
from itertools import islice
from pathlib import Path
from typing import IO, Any

import polars as pl

from ingest.export.batches import Batch
from ingest.export.selection import Selection
from ingest.export.writers import CSV_COLUMNS, FLAGS, flat_fields

# Each part is held in memory, and becomes a row group.
BATCHES_IN_PART = 50
TIME = pl.Datetime("us", "UTC")
TYPES: dict[str, Any] = {
    **dict.fromkeys(("confidence", "outcome", "sample_probability", "sample_rank"), pl.Float64),
    **dict.fromkeys(("claimed_at", "checked_at", "sampled_at"), TIME),
    **dict.fromkeys(FLAGS, pl.Boolean),
    "sample_regime": pl.Int64,
}
SCHEMA = {name: TYPES.get(name, pl.String) for name in CSV_COLUMNS}


def write_parquet(selection: Selection, output: IO[bytes]) -> None:
    frames = map(_frame, selection.claim_batches())
    with tempfile.TemporaryDirectory(prefix="calibsite-") as folder:
        parts = [pl.LazyFrame(schema=SCHEMA)]
        while some := list(islice(frames, BATCHES_IN_PART)):
            pl.concat(some, rechunk=True).write_parquet(path := Path(folder, str(len(parts))))
            parts.append(pl.scan_parquet(path, glob=False))
        pl.concat(parts).sink_parquet(whole := Path(folder, "whole"))
        with whole.open("rb") as file:
            shutil.copyfileobj(file, output)


def _frame(batch: Batch) -> pl.DataFrame:
    fields = flat_fields(batch, not_checked=None)
    return pl.DataFrame([_series(name, fields[name]) for name in CSV_COLUMNS])


def _series(name: str, values: Any) -> pl.Series:
    if SCHEMA[name] == TIME:
        return pl.Series(name, values, pl.String).str.to_datetime("%+", time_unit="us", time_zone="UTC")
    return pl.Series(name, values, strict=False).cast(SCHEMA[name])
