"""The options of `calibsite load`, as a form."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from django import forms

from ingest.files.advice import reword
from ingest.files.columns import names
from ingest.files.options import DATE_ORDERS, Options, parse_mapping
from monitor.core.errors import BadInput
from monitor.core.limits import NAME_CHARS, VALUE_CHARS

if TYPE_CHECKING:
    from ingest.loading.preview import Preview

LABELS = {
    "confidence": "Confidence",
    "outcome": "Outcome",
    "id": "Id",
    "claimed_at": "Time",
    "agent": "Agent",
    "class": "Class",
    "version": "Version",
}
# The fields that can take a second column: its label, and how `--map` joins the two.
SECOND_COLUMNS = {"outcome": ("Outcome: held where equal to", "=="), "id": ("Id: joined with", "+")}
# A menu's value is "" for the guess, this prefix and a column's name, or the prefix alone for no column.
CHOSEN = "="
NO_COLUMN = "No column"
FIELD_OF_FLAG = {"agent": "agent_name", "class": "class_name", "agent-version": "version", "tag": "tags"}


def _text(label: str, help_text: str = "") -> forms.CharField:
    return forms.CharField(label=label, help_text=help_text, required=False, max_length=NAME_CHARS)


class FileForm(forms.Form):
    file = forms.FileField(
        help_text="CSV, TSV, JSON, JSON Lines, xlsx, Parquet or an eval log, plain or gzipped."
    )


class OptionsForm(forms.Form):
    agent_name = _text("Name the agent", "For every row, instead of a column or the file's name.")
    class_name = _text("Name the class", "For every row, instead of a column.")
    version = _text("Name the version", "The prompt, model or release, for every row.")
    scale = forms.FloatField(label="Scale", required=False, help_text="The value that means certain.")
    date_order = forms.ChoiceField(
        label="Order in dates",
        required=False,
        choices=[
            ("", "Detect"),
            *((order, f"{name.capitalize()} ({order})") for order, name in DATE_ORDERS.items()),
        ],
    )
    sheet = _text("Sheet")
    encoding = _text("Text encoding")
    source = _text("Source", "Goes into the ids of rows with no id. A new name loads them as new.")
    more = forms.CharField(
        label="Other columns",
        help_text="One FIELD=COLUMN a line. confidence=A+B makes each column an agent.",
        required=False,
        max_length=VALUE_CHARS,
        widget=forms.Textarea({"rows": 2}),
    )
    tags = forms.MultipleChoiceField(
        label="Keep as tags", required=False, widget=forms.CheckboxSelectMultiple
    )
    skip_bad = forms.BooleanField(label="Go on without bad rows", required=False)
    correct = forms.BooleanField(label="Take changed outcomes as corrections", required=False)
    allow_copy = forms.BooleanField(label="Load rows that look like stored claims", required=False)

    def __init__(self, data: Any, saved: Options, preview: Preview) -> None:
        super().__init__(data, initial=_initial(saved, preview.columns))
        self.saved = saved
        self.options = saved
        columns = [] if preview.is_export else preview.columns
        choices = [(CHOSEN + column, column) for column in columns]
        for name, label in LABELS.items() if columns else ():
            first = [("", _guess(name, saved, preview)), (CHOSEN, NO_COLUMN), *choices]
            self.fields[f"map_{name}"] = forms.ChoiceField(label=label, choices=first, required=False)
            if name in SECOND_COLUMNS:
                self.fields[f"map_{name}_2"] = forms.ChoiceField(
                    label=SECOND_COLUMNS[name][0], choices=[("", "No other column"), *choices], required=False
                )
        taggable = [column for column in columns if column in preview.layout.unused or column in saved.tags]
        self.fields["tags"].choices = [(column, column) for column in taggable]  # type: ignore[attr-defined]
        self._guessed = preview.layout

    def common_fields(self) -> list[forms.BoundField]:
        columns = [name for name in self.fields if name.startswith("map_")]
        return [
            self[name] for name in (*columns, "scale", "agent_name", "class_name", "version", "date_order")
        ]

    def rare_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ("sheet", "encoding", "source", "more")]

    def clean(self) -> None:
        given = self.cleaned_data
        if self.errors:
            return
        sheet, encoding = given["sheet"] or None, given["encoding"] or None
        # Another sheet has other columns.
        same_table = (sheet, encoding) == (self.saved.sheet, self.saved.encoding)
        try:
            typed = parse_mapping([line for line in given["more"].splitlines() if line.strip()])
            self.options = Options(
                mapping=(self._picked() if same_table else {}) | typed,
                tags=given["tags"] if same_table else [],
                agent=given["agent_name"] or None,
                class_name=given["class_name"] or None,
                scale=given["scale"],
                date_order=given["date_order"] or None,
                sheet=sheet,
                encoding=encoding,
                source=given["source"] or None,
                skip_bad=given["skip_bad"],
                correct=given["correct"],
                version=given["version"] or None,
                allow_copy=given["allow_copy"],
            )
        except BadInput as error:
            raise forms.ValidationError(in_page_terms(str(error))) from error

    def _picked(self) -> dict[str, str]:
        """Return the `--map` values that the column menus stand for."""
        mapping = {}
        for name in LABELS:
            first, second = (self.cleaned_data.get(f"map_{name}{end}", "") for end in ("", "_2"))
            if second and not first:
                first = CHOSEN + next(iter(self._guessed.columns_for(name)), "")
            if second and first != CHOSEN:
                first += SECOND_COLUMNS[name][1] + second.removeprefix(CHOSEN)
            if first:
                mapping[name] = first.removeprefix(CHOSEN)
        return mapping


def in_page_terms(message: str) -> str:
    """Reword a message's flags as the fields of this form."""
    return reword(message, _as_field)


def _as_field(option: str, value: str | None) -> str:
    mapped = option.removeprefix("map ")
    if option == "map":
        return "the menus"
    if mapped == option:
        found = OptionsForm.base_fields.get(FIELD_OF_FLAG.get(option) or option.replace("-", "_"))
        label = found.label if found else f"--{option}"
        return f"“{label}”" if not value or value.isupper() else f"“{label}” set to “{value}”"
    if mapped not in LABELS or "==" in (value or "") or "+" in (value or ""):
        return f"“{mapped}={value}” under “{OptionsForm.base_fields['more'].label}”"
    return f"“{LABELS[mapped]}”" if value == "COLUMN" else f"“{LABELS[mapped]}” set to “{value or NO_COLUMN}”"


def _guess(name: str, saved: Options, preview: Preview) -> str:
    if name in saved.mapping:
        return "Guess"
    if name in preview.layout.questions:
        return "Choose a column"
    spec = preview.layout.spec(name)
    if not spec and name in names.ONLY_BY_MAP:
        return "None chosen"
    return f"{spec} (guessed)" if spec else "None found"


def _initial(saved: Options, columns: list[str]) -> dict[str, Any]:
    initial = {**vars(saved), "agent_name": saved.agent}
    typed = []
    for name, spec in saved.mapping.items():
        first, _, second = (
            spec.partition(SECOND_COLUMNS[name][1]) if name in SECOND_COLUMNS else (spec, "", "")
        )
        if name in LABELS and (not spec or spec in columns):
            initial[f"map_{name}"] = CHOSEN + spec
        elif name in SECOND_COLUMNS and first in columns and second in columns:
            initial |= {f"map_{name}": CHOSEN + first, f"map_{name}_2": CHOSEN + second}
        else:
            typed.append(f"{name}={spec}")
    return initial | {"more": "\n".join(typed)}
