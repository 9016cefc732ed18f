"""The form for one policy override. A field left empty inherits."""

import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import QueryDict
from pydantic import TypeAdapter, ValidationError

from monitor.claims.policies import MAX_BUDGET, MIN_BUDGET, Policy
from monitor.core import limits
from monitor.core.values import Confidence
from monitor.stats.intervals import lower_bound

MAX_AGE_DAYS = 36_500
SECTIONS = {
    "Error budget": ("max_error", "escalation_band", "failed_check_cap", "min_coverage"),
    "Autonomy gate": (
        "gate_rule",
        "gate_target",
        "gate_confidence",
        "gate_record_window",
        "gate_record_minimum",
        "gate_proven_window",
        "gate_max_age_days",
        "gate_trusts_self_reports",
    ),
    "Confidence words": ("words",),
}

_parse_confidence = TypeAdapter[float | str](Confidence).validate_python


def _share_field(label: str, help_text: str, minimum: float = 0, maximum: float = 1) -> forms.FloatField:
    bounds = f"Enter a share from {minimum:g} to {maximum:g}, such as 0.05 for 5%."
    return forms.FloatField(
        label=label,
        help_text=help_text,
        required=False,
        min_value=minimum,
        max_value=maximum,
        error_messages=dict.fromkeys(("min_value", "max_value"), bounds.replace("%", "%%")),
    )


def _count_field(label: str, help_text: str, maximum: int = limits.GATE_WINDOW) -> forms.IntegerField:
    return forms.IntegerField(
        label=label, help_text=help_text, required=False, min_value=1, max_value=maximum
    )


class PolicyForm(forms.Form):
    max_error = _share_field("Budget", "The share of answers that may be wrong.", MIN_BUDGET, MAX_BUDGET)
    escalation_band = _share_field(
        "Escalation band", "Escalate up to this far below the threshold; then abstain."
    )
    failed_check_cap = _share_field("Cap after a failed check", "The answer's confidence is lowered to this.")
    min_coverage = _share_field(
        "Coverage floor", "Warns when a smaller share of cases is answered. 0 never warns."
    )

    gate_rule = forms.ChoiceField(
        label="Rule",
        help_text="With record, the hit rate must reach the target. With proven, its 95% lower bound must.",
        required=False,
        choices=[("record", "record"), ("proven", "proven")],
    )
    gate_target = _share_field("Target", "The share of high-confidence claims that must hold.", minimum=0.01)
    gate_confidence = _share_field("High confidence from", "Claims stated lower are not judged.")
    gate_record_window = _count_field("Record: window", "How many of the latest claims are judged.")
    gate_record_minimum = _count_field("Record: minimum", "How many of those must be high-confidence.")
    gate_proven_window = _count_field(
        "Proven: window", "How many of the latest high-confidence claims are judged."
    )
    gate_max_age_days = _count_field(
        "Oldest evidence, in days", "The gate closes when its latest evidence is older.", MAX_AGE_DAYS
    )
    gate_trusts_self_reports = forms.TypedChoiceField(
        label="Count self-reported outcomes",
        help_text="Those sent with a key that can also write claims.",
        required=False,
        choices=[("False", "no"), ("True", "yes")],
        coerce=lambda choice: choice == "True",
    )

    words = forms.CharField(
        label="Words and their numbers",
        help_text="One per line, like “very high = 0.97”. They add to or replace those inherited. "
        "A new number also applies to the claims already stored.",
        required=False,
        widget=forms.Textarea({"rows": 4}),
    )

    def __init__(self, data: QueryDict | None, own: Mapping[str, Any], inherited: Policy) -> None:
        super().__init__(data, initial={**own, "words": format_words(own.get("words", {}))})
        self.inherited = inherited
        for name, field in self.fields.items():
            value = getattr(inherited, name)
            if isinstance(field, forms.ChoiceField):
                choices = dict(field.widget.choices)
                field.choices = [("", f"Inherit ({choices[str(value)]})"), *choices.items()]
            else:
                field.widget.attrs["placeholder"] = format_words(value) if name == "words" else f"{value:g}"

    def sections(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [(title, [self[name] for name in names]) for title, names in SECTIONS.items()]

    def override(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if value not in (None, "", {})}

    def clean_words(self) -> dict[str, float]:
        lines = [line.strip() for line in self.cleaned_data["words"].splitlines() if line.strip()]
        if len(lines) > limits.MAP_ENTRIES:
            raise forms.ValidationError(f"The limit is {limits.MAP_ENTRIES} words.")
        words = dict(map(_parse_word, lines))
        if len(words) < len(lines):
            raise forms.ValidationError("A word is listed twice.")
        return words

    def clean(self) -> None:
        """Refuse gate settings that no record of claims could meet."""
        policy = self.inherited.overridden(self.override())
        if policy.gate_rule == "record" and policy.gate_record_minimum > policy.gate_record_window:
            raise forms.ValidationError(
                f"The minimum of {policy.gate_record_minimum:,} claims does not fit in "
                f"the window of {policy.gate_record_window:,}."
            )
        window = policy.gate_proven_window
        if policy.gate_rule == "proven" and lower_bound(window, window) < policy.gate_target:
            raise forms.ValidationError(
                f"Even {window:,} successes in a row cannot prove a target of {policy.gate_target:g}. "
                "Widen the window, or lower the target."
            )


def format_words(words: Mapping[str, float]) -> str:
    return "\n".join(f"{word} = {words[word]:.9g}" for word in sorted(words, key=words.__getitem__))


def _parse_word(line: str) -> tuple[str, float]:
    """Parse "word = number". Both sides are parsed as a claim's confidence, so a claim can use the word."""
    try:
        sides = [_parse_confidence(side) for side in re.split("[=:]", line)]
    except ValidationError:
        sides = []
    match sides:
        case [str(word), float(value)]:
            return word, value
    raise forms.ValidationError(f"Cannot read “{line[:60]}”. Write a word, “=” and a number from 0 to 1.")
