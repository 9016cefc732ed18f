"""Says in words that outcomes are selective, for reports and alerts."""

import shlex
from collections.abc import Mapping

from monitor.reporting import phrases
from monitor.stats.bins import STANDARD
from monitor.stats.rates import Rate
from monitor.stats.selection import ALL_BINS, Group, Selection


def describe_selection(selection: Selection) -> str:
    return format_shares({_group_label(group): group.checked for group in selection})


def format_shares(shares: Mapping[str, Rate]) -> str:
    """Say what share of each group was checked. A key follows "claims": "stated at 0.90 or more"."""
    parts = [f"{phrases.format_rate(share)} of claims {group}" for group, share in shares.items()]
    return f"Outcomes are known for {phrases.listed(parts)}."


def sampling_command(agent: str) -> str:
    # After a space, a name that starts with a dash would be read as an option.
    separator = "=" if agent.startswith("-") else " "
    return f"calibsite policy set --agent{separator}{shlex.quote(agent)} reviews_per_day=50"


def _group_label(group: Group) -> str:
    stated = phrases.confidence_range(STANDARD.edges[group.bins.start], STANDARD.edges[group.bins.stop])
    period = {"before": "before then", "since": "since", None: ""}[group.period]
    return period if group.bins == ALL_BINS else f"stated at {stated} {period}".rstrip()
