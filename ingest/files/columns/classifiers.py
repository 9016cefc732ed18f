"""Tells the probability of the positive class from confidence in the prediction.

Judged on whether the prediction was right, the first looks inverted: the surest "no" has the lowest number.
"""

import numpy as np

from ingest.files.columns import names
from ingest.files.columns.evidence import MIN_ROWS, Evidence, mean_where, predicts
from ingest.files.columns.layout import OTHER_SHAPES, Layout
from ingest.files.phrasing import list_names, map_flag
from ingest.files.values import outcomes
from monitor.core.errors import BadInput
from monitor.core.values import shown

# Predictions at either end hold at least this often, and this much more often than those in the middle.
ENDS_HOLD, ENDS_LEAD = 0.7, 0.1
# A classifier is sure of "no" in at least this share of its rows.
LOW_SHARE = 0.1


def offset_message(file: str, columns: list[str]) -> str:
    return (
        f"{file}: of {list_names(columns)}, one seems to number its classes from 0 and the other from 1. "
        f"Number them alike. {OTHER_SHAPES}"
    )


class ClassifierCheck:
    """Checks that a table's one confidence column and its outcome belong together."""

    def __init__(self, layout: Layout, evidence: Evidence) -> None:
        self.layout, self.evidence, self.table = layout, evidence, evidence.table
        self.confidence, self.given = layout.columns["confidence"][0], layout.columns["outcome"]
        self.stated = evidence.stated(self.confidence)
        self.held = evidence.outcomes(layout.outcome_reader(self.table, self.confidence))

    def run(self) -> None:
        is_compared = len(self.given) == 2
        if is_compared and self.evidence.are_offset(*self.given):
            raise BadInput(offset_message(self.table.label, self.given))
        if is_compared and not self.evidence.share_labels(*self.given):
            raise BadInput(
                f"{self.table.label}: {list_names(self.given)} are never equal, so they seem to name their "
                f"labels in different ways. {OTHER_SHAPES}"
            )
        predicted = [each for each in self.layout.unused if names.is_prediction(each)]
        for column in self.given[::-1] if is_compared else predicted:
            if positive := self.evidence.positive_class(self.confidence, column):
                if is_compared or self._says_if_right(column, positive):
                    self._turn_into_confidence(column, positive)
                return
        self._check_implied_prediction()
        if not names.has_word(self.confidence, names.SURENESS_WORDS):
            self._check_ends()
        self._note_prediction(predicted)

    def _turn_into_confidence(self, predicted: str, positive: str) -> None:
        self.layout.prediction = predicted, positive
        self.layout.notes.append(
            f"{predicted} is {shown(positive)} exactly where {self.confidence} is high, so {self.confidence} "
            f"is the probability of {shown(positive)}. In the other rows the confidence is 1 minus it."
        )

    def _says_if_right(self, predicted: str, positive: str) -> bool:
        """Whether the outcome is about the prediction being right, and not about the positive class."""
        evidence, held, outcome = self.evidence, self.held, self.given[0]
        for true in filter(names.is_true_label, self.layout.unused):
            if (evidence.outcomes(outcomes.Equal(self.table, true, predicted)) == held)[
                ~np.isnan(held)
            ].all():
                return True
        is_event = names.has_word(outcome, names.EVENTS) or names.is_true_label(outcome)
        is_positive = evidence.has_label(predicted, positive)
        return mean_where(held, ~is_positive) > 0.5 and not (is_event and mean_where(held, is_positive) < 0.5)

    def _check_implied_prediction(self) -> None:
        """Look for an outcome that holds exactly where the number, rounded, equals a label."""
        stated, held = self.stated, self.held
        for label in filter(self.evidence.is_binary, filter(names.is_true_label, self.layout.unused)):
            true = self.evidence.outcomes(outcomes.Results(self.table, label))
            rows = ~np.isnan(stated + held + true) & (stated != 0.5)
            has_both = min(held[rows & (true == each)].sum() for each in (0, 1)) >= MIN_ROWS
            if has_both and (held == (true == (stated > 0.5)))[rows].all():
                raise BadInput(
                    f"{self.table.label}: claims hold exactly where {shown(self.confidence)}, rounded, "
                    f"equals {shown(label)}. So it is the probability of one class, and no confidence in a "
                    f"prediction. Judge it with {map_flag('outcome', label)}."
                )

    def _check_ends(self) -> None:
        """With no prediction to go by, look for claims that hold most where the number is near 0 or 1."""
        stated = self.stated
        low, middle, high = (
            mean_where(self.held, rows) for rows in (stated < 0.25, abs(stated - 0.5) <= 0.25, stated > 0.75)
        )
        # A rare class may never be given a high probability.
        ends = (
            [low] if np.isnan(high) and names.has_word(self.confidence, names.CHANCE_WORDS) else [low, high]
        )
        if (stated < 0.25).mean() < LOW_SHARE or not all(
            end > ENDS_HOLD and end > middle + ENDS_LEAD for end in ends
        ):
            return
        labels = [
            each
            for each in filter(names.is_true_label, self.layout.unused)
            if predicts(stated, self.evidence.outcomes(outcomes.Results(self.table, each)))
        ]
        raise BadInput(
            f"{self.table.label}: claims hold most where {shown(self.confidence)} is near 0 or near 1. So it "
            "seems to be the probability of one class, while the outcome says whether a prediction was "
            f"right. Name the true label with {map_flag('outcome', next(iter(labels), 'COLUMN'))}, or, "
            "if it is a confidence, rename the column to confidence."
        )

    def _note_prediction(self, predicted: list[str]) -> None:
        """Add a note if the outcome may mean what happened, and not whether the prediction was right."""
        outcome = self.layout.spec("outcome")
        if names.key(outcome) in names.EVENTS | names.TRUE_LABELS:
            self.layout.notes += [
                f"{outcome} was read as whether the claim held. If it is what happened, and the confidence "
                f"is that {column} is right, use {map_flag('outcome', f'{outcome}=={column}')}."
                for column in filter(self.evidence.is_binary, predicted)
            ]
