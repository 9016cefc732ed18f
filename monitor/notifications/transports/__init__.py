"""One module for each kind of channel, and the table that chooses between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from monitor.models.channels import Channel, ChannelKind
from monitor.notifications.messages import Message
from monitor.notifications.transports import email, pagerduty, slack, webhook


@dataclass(frozen=True)
class Transport:
    """`send` returns the other end's answer in words, or raises `SendFailed`.

    People get a digest where machines get one request for each message. `spacing` keeps to a service's rate.
    """

    send: Callable[[Channel, Sequence[Message]], str]
    digests: bool
    spacing: timedelta = timedelta(0)


TRANSPORTS: dict[str, Transport] = {
    ChannelKind.EMAIL: Transport(email.send, digests=True),
    ChannelKind.SLACK: Transport(slack.send, digests=True, spacing=timedelta(seconds=1)),
    ChannelKind.WEBHOOK: Transport(webhook.send, digests=False),
    ChannelKind.PAGERDUTY: Transport(pagerduty.send, digests=False, spacing=timedelta(seconds=0.5)),
}
