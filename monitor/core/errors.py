"""The errors that are the user's to mend. Commands exit 2 on them, and the API answers 4xx."""

from collections.abc import Sequence
from dataclasses import dataclass


class BadInput(Exception):
    """The message names the cause, and is shown as it is."""


@dataclass(frozen=True)
class Problem:
    index: int | None
    field: str | None
    message: str

    def __str__(self) -> str:
        row = None if self.index is None else f"row {self.index}"
        place = ", ".join(filter(None, [row, self.field]))
        return f"{place}: {self.message}" if place else self.message


class Rejected(BadInput):
    """The input was refused whole, for the problems listed."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
        # Only a batch has rows, and only there might someone think that a part got through.
        whole = "" if problems[0].index is None else "Nothing was stored, because of "
        super().__init__(f"{whole}{problems[0]}{more}")
        self.problems = list(problems)


class Conflict(Rejected):
    """The rows are well formed, but contradict what is stored or each other."""


class Forbidden(Rejected):
    """The rows need more than the sender may do."""


class TooLarge(BadInput):
    """A limit on size was passed; the message names it."""


class NotFound(BadInput):
    """The agent, class or other thing named does not exist."""
