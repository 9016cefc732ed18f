"""One file a subject. Import a model from its own file."""

from monitor.models import (
    access,
    alerts,
    calls,
    channels,
    decisions,
    erasures,
    ledger,
    policies,
    projects,
    rollups,
    sampling,
    snapshots,
    traces,
    uploads,
)

__all__ = [
    "access",
    "alerts",
    "calls",
    "channels",
    "decisions",
    "erasures",
    "ledger",
    "policies",
    "projects",
    "rollups",
    "sampling",
    "snapshots",
    "traces",
    "uploads",
]
