"""Chooses the confidence, where no column has one of its usual names.

A wrong choice changes every figure. So a column is taken only if it is clearly the one, and offered only if
nothing speaks against it.
"""

import numpy as np

from ingest.files.columns import names
from ingest.files.columns.evidence import CLEAR, MIN_ROWS, Evidence, association, mean_where
from ingest.files.columns.layout import MAX_OFFERS, OTHER_SHAPES, Layout
from ingest.files.phrasing import list_names, map_flag
from ingest.files.values import cells, outcomes
from ingest.files.values.confidence import find_statement

MAX_JOINED = 8


class ConfidenceChoice:
    def __init__(self, layout: Layout, evidence: Evidence, outcome_is_mapped: bool) -> None:
        self.layout, self.evidence, self.table = layout, evidence, evidence.table
        self.outcome_is_mapped = outcome_is_mapped

    def choose(self) -> None:
        layout = self.layout
        numbers = [each for each in layout.unused if self._holds_confidences(each)]
        pairs = [each for each in numbers if self.evidence.own_outcome(each)]
        if "outcome" in layout.columns:
            pairs = [each for each in pairs if [self.evidence.own_outcome(each)] == layout.columns["outcome"]]
        if pairs and all(names.has_word(each, names.CONFIDENCE_WORDS | {"p"}) for each in pairs):
            return layout.take("confidence", pairs)
        classes = self.evidence.class_columns(numbers)
        if classes and self._take_classes(classes):
            return None
        # Of two classes, either's probability forecasts that class. Of more, one alone says too little.
        offers = self._plausible([each for each in numbers if each not in classes or len(classes) == 2])
        named = [each for each in offers if names.has_word(each, names.CONFIDENCE_WORDS)]
        texts = [each for each in layout.unused if self._states_confidences(each)]
        # The end of an interval, or a change, is named after a confidence without being one.
        if len(named) == 1 and len(offers) > 1 and names.has_word(named[0], names.BOUND_WORDS):
            offers.remove(named.pop())
        if len(named) == 1 and not texts and self._is_clear(named[0]):
            note = f"{named[0]} was taken as the confidence, by its name and values."
            return layout.take("confidence", named, note)
        return self._ask((named or offers) + texts, classes, texts)

    def _holds_confidences(self, column: str) -> bool:
        samples = self.evidence.samples(column)
        values = [value for cell in samples if (value := cells.parse_amount(cell)) is not None]
        is_named = names.has_word(column, names.CONFIDENCE_WORDS)
        low, high = (-np.inf, 0) if names.is_log_probability(column) else (0, 100 if is_named else 1)
        return (
            sum(low <= value <= high for value in values) >= 0.9 * len(samples) > 0
            and (is_named or not set(values) <= {0, 1})
            and not names.has_word(column, names.NOT_CONFIDENCE_WORDS)
        )

    def _states_confidences(self, column: str) -> bool:
        """Whether its texts state several. A prompt may show the same example in every row."""
        return len(set(map(find_statement, self.evidence.samples(column))) - {""}) > 1

    def _plausible(self, columns: list[str]) -> list[str]:
        """Leave out constants, yes-or-no columns, and those that the outcome speaks against."""
        evidence = self.evidence
        columns = [each for each in columns if not (evidence.is_constant(each) or evidence.is_binary(each))]
        if "outcome" not in self.layout.columns:
            return [each for each in columns if not names.has_word(each, names.ANSWER_KEY_WORDS)]
        held = evidence.outcomes(self.layout.outcome_reader(self.table, ""))

        def knows_the_answer(column: str) -> bool:
            """The probability given to the right answer is no forecast: above a half, it always holds."""
            is_named = names.has_word(column, names.TRUTH_WORDS | {"correct", "label"})
            return is_named and mean_where(held, evidence.stated(column) > 0.5) == 1

        return [
            each
            for each in columns
            if association(evidence.stated(each), held) > -CLEAR and not knows_the_answer(each)
        ]

    def _is_clear(self, column: str) -> bool:
        # The mean or sum of a text's log-probabilities is not the probability of its answer.
        return len(self.table) >= MIN_ROWS and not names.has_word(column, names.AGGREGATE_WORDS)

    def _ask(self, offers: list[str], classes: dict[str, str], texts: list[str]) -> None:
        ways = " or ".join(map_flag("confidence", each) for each in offers[:MAX_OFFERS] or ["COLUMN"])
        parts = ["no column is named like a confidence.", f"It has {list_names(self.table.columns)}."]
        if offers or not classes:
            parts.append(f"Name it with {ways}.")
        else:
            parts.append(
                f"{list_names(list(classes))} add up to 1. If a column holds the true class, spelled as in "
                "their names, name it with --map outcome=COLUMN."
            )
        # Joined confidences share one outcome, which those with a prediction of their own do not.
        has_own = any(
            names.is_prediction_of(column, each) for column in self.layout.unused for each in offers
        )
        if 1 < len(offers) <= MAX_JOINED and not (classes or texts or has_own):
            parts.append(f"{map_flag('confidence', '+'.join(offers))} makes each an agent.")
        if "id" in self.layout.columns and not (offers or classes):
            parts.append("For a file of outcomes alone, use --map confidence= .")
        self.layout.questions["confidence"] = " ".join([*parts, OTHER_SHAPES])

    def _take_classes(self, classes: dict[str, str]) -> bool:
        """Take a probability for each class, if the file says which class was true, or if the top one was."""
        layout = self.layout
        given = layout.columns.get("outcome", [])
        labels = self._label_columns(classes, given if self.outcome_is_mapped else [])
        verdicts = [
            each
            for each in given or layout.unused
            if names.has_word(each, names.VERDICT_WORDS) and self.evidence.is_binary(each)
        ]
        if layout.positive:
            return False
        if len(labels) == 1 and len(given) < 2 and not (self.outcome_is_mapped and verdicts):
            layout.true_class = labels[0]
            outcome, how = labels, f"its class is the one in {labels[0]}"
        elif len(given) == 2:
            outcome, how = given, f"{given[0]} equals {given[1]}"
        elif len(verdicts) == 1:
            outcome, how = verdicts, f"{verdicts[0]} says so"
        else:
            return False
        layout.classes = classes
        layout.unused += [each for each in given if each not in outcome]
        layout.take("confidence", list(classes))
        note = f"The confidence is the largest class's probability, and holds where {how}."
        layout.take("outcome", outcome, note)
        return True

    def _label_columns(self, classes: dict[str, str], mapped: list[str]) -> list[str]:
        """Return the columns that may hold the true class."""
        found = [
            each
            for each in mapped or self.layout.unused
            if each not in classes
            and (labels := self.evidence.labels(each))
            and set(map(cells.class_key, labels)) <= set(classes.values())
            and (mapped or not self._is_prediction(each, classes))
        ]
        named = [each for each in found if names.is_true_label(each)]
        # With classes 0 and 1, any flag would fit, so a column needs the name as well.
        return found if mapped or not (named or all(map(str.isdigit, classes.values()))) else named

    def _is_prediction(self, column: str, classes: dict[str, str]) -> bool:
        if names.is_true_label(column) or names.is_prediction(column):
            return names.is_prediction(column)
        held = self.evidence.outcomes(outcomes.TopClassIsLabel(column, classes))
        return mean_where(held, ~np.isnan(held)) == 1
