"""Marks the alerts that missing outcomes could explain. A marked alert still blocks decisions and gates."""

from dataclasses import replace

from monitor.alerts.evidence import AlertContent
from monitor.models.alerts import Severity, rank
from monitor.reporting.selection import sampling_command


def mark_selective(content: AlertContent, checked_sentence: str, agent: str) -> AlertContent:
    """Mark an alert as selective: no more than a warning, with the reason and the remedy in its summary.

    `checked_sentence` gives the shares checked, as `format_shares` writes them. The evidence keeps the
    severity and summary under `unmarked`, for when the mark is lifted.
    """
    summary = (
        f"{content.summary} {checked_sentence} Whether the cause is the agent or the choice of what gets "
        f"checked cannot be known. To find out, start a review sample on the Policies page, or run: "
        f"{sampling_command(agent)}"
    )
    return replace(
        content,
        selective=True,
        severity=min(content.severity, Severity.WARNING.value, key=rank),
        summary=summary,
        evidence=content.evidence | {"unmarked": {"severity": content.severity, "summary": content.summary}},
    )
