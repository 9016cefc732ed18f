"""The one error that a transport raises."""

from collections.abc import Collection


class SendFailed(Exception):
    """The message is shown to people, once the channel's secrets are taken out of it.

    A permanent failure would repeat if the same message were sent again. `gone` adds that the other end
    has asked for no more messages at all. `retry_after` is a wait in seconds that the other end asked for.
    `reached` has the addresses that took the message while others put it off.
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
