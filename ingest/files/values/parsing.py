"""Applies the rules for one cell to a whole column, and remembers which rows were bad.

The usual spelling of a value is parsed by Polars. Each other distinct cell goes once through the rule.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError

from ingest.files.formats.table import Chunk
from ingest.files.phrasing import printable
from ingest.files.spool import original_text, text_series
from ingest.files.values import cells
from ingest.files.values.cells import BadCell
from ingest.schemas import ExportedClaim
from monitor.core.values import SCALE, problems_in, shown
from monitor.stats.arrays import Flags, Floats

Rule = Callable[[str], Any]
DRAW = {"sample_probability": 1.0, "sample_rank": 0.0}


class BadRow(Exception):
    """A row that cannot be stored. The message names the column and the value."""

    def __init__(self, message: str, column: str | None = None, value: str | None = None) -> None:
        where = [] if column is None else [f"column {shown(column)}"]
        where += [] if value is None else [f"value {shown(value)}"]
        super().__init__(printable(f"{', '.join(where)}: {message}" if where else message))


class Parsing:
    """The parsing of one chunk. A row keeps its first problem."""

    def __init__(self, chunk: Chunk) -> None:
        self.chunk = chunk
        self.alive: Flags = np.ones(len(chunk), bool)  # neither bad nor skipped
        self.problems: dict[int, str] = {}

    def reject(self, rows: Flags, why: Callable[[int], BadRow]) -> None:
        for at in np.flatnonzero(rows & self.alive).tolist():
            self.problems[at], self.alive[at] = str(why(at)), False

    def parse(
        self,
        column: str,
        rule: Rule,
        dtype: Any,
        given: pl.Series | None = None,
        usual: pl.Series | None = None,
        where: Flags | bool = True,
    ) -> pl.Series:
        """Parse a column, or the cells `given` for it. Only the rows in `where` can be bad."""
        texts = self.chunk[column] if given is None else given
        errors: dict[str, BadRow] = {}

        def attempt(cell: str) -> Any:
            try:
                return rule(original_text(cell))
            except BadCell as error:
                errors[cell] = BadRow(str(error), column, original_text(cell))
            except BadRow as error:
                errors[cell] = error
            return None

        values = map_distinct(texts, attempt, dtype, usual)
        if errors:
            self.reject(flags(texts.is_in(list(errors))) & where, lambda at: errors[texts[at]])
        return values


def map_distinct(texts: pl.Series, rule: Rule, dtype: Any, usual: pl.Series | None = None) -> pl.Series:
    """Return `usual` where it has a value, and the rule's result for each other cell that is not null."""
    if usual is not None and not usual.has_nulls():
        return usual
    distinct = (texts if usual is None else texts.filter(usual.is_null())).drop_nulls().unique()
    results = list(map(rule, distinct.to_list()))
    values = text_series(results) if dtype == pl.String else pl.Series(values=results, dtype=dtype)
    if distinct.is_empty():
        return values.clear(len(texts)) if usual is None else usual
    mapped = texts.replace_strict(distinct, values, default=None, return_dtype=dtype)
    return mapped if usual is None else usual.fill_null(mapped)


def flags(mask: pl.Series) -> Flags:
    return (mask.fill_null(False) if mask.has_nulls() else mask).to_numpy()


def only(values: pl.Series, where: Flags) -> pl.Series:
    """Return the values, with null in the other rows."""
    return values if where.all() else values.clone().scatter(np.flatnonzero(~where), None)


def is_missing(texts: pl.Series) -> Flags:
    found = [each for each in texts.filter(~texts.str.contains("[0-9]")).unique() if cells.is_missing(each)]
    return flags(texts.is_null() | texts.is_in(found) if found else texts.is_null())


def plain_numbers(texts: pl.Series) -> Floats:
    """Return the cells that are written as programs write numbers, and NaN for the others."""
    values = texts.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def numbers(texts: pl.Series) -> Floats:
    """Return each cell as `parse_number` reads it, or NaN."""
    usual = pl.Series(plain_numbers(texts), nan_to_null=True)
    return map_distinct(texts, cells.parse_number, pl.Float64, usual).to_numpy()


def fractions(values: Floats) -> pl.Series:
    """Return the values from 0 to 1, rounded as the API rounds them, and null for the others."""
    is_fraction = (values >= 0) & (values <= 1)
    return pl.Series(np.rint(np.where(is_fraction, np.abs(values), np.nan) * SCALE) / SCALE, nan_to_null=True)


def validate(field: str, value: Any) -> Any:
    """Return a field's value as the schema of a claim takes it. Raises `BadCell` with the schema's reason."""
    claim = {"confidence": 1, **(DRAW if field in DRAW else {}), field: value}
    try:
        valid = ExportedClaim.__pydantic_validator__.validate_python(claim)
    except ValidationError as error:
        problem = problems_in(error, ExportedClaim, None)[0]
        key = (problem.field or "").partition(".")[2]
        raise BadCell(f"{shown(key)}: {problem.message}" if key else problem.message) from error
    return getattr(valid, "class_name" if field == "class" else field)
