"""Parses confidences. The whole column is scanned first, to find its scale."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from ingest.files.columns import names
from ingest.files.formats.table import Chunk, Table
from ingest.files.values import cells
from ingest.files.values.cells import BadCell
from ingest.files.values.parsing import (
    BadRow,
    Parsing,
    flags,
    fractions,
    is_missing,
    map_distinct,
    numbers,
    only,
    plain_numbers,
    validate,
)
from monitor.core.errors import BadInput
from monitor.core.values import shown
from monitor.stats.arrays import Flags, Floats

PERCENT = 100
MAX_RATING = 10
# A softmax in single precision can come out just above 1.
ROUNDING = 1e-6
# How far rounded probabilities of all classes may add up from 1.
SUM_SLACK = 0.03
_NUMBER = r"(?:\d{1,3}(?:[.,]\d+)?|\.\d+)"
_MARKUP = r"""[\s*_`"']{0,9}"""
# A range or an unknown scale is captured whole, so that it is refused and not read as its first number.
STATEMENT = re.compile(
    rf"""confidence(?:[ _](?:score|level))?(?: \([^()]{{1,20}}\))?{_MARKUP}(?:[:=>]|\bis\b|\bof\b){_MARKUP}
    (?:about |around |approximately |~)?
    (-?{_NUMBER}(?:e-?\d+)?(?!\d)(?: ?\\?%| percent)?(?: ?(?:[-–/]|to|out of) ?{_NUMBER} ?%?)?
    |(?:very )?(?:low|medium|high)\b(?:[-/]\w+)?)""".replace("\n    ", ""),
    re.I,
)


@dataclass(frozen=True)
class Example:
    """A cell and its line, to quote in a message."""

    line: int
    cell: str

    def __str__(self) -> str:
        return f"{shown(self.cell)} (line {self.line})"


class Confidences(NamedTuple):
    values: Floats  # NaN where it is a word, or is not stated
    words: pl.Series | None = None


def find_statement(text: str) -> str:
    """Return the confidence that a text states, as in "Confidence: 60%". Several that differ are joined."""
    spelled = (
        each.replace("\\", "").replace(" percent", "%").replace("out of", "/")
        for each in STATEMENT.findall(text.lower())
    )
    return " or ".join({cells.canonicalize(each): each for each in spelled}.values())


def class_probabilities(chunk: Chunk, columns: Iterable[str]) -> Floats:
    """Return a row of probabilities for each class."""
    given = {column: shares(chunk[column]) for column in columns}
    return np.array(
        [
            np.exp(np.minimum(each, 1)) if names.is_log_probability(name) else each
            for name, each in given.items()
        ]
    )


def shares(texts: pl.Series) -> Floats:
    """Return each cell's number, or NaN. 85% is 0.85."""
    usual = pl.Series(numbers(texts), nan_to_null=True)
    return map_distinct(texts, cells.parse_share, pl.Float64, usual).to_numpy()


class ConfidenceColumn:
    """A column of numbers, percents, words or log-probabilities, or of texts that state one."""

    def __init__(self, table: Table, name: str, scale: float | None) -> None:
        self.name = name
        self.columns = [name]
        self._in_text = any(map(find_statement, table.samples[name]))
        self._is_log = names.is_log_probability(name) and scale is None
        self._given = scale is not None
        self._scale = scale or 1.0
        self._largest = 0.0
        self._seen: dict[str, Example] = {}

    def cells(self, chunk: Chunk) -> pl.Series:
        texts = chunk[self.name]
        return map_distinct(texts, _stated, pl.String) if self._in_text else texts

    def is_stated(self, chunk: Chunk) -> Flags:
        return ~is_missing(self.cells(chunk))

    def observe(self, chunk: Chunk) -> None:
        texts = self.cells(chunk)
        values = numbers(texts)
        kinds = {
            "negative": values < 0,
            "fraction": (values > 0) & (values < 1),
            "one": (values >= 1) & (values <= 1 + ROUNDING),
            "rating": (values > 1 + ROUNDING) & (values <= MAX_RATING),
            "percent": (values > MAX_RATING) & (values <= PERCENT),
        }
        for kind, rows in kinds.items():
            if kind not in self._seen and rows.any():
                at = int(rows.argmax())
                self._seen[kind] = Example(chunk.lines[at], texts[at])
        self._largest = float(values.max(initial=self._largest, where=values <= PERCENT))

    def finish_scan(self, file: str) -> list[str]:
        """Decide the scale, and return notes for the summary. Raises `BadInput` if it is ambiguous."""
        notes = [f"The confidence was taken from the text in {self.name}."] if self._in_text else []
        if self._is_log and self._largest and names.words(self.name)[0] in ("neg", "negative"):
            raise BadInput(
                f"{file}, column {shown(self.name)}: a negative log-probability falls as the confidence "
                "rises. Change its sign, and name the column logprob."
            )
        # A column that is named for log-probabilities may hold their exponentials.
        self._is_log &= "negative" in self._seen or not self._largest
        if self._is_log:
            return [*notes, f"{self.name} was read as log-probabilities: the confidence is the exponential."]
        if self._given:
            return notes + ([] if self._scale == 1 else [f"{self.name} was read as out of {self._scale:g}."])
        return notes + self._choose_scale(f"{file}, column {shown(self.name)}")

    def _choose_scale(self, where: str) -> list[str]:
        seen = self._seen
        if "negative" in seen and not self._largest:
            raise BadInput(
                f"{where}: no value is above 0, and {seen['negative']} is below. If they are "
                "log-probabilities to base e, put logprob in the column's name."
            )
        above_one = seen.get("percent") or seen.get("rating")
        if above_one is None:
            return []
        if "percent" not in seen and not names.PERCENT_UNIT.search(self.name):
            raise BadInput(
                f"{where}: its largest value is {self._largest:g}, and {above_one} is above 1. "
                "Is that a rating or a percent? Say which with --scale 5, --scale 10 or --scale 100; "
                "if it runs to 1 and this is a mistake, fix it or use --scale 1 --skip-bad."
            )
        # Among 2, 5 and 85, a 1 is 1%. Among only 85 and 90, it may mean 100%, which is ambiguous.
        below = seen.get("fraction") or (None if "rating" in seen else seen.get("one"))
        if below:
            raise BadInput(
                f"{where} mixes {below} and {above_one}. If all are percents, use --scale 100. "
                "If not, write the percents as 85%, or leave them out with --scale 1 --skip-bad."
            )
        self._scale = PERCENT
        return [f"{self.name} runs to {self._largest:g}, so it was read as percent; --scale overrides that."]

    def parse(self, parsing: Parsing, stated: Flags) -> Confidences:
        texts = only(self.cells(parsing.chunk), stated)
        plain = plain_numbers(texts)
        usual = fractions(np.exp(np.minimum(plain, 1)) if self._is_log else plain / self._scale)
        values = parsing.parse(self.name, self._number, pl.Float64, texts, usual).to_numpy()
        is_word = np.isnan(values) & stated
        if not is_word.any():
            return Confidences(values)
        return Confidences(values, parsing.parse(self.name, _word, pl.String, only(texts, is_word)))

    def _number(self, cell: str) -> float | None:
        value = cells.parse_number(cell)
        if self._is_log:
            if value is None or value > ROUNDING:
                raise BadCell("a log-probability is a number that is at most 0.")
            value = math.exp(value)
        elif value is not None:
            if not 0 <= (value := value / self._scale) <= 1 + ROUNDING:
                raise BadCell(f"a confidence here runs from 0 to {self._scale:g}; --scale sets that.")
        elif (value := cells.parse_share(cell)) is None:
            return None
        elif not 0 <= value <= 1:
            raise BadCell("a percent runs from 0% to 100%.")
        return float(validate("confidence", min(value, 1.0)))


class ConfidenceInPrediction(ConfidenceColumn):
    """The probability of the positive class, turned into confidence that the prediction is right."""

    def __init__(self, table: Table, name: str, scale: float | None, prediction: str, positive: str) -> None:
        super().__init__(table, name, scale)
        self._prediction, self._positive = prediction, cells.class_key(positive)

    def parse(self, parsing: Parsing, stated: Flags) -> Confidences:
        values, words = super().parse(parsing, stated)
        is_negative = parsing.parse(self._prediction, self._is_negative, pl.Boolean, where=stated)
        return Confidences(fractions(np.where(flags(is_negative), 1 - values, values)).to_numpy(), words)

    def _is_negative(self, cell: str) -> bool:
        if not cell:
            raise BadCell("is empty, so the confidence in the prediction is unknown.")
        return cells.class_key(cell) != self._positive


class TopProbability:
    """The largest of a probability for each class."""

    def __init__(self, columns: list[str]) -> None:
        self.name, self.columns = columns[0], columns

    def is_stated(self, chunk: Chunk) -> Flags:
        return reduce(np.logical_or, [~is_missing(chunk[column]) for column in self.columns])

    def observe(self, chunk: Chunk) -> None:
        """Each row's sum gives its scale."""

    def finish_scan(self, _file: str) -> list[str]:
        return []

    def parse(self, parsing: Parsing, stated: Flags) -> Confidences:
        given = class_probabilities(parsing.chunk, self.columns)
        given = given / np.where(given.sum(axis=0) > MAX_RATING, PERCENT, 1)
        is_whole = (np.abs(given.sum(axis=0) - 1) <= SUM_SLACK) & (given >= 0).all(axis=0)
        parsing.reject(stated & ~is_whole, lambda _: BadRow("the classes' probabilities do not add up to 1."))
        return Confidences(fractions(np.minimum(given.max(axis=0), 1)).to_numpy())


def _stated(cell: str) -> str:
    """Return the confidence in a cell of a column of texts, where a row may also give it bare."""
    return find_statement(cell) or (cell if cells.parse_share(cell) is not None else "")


def _word(cell: str) -> str:
    return str(validate("confidence", cells.fold_keyword(cell)))
