"""The table from stated to earned confidence, for use with no request for each claim."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from calibsite_client.answers import Earned, _error_reason
from calibsite_client.errors import CalibsiteError, Unavailable
from calibsite_client.wire import Json

# The server compares confidences as whole billionths, so 0.1 + 0.7 is in the bin of 0.8.
_BILLION = 10**9


@dataclass(frozen=True)
class EarnedBin:
    """The worth of confidences from `low` up to but not including `high`. The last bin includes 1."""

    low: float
    high: float
    earned: Earned


@dataclass(frozen=True)
class EarnedTable:
    """What each stated confidence had earned when it was fetched. Falsy if it could not be fetched.

    `reason` is then `unavailable` or `refused`, `message` has the cause, and every confidence is unknown.
    """

    bins: tuple[EarnedBin, ...] = ()
    words: Mapping[str, float] = field(default_factory=dict)
    failed_check_cap: float = 1.0
    # The server had writes that it had not counted yet, or its workers were down.
    stale: bool = False
    reason: str | None = None
    message: str = ""

    def __bool__(self) -> bool:
        return bool(self.bins)

    def at(self, confidence: float | str | None, *, verified: bool | None = None) -> Earned:
        """Return the `earned` that `decide` would. Its `value` is None, never the stated one, if unknown.

        Raises ValueError for what is not a confidence.
        """
        if confidence is None or not self.bins:
            return Earned()
        number = self._as_number(confidence)
        if verified is not None and not verified:
            number = min(number, self.failed_check_cap)
        place = bisect_right(self.bins, round(number * _BILLION), key=lambda each: round(each.low * _BILLION))
        return self.bins[place - 1].earned

    def _as_number(self, confidence: float | str) -> float:
        text = " ".join(confidence.split()).lower() if isinstance(confidence, str) else ""
        if text in self.words:
            return self.words[text]
        try:
            number = float(text[:-1]) / 100 if text.endswith("%") else float(confidence)
        except ValueError:
            number = math.nan
        if isinstance(confidence, bool) or not 0 <= number <= 1:
            raise ValueError(
                f'A confidence is a number from 0 to 1, a percent such as "85%", or one of the words '
                f"{', '.join(self.words)}; not {confidence!r}."
            )
        return number

    @classmethod
    def _from_json(cls, body: Json) -> Self:
        try:
            bins = tuple(
                EarnedBin(
                    row["low"], row["high"], Earned(row["value"], row["lower"], row["n"], row["borrowed"])
                )
                for row in body["bins"]
            )
            return cls(bins, body["words"], body["failed_check_cap"], body["stale"], None, body["message"])
        except (KeyError, TypeError) as error:
            raise Unavailable("The server's response is not an earned table. Check CALIBSITE_URL.") from error

    @classmethod
    def _from_error(cls, error: CalibsiteError) -> Self:
        return cls(reason=_error_reason(error), message=str(error))
