"""Reads Langfuse's score exports, which have a row for each score, as a row for each trace."""

import math

import polars as pl

from ingest.files.columns import names
from ingest.files.formats.table import CHUNK_ROWS, Table
from monitor.core import limits
from monitor.core.errors import TooLarge

NEEDED = ("traceid", "name", "value")
OPTIONAL = ("timestamp", "datatype", "stringvalue")


def read(table: Table) -> Table | None:
    found = {names.exact_key(column): column for column in table.columns}
    if not all(key in found for key in NEEDED) or names.candidates("confidence", table.columns):
        return None
    scores = table.distinct(found["name"], limits.MAP_ENTRIES + 1)
    if len(scores) < 2 and not names.candidates("confidence", scores):
        return None
    if len(scores) > limits.MAP_ENTRIES:
        raise TooLarge(
            f"{table.label} has over the limit of {limits.MAP_ENTRIES} names of scores. Export fewer."
        )
    traces = Table(f"Langfuse scores, {table.format}", table.label)
    traces.notes = [*table.notes, "Each trace is a row, and each name of a score is a column."]
    traces.roles = {"id": ["trace id"]}
    columns = {key: found.get(key, "") for key in (*NEEDED, *OPTIONAL)}
    parts = math.ceil(len(table) / CHUNK_ROWS)
    for part in range(parts):
        rows = pl.concat(
            pl.DataFrame({"line": chunk.lines} | {key: chunk[column] for key, column in columns.items()})
            .fill_null("")
            .filter(pl.col("traceid") != "", pl.col("traceid").hash() % parts == part)
            for chunk in table.chunks(columns.values())
        )
        wide = _pivot(rows, scores)
        named = {
            "trace id": wide["traceid"],
            **({"timestamp": wide["timestamp"]} if columns["timestamp"] else {}),
        }
        traces.add_columns(wide["line"], {name: wide[str(at)] for at, name in enumerate(scores)} | named)
        traces.ignored["score with no trace"] -= rows.height
    traces.ignored["score with no trace"] += len(table)
    traces.ignored = +traces.ignored
    return traces.finish()


def _pivot(rows: pl.DataFrame, scores: list[str]) -> pl.DataFrame:
    # A category's number is only its place in a list.
    is_text = (pl.col("stringvalue") != "") & (
        (pl.col("datatype") == "CATEGORICAL") | (pl.col("value") == "")
    )
    value = pl.when(is_text).then("stringvalue").otherwise("value")
    # Two scores of one name that differ make a cell that is refused, if its column is used.
    cells = [
        value.filter(pl.col("name") == name).unique(maintain_order=True).str.join(" or ").alias(str(at))
        for at, name in enumerate(scores)
    ]
    return rows.group_by("traceid", maintain_order=True).agg(
        pl.col("line").min(), pl.col("timestamp").min(), *cells
    )
