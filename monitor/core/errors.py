"""The errors that a user is told of. Commands exit 2 on bad input, and the API responds with a 4xx status."""

from collections.abc import Sequence
from dataclasses import dataclass


class BadInput(Exception):
    """Invalid input. The message names the cause, and is shown to the user unchanged."""


@dataclass(frozen=True)
class Problem:
    """One validation error, with the row and the field if it has them."""

    index: int | None
    field: str | None
    message: str

    def __str__(self) -> str:
        row = None if self.index is None else f"row {self.index}"
        place = ", ".join(filter(None, [row, self.field]))
        return f"{place}: {self.message}" if place else self.message


class Rejected(BadInput):
    """All of the input was refused, because of the problems listed."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
        # With a batch, the sender might otherwise think that the valid rows were stored.
        prefix = "" if problems[0].index is None else "Nothing was stored, because of "
        super().__init__(f"{prefix}{problems[0]}{more}")
        self.problems = list(problems)


class Conflict(Rejected):
    """The rows are well formed, but contradict what is stored or each other."""


class Forbidden(Rejected):
    """The sender lacks the permission to store these rows."""


class TooLarge(BadInput):
    """The input exceeds a size limit, which the message names."""


class NotFound(BadInput):
    """The agent, class or other thing named does not exist."""


class Busy(Exception):
    """Nothing is wrong with the request, but it must be sent again later. The response is a 503."""
