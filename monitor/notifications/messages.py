"""A message to a channel, fixed when its event happens and free of any channel's markup."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from uuid import uuid4

from monitor.core.current_project import DEFAULT_PROJECT
from monitor.core.versioned import VersionedJson
from monitor.models.channels import Channel, Delivery
from monitor.reporting import phrases

MessageType = Literal[
    "alert.opened",
    "alert.raised",
    "alert.reminder",
    "alert.acknowledged",
    "alert.resolved",
    "segment.autonomy",
    "segment.coverage",
    "segment.threshold",
    "summary.weekly",
    "channel.test",
]
# These say that an alert is open.
OPENING_TYPES: tuple[MessageType, ...] = ("alert.opened", "alert.raised", "alert.reminder")
# These go only to a channel that was sent one of the above.
FOLLOW_UP_TYPES: tuple[MessageType, ...] = ("alert.acknowledged", "alert.resolved")
# Changes to a gate, coverage or a threshold, which are not alerts.
ANNOUNCEMENT_TYPES: tuple[MessageType, ...] = ("segment.autonomy", "segment.coverage", "segment.threshold")
PLURALS = {"critical": "critical", "warning": "warnings", "notice": "notices", "resolved": "resolved"}
URGENCY = tuple(PLURALS)


def new_message_id() -> str:
    return f"msg_{uuid4().hex}"


@dataclass(frozen=True)
class Message(VersionedJson):
    """What a delivery stores.

    Attributes:
        path: The dashboard page that it links to.
        project: None for the default one.
        agents: The weekly email's table.
        paged_as: The severities at which PagerDuty was already paged for this alert, oldest first.
        reached: The email addresses that already have it, which a retry leaves out.
    """

    type: MessageType
    at: str
    title: str
    summary: str
    path: str
    severity: str = "notice"
    kind: str | None = None
    project: str | None = None
    agent: str | None = None
    class_name: str | None = None
    agent_version: str | None = None
    alert_id: int | None = None
    incident: str | None = None
    resolution: str | None = None
    selective: bool = False
    evidence: dict[str, Any] = field(default_factory=dict)
    agents: list[dict[str, Any]] = field(default_factory=list)
    paged_as: list[str] = field(default_factory=list)
    reached: list[str] = field(default_factory=list)
    id: str = field(default_factory=new_message_id)

    @property
    def subject(self) -> str:
        """A key shared by all messages about one alert, gate or coverage floor, which must stay in order."""
        return self.incident or (f"{self.path}#{self.kind}" if self.is_announcement else self.id)

    @property
    def is_announcement(self) -> bool:
        return self.type in ANNOUNCEMENT_TYPES

    @property
    def heading(self) -> str:
        """'Warning: Inverted confidence in triage / disk', on one line."""
        if self.agent is None:
            return self.tagged(one_line(self.title))
        subject = phrases.segment_name(self.agent, self.class_name, self.agent_version)
        return self.tagged(one_line(f"{self.title} in {subject}"))

    def tagged(self, heading: str) -> str:
        """Put the project first, since staging's agents have the same names as production's."""
        return f"[{self.project}] {heading}" if self.project else heading


def with_project(message: Message, channel: Channel) -> Message:
    return (
        message if channel.project_id == DEFAULT_PROJECT else replace(message, project=channel.project.name)
    )


def digest_heading(messages: Sequence[Message]) -> str:
    """'3 updates: 1 critical, 1 warning and 1 resolved'."""
    labels = [_label(message) for message in messages]
    parts = [
        phrases.count(labels.count(label), label, PLURALS[label]) for label in URGENCY if label in labels
    ]
    return messages[0].tagged(f"{phrases.count(len(messages), 'update')}: {phrases.listed(parts)}")


def worst_first(messages: Sequence[Message]) -> list[Message]:
    return sorted(messages, key=lambda message: URGENCY.index(_label(message)))


def one_line(text: str) -> str:
    """Turn line breaks and other control characters into spaces, so that a name cannot add a header."""
    return " ".join("".join(" " if unicodedata.category(c) == "Cc" else c for c in text).split())


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _label(message: Message) -> str:
    return "resolved" if message.type == "alert.resolved" else message.severity


def message_of(delivery: Delivery) -> Message:
    return Message.from_json(delivery.message)
