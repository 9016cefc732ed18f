"""The form that resolves or corrects a claim, on its page and in the queue."""

from typing import Any

from django import forms
from django.http import QueryDict

from ingest.manual_outcomes import ManualOutcome
from monitor.core import limits
from monitor.core.values import DECIMALS
from monitor.models.ledger import Outcome

RESULTS = {"held": 1.0, "failed": 0.0, "unchecked": None}


def _score_field(label: str, initial: float | None, **options: Any) -> forms.FloatField:
    return forms.FloatField(label=label, initial=initial, min_value=0, max_value=1, required=False, **options)


class OutcomeForm(forms.Form):
    """A claim's outcome. The current truth and parts are filled in, since a correction replaces them too."""

    result = forms.ChoiceField(choices=[(name, name) for name in (*RESULTS, "score")])
    seen = forms.IntegerField(widget=forms.HiddenInput)
    reason = forms.CharField(label="Reason (optional)", max_length=limits.TEXT_CHARS, required=False)
    truth = forms.CharField(
        label="Right answer", max_length=limits.VALUE_CHARS, required=False, strip=False,
        widget=forms.Textarea({"rows": 1}),
    )  # fmt: skip

    def __init__(self, current: Outcome | None, seen: int, data: QueryDict | None = None) -> None:
        current = current or Outcome()
        super().__init__(data, initial={"seen": seen, "truth": current.truth})
        partial = current.value if current.value not in (0, 1) else None
        self.fields["score"] = _score_field("Partial score, from 0 to 1", partial)
        self.part_names = {f"part_{at}": name for at, name in enumerate(sorted(current.parts or {}))}
        for field, name in self.part_names.items():
            self.fields[field] = _score_field(f"Part: {name}", (current.parts or {})[name])

    @property
    def part_fields(self) -> list[forms.BoundField]:
        return [self[field] for field in self.part_names]

    def clean(self) -> None:
        values = self.cleaned_data
        if values.get("result") == "score" and values.get("score") is None and "score" not in self.errors:
            self.add_error("score", "Give a score from 0 to 1, or choose Held or Failed.")

    def outcome(self) -> ManualOutcome:
        values = self.cleaned_data
        parts = {name: values[field] for field, name in self.part_names.items() if values[field] is not None}
        return ManualOutcome(
            outcome=RESULTS[values["result"]]
            if values["result"] in RESULTS
            else round(values["score"], DECIMALS),
            seen=values["seen"],
            reason=values["reason"],
            # Browsers send every line break as CRLF.
            truth=values["truth"].replace("\r\n", "\n") or None,
            parts=parts or None,
        )
