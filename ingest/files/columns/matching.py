"""Matches a table's columns to a claim's fields, and records a question where that is unclear."""

import difflib
from collections.abc import Callable

from ingest.files.columns import names
from ingest.files.columns.classifiers import ClassifierCheck
from ingest.files.columns.confidence_choice import ConfidenceChoice
from ingest.files.columns.evidence import MAX_LABELS, Evidence
from ingest.files.columns.layout import Layout
from ingest.files.columns.outcome_choice import OutcomeChoice
from ingest.files.formats.table import Table
from ingest.files.options import Options
from ingest.files.phrasing import list_names, map_flag
from ingest.files.values import cells, details, outcomes, times
from monitor.core.errors import BadInput
from monitor.core.values import shown

JOINABLE = (
    *("agent", "class", "version", "id", "case_id", "confidence", "claimed_at", "checked_at"),
    *names.MAP_FIELDS,
)
# A wrong guess here would change every figure, so two candidates always need --map.
SCORED = ("confidence", "outcome")


def find_layout(table: Table, options: Options) -> Layout:
    return _Matcher(table, options).match()


class _Matcher:
    def __init__(self, table: Table, options: Options) -> None:
        self.table = table
        self.options = options
        self.file = table.label
        self.evidence = Evidence(table)
        self.layout = Layout(unused=list(table.columns))

    def match(self) -> Layout:
        given = {"agent": self.options.agent, "class": self.options.class_name}
        for name, spec in self.options.mapping.items():
            if given.get(name) is not None and spec:
                raise BadInput(f"Give --{name} or --map {name}=, not both.")
            self._take_mapped(name, spec)
        unmapped = [name for name in names.FIELDS if name not in self.options.mapping]
        tags = [self._find_column(wanted, f"--tag {wanted}") for wanted in self.options.tags]
        for name in dict.fromkeys([*names.USUAL_NAMES, *self.table.roles]):
            if name in unmapped and given.get(name) is None:
                self._guess(name, tags)
        for column in tags:
            self._take_member("tags", column, column)
        self._choose_scored()
        for name in unmapped:
            if name in names.DETAILS:
                self._guess_detail(name)
            elif name in names.ONLY_BY_MAP and name not in self.layout.columns:
                self._take_or_offer(name)
        return self.layout

    def _choose_scored(self) -> None:
        """Find the confidence and the outcome by their values where their names did not, and check them."""
        layout, mapping = self.layout, self.options.mapping

        def is_open(name: str) -> bool:
            return not (name in mapping or name in layout.columns or name in layout.questions)

        is_by_name = "outcome" in layout.columns and not (
            "outcome" in mapping or "outcome" in self.table.roles or self.table.verbatim
        )
        if is_open("confidence"):
            ConfidenceChoice(layout, self.evidence, "outcome" in mapping).choose()
        if not (confidences := layout.columns.get("confidence")):
            if "confidence" in mapping and not {"id", "outcome"} <= layout.columns.keys():
                self._ask(
                    "confidence", "with no confidence, it needs an id and an outcome column. Use --map."
                )
            return
        choice = OutcomeChoice(layout, self.evidence)
        if not layout.classes:
            choice.pair("outcome" in mapping)
        if is_open("outcome"):
            choice.choose()
        elif is_by_name and len(confidences) == 1 and not layout.classes:
            choice.doubt()
        if shared := [each for each in confidences if each in layout.columns_for("outcome")]:
            raise BadInput(f"{self.file}: {shown(shared[0])} cannot be both the confidence and the outcome.")
        if len(confidences) == 1 and "outcome" in layout.columns and not layout.positive:
            ClassifierCheck(layout, self.evidence).run()

    def _take_member(self, name: str, key: str, column: str) -> None:
        self.layout.members.setdefault(name, {})[key] = column
        self.layout.unused = [other for other in self.layout.unused if other != column]

    def _take_mapped(self, name: str, spec: str) -> None:
        if not spec:
            return
        joiner = "==" if name == "outcome" else "+"
        # A column's own name may contain "+" or "==".
        is_one_name = spec in self.table.columns
        wanted = [spec] if is_one_name else spec.split(joiner)
        if name == "outcome" and not is_one_name and (len(wanted) > 2 or "+" in spec):
            raise BadInput("An outcome is one column, or two that must be equal: --map outcome=A==B.")
        if len(wanted) > 1 and name not in (*JOINABLE, "outcome"):
            raise BadInput(f"--map {name}= takes one column.")
        if name == "outcome" and len(wanted) == 2 and self._is_label(*wanted):
            self.layout.positive = wanted.pop().strip()
            self._note_other_labels(self._find_column(wanted[0], f"--map outcome={spec}"))
        columns = [self._find_column(each, f"--map {name}={spec}") for each in wanted]
        if name in names.MAP_FIELDS and not (len(columns) == 1 and self._looks_like(name, columns[0])):
            for column in columns:
                self._take_member(name, column, column)
        else:
            self.layout.take(name, columns)

    def _is_label(self, wanted: str, label: str) -> bool:
        """Whether B in outcome=A==B is one of A's values. A column of that name comes first."""
        if names.key(label) in map(names.key, self.table.columns):
            return False
        labels = self.table.distinct(
            self._find_column(wanted, f"--map outcome={wanted}=={label}"), MAX_LABELS
        )
        return outcomes.label_key(label) in map(outcomes.label_key, labels)

    def _note_other_labels(self, column: str) -> None:
        """A third label may be another class, or the positive one misspelled."""
        if len(labels := self.evidence.labels(column)) > 2:
            positive = shown(self.layout.positive or "")
            self.layout.notes.append(
                f"{column} has {list_names(labels)}. All but {positive} count as failed."
            )

    def _find_column(self, wanted: str, option: str) -> str:
        """Find the column that a flag names, in any case or spacing."""
        columns = self.table.columns
        for spelling in (str.strip, names.exact_key, names.key):
            found = [column for column in columns if spelling(column) == spelling(wanted)]
            if len(found) == 1 and spelling(wanted):
                return found[0]
        nearest = difflib.get_close_matches(wanted, columns, n=1)
        hint = f"Did you mean {shown(nearest[0])}? " if nearest else ""
        raise BadInput(
            f"{self.file} has no column {shown(wanted)} ({option}). {hint}It has {list_names(columns)}."
        )

    def _guess(self, name: str, tags: list[str]) -> None:
        # A column that is part of the id may also be the agent or the class.
        in_id = self.layout.columns.get("id", []) if name in ("agent", "class") else []
        found = self.table.roles.get(name, names.candidates(name, [*self.layout.unused, *in_id]))
        found = [column for column in found if column not in tags] or (found if name != "agent" else [])
        if name == "claimed_at":
            found = self._take_date_and_clock(found)
        elif name == "outcome":
            found = [column for column in found if self._may_be_outcome(column)]
            # An answer may be named like an outcome, inside an object of the model's.
            found = list(filter(self.evidence.holds_results, found)) or found
        own = [column for column in found if names.key(column) == names.key(name)]
        if len(found) == 1:
            self.layout.take(name, found)
        elif len(own) == 1 and name not in SCORED:
            self.layout.take(name, own)
            other = next(column for column in found if column not in own)
            self.layout.notes.append(f"To take {other} as the {name} instead, use {map_flag(name, other)}.")
        elif found and all(self.evidence.are_equal(found[0], other) for other in found[1:]):
            self.layout.take(name, found[:1])
        elif found:
            choices = " or ".join(map_flag(name, column) for column in found[:5])
            self._ask(name, f"more than one column could be the {name}. Choose with {choices}.")

    def _take_date_and_clock(self, columns: list[str]) -> list[str]:
        """Take a date column and a clock column together, or else return the columns that hold dates."""
        dates = [column for column in columns if self._looks_like("claimed_at", column)]
        clocks = [column for column in columns if self._mostly_matches(column, times.CLOCK.fullmatch)]
        for column in columns:
            if column not in dates and not (dates and column in clocks) and not self._starts_empty(column):
                example = shown(self.table.samples[column][0])
                self.layout.notes.append(
                    f"{column} holds values like {example}, so it was not taken as the time."
                )
        if len(dates) == len(clocks) == 1:
            self.layout.take("claimed_at", [*dates, *clocks])
            return []
        return dates or [column for column in columns if self._starts_empty(column)][:1]

    def _may_be_outcome(self, column: str) -> bool:
        """Check a less usual name by its values, since "result" may hold the answer. Empty passes."""
        usual = names.key(column) not in names.LESS_USUAL_NAMES["outcome"]
        return (
            usual
            or self._looks_like("outcome", column)
            or all(map(cells.is_pending, self.table.samples[column]))
        )

    def _guess_detail(self, name: str) -> None:
        if self.table.verbatim:
            found = [name] if name in self.table.columns else []
        else:
            found = names.candidates(name, self.layout.unused)
            found = [each for each in found if self._looks_like(name, each) or self._starts_empty(each)]
        if found:
            self.layout.take(name, found[:1])
        if name in names.MAP_FIELDS:
            for column in self.layout.unused:
                if column.casefold().startswith(f"{name}."):
                    self._take_member(name, column.partition(".")[2], column)

    def _take_or_offer(self, name: str) -> None:
        """Take the field from Calibsite's own export. In any other file, offer the flag that would."""
        # An export from before sampling has none of these columns, so there someone has added their own.
        if self.table.verbatim and set(names.DRAW_FIELDS) & set(self.table.columns):
            self._guess_detail(name)
        elif name == "version" and self.options.version:
            return
        elif name in names.OFFERED and (found := names.candidates(name, self.layout.unused)):
            self.layout.notes.append(
                f"If {found[0]} says {names.OFFERED[name]}, use {map_flag(name, found[0])}."
            )

    def _ask(self, name: str, question: str) -> None:
        self.layout.questions[name] = question

    def _looks_like(self, name: str, column: str) -> bool:
        """Whether the column's samples look like values of the field."""
        if name in ("claimed_at", "checked_at"):
            return self._mostly_matches(column, times.is_time)
        if name == "outcome":
            return self.evidence.holds_results(column)
        return not self._starts_empty(column) and details.can_parse(name, self.table.samples[column])

    def _starts_empty(self, column: str) -> bool:
        """Whether the sampled rows leave the column empty. It may be filled further down, or later."""
        return all(map(cells.is_missing, self.table.samples[column]))

    def _mostly_matches(self, column: str, test: Callable[[str], object]) -> bool:
        samples = self.evidence.samples(column)
        return sum(bool(test(cell)) for cell in samples) >= len(samples) / 2 > 0
