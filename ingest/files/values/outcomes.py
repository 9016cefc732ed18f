"""Parses outcomes: from a column of results, or from whether a prediction equals its label."""

from collections.abc import Set
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from ingest.files.columns import names
from ingest.files.formats.table import Table
from ingest.files.spool import original_text
from ingest.files.values import cells
from ingest.files.values.confidence import class_probabilities
from ingest.files.values.parsing import (
    Parsing,
    flags,
    fractions,
    is_missing,
    map_distinct,
    plain_numbers,
)
from monitor.stats.arrays import Flags, Floats

# More spellings than this, and a column is not one of yes and no.
MAX_SPELLINGS = 12
MAX_CLASSES = 1_000
# What programs write for a missing label. The other words for "empty", such as "none", are often classes.
NO_LABEL = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "pending", "tbd"})


class Outcomes(NamedTuple):
    checked: Flags  # false while pending
    values: Floats  # NaN for "not checked"


class OutcomeReader(Protocol):
    def parse(self, parsing: Parsing) -> Outcomes: ...


class NoOutcome:
    def parse(self, parsing: Parsing) -> Outcomes:
        return Outcomes(np.zeros(len(parsing.chunk), bool), np.full(len(parsing.chunk), np.nan))


class Results:
    """A column that says whether each claim held."""

    def __init__(self, table: Table, column: str) -> None:
        self.column = column
        # Beside a 0, a -1 more often means unknown.
        self.is_signed = {cells.parse_number(each) for each in _known(table, column)} == {-1, 1}

    def parse(self, parsing: Parsing) -> Outcomes:
        texts = parsing.chunk[self.column]
        usual = fractions(plain_numbers(texts))
        is_pending = map_distinct(texts.filter(usual.is_null()), cells.is_pending, pl.Boolean)
        checked = np.ones(len(texts), bool)
        checked[flags(usual.is_null())] = ~flags(is_pending)
        values = parsing.parse(self.column, self._score, pl.Float64, usual=usual, where=checked)
        return Outcomes(checked, fractions(values.to_numpy()).to_numpy())

    def _score(self, cell: str) -> float | None:
        return 0.0 if self.is_signed and cells.parse_number(cell) == -1 else cells.parse_score(cell)


class Equal:
    """Held where two columns are equal, whatever their types: True equals 1."""

    def __init__(self, table: Table, first: str, second: str) -> None:
        self.columns = first, second
        are_booleans = all(is_yes_or_no(_known(table, column)) for column in self.columns)
        self.label = _boolean_label if are_booleans else cells.canonicalize
        self._no_label = _no_label(table, first, second), _no_label(table, second, first)

    def parse(self, parsing: Parsing) -> Outcomes:
        first, second = (
            map_distinct(parsing.chunk[column], partial(self._label, no_label), pl.String)
            for column, no_label in zip(self.columns, self._no_label, strict=True)
        )
        equal = first == second
        return Outcomes(flags(equal.is_not_null()), equal.cast(pl.Float64).to_numpy())

    def _label(self, no_label: Set[str], cell: str) -> str | None:
        label = self.label(original_text(cell)) if cell else None
        return None if label in no_label else label


class IsLabel:
    """Held where a column has one label: the class whose probability the confidence is."""

    def __init__(self, column: str, label: str) -> None:
        self.column, self.label = column, label_key(label)

    def parse(self, parsing: Parsing) -> Outcomes:
        values = parsing.parse(self.column, self._is_label, pl.Float64).to_numpy()
        return Outcomes(~np.isnan(values), values)

    def _is_label(self, cell: str) -> float | None:
        key = label_key(cell)
        return 1.0 if key == self.label else None if cells.is_pending(cell) else 0.0


class TopClassIsLabel:
    """Held where the class with the largest probability is the label. Of equal ones, the first is taken."""

    def __init__(self, column: str, classes: dict[str, str]) -> None:
        self.column, self.classes = column, classes

    def parse(self, parsing: Parsing) -> Outcomes:
        top = np.nan_to_num(class_probabilities(parsing.chunk, self.classes)).argmax(axis=0)
        places = {label: place for place, label in enumerate(self.classes.values())}
        texts = parsing.chunk[self.column]
        place = map_distinct(texts, lambda cell: places.get(cells.class_key(cell), -1), pl.Float64).to_numpy()
        checked = (place >= 0) | ~is_missing(texts)
        return Outcomes(checked, np.where(checked, place == top, np.nan))


def label_key(cell: str) -> str:
    """Return a form of a label that does not depend on its type."""
    text = cells.canonicalize(cell)
    return {"true": "1", "false": "0"}.get(text, text)


def is_yes_or_no(labels: list[str]) -> bool:
    """Whether the labels are at most one way to say yes, and one to say no."""
    keys = set(map(label_key, labels))
    return len(keys) == len({_boolean_label(key) for key in keys} & {"0", "1"})


def _boolean_label(cell: str) -> str:
    text = cells.canonicalize(cell)
    return "1" if text in cells.YES else "0" if text in cells.NO or text == "-1" else text


def _no_label(table: Table, column: str, other: str) -> Set[str]:
    """Return the cells that mean "no label" in a column of true labels. A predicted one is a class."""
    if not (names.is_true_label(column) or (names.is_prediction(other) and not names.is_prediction(column))):
        return frozenset()
    return NO_LABEL - set(map(cells.canonicalize, table.distinct(other, MAX_CLASSES)))


def _known(table: Table, column: str) -> list[str]:
    given = table.distinct(column, MAX_SPELLINGS)
    return [
        cell
        for cell in given
        if not cells.is_pending(cell) and cells.fold_keyword(cell) not in cells.NOT_CHECKED
    ]
