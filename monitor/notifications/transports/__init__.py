"""One module for each kind of channel, and the table that chooses between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from monitor.models.channels import Channel, ChannelKind
from monitor.notifications.messages import Message
from monitor.notifications.transports import email, pagerduty, slack, teams, webhook


@dataclass(frozen=True)
class Transport:
    """How to send to one kind of channel.

    Attributes:
        send: Returns the receiver's response as text, or raises `SendFailed`.
        digests: Whether messages that come together are sent as one, as people prefer.
        spacing: The pause between sends that keeps to the service's rate limit.
    """

    send: Callable[[Channel, Sequence[Message]], str]
    digests: bool
    spacing: timedelta = timedelta(0)


TRANSPORTS: dict[str, Transport] = {
    ChannelKind.EMAIL: Transport(email.send, digests=True),
    ChannelKind.SLACK: Transport(slack.send, digests=True, spacing=timedelta(seconds=1)),
    ChannelKind.TEAMS: Transport(teams.send, digests=True, spacing=timedelta(seconds=1)),
    ChannelKind.WEBHOOK: Transport(webhook.send, digests=False),
    ChannelKind.PAGERDUTY: Transport(pagerduty.send, digests=False, spacing=timedelta(seconds=0.5)),
}
