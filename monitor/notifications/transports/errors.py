"""The one error that a transport raises."""

from collections.abc import Collection


class SendFailed(Exception):
    """A send failed. The message is shown to people, with the channel's secrets removed.

    Attributes:
        permanent: Sending the same message again would fail too.
        gone: The receiver asked for no more messages at all.
        retry_after: The wait that the receiver asked for, in seconds.
        reached: The email addresses that accepted the message while others deferred it.
    """

    def __init__(
        self,
        message: str,
        *,
        permanent: bool = False,
        gone: bool = False,
        retry_after: float | None = None,
        reached: Collection[str] = (),
    ) -> None:
        super().__init__(message)
        self.permanent = permanent or gone
        self.gone = gone
        self.retry_after = retry_after
        self.reached = reached
