"""The chart of the gap between confidence and hold rate, over time."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby
from statistics import median
from typing import Any

from monitor.charts.figure import (
    ACCENT,
    ACCENT_SOFT,
    BAD,
    GUIDE,
    INK,
    MUTED,
    Figure,
    Trace,
    axis,
    figure,
    text,
)
from monitor.reporting import phrases
from monitor.reporting.shape import Period, Report, TrendLine

# Points of gap that the axis always shows on each side of zero, so that noise looks small.
MIN_AXIS_POINTS = 5
ZERO_LINE: dict[str, Any] = {"zeroline": True, "zerolinecolor": GUIDE}
# Labelled versions are at least this share of the chart apart, which is a line of text on a phone.
VERSION_SPACING = 1 / 12
VERSION_CHARS, HOVERED_VERSIONS = 16, 5

VersionStart = tuple[str, datetime]


def gap_over_time(
    report: Report, onset: datetime | None = None, versions: Sequence[VersionStart] = ()
) -> Figure:
    """Plot the gap in each period. It marks an alert's `onset`, or else the report's own drift onset.

    A slow trend began at no one time, so it gets its fitted line and no mark. It also marks where each of
    `versions` began, which come earliest first.
    """
    periods = report["trend"]["periods"]
    traces = [_band(periods), _gap_trace(periods)]
    if line := clear_trend(report):
        traces.append(_fitted_line(line))
    shapes = []
    notes = [_label("overconfident", y=1, yanchor="top"), _label("underconfident", y=0, yanchor="bottom")]
    if not _is_slow(report) and (began := onset or report["drift"]["onset"]):
        at = _format_utc(began)
        ends = {"x0": at, "x1": at, "yref": "paper", "y0": 0, "y1": 1}
        shapes.append({"type": "line", "line": {"color": BAD, "width": 1}, **ends})
        notes.append(
            _label(
                "Drift began", y=1, yanchor="bottom", x=at, xref="x", xanchor="center", font={"color": BAD}
            )
        )
    span = _range(periods)
    if changes := _version_changes(periods, versions):
        traces.append(_version_ticks(changes, span[0]))
        for name, time in _spaced_out(changes, periods):
            at = _format_utc(time)
            ends = {"x0": at, "x1": at, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
            shapes.append({"type": "line", "line": {"color": GUIDE, "width": 1, "dash": "2px,3px"}, **ends})
            notes.append(
                _label(
                    text(_shorten(name)), y=1, yanchor="top", x=at, xref="x", xanchor="right", textangle=-90
                )
            )
    return figure(
        traces,
        height=280,
        x=axis(f"By {report['trend']['unit'] or 'day'}, UTC", type="date", showgrid=False),
        y=axis("Gap, in points", range=span, tickformat="+~g", labelalias={"+0": "0"}, **ZERO_LINE),
        shapes=shapes,
        annotations=notes,
    )


def clear_trend(report: Report) -> TrendLine | None:
    """Return the fitted line if its slope is clearly not zero, and no sudden drift explains it."""
    line = None if report["drift"]["onset"] and not _is_slow(report) else report["trend"]["line"]
    return line if line and (line["ci"][0] > 0 or line["ci"][1] < 0) else None


def _version_changes(periods: Sequence[Period], versions: Sequence[VersionStart]) -> list[list[VersionStart]]:
    """Return the versions that began within the chart, grouped by period. The opening one is no change."""
    starts = [datetime.fromisoformat(period["start"]) for period in periods]
    if len(starts) < 2:
        return []
    end = starts[-1] + (starts[-1] - starts[-2])
    changes = versions[1:] if versions and versions[0][1] < starts[1] else versions
    inside = [one for one in changes if starts[0] <= one[1] < end]
    return [list(group) for _, group in groupby(inside, key=lambda one: bisect_right(starts, one[1]))]


def _spaced_out(changes: Sequence[Sequence[VersionStart]], periods: Sequence[Period]) -> list[VersionStart]:
    """Return as many versions as have room for a label, preferring the latest."""
    width = datetime.fromisoformat(periods[-1]["start"]) - datetime.fromisoformat(periods[0]["start"])
    kept: list[VersionStart] = []
    for group in reversed(changes):
        if not kept or kept[-1][1] - group[-1][1] >= width * VERSION_SPACING:
            kept.append(group[-1])
    return kept


def _shorten(name: str) -> str:
    """Cut out the middle of a long name, since versions mostly differ at the end."""
    return name if len(name) <= VERSION_CHARS else f"{name[:5]}…{name[6 - VERSION_CHARS :]}"


def _version_ticks(changes: Sequence[Sequence[VersionStart]], floor: float) -> Trace:
    """Put a tick on the axis for each period in which a version began. Hovering names them."""

    def hover_text(group: Sequence[VersionStart]) -> str:
        named = group[-HOVERED_VERSIONS:]
        lines = [
            f"Version {text(name[:60])} began {time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
            for name, time in named
        ]
        return "<br>".join(lines + [f"and {len(group) - len(named):,} earlier"] * (len(group) > len(named)))

    return {
        "type": "scatter",
        "mode": "markers",
        "name": "New version",
        "x": [_format_utc(group[-1][1]) for group in changes],
        "y": [floor] * len(changes),
        "cliponaxis": False,
        "marker": {"color": MUTED, "symbol": "triangle-up", "size": 8},
        "hovertext": [hover_text(group) for group in changes],
        "hoverinfo": "text",
    }


def _is_slow(report: Report) -> bool:
    return report["drift"].get("kind") == "trend"


def _format_utc(time: str | datetime) -> str:
    """Format a time in UTC with no zone, which Plotly shows unchanged in every time zone."""
    parsed = datetime.fromisoformat(time) if isinstance(time, str) else time
    return parsed.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "seconds")


def _gap_trace(periods: Sequence[Period]) -> Trace:
    gaps = [None if period["gap"] is None else period["gap"] * 100 for period in periods]
    # A band needs two neighbours to have any width, so a period that stands alone gets a whisker.
    alone = [run[0][0] for run in _runs(periods) if len(run) == 1]
    whiskers = [
        (gap - period["ci"][0] * 100, period["ci"][1] * 100 - gap)
        if gap is not None and period["ci"] and period["start"] in alone
        else (0, 0)
        for period, gap in zip(periods, gaps, strict=True)
    ]
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": "Gap",
        "x": [_format_utc(period["start"]) for period in periods],
        "y": gaps,
        "connectgaps": False,
        "line": {"color": ACCENT, "width": 1.75},
        "marker": {"color": ACCENT, "size": 5},
        "error_y": {
            "type": "data",
            "symmetric": False,
            "arrayminus": [below for below, _ in whiskers],
            "array": [above for _, above in whiskers],
            "color": ACCENT_SOFT,
            "thickness": 6,
            "width": 0,
        },
        "hovertext": [_hover_text(period) for period in periods],
        "hoverinfo": "text",
    }


def _runs(periods: Sequence[Period]) -> list[list[tuple[str, list[float]]]]:
    """Return each period's start and interval, grouped into consecutive periods that have outcomes."""
    runs: list[list[tuple[str, list[float]]]] = [[]]
    for period in periods:
        if period["ci"]:
            runs[-1].append((period["start"], period["ci"]))
        else:
            runs.append([])
    return [run for run in runs if run]


def _band(periods: Sequence[Period]) -> Trace:
    """Draw the interval as one closed outline for each run, so that it breaks where the line does."""
    x: list[str | None] = []
    y: list[float | None] = []
    for run in _runs(periods):
        outline = [(start, ci[1]) for start, ci in run] + [(start, ci[0]) for start, ci in reversed(run)]
        x += [*(_format_utc(start) for start, _ in outline), None]
        y += [*(edge * 100 for _, edge in outline), None]
    return {
        "type": "scatter",
        "mode": "none",
        "name": "95% interval",
        "x": x,
        "y": y,
        "fill": "toself",
        "fillcolor": ACCENT_SOFT,
        "hoverinfo": "skip",
    }


def _fitted_line(line: TrendLine) -> Trace:
    return {
        "type": "scatter",
        "mode": "lines",
        "name": "Fitted line",
        "x": [_format_utc(line["start"]), _format_utc(line["end"])],
        "y": [line["gap_at_start"] * 100, line["gap_at_end"] * 100],
        "line": {"color": INK, "width": 1.25, "dash": "5px,4px"},
        "hoverinfo": "skip",
    }


def _hover_text(period: Period) -> str:
    if period["gap"] is None or not period["ci"]:
        return ""
    return f"{text(period['label'])} (UTC)<br>{phrases.gap(period['gap'], period['ci'], period['n'])}"


def _range(periods: Sequence[Period]) -> list[float]:
    """Return a range that shows every gap, but not the wide interval of an unusually small period."""
    typical = median([period["n"] for period in periods if period["n"]] or [0])
    large = [period for period in periods if period["n"] >= typical / 2]
    values = [edge * 100 for period in large for edge in period["ci"] or ()]
    values += [period["gap"] * 100 for period in periods if period["gap"] is not None]
    low, high = min([*values, -MIN_AXIS_POINTS]), max([*values, MIN_AXIS_POINTS])
    margin = (high - low) * 0.12
    return [low - margin, high + margin]


def _label(words: str, **position: Any) -> dict[str, Any]:
    corner = {"xref": "paper", "yref": "paper", "x": 0, "xanchor": "left"}
    return {"text": words, "showarrow": False, "font": {"size": 11, "color": MUTED}, **corner, **position}
