"""The form for one policy override. A field left empty inherits."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from django import forms
from django.http import QueryDict

from monitor.claims.policies import Policy
from monitor.claims.policy_settings import SETTINGS

# Each section's title, what it is for, and its settings. A hold has its own button, so no save can lift one.
SECTIONS = {
    "Error budget": (
        "The agent answers by itself only where its record shows that it keeps this budget.",
        ("max_error", "max_error_ceiling", "escalation_band", "failed_check_cap", "min_coverage"),
    ),
    "Review sample": (
        "Nobody sees the answers that an agent gives by itself, unless some are drawn at random for review. "
        "Choose a number a day or a share. Only reviews of the drawn claims then count.",
        ("reviews_per_day", "sample_rate", "review_below", "outcomes_are_random"),
    ),
    "When to stop trusting a threshold": (
        "A threshold that nobody checks says little about today's answers. Cases are then escalated.",
        ("max_unchecked", "threshold_max_age_days", "threshold_trusts_self_reports"),
    ),
    "New versions": ("A new prompt or model has no record of its own yet.", ("new_version",)),
    "Autonomy gate": (
        "The record that the agent needs before it may act with no review.",
        tuple(name for name in SETTINGS if name.startswith("gate_")),
    ),
    "Retention": (
        "Names, ids, versions and tags are kept, and so is the track record.",
        ("retain_text_days",),
    ),
    "Confidence words": ("For agents that state a word in place of a number.", ("words",)),
}
NAMES = [name for _, names in SECTIONS.values() for name in names]


class PolicyForm(forms.Form):
    def __init__(self, data: QueryDict | None, own: Mapping[str, Any], inherited: Policy) -> None:
        super().__init__(data, initial=dict(own))
        for name in NAMES:
            field = self.fields[name] = deepcopy(SETTINGS[name])
            value = getattr(inherited, name)
            if isinstance(field, forms.ChoiceField):
                field.choices = [("", f"Inherit ({field.format(value)})"), *field.widget.choices]
            else:
                field.widget.attrs["placeholder"] = field.prepare_value(value or field.format(value))

    def sections(self) -> list[tuple[str, str, list[forms.BoundField]]]:
        return [(title, lede, [self[name] for name in names]) for title, (lede, names) in SECTIONS.items()]
