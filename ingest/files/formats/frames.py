"""Reads data that has typed columns: Parquet, DataFrames and dicts of arrays.

Values become text like any file's, so that one set of rules reads them. A null is an empty cell.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, time
from itertools import pairwise
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from ingest.files.columns import names
from ingest.files.formats.delimited import PADDING
from ingest.files.formats.json_records import table_of
from ingest.files.formats.table import CHUNK_ROWS, Table
from ingest.files.source import GZIP_MAGIC, Source
from ingest.files.spool import text_series
from monitor.core.errors import BadInput


@dataclass(frozen=True, eq=False)
class Data:
    """Claims that are already in memory. It stands where a file's `Source` would."""

    label: str
    content: Any

    @property
    def stem(self) -> str:
        return self.label


def read_parquet(source: Source, max_rows: int | None) -> Table:
    try:
        with source.path.open("rb") as file:
            if file.peek(2).startswith(GZIP_MAGIC):
                raise BadInput(f"{source.label} is gzipped Parquet. Unpack it first.")
            rows = pl.scan_parquet(file, n_rows=max_rows)
            height = rows.select(pl.len()).collect().item()
            frames = (rows.slice(at, CHUNK_ROWS).collect() for at in range(0, height or 1, CHUNK_ROWS))
            return _table_of("Parquet", source.label, (frame.to_dict() for frame in frames))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        why = str(error).partition("\n")[0]
        raise BadInput(f"{source.label} is not Parquet that can be read ({why!a}).") from error


def read_data(data: Data) -> Table:
    content = data.content
    if isinstance(content, list | tuple):
        return table_of("records", data.label, enumerate(map(_as_record, content), start=1))
    if isinstance(content, Mapping):
        _check_order(content, data.label)
        columns = {str(name): _as_series(values) for name, values in content.items()}
        if len(sizes := set(map(len, columns.values()))) != 1:
            raise BadInput(f"The columns of {data.label} must have one length, not {sorted(sizes)}.")
        return _table_of("columns", data.label, _slices(columns, sizes.pop()))
    index = nw.maybe_get_index(frame := _as_frame(data))
    if index is not None and any(index.names) and not set(index.names) & set(frame.columns):
        frame = nw.from_native(content.reset_index(), eager_only=True)
    columns = {str(each.name): _as_series(each.to_native()) for each in frame.iter_columns()}
    return _table_of("DataFrame", data.label, _slices(columns, len(frame)))


def _check_order(columns: Mapping[Any, Any], label: str) -> None:
    """Columns pair by position, where pandas would pair them by index. Refuse them if the two differ."""
    indexed = [(name, list(values.keys())) for name, values in columns.items() if hasattr(values, "keys")]
    for (first, ours), (second, theirs) in pairwise(indexed):
        are_dicts = isinstance(columns[first], Mapping) or isinstance(columns[second], Mapping)
        if ours != theirs and (are_dicts or set(ours) == set(theirs)):
            raise BadInput(
                f"The indexes of {first!r} and {second!r} in {label} differ in their order or keys. "
                "Pass a DataFrame to pair rows by index, or arrays to pair them by position."
            )


def _as_frame(data: Data) -> "nw.DataFrame[Any]":
    try:
        return nw.from_native(data.content, eager_only=True)
    except TypeError as error:
        raise BadInput(
            "The data must be a DataFrame, a dict of arrays, a list of records or a path, "
            f"not {type(data.content).__name__}."
        ) from error
    except nw.exceptions.DuplicateError as error:
        raise BadInput(f"Two columns of {data.label} have one name. Rename one.") from error


def _as_series(values: Any) -> pl.Series:
    """Convert a column of any library. Only numbers go over at once, since the rest would need Arrow."""
    if isinstance(values, pl.Series):
        return values
    if isinstance(column := nw.from_native(values, series_only=True, pass_through=True), nw.Series):
        is_null = column.is_null().to_numpy()
        is_plain = (column.dtype.is_numeric() or column.dtype == nw.Boolean) and not is_null.any()
        if is_plain or column.dtype.is_float():
            values = column.to_numpy()
        else:
            values = [None if null else value for value, null in zip(column.to_list(), is_null, strict=True)]
    if isinstance(values, Mapping):
        values = list(values.values())
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values[:, 0]
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
        return pl.Series(values, nan_to_null=True)
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise BadInput(f"Each column must be a list or an array, not {type(values).__name__}.")
    return text_series([_to_text(value) for value in values])


def _slices(columns: Mapping[str, pl.Series], height: int) -> Iterator[dict[str, pl.Series]]:
    for at in range(0, height or 1, CHUNK_ROWS):
        yield {name: values.slice(at, CHUNK_ROWS) for name, values in columns.items()}


def _table_of(format_name: str, label: str, chunks: Iterable[Mapping[str, pl.Series]]) -> Table:
    table, line = Table(format_name, label), 1
    for chunk in chunks:
        table.verbatim = names.EXPORT_COLUMNS.issubset(chunk)
        columns = {name: cells for each in chunk.items() for name, cells in _text_columns(*each)}
        if table.verbatim:
            # A column of numbers cannot say "not checked", but only a claim with an outcome says whose it is.
            unchecked = (columns["outcome"] == "") & (columns["self_reported"] != "")
            columns["outcome"] = columns["outcome"].set(unchecked, "not checked")
        else:
            columns = {name: cells.str.strip_chars(PADDING) for name, cells in columns.items()}
        height = max(map(len, columns.values()), default=0)
        table.add_columns(range(line, line + height), columns)
        line += height
    return table.finish()


def _text_columns(name: str, values: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    """Yield a column as text, or each field of a struct as a column such as `response.confidence`."""
    dtype = values.dtype
    if isinstance(dtype, pl.Struct) and name not in names.MAP_FIELDS:
        for field in values.struct.unnest():
            yield from _text_columns(f"{name}.{field.name}", field)
        return
    if isinstance(dtype, pl.Datetime):
        values = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None).dt.to_string("iso:strict")
    elif dtype.is_float():
        values = values.fill_nan(None)
    elif dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration):
        values = text_series([_to_text(value) for value in values.to_list()])
    yield name, values.cast(pl.String).fill_null("")


def _to_text(value: Any) -> str | None:
    value = _as_json(value)
    if value is None or isinstance(value, str):
        return value
    return None if value != value else json.dumps(value, ensure_ascii=False, sort_keys=True)


def _as_record(record: Any) -> Any:
    """In a JSON file null is "not checked". In memory None is an empty cell, as it is in a DataFrame."""
    if not isinstance(record := _as_json(record), dict):
        return record
    return {key: "" if value is None else value for key, value in record.items()}


def _as_json(value: Any) -> Any:
    """Return a value as JSON would hold it, whichever library made it."""
    if isinstance(value, np.datetime64 | np.floating):
        # By its text, single precision's 0.6 stays 0.6.
        return float(str(value)) if isinstance(value, np.floating) else str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): _as_json(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return _as_json(value.tolist()) if hasattr(value, "tolist") else str(value)
