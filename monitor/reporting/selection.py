"""Finds which of a report's verdicts are selective, and puts selective checking in words."""

import shlex
from collections.abc import Mapping

from monitor.reporting import phrases, shape
from monitor.reporting.views import Views
from monitor.stats import selection
from monitor.stats.bins import STANDARD, BinTotals
from monitor.stats.level import OffClass, furthest_off_bin
from monitor.stats.ordering import Ordering
from monitor.stats.rates import Rate
from monitor.stats.selection import ALL_BINS, Group, Selection
from monitor.stats.series import Series

CAUSE_UNKNOWN = "Whether the cause is the agent or the choice of what gets checked cannot be known."


def describe_checking(
    views: Views,
    ordering: Ordering,
    level: shape.Level,
    standard: BinTotals,
    off_class: OffClass | None,
) -> shape.Checking | None:
    """Return the faults that missing outcomes could explain, or None if there are none."""
    series, missing = views.read_checking(None)
    if not len(missing):
        return None
    in_ordering = _in_ordering(series, missing, ordering)
    if off_class and off_class.name is not None:
        series, missing = views.read_checking(views.by_class.class_names.index(off_class.name))
    in_level = _in_level(series, missing, level, standard, off_class)
    if (found := in_ordering or in_level) is None:
        return None
    return {"ordering": bool(in_ordering), "level": bool(in_level), "summary": describe_selection(found)}


def describe_selection(groups: Selection) -> str:
    return format_shares({_group_label(group): group.checked for group in groups})


def format_shares(shares: Mapping[str, Rate]) -> str:
    """Say what share of each group was checked. A key follows "claims": "stated at 0.90 or more"."""
    parts = [f"{phrases.format_rate(share)} of claims {group}" for group, share in shares.items()]
    return f"Outcomes are known for {phrases.listed(parts)}."


def sampling_command(agent: str) -> str:
    # After a space, a name that starts with a dash would be read as an option.
    separator = "=" if agent.startswith("-") else " "
    return f"calibsite policy set --agent{separator}{shlex.quote(agent)} reviews_per_day=50"


def _in_ordering(series: Series, missing: Series, ordering: Ordering) -> Selection | None:
    if ordering.falls and ordering.contrast:
        return selection.in_inversion(series, missing, ordering.contrast)
    return selection.in_flat_curve(series, missing) if ordering.verdict == "flat" else None


def _in_level(
    series: Series, missing: Series, level: shape.Level, standard: BinTotals, off_class: OffClass | None
) -> Selection | None:
    index, gap = None, level["gap"] or 0.0
    if off_class and off_class.name is not None:
        index, gap = off_class.bin, off_class.gap
    elif level["verdict"] == "uneven" and (index := furthest_off_bin(standard)) is not None:
        gap = float(standard.stated[index] - standard.held[index])
    elif level["verdict"] not in ("overconfident", "underconfident"):
        return None
    bins = ALL_BINS if index is None else ALL_BINS[index : index + 1]
    return selection.in_level(series, missing, overconfident=gap > 0, bins=bins)


def _group_label(group: Group) -> str:
    stated = phrases.confidence_range(STANDARD.edges[group.bins.start], STANDARD.edges[group.bins.stop])
    period = {
        "before": "before then",
        "since": "since",
        "first": "at the start",
        "later": "after that",
        None: "",
    }[group.period]
    return period if group.bins == ALL_BINS else f"stated at {stated} {period}".rstrip()
