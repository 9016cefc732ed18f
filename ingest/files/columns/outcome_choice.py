"""Chooses the outcome that goes with the confidence, where no column has one of its usual names.

A column is taken only if it is clearly the one, and offered only if nothing speaks against it. Otherwise the
user is asked, or told that the file has no outcome.
"""

from itertools import product
from typing import NamedTuple

from ingest.files.columns import names
from ingest.files.columns.classifiers import offset_message
from ingest.files.columns.evidence import CLEAR, MIN_ROWS, VERY_CLEAR, Evidence, association, predicts
from ingest.files.columns.layout import MAX_OFFERS, Layout
from ingest.files.phrasing import list_names, map_flag
from ingest.files.values import cells, outcomes
from monitor.core.errors import BadInput
from monitor.core.values import shown
from monitor.stats.arrays import Floats

NO_LABEL = frozenset({"-1", "-100"})


class Candidate(NamedTuple):
    column: str
    positive: str | None  # the label that means "held", unless it is a column of results
    is_named: bool
    is_binary: bool
    rise: float

    @property
    def spec(self) -> str:
        return f"{self.column}=={self.positive}" if self.positive else self.column

    @property
    def is_clear(self) -> bool:
        return self.is_named and self.is_binary and not self.positive and self.rise >= CLEAR


class OutcomeChoice:
    def __init__(self, layout: Layout, evidence: Evidence) -> None:
        self.layout, self.evidence, self.table = layout, evidence, evidence.table
        self.confidences = layout.columns["confidence"]
        self.confidence = self.confidences[0]

    def pair(self, is_mapped: bool) -> None:
        """Give X the outcome X_outcome, and never that of another confidence column."""
        layout, own_outcome = self.layout, self.evidence.own_outcome
        own = {each: found for each in self.confidences if (found := own_outcome(each))}
        given = layout.columns.get("outcome", [])
        if not own or (given and not is_mapped):
            return
        if is_mapped:
            is_paired = len(given) == 1 and given[0] in map(own_outcome, self.table.columns)
            for confidence, outcome in own.items():
                if is_paired and outcome != given[0]:
                    raise BadInput(
                        f"{self.table.label}: the outcome of {shown(confidence)} is {shown(outcome)}, not "
                        f"{shown(given[0])}. Leave the outcome unnamed, and each gets its own."
                    )
        elif len(own) == len(self.confidences):
            layout.own_outcomes = own
            pairs = list_names([f"{confidence} against {outcome}" for confidence, outcome in own.items()])
            layout.take("outcome", list(dict.fromkeys(own.values())), f"By their names, this judges {pairs}.")
        else:
            layout.questions["outcome"] = "only some of these confidences have an outcome. Read each alone."

    def choose(self) -> None:
        true, predicted = self._label_columns()
        own = [
            each for each in predicted if any(names.is_prediction_of(each, one) for one in self.confidences)
        ]
        if true and len(self.confidences) > 1 and any(map(self._may_be_confidence_in, own)):
            self.layout.questions["outcome"] = (
                "these confidences are in different predictions. Read each alone."
            )
            return
        if len(true) == len(predicted) == len(self.confidences) == 1:
            self._take_labels(true[0], predicted[0])
            if "outcome" in self.layout.columns:
                return
        # Beside a prediction, a label is no outcome, unless the confidence cannot be in that prediction.
        compared = [each for each in (own or predicted)[:MAX_OFFERS] if self._may_be_confidence_in(each)]
        found = self._candidates([each for each in self.layout.unused if not (compared and each in true)])
        if len(found) == 1 and found[0].is_clear and not (true and predicted):
            column = found[0].column
            self.layout.take(
                "outcome", [column], f"{column} was taken as the outcome, by its name and values."
            )
        else:
            pairs = [
                each
                for each in product(true[:MAX_OFFERS], compared)
                if self.evidence.share_labels(*each) and (own or not self._is_anothers(each[1]))
            ]
            self._ask([*map("==".join, pairs), *(each.spec for each in found)], bool(true))

    def doubt(self) -> None:
        """Ask about an outcome that only its name chose, if the values point to another."""
        layout, evidence = self.layout, self.evidence
        column = layout.columns["outcome"][0]
        if not evidence.is_binary(column):
            return
        held = evidence.outcomes(outcomes.Results(self.table, column))
        is_vague = names.key(column) in names.EVENTS | names.LESS_USUAL_NAMES["outcome"]
        if evidence.splits(self.confidence, held):
            why = f"holds exactly where {self.confidence} is high, as the model's own answer would"
            rivals = self._rivals(column, CLEAR)
        elif is_vague and abs(self._rise(held)) < CLEAR:
            why = f"has no bearing on {self.confidence}"
            rivals = self._rivals(column, VERY_CLEAR)
        else:
            return
        if rivals:
            ways = " or ".join(map_flag("outcome", each) for each in rivals[:MAX_OFFERS])
            layout.questions["outcome"] = (
                f"{column} is named like the outcome, but {why}. The values point to {ways}. If {column} "
                "does say whether each claim held, name it as the outcome."
            )

    def _rivals(self, column: str, rise: float) -> list[str]:
        """Return the other readings of the outcome that rise with the confidence by at least this much."""
        evidence, unused = self.evidence, self.layout.unused
        found = [
            each.spec
            for each in self._candidates(unused)
            if each.is_named and each.is_binary and each.rise >= rise
            if not evidence.splits(
                self.confidence, evidence.outcomes(outcomes.Results(self.table, each.column))
            )
        ]
        return found or [
            f"{column}=={other}"
            for other in filter(evidence.is_binary, unused)
            if (names.is_true_label(other) or names.is_prediction(other))
            and self._may_be_confidence_in(other)
            and not evidence.is_constant(other)
            and self._rise(evidence.outcomes(outcomes.Equal(self.table, column, other))) >= VERY_CLEAR
        ]

    def _label_columns(self) -> tuple[list[str], list[str]]:
        true, predicted = names.label_columns(self.layout.unused)
        # Beside "true_label", a plain "label" is the prediction, as Hugging Face's pipelines name it.
        if len(true) == 2 and not predicted:
            plain, other = sorted(true, key=lambda each: names.key(each) != "label")
            equal = self.evidence.outcomes(outcomes.Equal(self.table, plain, other))
            if names.key(plain) == "label" and (equal == 0).any() and (equal == 1).any():
                return [other], [plain]
        return true, predicted

    def _is_anothers(self, predicted: str) -> bool:
        """Whether the prediction goes with a confidence column that is not being read."""
        others = [each for each in self.layout.unused if names.has_word(each, names.CONFIDENCE_WORDS)]
        return any(names.is_prediction_of(predicted, each) for each in others)

    def _take_labels(self, true: str, predicted: str) -> None:
        layout, confidence = self.layout, self.confidence
        if self._may_be_confidence_in(predicted) and self.evidence.are_offset(true, predicted):
            raise BadInput(offset_message(self.table.label, [true, predicted]))
        if not self.evidence.share_labels(true, predicted):
            return
        if positive := self.evidence.positive_class(confidence, predicted):
            labels = set(map(outcomes.label_key, self.evidence.labels(true)))
            if len(labels | {outcomes.label_key(positive)}) <= 2:
                layout.positive = positive
                note = (
                    f"{predicted} is {shown(positive)} exactly where {confidence} is high, so {confidence} "
                    f"was read as the probability that {true} is {shown(positive)}."
                )
                layout.take("outcome", [true], note)
        # A column called probability may give the chance of one label, not of being right.
        elif (
            names.key(true) in names.TRUE_LABELS
            and names.key(predicted) in names.PREDICTED_LABELS
            and "confidence" in confidence.casefold()
        ):
            layout.take("outcome", [true, predicted])
            self._ask_if_unlabelled(true, predicted)

    def _ask_if_unlabelled(self, true: str, predicted: str) -> None:
        """Data sets mark a row that has no label with a negative number. Compared, it would always fail."""
        given, guessed = (
            set(map(outcomes.label_key, self.evidence.labels(each))) for each in (true, predicted)
        )
        if "0" in given and (marks := (given - guessed) & NO_LABEL):
            self.layout.questions["outcome"] = (
                f"{true} has {min(marks)}, which {predicted} never has. If that marks a row with no label, "
                "empty those cells. If it is a class, name both columns as the outcome: --map outcome=A==B."
            )

    def _may_be_confidence_in(self, predicted: str) -> bool:
        """Between two labels, confidence in the one predicted is over a half."""
        stated = self.evidence.stated(self.confidence)
        has_two = len(self.evidence.labels(predicted, MIN_ROWS)) <= 2
        return not (has_two and len(stated) >= MIN_ROWS and (stated < 0.5).mean() > 0.1)

    def _candidates(self, columns: list[str]) -> list[Candidate]:
        """Return the likeliest columns to be the outcome, best first."""
        found = [each for column in columns if (each := self._candidate(column))]
        found = [each for each in found if each.is_named] or found
        found = [each for each in found if each.is_binary] or found
        found = [each for each in found if each.rise >= CLEAR] or found
        return sorted(found, key=lambda each: -each.rise)

    def _candidate(self, column: str) -> Candidate | None:
        evidence = self.evidence
        if names.has_word(column, names.NOT_OUTCOME_WORDS) or self._is_never_outcome(column):
            return None
        is_label = names.is_true_label(column)
        is_named = is_label or names.has_word(column, names.OUTCOME_WORDS)
        positive = None
        labels = evidence.labels(column, MIN_ROWS) if is_named else []
        if len(labels) == 2 and not (outcomes.is_yes_or_no(labels) or all(map(cells.is_score, labels))):
            by_label = {each: evidence.outcomes(outcomes.IsLabel(column, each)) for each in labels}
            positive = max(labels, key=lambda each: self._rise(by_label[each]))
            held = by_label[positive]
        elif evidence.holds_results(column):
            held = evidence.outcomes(outcomes.Results(self.table, column))
        else:
            return None
        rise, is_binary = self._rise(held), bool(positive) or evidence.is_binary(column)
        stated = evidence.stated(self.confidence)
        if is_label or positive:
            # Only the probability of one class goes with a label, and it forecasts that class.
            fits = len(stated) < MIN_ROWS or (rise >= CLEAR and predicts(stated, held))
        elif is_named:
            fits = rise > -CLEAR
        else:
            fits = is_binary and rise >= VERY_CLEAR and predicts(stated, held)
        return Candidate(column, positive, is_named, is_binary, rise) if fits else None

    def _rise(self, held: Floats) -> float:
        return min(association(self.evidence.stated(each), held) for each in self.confidences)

    def _is_never_outcome(self, column: str) -> bool:
        """Whether the column is constant, a copy of the confidence, or the model's own answer."""
        evidence = self.evidence
        return (
            names.is_prediction(column)
            or evidence.is_constant(column)
            or evidence.are_equal(column, self.confidence)
            or not (names.is_true_label(column) or evidence.positive_class(self.confidence, column) is None)
        )

    def _ask(self, offers: list[str], has_label: bool) -> None:
        layout = self.layout
        others = [
            each
            for each in layout.unused
            if names.key(each) == "answer"
            or not (names.has_word(each, {"id"}) or self._is_never_outcome(each))
        ]
        # With no id, an unused column goes into the rows' ids, so naming it later would load them again.
        is_costly = "id" not in layout.columns and others
        if offers or has_label or is_costly or any(map(self.evidence.holds_results, others)):
            ways = " or ".join(map_flag("outcome", each) for each in offers[:MAX_OFFERS] or ["COLUMN"])
            found = "no column is named like an outcome" if offers else "it seems to have no outcome column"
            layout.questions["outcome"] = (
                f"{found}. Name one with {ways}; or use --map outcome= if none is known yet."
            )
        else:
            layout.notes.append("There is no outcome column, so all are pending; --map outcome= names one.")
