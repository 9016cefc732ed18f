"""Names, explains, parses and validates a policy's settings, for the Policies page and `calibsite policy`."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

from django import forms
from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from monitor.claims.policies import (
    FOR_EVER,
    MAX_BUDGET,
    MIN_BUDGET,
    NO_CEILING,
    SAMPLING,
    Policy,
    combine,
    overrides_by_level,
    source_of,
)
from monitor.core import limits
from monitor.core.errors import BadInput
from monitor.core.values import Confidence, shown
from monitor.reporting.phrases import exact_percent
from monitor.stats.intervals import lower_bound

MAX_AGE_DAYS = 36_500
MAX_COUNT = 1_000_000
SWITCH_SPELLINGS = {
    "": None,
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}

_parse_confidence = TypeAdapter[float | str](Confidence).validate_python


class SettingInForce(TypedDict):
    value: Any
    source: str


PolicyInForce = TypedDict(
    "PolicyInForce", {"agent": str | None, "class": str | None, "settings": dict[str, SettingInForce]}
)


class Setting(forms.Field):
    """One setting of a policy. Left empty, it cleans to None, which inherits."""

    def __init__(self, label: str, help_text: str, **options: Any) -> None:
        super().__init__(label=label, help_text=help_text, required=False, **options)

    def format(self, value: Any) -> str:
        """Format a value for a person to read."""
        return str(value)

    def plain(self, value: Any) -> Any:
        """Return a stored value as a file would give it."""
        return value


class Count(Setting, forms.IntegerField):
    def __init__(self, label: str, help_text: str, minimum: int, maximum: int) -> None:
        super().__init__(label, help_text, min_value=minimum, max_value=maximum)


class Retention(Count):
    """Days, or "forever". It refuses 0, which could mean either no limit or no text."""

    widget = forms.TextInput

    def clean(self, value: Any) -> Any:
        if str(value or "").replace(" ", "").lower() in ("forever", "none"):
            return FOR_EVER
        try:
            return super().clean(value)
        except forms.ValidationError:
            raise forms.ValidationError(f"Enter 1 to {MAX_AGE_DAYS:,} days, or forever.") from None

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        return {"autocomplete": "off"}

    def format(self, value: int | None) -> str:
        return str(self.plain(value))

    def plain(self, value: int | None) -> int | str:
        return value or "forever"

    def prepare_value(self, value: Any) -> Any:
        return self.format(value) if isinstance(value, int) else value


class Share(Setting, forms.FloatField):
    """A number from 0 to 1, typed as 0.05 or 5%. A bare 5 is refused."""

    widget = forms.TextInput

    def __init__(self, label: str, help_text: str, minimum: float = 0, maximum: float = 1) -> None:
        bounds = f"Enter a share from {minimum:g} to {maximum:g}, such as 0.05 for 5%. A percent needs its %."
        messages = dict.fromkeys(("min_value", "max_value"), bounds.replace("%", "%%"))
        messages["invalid"] = "Enter a number such as 0.05, or a percent such as 5%."
        super().__init__(label, help_text, min_value=minimum, max_value=maximum, error_messages=messages)

    def to_python(self, value: Any) -> Any:
        text = str(value or "").strip()
        if text.endswith("%") and (percent := super().to_python(text[:-1] or text)) is not None:
            # In decimal, so that 7% is the same number as 0.07.
            return float(Decimal(str(percent)).scaleb(-2))
        return super().to_python(text)

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        return {"autocomplete": "off"}

    def prepare_value(self, value: Any) -> Any:
        return self.format(value) if isinstance(value, int | float) else value


class Percent(Share):
    """A share of cases, which is shown as a percent. A confidence is not."""

    def format(self, value: float) -> str:
        return f"{Decimal(str(value)).scaleb(2).normalize():f}%"


class Ceiling(Percent):
    def clean(self, value: Any) -> Any:
        return NO_CEILING if (value or "").strip().lower() == "none" else super().clean(value)

    def format(self, value: float | None) -> str:
        return "none" if value is None or value == NO_CEILING else super().format(value)

    def plain(self, value: float) -> float | str:
        return "none" if value == NO_CEILING else value


class Choice(Setting, forms.ChoiceField):
    def __init__(self, label: str, help_text: str, *values: str) -> None:
        hint = {"invalid_choice": f"Choose {' or '.join(values)}."}
        super().__init__(label, help_text, choices=[(each, each) for each in values], error_messages=hint)

    def clean(self, value: Any) -> Any:
        return super().clean(value) or None


class Switch(Setting, forms.ChoiceField):
    def __init__(self, label: str, help_text: str) -> None:
        super().__init__(label, help_text, choices=[("False", "no"), ("True", "yes")])

    def clean(self, value: Any) -> bool | None:
        if (text := str(value or "").strip().lower()) not in SWITCH_SPELLINGS:
            raise forms.ValidationError("Choose true or false.")
        return SWITCH_SPELLINGS[text]

    def format(self, value: bool) -> str:
        return "yes" if value else "no"


class Words(Setting, forms.CharField):
    """Pairs such as "high = 0.9", on lines or between commas."""

    widget = forms.Textarea({"rows": 4})

    def clean(self, value: Any) -> dict[str, float] | None:
        pairs = [pair.strip() for pair in re.split(r"[\n,]", super().clean(value)) if pair.strip()]
        if len(pairs) > limits.MAP_ENTRIES:
            raise forms.ValidationError(f"The limit is {limits.MAP_ENTRIES} words.")
        words = dict(map(self._parse_pair, pairs))
        if len(words) < len(pairs):
            raise forms.ValidationError("A word is listed twice.")
        return words or None

    def prepare_value(self, value: Any) -> Any:
        return self.format(value).replace(", ", "\n") if isinstance(value, Mapping) else value

    def format(self, value: Mapping[str, float]) -> str:
        return ", ".join(f"{word} = {value[word]:.9g}" for word in sorted(value, key=value.__getitem__))

    @staticmethod
    def _parse_pair(pair: str) -> tuple[str, float]:
        """Parse both sides as a claim's confidence, so that a claim can use the word."""
        try:
            sides = [_parse_confidence(side) for side in re.split("[=:]", pair)]
        except ValidationError:
            sides = []
        match sides:
            case [str(word), float(value)]:
                return word, value
        raise forms.ValidationError(f"Cannot read “{pair[:60]}”. Write a word, “=” and a number from 0 to 1.")


SETTINGS: dict[str, Setting] = {
    "max_error": Percent("Budget", "The share of answers that may be wrong.", MIN_BUDGET, MAX_BUDGET),
    "escalation_band": Share("Escalation band", "Escalate up to this far below the threshold; then abstain."),
    "failed_check_cap": Share("Cap after a failed check", "The answer's confidence is lowered to this."),
    "min_coverage": Percent(
        "Coverage floor", "Warns when a smaller share of cases is answered. 0 never warns."
    ),
    "max_error_ceiling": Ceiling(
        "Budget ceiling",
        "No request or budget can be looser than this. “none” removes an inherited ceiling.",
        MIN_BUDGET,
        MAX_BUDGET,
    ),
    "hold": Switch("Hold", "No case is answered and the gate is closed, until a person lifts it."),
    "reviews_per_day": Count(
        "Reviews a day", "About how many claims to draw each day, in each class. 0 is off.", 0, MAX_COUNT
    ),
    "sample_rate": Percent("Share to review", "The chance that each claim is drawn, such as 5%. 0 is off."),
    "review_below": Share(
        "Review every claim under", "While sampling, also draw all claims stated under this confidence."
    ),
    "outcomes_are_random": Switch(
        "We pick claims at random ourselves",
        "With no sample, say yes only if how a claim turned out never affects whether it is checked.",
    ),
    "max_unchecked": Count(
        "Most unchecked answers",
        "Stop answering after this many claims at or above the threshold have gone almost unchecked. "
        "0 only warns.",
        0,
        MAX_COUNT,
    ),
    "threshold_max_age_days": Count(
        "Threshold's age limit, in days",
        "Stop answering when its newest evidence is older. 0 is no limit.",
        0,
        MAX_AGE_DAYS,
    ),
    "threshold_trusts_self_reports": Switch(
        "Certify on self-reported outcomes", "With no, the agent cannot earn a threshold by grading itself."
    ),
    "new_version": Choice(
        "A new version's threshold",
        "With earn, it escalates until its own outcomes certify one. With inherit, it borrows an earlier "
        "version's meanwhile, on probation, and its answers are not certified.",
        "earn",
        "inherit",
    ),
    "retain_text_days": Retention(
        "Keep text for, in days",
        "Older claims lose their text, links, reasons, answers and transcripts for good. Every figure stays.",
        1,
        MAX_AGE_DAYS,
    ),
    "gate_rule": Choice(
        "Rule",
        "With record, the hit rate must reach the target. With proven, its 95% lower bound must.",
        "record",
        "proven",
    ),
    "gate_target": Percent("Target", "The share of high-confidence claims that must hold.", minimum=0.01),
    "gate_confidence": Share("High confidence from", "Claims stated lower are not judged."),
    "gate_record_window": Count(
        "Record: window", "How many of the latest claims are judged.", 1, limits.GATE_WINDOW
    ),
    "gate_record_minimum": Count(
        "Record: minimum", "How many of those must be high-confidence.", 1, limits.GATE_WINDOW
    ),
    "gate_proven_window": Count(
        "Proven: window", "How many of the latest high-confidence claims are judged.", 1, limits.GATE_WINDOW
    ),
    "gate_max_age_days": Count(
        "Oldest evidence, in days", "The gate closes when its latest evidence is older.", 1, MAX_AGE_DAYS
    ),
    "gate_trusts_self_reports": Switch(
        "Count self-reported outcomes", "Those sent with a key that can also write claims."
    ),
    "words": Words(
        "Words and their numbers",
        "One per line, like “very high = 0.97”. They add to or replace those inherited. "
        "A new number also applies to the claims already stored.",
    ),
}


def parse_setting(name: str, text: str) -> Any:
    """Parse a setting's value as a person typed it. Empty text gives None. Raises `BadInput`."""
    if name not in SETTINGS:
        nearest = get_close_matches(name[:60].lower(), SETTINGS, n=1, cutoff=0.5)
        hint = f"Did you mean {nearest[0]}?" if nearest else f"The settings are {', '.join(SETTINGS)}."
        raise BadInput(f"{shown(name)} is not a policy setting. {hint}")
    try:
        return SETTINGS[name].clean(text)
    except forms.ValidationError as error:
        raise BadInput(f"{name} cannot be {shown(text)}. {' '.join(error.messages)}") from None


def parse_value(name: str, value: Any) -> Any:
    """As `parse_setting`, for a value from JSON or YAML."""
    if name == "words" and isinstance(value, Mapping):
        value = "\n".join(f"{word} = {number}" for word, number in value.items())
    return parse_setting(name, "" if value is None else str(value))


def describe_policy(agent: str | None, class_name: str | None) -> PolicyInForce:
    """Return each value in force, and the level that it comes from."""
    levels = overrides_by_level(agent, class_name)
    policy = combine(levels.values())
    values = {name: getattr(policy, name) for name in SETTINGS}
    values |= {"max_error": policy.budget(), "words": dict(policy.words)}
    settings = {name: SettingInForce(value=values[name], source=source_of(name, levels)) for name in SETTINGS}
    return {"agent": agent, "class": class_name, "settings": settings}


def format_setting(name: str, value: Any) -> str:
    """Format the value that an override gives a setting. None inherits."""
    return "inherited" if value is None else SETTINGS[name].format(value)


def find_conflicts(values: Mapping[str, Any], inherited: Policy) -> list[str]:
    """Return the reasons why an override's values cannot work together, or with those inherited."""
    policy, conflicts = inherited.overridden(values), []
    if all(values.get(name) for name in SAMPLING):
        conflicts.append("Sample by reviews a day (reviews_per_day) or by a share (sample_rate), not both.")
    if policy.gate_rule == "record" and policy.gate_record_minimum > policy.gate_record_window:
        conflicts.append(
            f"The minimum of {policy.gate_record_minimum:,} claims does not fit in "
            f"the window of {policy.gate_record_window:,}."
        )
    window = policy.gate_proven_window
    if policy.gate_rule == "proven" and lower_bound(window, window) < policy.gate_target:
        conflicts.append(
            f"Even {window:,} successes in a row cannot prove a target of {policy.gate_target:g}. "
            "Widen the window, or lower the target."
        )
    return conflicts


def find_cautions(levels: Iterable[Mapping[str, Any]]) -> list[str]:
    """Return a sentence for each setting that another leaves with no effect, given overrides widest first."""
    policy, cautions = combine(levels), []
    if policy.budget() < policy.max_error:
        budget, ceiling = exact_percent(policy.max_error), exact_percent(policy.budget())
        cautions.append(f"The ceiling of {ceiling} is under the budget of {budget}, so the ceiling applies.")
    if policy.review_below and not policy.samples:
        cautions.append(
            f"Claims under {policy.review_below:g} are not drawn for review, since sampling is off. "
            "Set reviews a day (reviews_per_day) or a share (sample_rate)."
        )
    return cautions
