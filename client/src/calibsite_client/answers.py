"""The server's decisions, and the closed answers that stand in when it gives none."""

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
    """What a stated confidence has been worth. `value` is None where there is no record."""

    value: float | None = None
    lower: float | None = None
    n: int = 0
    borrowed: bool = False


@dataclass(frozen=True)
class Decision:
    """True only when the agent may answer."""

    action: Action
    reason: str
    message: str
    confidence: float | None = None
    earned: Earned = Earned()
    threshold: float | None = None

    def __bool__(self) -> bool:
        return self.action == "answer"

    @classmethod
    def _read(cls, body: Json) -> Self:
        earned = body.get("earned") or {}
        if body.get("action") not in get_args(Action) or not isinstance(earned, dict):
            raise Unavailable("The server's answer is not a decision. Check CALIBSITE_URL.")
        return cls(
            body["action"],
            body.get("reason", ""),
            body.get("message", ""),
            body.get("confidence"),
            Earned(
                earned.get("value"), earned.get("lower"), earned.get("n", 0), earned.get("borrowed", False)
            ),
            body.get("threshold"),
        )

    @classmethod
    def _closed(cls, error: CalibsiteError) -> Self:
        return cls("escalate", _reason(error), str(error))


@dataclass(frozen=True)
class Gate:
    """True only when the agent is eligible."""

    eligible: bool
    reason: str
    message: str
    rule: str | None = None
    n: int = 0
    hit_rate: float | None = None
    lower_bound: float | None = None
    # How many more high-confidence claims must hold in a row.
    needed: int | None = None
    # The gate's record is of claims stated at this or more, and says nothing of others.
    min_confidence: float | None = None

    def __bool__(self) -> bool:
        return self.eligible

    @classmethod
    def _read(cls, body: Json) -> Self:
        if not isinstance(body.get("eligible"), bool):
            raise Unavailable("The server's answer is not a gate. Check CALIBSITE_URL.")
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
    def _closed(cls, error: CalibsiteError) -> Self:
        return cls(False, _reason(error), str(error))


def is_verdict(answer: Decision | Gate) -> bool:
    """Whether the answer rests on the agent's record, and not on a failure to read it."""
    return answer.reason not in (UNAVAILABLE, REFUSED, STALE)


def _reason(error: CalibsiteError) -> str:
    return REFUSED if isinstance(error, Refused) else UNAVAILABLE
