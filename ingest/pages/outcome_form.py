"""The form that resolves or corrects a claim, on its page and in the queue."""

from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone

from ingest import manual_outcomes
from ingest.manual_outcomes import ManualOutcome
from monitor.core import limits
from monitor.core.values import DECIMALS
from monitor.models.access import User
from monitor.models.ledger import Claim, Outcome

RESULTS = {"held": 1.0, "failed": 0.0, "unchecked": None}
# "save" is Enter: it takes a typed score, or else leaves the result as it is.
ACTIONS = (*RESULTS, "score", "save", "undo")


def _score_field(label: str, initial: float | None, **options: Any) -> forms.FloatField:
    return forms.FloatField(label=label, initial=initial, min_value=0, max_value=1, required=False, **options)


class OutcomeForm(forms.Form):
    """A claim's outcome. The current truth and parts are filled in, since a correction replaces them too."""

    result = forms.ChoiceField(choices=[(name, name) for name in ACTIONS])
    seen = forms.IntegerField(widget=forms.HiddenInput)
    reason = forms.CharField(
        label="Reason (optional)", max_length=limits.TEXT_CHARS, required=False,
        widget=forms.TextInput({"data-key": "r", "autocomplete": "off"}),
    )  # fmt: skip
    truth = forms.CharField(
        label="Right answer", max_length=limits.VALUE_CHARS, required=False, strip=False,
        widget=forms.Textarea({"rows": 1}),
    )  # fmt: skip

    def __init__(
        self, current: Outcome | None, seen: int, data: QueryDict | None = None, reason: str = ""
    ) -> None:
        self.current, current = current, current or Outcome()
        super().__init__(data, initial={"seen": seen, "truth": current.truth, "reason": reason})
        partial = current.value if current.value not in (0, 1) else None
        self.fields["score"] = _score_field("Partial score, from 0 to 1", partial)
        self.part_names = {f"part_{at}": name for at, name in enumerate(sorted(current.parts or {}))}
        for field, name in self.part_names.items():
            self.fields[field] = _score_field(f"Part: {name}", (current.parts or {})[name])

    @property
    def part_fields(self) -> list[forms.BoundField]:
        return [self[field] for field in self.part_names]

    @property
    def is_only_a_reason(self) -> bool:
        """Whether Enter was pressed with no score typed, and no result but the agent's own word."""
        values = self.cleaned_data
        has_result = self.current is not None and self.current.independent
        return values["result"] == "save" and not has_result and not self._has_typed_a_score()

    def _has_typed_a_score(self) -> bool:
        return self.cleaned_data.get("score") not in (None, self.fields["score"].initial)

    def clean(self) -> None:
        result, score = self.cleaned_data.get("result"), self.cleaned_data.get("score")
        if "score" in self.errors:
            return
        if result == "score" and score is None:
            self.add_error("score", "Give a score from 0 to 1, or choose Held or Failed.")
        elif result in RESULTS and self._has_typed_a_score() and score != RESULTS[result]:
            self.add_error(
                "score", "You typed a score, and chose another result. Save it, or empty this box."
            )
        elif result == "save" and self.is_only_a_reason and "truth" in self.changed_data:
            self.add_error("truth", "The right answer is saved with a result. Choose one.")

    def outcome(self) -> ManualOutcome:
        values = self.cleaned_data
        parts = {name: values[field] for field, name in self.part_names.items() if values[field] is not None}
        if values["result"] in RESULTS:
            outcome = RESULTS[values["result"]]
        elif values["score"] is not None:
            outcome = round(values["score"], DECIMALS)
        else:
            outcome = self.current.value if self.current else None
        return ManualOutcome(
            outcome=outcome,
            seen=values["seen"],
            reason=values["reason"],
            # Browsers send every line break as CRLF.
            truth=values["truth"].replace("\r\n", "\n") or None,
            parts=parts or None,
        )


def form_context(claim: Claim, person: User, typed: QueryDict | None) -> dict[str, Any]:
    """Return what claims/form.html needs. `typed` is a form that was refused, and keeps what it held."""
    # Read first, so that it never includes an outcome that the page lacks.
    seen = manual_outcomes.last_seen(claim)
    if typed:  # the page now shows the latest outcome, so saving again is allowed
        typed = typed.copy()
        typed["seen"] = str(seen)
    current, draft = (
        manual_outcomes.outcome_to_replace(claim, person),
        manual_outcomes.draft_reason(claim, person),
    )
    can_undo = manual_outcomes.undoable(claim, person, timezone.now()).exists()
    own_reason = current.reason if current and can_undo else ""
    return {
        "form": OutcomeForm(current, seen, typed, draft or own_reason),
        "current": current,
        "has_draft": bool(draft),
        "can_undo": can_undo,
        "can_be_unchecked": can_undo or current is None or current.value is None,
    }
