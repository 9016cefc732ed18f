"""The result of `compare`: whether a candidate is better or worse than a baseline."""

from dataclasses import dataclass, field
from typing import Literal, Self, get_args

from calibsite_client.errors import Unavailable
from calibsite_client.wire import Json, Request, get

Verdict = Literal["better", "worse", "mixed", "equivalent", "inconclusive"]
FailOn = Literal["worse", "unproven"]

# The verdicts that pass each kind of release gate.
PASSING = {"worse": ("better", "equivalent", "inconclusive"), "unproven": ("better", "equivalent")}


@dataclass(frozen=True)
class Comparison:
    """A verdict and its reasons. Truthy only when the candidate is shown to be better or equivalent.

    `details` is the whole response of GET /compare, with the measures, classes and changed cases.
    """

    verdict: Verdict
    summary: str
    notes: list[str]
    details: Json = field(repr=False)

    def __bool__(self) -> bool:
        return self.passes("unproven")

    def passes(self, fail_on: FailOn) -> bool:
        """Whether it passes a gate that fails on `worse`, or on anything `unproven`.

        With no scored case on one side, it passes neither.
        """
        return self.verdict in PASSING[fail_on] and self.details["hold_rate"]["difference"] is not None

    @classmethod
    def _from_json(cls, body: Json) -> Self:
        if (
            body.get("verdict") not in get_args(Verdict)
            or not {"summary", "notes", "hold_rate"} <= body.keys()
        ):
            raise Unavailable("The server's response is not a comparison. Check CALIBSITE_URL.")
        return cls(body["verdict"], body["summary"], body["notes"], body)


def compare_request(**query: str | float | None) -> Request:
    query["class"] = query.pop("class_name")
    return get("compare", {name: None if value is None else str(value) for name, value in query.items()})
