"""The client's exceptions, split by whether a retry can help."""

from collections.abc import Mapping


class CalibsiteError(Exception):
    """Base class of the client's errors. The message names the cause, and can be shown to a user."""


class Unavailable(CalibsiteError):
    """The server gave no usable response. A retry may work."""

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class Refused(CalibsiteError):
    """The request was rejected, and a retry will not help. `rows` maps each bad row's index to its error."""

    def __init__(
        self, message: str, status: int | None = None, rows: Mapping[int, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.rows = dict(rows or {})
