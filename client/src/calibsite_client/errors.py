"""What can go wrong, split by whether trying again can help."""

from collections.abc import Mapping


class CalibsiteError(Exception):
    """The message names the cause, and can be shown as it is."""


class Unavailable(CalibsiteError):
    """The server gave no usable answer. The same request may work later."""

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class Refused(CalibsiteError):
    """The request is at fault. `rows` maps the index of each bad row to its problem."""

    def __init__(
        self, message: str, status: int | None = None, rows: Mapping[int, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.rows = dict(rows or {})
