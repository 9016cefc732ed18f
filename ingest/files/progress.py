"""How a long read tells its caller where it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # the step, rows done, and rows in all (0 if unknown)


def no_progress(_step: str, _done: int, _total: int) -> None:
    """Ignore progress, for callers that show none."""
