"""Matches a table's columns to a claim's fields, and records a question where that is unclear."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass, field

from ingest.files.columns import names
from ingest.files.formats.table import Table
from ingest.files.options import Options
from ingest.files.phrasing import flag, list_names
from ingest.files.values import cells, details, times
from monitor.core.errors import BadInput
from monitor.core.values import shown

JOINABLE = (
    *("agent", "class", "version", "id", "case_id", "confidence", "claimed_at", "checked_at"),
    *names.MAP_FIELDS,
)
# A wrong guess here would change every figure, so two candidates always need --map.
SCORED = ("confidence", "outcome")


@dataclass
class Layout:
    """Which columns fill which fields."""

    # Several columns for a field are joined, except that confidences become agents and outcomes are compared.
    columns: dict[str, list[str]] = field(default_factory=dict)
    # For tags, views, signals and parts: the column of each key.
    members: dict[str, dict[str, str]] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # What the user must decide with a flag, by field.
    questions: dict[str, str] = field(default_factory=dict)

    def columns_for(self, name: str) -> list[str]:
        """Return every column that fills the field."""
        return [*self.columns.get(name, []), *self.members.get(name, {}).values()]

    def spec(self, name: str) -> str:
        """Return the field's columns as `--map` spells them."""
        return ("==" if name == "outcome" else "+").join(self.columns_for(name))


def find_layout(table: Table, options: Options, file: str) -> Layout:
    return _Matcher(table, options, file).match()


class _Matcher:
    def __init__(self, table: Table, options: Options, file: str) -> None:
        self.table = table
        self.options = options
        self.file = file
        self.layout = Layout(unused=list(table.columns))

    def match(self) -> Layout:
        given = {"agent": self.options.agent, "class": self.options.class_name}
        for name, spec in self.options.mapping.items():
            if given.get(name) is not None and spec:
                raise BadInput(f"Give --{name} or --map {name}=, not both.")
            self._take_mapped(name, spec)
        unmapped = [name for name in names.FIELDS if name not in self.options.mapping]
        tags = [self._find_column(wanted, f"--tag {wanted}") for wanted in self.options.tags]
        for name in names.USUAL_NAMES:
            if name in unmapped and given.get(name) is None:
                self._guess(name, tags)
        for column in tags:
            self._take_member("tags", column, column)
        self._ask_for_missing(unmapped)
        if "outcome" in unmapped:
            self._note_prediction()
        for name in unmapped:
            if name in names.DETAILS:
                self._guess_detail(name)
            elif name in names.ONLY_BY_MAP:
                self._take_or_offer(name)
        return self.layout

    def _take(self, name: str, columns: list[str]) -> None:
        self.layout.columns[name] = columns
        self.layout.unused = [column for column in self.layout.unused if column not in columns]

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
        columns = [self._find_column(each, f"--map {name}={spec}") for each in wanted]
        if name in names.MAP_FIELDS and not (len(columns) == 1 and self._looks_like(name, columns[0])):
            for column in columns:
                self._take_member(name, column, column)
        else:
            self._take(name, columns)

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
        found = names.candidates(name, [*self.layout.unused, *in_id])
        found = [column for column in found if column not in tags] or (found if name != "agent" else [])
        if name == "claimed_at":
            found = self._take_date_and_clock(found)
        elif name == "outcome":
            found = [column for column in found if self._may_be_outcome(column)]
        own = [column for column in found if names.key(column) == names.key(name)]
        if len(found) == 1:
            self._take(name, found)
        elif len(own) == 1 and name not in SCORED:
            self._take(name, own)
            other = next(column for column in found if column not in own)
            self.layout.notes.append(f"To take {other} as the {name} instead, use {_map_flag(name, other)}.")
        elif found:
            choices = " or ".join(_map_flag(name, column) for column in found[:5])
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
            self._take("claimed_at", [*dates, *clocks])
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
            self._take(name, found[:1])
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
                f"If {found[0]} says {names.OFFERED[name]}, use {_map_flag(name, found[0])}."
            )

    def _ask_for_missing(self, unmapped: list[str]) -> None:
        layout = self.layout
        missing = [name for name in unmapped if name not in layout.columns and name not in layout.questions]
        if "confidence" in missing:
            numbers = [column for column in layout.unused if self._looks_like("confidence", column)]
            numbers = [column for column in numbers if not self._is_binary(column)]
            each = (
                f" {_map_flag('confidence', '+'.join(numbers))} makes each an agent."
                if 1 < len(numbers) < 9
                else ""
            )
            only = " For a file of outcomes alone, use --map confidence= ." if "id" in layout.columns else ""
            self._ask(
                "confidence",
                f"no column is named like a confidence. It has {list_names(self.table.columns)}. "
                f"Name it with {_map_flag('confidence', numbers[0] if numbers else 'COLUMN')}.{each}{only}",
            )
        elif self.options.mapping.get("confidence") == "" and not {"id", "outcome"} <= layout.columns.keys():
            self._ask("confidence", "with no confidence, it needs an id and an outcome column. Use --map.")
        if "outcome" in missing:
            self._ask_for_outcome()

    def _ask_for_outcome(self) -> None:
        unused = self.layout.unused
        true = [column for column in unused if names.key(column) in names.TRUE_LABELS]
        predicted = [column for column in unused if names.key(column) in names.PREDICTED_LABELS]
        choices = [column for column in unused if self._looks_like("outcome", column)]
        choices.sort(key=lambda column: not self._is_binary(column))
        if true and predicted:
            # A column called probability may give the chance of one label, not of being right.
            if len(true) == len(predicted) == 1 and "confidence" in self.layout.spec("confidence").casefold():
                self._take("outcome", [*true, *predicted])
                return
            choices.insert(0, f"{true[0]}=={predicted[0]}")
        if choices or (unused and "id" not in self.layout.columns):
            ways = " or ".join(_map_flag("outcome", choice) for choice in choices[:5] or ["COLUMN"])
            self._ask(
                "outcome",
                f"no column is named like an outcome. Name it with {ways}; "
                "or use --map outcome= if none is known yet.",
            )
        else:
            self.layout.notes.append(
                "There is no outcome column, so all are pending; --map outcome= names one."
            )

    def _note_prediction(self) -> None:
        """Add a note if "outcome" may mean what happened, and not whether the prediction was right."""
        outcome = self.layout.spec("outcome")
        if names.key(outcome) not in names.EVENTS:
            return
        for column in self.layout.unused:
            if names.key(column) in names.PREDICTED_LABELS and self._is_binary(column):
                self.layout.notes.append(
                    f"{outcome} was read as whether the claim held. If it is what happened, and the "
                    f"confidence is that {column} is right, "
                    f"use {_map_flag('outcome', f'{outcome}=={column}')}."
                )

    def _ask(self, name: str, question: str) -> None:
        self.layout.questions[name] = question

    def _looks_like(self, name: str, column: str) -> bool:
        """Whether the column's samples look like values of the field."""
        if name in ("claimed_at", "checked_at"):
            return self._mostly_matches(column, times.is_time)
        if name in SCORED:
            return self._mostly_matches(
                column, cells.is_score if name == "outcome" else _is_confidence, share=0.9
            )
        return not self._starts_empty(column) and details.can_parse(name, self.table.samples[column])

    def _starts_empty(self, column: str) -> bool:
        """Whether the sampled rows leave the column empty. It may be filled further down, or later."""
        return all(map(cells.is_missing, self.table.samples[column]))

    def _is_binary(self, column: str) -> bool:
        return self._mostly_matches(
            column, lambda cell: cells.is_score(cell) and cells.parse_score(cell) in (0, 1), share=1
        )

    def _mostly_matches(self, column: str, test: Callable[[str], object], share: float = 0.5) -> bool:
        samples = [cell for cell in self.table.samples[column] if not cells.is_pending(cell)]
        return bool(samples) and sum(bool(test(cell)) for cell in samples) >= share * len(samples)


def _map_flag(name: str, spec: str) -> str:
    return flag("--map", f"{name}={spec}")


def _is_confidence(cell: str) -> bool:
    value = cells.parse_number(cell)
    return cells.parse_share(cell) is not None or (value is not None and 0 <= value <= 1)
