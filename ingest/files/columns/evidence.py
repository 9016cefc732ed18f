"""What a table's values say about its columns, for when their names do not settle it."""

import math
import re
from collections import defaultdict
from functools import cached_property

import numpy as np
import polars as pl

from ingest.files.columns import names
from ingest.files.formats.table import Chunk, Table
from ingest.files.values import cells
from ingest.files.values.confidence import (
    MAX_RATING,
    PERCENT,
    SUM_SLACK,
    class_probabilities,
    find_statement,
    shares,
)
from ingest.files.values.outcomes import Equal, OutcomeReader, label_key
from ingest.files.values.parsing import Parsing, flags, map_distinct, numbers
from monitor.reporting.words import DEFAULT_WORDS
from monitor.stats.arrays import Flags, Floats

ROWS = 5_000
MAX_LABELS = 1_000
# With fewer rows, a column may be constant, or equal to another, by chance.
MIN_ROWS = 10
# A column splits the confidence in two by chance in one order of this many, at most.
MIN_ORDERS = 1_000
# Standard errors by which outcomes must rise with the confidence, for a column whose name suggests an
# outcome and for one whose name does not.
CLEAR, VERY_CLEAR = 2.0, 4.0


class Evidence:
    def __init__(self, table: Table) -> None:
        self.table = table
        self._stated: dict[str, Floats] = {}

    @cached_property
    def rows(self) -> Chunk:
        return self.table.spread(ROWS)

    def samples(self, column: str) -> list[str]:
        return [cell for cell in self.table.samples[column] if not cells.is_pending(cell)]

    def holds_results(self, column: str) -> bool:
        samples = self.samples(column)
        is_signed = set(map(cells.parse_number, samples)) - {None} == {-1, 1}
        return is_signed or sum(map(cells.is_score, samples)) >= 0.9 * len(samples) > 0

    def is_binary(self, column: str) -> bool:
        """Whether it says yes or no, apart from a few ties."""
        values = [cells.parse_amount(cell) for cell in self.samples(column)]
        return (
            self.holds_results(column)
            and set(values) <= {None, -1, 0, 0.5, 1}
            and values.count(0.5) <= len(values) / 10
        )

    def own_outcome(self, confidence: str) -> str | None:
        """Return the one column that is named as this one's outcome."""
        named = [each for each in self.table.columns if names.is_outcome_of(each, confidence)]
        found = list(filter(self.holds_results, named))
        return found[0] if len(found) == 1 else None

    def share_labels(self, first: str, second: str) -> bool:
        equal = self.outcomes(Equal(self.table, first, second))
        return bool((equal == 0).sum() < MIN_ROWS or (equal == 1).any()) and not self.are_offset(
            first, second
        )

    def are_offset(self, first: str, second: str) -> bool:
        """Whether one column numbers its classes from 0 and the other from 1."""
        low, high = sorted((numbers(self.rows[each]) for each in (first, second)), key=_smallest)
        return bool(
            (_smallest(low), _smallest(high)) == (0, 1)
            and (low == 0).sum() >= MIN_ROWS // 2
            and np.nanmax(high) == np.nanmax(low) + 1
            and (high == low + 1).sum() > max((high == low).sum(), MIN_ROWS)
        )

    def splits(self, confidence: str, held: Floats) -> bool:
        """Whether these outcomes hold exactly where the confidence is above some value."""
        stated = self.stated(confidence)
        high, low = (stated[(held == each) & ~np.isnan(stated)] for each in (1, 0))
        return min(len(high), len(low)) >= MIN_ROWS and bool(
            low.max() <= high.min() and low.min() < high.max()
        )

    def labels(self, column: str, limit: int = MAX_LABELS) -> list[str]:
        """Return the column's distinct values, each in its first spelling."""
        found: dict[str, str] = {}
        for cell in self.table.distinct(column, limit):
            if not cells.is_pending(cell):
                found.setdefault(label_key(cell), cell)
        return list(found.values())

    def is_constant(self, column: str) -> bool:
        if len(self.table) < MIN_ROWS or len(set(self.table.samples[column])) > MIN_ROWS:
            return False
        return len(self.labels(column, 2 * MIN_ROWS)) < 2

    def are_equal(self, first: str, second: str) -> bool:
        samples = self.table.samples
        return (
            len(self.table) >= MIN_ROWS
            and samples[first] == samples[second]
            and all(chunk[first].equals(chunk[second]) for chunk in self.table.chunks([first, second]))
        )

    def stated(self, column: str) -> Floats:
        """Return the column as confidences, on a scale that is only guessed. NaN where there is none."""
        if column not in self._stated:
            texts = self.rows[column]
            if any(map(find_statement, self.table.samples[column])):
                texts = map_distinct(texts, find_statement, pl.String)
            values = shares(texts)
            if np.isnan(values).all():
                values = map_distinct(
                    texts, lambda cell: DEFAULT_WORDS.get(cell.lower()), pl.Float64
                ).to_numpy()
            largest = values.max(initial=-np.inf, where=~np.isnan(values))
            if names.is_log_probability(column) and largest <= 0:
                values = np.exp(values)
            elif largest > 1 + SUM_SLACK:
                values = values / (PERCENT if largest > MAX_RATING else MAX_RATING)
            self._stated[column] = values
        return self._stated[column]

    def outcomes(self, reader: OutcomeReader) -> Floats:
        return reader.parse(Parsing(self.rows)).values

    def has_label(self, column: str, label: str) -> Flags:
        wanted = label_key(label)
        return flags(map_distinct(self.rows[column], lambda cell: label_key(cell) == wanted, pl.Boolean))

    def positive_class(self, confidence: str, column: str) -> str | None:
        """Return the label that a column has exactly where the confidence is high, if it has one.

        The column is then the model's own answer, and the confidence is the probability of that label.
        """
        if (
            len(set(self.table.samples[column])) > MIN_ROWS
            or len(labels := self.labels(column, MIN_ROWS)) != 2
        ):
            return None
        stated = self.stated(confidence)
        sides = [stated[self.has_label(column, label) & ~np.isnan(stated)] for label in labels]
        if math.comb(sum(map(len, sides)), min(3, *map(len, sides))) < MIN_ORDERS:
            return None
        for label, high, low in zip(labels, sides, sides[::-1], strict=True):
            if low.max() <= high.min() and np.median(low) < min(np.median(high), 0.5):
                return label
        return None

    def class_columns(self, columns: list[str]) -> dict[str, str]:
        """Return columns that are named alike and add up to 1 in each row, each with the class it names."""
        groups: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for column in columns:
            words = re.findall(r"[^\W\d_]+|\d+", column)
            for at in range(len(words) - 1, 0, -1):
                groups["".join(words[:at]), ""][column] = cells.class_key("".join(words[at:]))
                groups["", "".join(words[at:])][column] = cells.class_key("".join(words[:at]))
        whole = []
        for group in [*groups.values(), {column: cells.class_key(column) for column in columns}]:
            if len(group) > 1:
                sums = class_probabilities(self.rows, group).sum(axis=0)
                sums = sums[~np.isnan(sums)]
                is_whole = np.minimum(np.abs(sums - 1), np.abs(sums / PERCENT - 1)) <= SUM_SLACK
                whole += [group] if len(sums) and is_whole.mean() >= 0.9 else []
        # The longest shared part of the names leaves the classes' own.
        return min(whole, key=lambda group: (-len(group), sum(map(len, group.values()))), default={})


def _smallest(values: Floats) -> float:
    return float(values.min(initial=np.inf, where=~np.isnan(values)))


def association(stated: Floats, outcomes: Floats) -> float:
    """Return by how many standard errors outcomes rise with the confidence. 0 if nothing can be said."""
    known = ~(np.isnan(stated) | np.isnan(outcomes)) & (np.abs(stated) <= PERCENT)
    if known.sum() < MIN_ROWS or not (np.ptp(stated[known]) > 1e-9 and np.ptp(outcomes[known])):
        return 0.0
    return float(np.corrcoef(stated[known], outcomes[known])[0, 1] * math.sqrt(known.sum()))


def mean_where(outcomes: Floats, rows: Flags) -> float:
    """Return the mean outcome of these rows, or NaN if they are too few to tell."""
    known = outcomes[rows & ~np.isnan(outcomes)]
    return float(known.mean()) if len(known) >= MIN_ROWS // 2 else math.nan


def predicts(stated: Floats, outcomes: Floats) -> bool:
    """Whether the confidence forecasts the outcomes better than their own mean does."""
    known = ~(np.isnan(stated) | np.isnan(outcomes))
    return bool(known.any() and ((stated - outcomes)[known] ** 2).mean() < outcomes[known].var())
