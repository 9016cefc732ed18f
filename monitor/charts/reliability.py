"""Reliability diagrams: hold rate against stated confidence."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from monitor.charts.dots import Dot, axis_range, dots_of, dots_on_line
from monitor.charts.figure import (
    ACCENT,
    BAD,
    BAR,
    GUIDE,
    MUTED,
    SURFACE,
    Figure,
    Trace,
    axis,
    error_bars,
    figure,
    series_style,
    text,
)
from monitor.reporting import phrases
from monitor.reporting.figures import read_rate
from monitor.reporting.shape import Bin, Report

BinLink = Callable[[Bin], str]

# Widths as shares of the x axis: a tick's label, a count on a wide and on a narrow screen, and a bar.
LABEL_ROOM = 0.07
COUNT_ROOM, NARROW_COUNT_ROOM = 0.042, 0.11
BAR_WIDTH = 0.014
# Past this many curves their error bars hide each other. The intervals stay in the hover text.
MAX_CURVES_WITH_ERROR_BARS = 4


def reliability_diagram(report: Report, link: BinLink | None = None) -> Figure:
    """Plot a report's bins, with their counts below. `link` gives the address that a bin's dot opens."""
    dots = dots_of(report["bins"])
    x_range = axis_range([dot.confidence for dot in dots])
    y_range = axis_range([value for dot in dots for value in (*dot.ci, dot.confidence)])
    on_line = dots_on_line(dots)
    normal = [dot for dot in on_line if not dot.bin["inverted"]]
    inverted = [dot for dot in on_line if dot.bin["inverted"]]
    traces = [_diagonal(), _isotonic_fit(report), _joining_line(on_line)]
    if sparse := [dot for dot in dots if dot not in on_line]:
        traces.append(_fade(_markers(sparse, "Few outcomes", ACCENT, "circle", link)))
    if normal:
        traces.append({**_markers(normal, "Hold rate", ACCENT, "circle", link), "showlegend": False})
    if inverted:
        traces.append(_markers(inverted, _inverted_name(report), BAD, "diamond", link))
    traces.append(_count_bars(dots, x_range, link))
    tallest = max((dot.bin["n"] for dot in dots), default=1)
    return figure(
        traces,
        height=480,
        legend=True,
        x=axis("Stated confidence", range=x_range, anchor="y2", **_ticks(report["words"], dots, x_range)),
        y=axis("Hold rate", percent=True, range=y_range, domain=[0.2, 1]),
        yaxis2=axis(
            "Outcomes", domain=[0, 0.16], range=[0, tallest * 1.45], showticklabels=False, showgrid=False,
            fixedrange=True,
        ),
    )  # fmt: skip


def compared_curves(curves: Sequence[tuple[str, Sequence[Bin]]]) -> Figure:
    """Plot several named curves on one diagram."""
    traces = [{**_diagonal(), "showlegend": False}]
    whiskers = len(curves) <= MAX_CURVES_WITH_ERROR_BARS
    shown: list[Dot] = []
    labels = phrases.shortened_apart([name for name, _ in curves])
    for index, (name, bins) in enumerate(curves):
        dots = dots_of(bins)
        on_line = dots_on_line(dots)
        traces.append(
            {**_series(on_line, name, index, whiskers), "name": text(labels[index]), "mode": "lines+markers"}
        )
        if sparse := [dot for dot in dots if dot not in on_line]:
            traces.append({**_fade(_series(sparse, name, index, whiskers=False)), "showlegend": False})
        shown += dots
    heights = [value for dot in shown for value in (dot.hold_rate, dot.confidence, *(dot.ci * whiskers))]
    return figure(
        traces,
        height=420 + 20 * (len(curves) // 4),
        legend=True,
        x=axis("Stated confidence", range=axis_range([dot.confidence for dot in shown]), tickformat=".2f"),
        y=axis("Hold rate", percent=True, range=axis_range(heights)),
    )


def _series(dots: Sequence[Dot], name: str, index: int, whiskers: bool) -> Trace:
    colour, symbol = series_style(index)
    return {
        **_markers(dots, text(name), colour, symbol, None, whiskers),
        "hovertext": [f"{text(name)}<br>{_hover_text(dot)}" for dot in dots],
        "line": {"color": colour, "width": 1.5},
        "legendgroup": str(index),
    }


def _fade(trace: Trace) -> Trace:
    return {**trace, "opacity": 0.45, "marker": {**trace["marker"], "size": 8}}


def _line(name: str, x: Sequence[float], y: Sequence[float], **line: Any) -> Trace:
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": x,
        "y": y,
        "line": line,
        "hoverinfo": "skip",
    }


def _diagonal() -> Trace:
    return _line("Calibrated", [0, 1], [0, 1], color=GUIDE, width=1, dash="4px,4px")


def _isotonic_fit(report: Report) -> Trace:
    corners = report["corp"]
    x, y = [corner["confidence"] for corner in corners], [corner["hold_rate"] for corner in corners]
    return {**_line("Best rising fit", x, y, color=BAR, width=2), "showlegend": len(corners) > 1}


def _joining_line(dots: Sequence[Dot]) -> Trace:
    x, y = [dot.confidence for dot in dots], [dot.hold_rate for dot in dots]
    return {**_line("", x, y, color=ACCENT, width=1.75), "showlegend": False}


def _inverted_name(report: Report) -> str:
    return "Inverted" if report["ordering"]["verdict"] == "inverted" else "Possibly inverted"


def _markers(
    dots: Sequence[Dot], name: str, colour: str, symbol: str, link: BinLink | None, whiskers: bool = True
) -> Trace:
    rates = [dot.hold_rate for dot in dots]
    size = 14 if symbol == "diamond" else 10  # a diamond of the same width looks half as big
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": [dot.confidence for dot in dots],
        "y": rates,
        "error_y": {**error_bars(rates, [dot.ci for dot in dots], colour), "visible": whiskers},
        "marker": {"color": colour, "symbol": symbol, "size": size, "line": {"color": SURFACE, "width": 1.5}},
        **_hover_and_links(dots, link),
    }


def _count_bars(dots: Sequence[Dot], x_range: Sequence[float], link: BinLink | None) -> Trace:
    """Draw each bin's count under its dot. Bars have one width, or their areas would mislead."""
    span = x_range[1] - x_range[0]
    bars = {
        "type": "bar",
        "name": "Outcomes",
        "showlegend": False,
        "yaxis": "y2",
        "x": [dot.confidence for dot in dots],
        "y": [dot.bin["n"] for dot in dots],
        "width": span * BAR_WIDTH,
        "marker": {"color": [BAD if dot.bin["inverted"] else BAR for dot in dots], "line": {"width": 0}},
        "text": _count_labels(dots, span * COUNT_ROOM),
        "textposition": "outside",
        "textfont": {"size": 10, "color": MUTED},
        "constraintext": "none",
        "cliponaxis": False,
    }
    interaction = _hover_and_links(dots, link)
    interaction["meta"]["narrow"] = {"text": _count_labels(dots, span * NARROW_COUNT_ROOM)}
    return {**bars, **interaction}


def _count_labels(dots: Sequence[Dot], room: float) -> list[str]:
    """Return a label for each bar. Where two would overlap, only the larger count is shown."""
    labelled: list[Dot] = []
    for dot in sorted(dots, key=lambda dot: -dot.bin["n"]):
        if all(abs(dot.confidence - other.confidence) > room for other in labelled):
            labelled.append(dot)
    return [f"{dot.bin['n']:,}" if dot in labelled else "" for dot in dots]


def _hover_and_links(dots: Sequence[Dot], link: BinLink | None) -> Trace:
    hint = "<br>Click for its claims" if link else ""
    return {
        "hovertext": [_hover_text(dot) + hint for dot in dots],
        "hoverinfo": "text",
        "meta": {"links": [link(dot.bin) for dot in dots] if link else []},
    }


def _hover_text(dot: Dot) -> str:
    stated = f"Stated {dot.bin['label']} (mean {phrases.confidence(dot.confidence, 3)})"
    return f"{text(stated)}<br>Held {text(phrases.format_rate(read_rate(dot.bin)))}"


def _ticks(words: Mapping[str, float], dots: Sequence[Dot], x_range: Sequence[float]) -> dict[str, Any]:
    """Return the x ticks. Confidence words get their own, and so do numeric bins between them."""
    if not words:
        return {"tickformat": ".2f"}
    ticks = {
        value: f"{text(word.capitalize())}<br>{phrases.confidence(value)}" for word, value in words.items()
    }
    for dot in dots:
        if all(abs(dot.confidence - taken) > (x_range[1] - x_range[0]) * LABEL_ROOM for taken in ticks):
            ticks[dot.confidence] = f"{dot.confidence:.2f}"
    return {"tickmode": "array", "tickvals": sorted(ticks), "ticktext": [ticks[at] for at in sorted(ticks)]}
