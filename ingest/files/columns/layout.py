"""Which columns of a table fill which fields of a claim."""

from dataclasses import dataclass, field

from ingest.files.formats.table import Table
from ingest.files.values import outcomes

MAX_OFFERS = 5
OTHER_SHAPES = "For any other shape, build a DataFrame and pass it to calibsite.report in Python."


@dataclass
class Layout:
    # Several columns for a field are joined, except that confidences become agents and outcomes are compared.
    columns: dict[str, list[str]] = field(default_factory=dict)
    # For tags, views, signals and parts: the column of each key.
    members: dict[str, dict[str, str]] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # What the user must decide with a flag, by field.
    questions: dict[str, str] = field(default_factory=dict)

    # The outcome column of each confidence column, where each has its own.
    own_outcomes: dict[str, str] = field(default_factory=dict)
    # The label that means "held" in the outcome column.
    positive: str | None = None
    # Where the confidence columns are a probability for each class: each one's class, and the column that
    # holds the true one, if any does.
    classes: dict[str, str] = field(default_factory=dict)
    true_class: str | None = None
    # Where the confidence is the probability of one class, and the outcome is whether the prediction was
    # right: the prediction's column, and that class.
    prediction: tuple[str, str] | None = None

    def take(self, name: str, columns: list[str], note: str = "") -> None:
        self.columns[name] = columns
        self.questions.pop(name, None)
        self.notes += [note] if note else []
        self.unused = [column for column in self.unused if column not in columns]

    def columns_for(self, name: str) -> list[str]:
        """Return every column that fills the field."""
        return [*self.columns.get(name, []), *self.members.get(name, {}).values()]

    def spec(self, name: str) -> str:
        """Return the field's columns as `--map` spells them."""
        if name != "outcome" or self.own_outcomes:
            return "+".join(self.columns_for(name))
        return "==".join([*self.columns_for(name), *filter(None, [self.positive])])

    def outcome_reader(self, table: Table, confidence: str) -> outcomes.OutcomeReader:
        """Return what reads the outcomes that go with a confidence column."""
        columns = [self.own_outcomes[confidence]] if self.own_outcomes else self.columns.get("outcome")
        if not columns:
            return outcomes.NoOutcome()
        if len(columns) == 2:
            return outcomes.Equal(table, *columns)
        if self.true_class:
            return outcomes.TopClassIsLabel(self.true_class, self.classes)
        if self.positive:
            return outcomes.IsLabel(columns[0], self.positive)
        return outcomes.Results(table, columns[0])
