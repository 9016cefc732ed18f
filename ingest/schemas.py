"""The shape of a claim and of an outcome: one definition for the API, files and OpenAPI."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from ingest.write.precedence import Result
from monitor.core.values import (
    DEFAULT_CLASS,
    Answer,
    Candidates,
    Confidence,
    Identifier,
    Line,
    Name,
    Parts,
    PastTimestamp,
    Schema,
    Score,
    Signals,
    Tags,
    Text,
    Timestamp,
    Views,
)


class Draw(NamedTuple):
    """A claim's place in the review sample. It is drawn if `rank` is under 1."""

    probability: float
    rank: float
    regime: int
    # Given by an export. A live claim is drawn as it arrives.
    at: datetime | None = None


class Check(Schema):
    """An outcome with its details: what was found when a claim was checked."""

    outcome: Score | None = Field(description='True, false, a score from 0 to 1, or null for "not checked".')
    checked_at: Timestamp | None = Field(None, description="A later time corrects an earlier outcome.")
    checked_by: Line | None = None
    reason: Text | None = None
    parts: Parts | None = Field(None, description="A score for each element of the answer.")
    truth: Answer | None = Field(None, description="The right answer, to judge views and candidates by.")
    volunteered: bool = Field(
        False, description="True for a complaint or other unasked report. It is never scored."
    )

    def as_result(self, independent: bool) -> Result:
        return Result(
            self.outcome,
            independent,
            self.checked_at,
            self.parts or None,
            self.truth,
            volunteered=self.volunteered,
        )


class OutcomeIn(Check):
    agent: Name | None = Field(None, description="Required, unless the key is bound to an agent.")
    id: Identifier


class ClaimIn(Check):
    agent: Name | None = Field(None, description="Required, unless the key is bound to an agent.")
    id: Identifier | None = Field(None, description="Unique within the agent. Send one to retry safely.")
    class_name: Name | None = Field(DEFAULT_CLASS, alias="class")
    version: Identifier | None = Field(None, description="The prompt, model or release that made it.")
    abstained: bool = False
    confidence: Confidence | None = Field(
        None, validate_default=True, description="Required, unless the agent abstained."
    )
    outcome: Score | None = Field(
        None, description='Leave it out while pending: null is "not checked". Needs the outcomes scope.'
    )
    claimed_at: PastTimestamp | None = Field(None, description="Now by default. No zone means UTC.")
    text: Text | None = None
    url: Line | None = None
    tags: Tags | None = None
    verified: bool | None = Field(None, description='A check before release. Null is "not checked".')
    verification_reason: Text | None = None
    candidates: Candidates | None = Field(None, description="The answers considered, best first.")
    views: Views | None = Field(None, description="Each independent instrument's answer.")
    signals: Signals | None = Field(None, description="Other confidence signals.")
    excluded: Line | None = Field(None, description="Why the claim cannot count toward any figure.")
    action: Literal["answer", "escalate", "abstain"] | None = Field(
        None, description="What was done with it."
    )
    case_id: Identifier | None = Field(
        None,
        description="The question or task. It counts once a week in a version, and pairs two versions.",
    )

    @field_validator("confidence")
    @classmethod
    def _stated_unless_abstained(cls, value: float | str | None, info: ValidationInfo) -> float | str | None:
        if value is None and not info.data.get("abstained"):
            raise ValueError(
                'is required: a number from 0 to 1. If the agent declined, send "abstained": true.'
            )
        return value

    @property
    def segment_class(self) -> str:
        return self.class_name or DEFAULT_CLASS

    @property
    def stated_word(self) -> str | None:
        return self.confidence if isinstance(self.confidence, str) else None

    @property
    def is_synthetic(self) -> bool:
        return False

    @property
    def stored_draw(self) -> Draw | None:
        """The draw that an export carries. A caller of the API cannot choose one."""
        return None

    @property
    def stored_repeat(self) -> bool | None:
        """Whether an export says that another claim of its case counts instead. None if it says nothing."""
        return None

    def checks(self) -> Sequence[Check]:
        """Return the outcomes sent with the claim. Details with no outcome are kept, as "not checked"."""
        if self.outcome is not None or "outcome" in self.model_fields_set:
            return (self,)
        return (self,) if self.parts or self.truth is not None or self.reason or self.checked_by else ()


class ExportedCheck(Check):
    self_reported: bool = False
    # Given where an outcome of the claim is dated ahead, since the order of arrival then decides.
    received_at: Timestamp | None = None

    def as_result(self, independent: bool) -> Result:
        result = super().as_result(independent and not self.self_reported)
        return result._replace(received_at=self.received_at)


class ExportedOutcome(ExportedCheck, OutcomeIn):
    """An outcome that was still waiting for its claim when it was exported."""


class ExportedClaim(ClaimIn):
    """A claim with all that a server knew of it. Files may hold these; the API takes only `ClaimIn`."""

    word: Name | None = None
    synthetic: bool = False
    history: list[ExportedCheck] | None = None
    sample_probability: float | None = Field(None, gt=0, le=1)
    sample_rank: float | None = Field(None, ge=0, allow_inf_nan=False)
    sample_regime: int = Field(1, ge=1, lt=2**31)
    sampled_at: PastTimestamp | None = None
    repeat: bool | None = None

    @model_validator(mode="after")
    def _check_draw_is_complete(self) -> Self:
        if (self.sample_probability is None) != (self.sample_rank is None):
            raise ValueError("sample_probability and sample_rank go together. Give both, or neither.")
        return self

    @property
    def stored_draw(self) -> Draw | None:
        if self.sample_probability is None or self.sample_rank is None:
            return None
        return Draw(self.sample_probability, self.sample_rank, self.sample_regime, self.sampled_at)

    @property
    def stored_repeat(self) -> bool | None:
        return self.repeat if self.case_id else None

    @property
    def stated_word(self) -> str | None:
        return self.word.lower() if self.word else super().stated_word

    @property
    def is_synthetic(self) -> bool:
        return self.synthetic

    def checks(self) -> Sequence[Check]:
        return super().checks() if self.history is None else self.history
