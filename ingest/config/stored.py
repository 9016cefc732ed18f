"""The current project's stored settings, under the names that the file gives them."""

from typing import Any

from monitor.models.access import GroupRole
from monitor.models.channels import Channel
from monitor.models.policies import PolicyOverride
from monitor.models.visibility import visible

# An agent and a class. With neither, the project's defaults.
Subject = tuple[str | None, str | None]


def policies() -> dict[Subject, dict[str, Any]]:
    """Return the values set on each subject, widest first. A hold is an emergency's, and never the file's."""
    rows = visible(PolicyOverride.objects).values_list(
        "segment__agent__name", "segment__class_name", "values"
    )
    found = {
        (agent, class_name): {name: value for name, value in values.items() if name != "hold"}
        for agent, class_name, values in sorted(rows, key=lambda row: (row[0] or "", row[1] or ""))
    }
    return {subject: values for subject, values in found.items() if values}


def channels() -> dict[str, Channel]:
    """Return channels by name. One with no name, or an earlier one's, goes by its kind and id."""
    found: dict[str, Channel] = {}
    for channel in visible(Channel.objects).order_by("pk"):
        has_own_name = channel.name and channel.name not in found
        found[channel.name if has_own_name else f"{channel.kind}-{channel.pk}"] = channel
    return found


def groups() -> dict[str, str]:
    return dict(visible(GroupRole.objects).order_by("group").values_list("group", "role"))
