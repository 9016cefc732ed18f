"""The results of `decide` and `gate`, including the fail-closed ones used when a request fails."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

from calibsite_client.errors import CalibsiteError, Refused, Unavailable
from calibsite_client.wire import Json

Action = Literal["answer", "escalate", "abstain"]

UNAVAILABLE = "unavailable"
REFUSED = "refused"
STALE = "stale"


@dataclass(frozen=True)
class Earned:
    """How often claims at a stated confidence have held. `value` is None when there are no outcomes."""

    value: float | None = None
    lower: float | None = None
    n: int = 0
    borrowed: bool = False


@dataclass(frozen=True)
class Decision:
    """Whether to answer, escalate or abstain, and why. Truthy only when the agent may answer."""

    action: Action
    reason: str
    message: str
    confidence: float | None = None
    earned: Earned = Earned()
    threshold: float | None = None
    # The budget that was applied. A policy's ceiling may make it tighter than the one asked for.
    max_error: float | None = None
    # The version is on probation: `threshold` is borrowed from an earlier one, and is not certified.
    inherited: bool = False
    # About how many more outcomes a new version needs, to earn a threshold of its own.
    more_outcomes: int | None = None

    def __bool__(self) -> bool:
        return self.action == "answer"

    @classmethod
    def _from_json(cls, body: Json) -> Self:
        earned = body.get("earned") or {}
        if body.get("action") not in get_args(Action) or not isinstance(earned, dict):
            raise Unavailable("The server's response is not a decision. Check CALIBSITE_URL.")
        return cls(
            body["action"],
            body.get("reason", ""),
            body.get("message", ""),
            body.get("confidence"),
            Earned(
                earned.get("value"), earned.get("lower"), earned.get("n", 0), earned.get("borrowed", False)
            ),
            body.get("threshold"),
            body.get("max_error"),
            body.get("inherited", False),
            body.get("more_outcomes"),
        )

    @classmethod
    def _from_error(cls, error: CalibsiteError) -> Self:
        return cls("escalate", _error_reason(error), str(error))


@dataclass(frozen=True)
class Gate:
    """Whether an agent may act without review, and why. Truthy only when it is eligible."""

    eligible: bool
    reason: str
    message: str
    rule: str | None = None
    n: int = 0
    hit_rate: float | None = None
    lower_bound: float | None = None
    # How many more high-confidence claims must hold in a row.
    needed: int | None = None
    # The gate counts only claims stated at this confidence or higher.
    min_confidence: float | None = None

    def __bool__(self) -> bool:
        return self.eligible

    @classmethod
    def _from_json(cls, body: Json) -> Self:
        if not isinstance(body.get("eligible"), bool):
            raise Unavailable("The server's response is not a gate. Check CALIBSITE_URL.")
        return cls(
            body["eligible"],
            body.get("reason", ""),
            body.get("message", ""),
            body.get("rule"),
            body.get("n", 0),
            body.get("hit_rate"),
            body.get("lower_bound"),
            body.get("needed"),
            body.get("min_confidence"),
        )

    @classmethod
    def _from_error(cls, error: CalibsiteError) -> Self:
        return cls(False, _error_reason(error), str(error))


def is_verdict(answer: Decision | Gate) -> bool:
    """Return whether the result is based on the agent's record, and not on an error or stale data."""
    return answer.reason not in (UNAVAILABLE, REFUSED, STALE)


def _error_reason(error: CalibsiteError) -> str:
    return REFUSED if isinstance(error, Refused) else UNAVAILABLE
