"""Hold rate against stated confidence."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from monitor.charts.dots import Dot, dots_of, joined, view_of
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

# Shares of the axis: the room that a tick's label needs, a count on a wide and a narrow screen, and a bar.
LABEL_ROOM = 0.07
COUNT_ROOM, NARROW_COUNT_ROOM = 0.042, 0.11
BAR_WIDTH = 0.014
# Past this many curves their whiskers hide each other. The intervals stay in the hover text.
CURVES_WITH_WHISKERS = 4


def reliability_diagram(report: Report, link: BinLink | None = None) -> Figure:
    dots = dots_of(report["bins"])
    x_view = view_of([dot.confidence for dot in dots])
    y_view = view_of([value for dot in dots for value in (*dot.ci, dot.confidence)])
    firm = joined(dots)
    sound = [dot for dot in firm if not dot.bin["inverted"]]
    inverted = [dot for dot in firm if dot.bin["inverted"]]
    traces = [_diagonal(), _isotonic_fit(report), _joining_line(firm)]
    if thin := [dot for dot in dots if dot not in firm]:
        traces.append(_faint(_markers(thin, "Few outcomes", ACCENT, "circle", link)))
    if sound:
        traces.append({**_markers(sound, "Hold rate", ACCENT, "circle", link), "showlegend": False})
    if inverted:
        traces.append(_markers(inverted, _inverted_name(report), BAD, "diamond", link))
    traces.append(_counts(dots, x_view, link))
    tallest = max((dot.bin["n"] for dot in dots), default=1)
    return figure(
        traces,
        height=480,
        legend=True,
        x=axis("Stated confidence", range=x_view, anchor="y2", **_ticks(report["words"], dots, x_view)),
        y=axis("Hold rate", percent=True, range=y_view, domain=[0.2, 1]),
        yaxis2=axis(
            "Outcomes", domain=[0, 0.16], range=[0, tallest * 1.45], showticklabels=False, showgrid=False,
            fixedrange=True,
        ),
    )  # fmt: skip


def compared_curves(curves: Sequence[tuple[str, Sequence[Bin]]]) -> Figure:
    """Several named curves on one diagram."""
    traces = [{**_diagonal(), "showlegend": False}]
    whiskers = len(curves) <= CURVES_WITH_WHISKERS
    shown: list[Dot] = []
    for index, (name, bins) in enumerate(curves):
        dots = dots_of(bins)
        firm = joined(dots)
        traces.append({**_series(firm, name, index, whiskers), "mode": "lines+markers"})
        if thin := [dot for dot in dots if dot not in firm]:
            traces.append({**_faint(_series(thin, name, index, whiskers=False)), "showlegend": False})
        shown += dots
    heights = [value for dot in shown for value in (dot.hold_rate, dot.confidence, *(dot.ci * whiskers))]
    return figure(
        traces,
        height=420 + 20 * (len(curves) // 4),
        legend=True,
        x=axis("Stated confidence", range=view_of([dot.confidence for dot in shown]), tickformat=".2f"),
        y=axis("Hold rate", percent=True, range=view_of(heights)),
    )


def _series(dots: Sequence[Dot], name: str, index: int, whiskers: bool) -> Trace:
    colour, symbol = series_style(index)
    return {
        **_markers(dots, text(name), colour, symbol, None, whiskers),
        "hovertext": [f"{text(name)}<br>{_describe(dot)}" for dot in dots],
        "line": {"color": colour, "width": 1.5},
        "legendgroup": str(index),
    }


def _faint(trace: Trace) -> Trace:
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
    return {**_line("CORP fit", x, y, color=BAR, width=2), "showlegend": len(corners) > 1}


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


def _counts(dots: Sequence[Dot], x_view: Sequence[float], link: BinLink | None) -> Trace:
    """Bars of one width, under their dots: bins differ in width, and area would mislead."""
    span = x_view[1] - x_view[0]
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
    pointing = _hover_and_links(dots, link)
    pointing["meta"]["narrow"] = {"text": _count_labels(dots, span * NARROW_COUNT_ROOM)}
    return {**bars, **pointing}


def _count_labels(dots: Sequence[Dot], room: float) -> list[str]:
    """Where two would overlap, the larger count is written."""
    labelled: list[Dot] = []
    for dot in sorted(dots, key=lambda dot: -dot.bin["n"]):
        if all(abs(dot.confidence - other.confidence) > room for other in labelled):
            labelled.append(dot)
    return [f"{dot.bin['n']:,}" if dot in labelled else "" for dot in dots]


def _hover_and_links(dots: Sequence[Dot], link: BinLink | None) -> Trace:
    hint = "<br>Click for its claims" if link else ""
    return {
        "hovertext": [_describe(dot) + hint for dot in dots],
        "hoverinfo": "text",
        "meta": {"links": [link(dot.bin) for dot in dots] if link else []},
    }


def _describe(dot: Dot) -> str:
    stated = f"Stated {dot.bin['label']} (mean {phrases.confidence(round(dot.confidence, 3))})"
    return f"{text(stated)}<br>Held {text(phrases.format_rate(read_rate(dot.bin)))}"


def _ticks(words: Mapping[str, float], dots: Sequence[Dot], x_view: Sequence[float]) -> dict[str, Any]:
    """Words stay words on the axis. Among them, a bin of plain numbers gets its own tick."""
    if not words:
        return {"tickformat": ".2f"}
    ticks = {
        value: f"{text(word.capitalize())}<br>{phrases.confidence(value)}" for word, value in words.items()
    }
    for dot in dots:
        if all(abs(dot.confidence - taken) > (x_view[1] - x_view[0]) * LABEL_ROOM for taken in ticks):
            ticks[dot.confidence] = f"{dot.confidence:.2f}"
    return {"tickmode": "array", "tickvals": sorted(ticks), "ticktext": [ticks[at] for at in sorted(ticks)]}
