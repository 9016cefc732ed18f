"""The gap between confidence and hold rate, over time."""

from collections.abc import Sequence
from datetime import UTC, datetime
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
LEAST_REACH = 5
ZERO_LINE: dict[str, Any] = {"zeroline": True, "zerolinecolor": GUIDE}


def gap_over_time(report: Report, onset: datetime | None = None) -> Figure:
    """`onset` is an alert's; without one, that of the report's own drift verdict is marked."""
    periods = report["trend"]["periods"]
    traces = [_band(periods), _gaps(periods)]
    if line := clear_trend(report):
        traces.append(_fitted_line(line))
    shapes = []
    notes = [_note("overconfident", y=1, yanchor="top"), _note("underconfident", y=0, yanchor="bottom")]
    if began := onset or report["drift"]["onset"]:
        at = _wall_clock(began)
        ends = {"x0": at, "x1": at, "yref": "paper", "y0": 0, "y1": 1}
        shapes.append({"type": "line", "line": {"color": BAD, "width": 1}, **ends})
        notes.append(
            _note("Drift began", y=1, yanchor="bottom", x=at, xref="x", xanchor="center", font={"color": BAD})
        )
    return figure(
        traces,
        height=280,
        x=axis(f"By {report['trend']['unit'] or 'day'}, UTC", type="date", showgrid=False),
        y=axis("Gap, in points", range=_view(periods), tickformat="+~g", labelalias={"+0": "0"}, **ZERO_LINE),
        shapes=shapes,
        annotations=notes,
    )


def clear_trend(report: Report) -> TrendLine | None:
    """The fitted line, where its slope is told apart from none. A sudden move is no slope."""
    line = None if report["drift"]["onset"] else report["trend"]["line"]
    return line if line and (line["ci"][0] > 0 or line["ci"][1] < 0) else None


def _wall_clock(moment: str | datetime) -> str:
    """UTC with no zone mark, which Plotly shows as it is wherever the reader sits."""
    parsed = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return parsed.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "seconds")


def _gaps(periods: Sequence[Period]) -> Trace:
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
        "x": [_wall_clock(period["start"]) for period in periods],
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
        "hovertext": [_describe(period) for period in periods],
        "hoverinfo": "text",
    }


def _runs(periods: Sequence[Period]) -> list[list[tuple[str, list[float]]]]:
    """The start and interval of each period, in unbroken runs of periods that have outcomes."""
    runs: list[list[tuple[str, list[float]]]] = [[]]
    for period in periods:
        if period["ci"]:
            runs[-1].append((period["start"], period["ci"]))
        else:
            runs.append([])
    return [run for run in runs if run]


def _band(periods: Sequence[Period]) -> Trace:
    """One closed outline for each run, so that the band breaks where the line does."""
    x: list[str | None] = []
    y: list[float | None] = []
    for run in _runs(periods):
        outline = [(start, ci[1]) for start, ci in run] + [(start, ci[0]) for start, ci in reversed(run)]
        x += [*(_wall_clock(start) for start, _ in outline), None]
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
        "x": [_wall_clock(line["start"]), _wall_clock(line["end"])],
        "y": [line["gap_at_start"] * 100, line["gap_at_end"] * 100],
        "line": {"color": INK, "width": 1.25, "dash": "5px,4px"},
        "hoverinfo": "skip",
    }


def _describe(period: Period) -> str:
    if period["gap"] is None or not period["ci"]:
        return ""
    return f"{text(period['label'])} (UTC)<br>{phrases.gap(period['gap'], period['ci'], period['n'])}"


def _view(periods: Sequence[Period]) -> list[float]:
    """Every gap, but not the wide interval of an unusually thin period, which would flatten the rest."""
    typical = median([period["n"] for period in periods if period["n"]] or [0])
    firm = [period for period in periods if period["n"] >= typical / 2]
    reach = [edge * 100 for period in firm for edge in period["ci"] or ()]
    reach += [period["gap"] * 100 for period in periods if period["gap"] is not None]
    low, high = min([*reach, -LEAST_REACH]), max([*reach, LEAST_REACH])
    margin = (high - low) * 0.12
    return [low - margin, high + margin]


def _note(words: str, **placing: Any) -> dict[str, Any]:
    corner = {"xref": "paper", "yref": "paper", "x": 0, "xanchor": "left"}
    return {"text": words, "showarrow": False, "font": {"size": 11, "color": MUTED}, **corner, **placing}
