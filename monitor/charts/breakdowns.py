"""The charts of the Why tab."""

from collections.abc import Mapping, Sequence
from math import sqrt
from typing import Any

from monitor.charts.dots import axis_range
from monitor.charts.figure import INK, SURFACE, Figure, Trace, axis, figure, series_style, text
from monitor.reporting import phrases
from monitor.reporting.figures import read_rate

# A group of a breakdown, as JSON.
Group = Mapping[str, Any]

SMALLEST_DOT, LARGEST_DOT = 6, 34


def mix_slopes(pooled: Sequence[Group], classes: Mapping[str, Sequence[Group]]) -> Figure:
    """Plot each class's hold rate on both sides of a contrast. A dot's area is its share of that side."""
    traces = []
    for index, (name, sides) in enumerate(classes.items()):
        colour, symbol = series_style(index)
        shares = [side["n"] / total["n"] for side, total in zip(sides, pooled, strict=True)]
        sizes = [max(LARGEST_DOT * sqrt(share), SMALLEST_DOT) for share in shares]
        marker = {"color": colour, "symbol": symbol, "size": sizes, "line": {"color": SURFACE, "width": 1}}
        traces.append(_slope_trace(name, sides, marker, {"color": colour, "width": 1.5}))
    line = {"color": INK, "width": 3, "dash": "6px,4px"}
    traces.append(_slope_trace("All classes pooled", pooled, {"color": INK, "size": 8}, line))
    rates = [side["hold_rate"] for sides in classes.values() for side in sides if side["n"]]
    low, high = axis_range(rates)
    margin = (high - low) * 0.04
    ticks = {"tickmode": "array", "tickvals": [0, 1], "ticktext": [text(side["name"]) for side in pooled]}
    return figure(
        traces,
        height=380,
        legend=True,
        x=axis("Stated confidence", range=[-0.35, 1.35]) | ticks,
        y=axis("Hold rate", percent=True, range=[low - margin, high + margin]),
    )


def _slope_trace(name: str, sides: Sequence[Group], marker: Trace, line: Trace) -> Trace:
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": text(phrases.shortened(name)),
        "x": [0, 1],
        "y": [side["hold_rate"] for side in sides],
        "marker": marker,
        "line": line,
        "hovertext": [f"{text(name)}<br>Held {text(phrases.format_rate(read_rate(one)))}" for one in sides],
        "hoverinfo": "text",
    }


def signal_risks(signals: Sequence[Group], stated: Group) -> Figure:
    """Plot risk against coverage, with a line for each signal. Lower is better."""
    traces = []
    for index, signal in enumerate(signals):
        colour, symbol = series_style(index)
        traces.append(_risk_trace(signal, {"color": colour, "width": 2}, symbol))
    traces.append(_risk_trace(stated, {"color": INK, "width": 2, "dash": "6px,4px"}, "diamond"))
    return figure(
        traces,
        height=380,
        legend=True,
        x=axis("Share of claims accepted, surest first", percent=True, range=[0, 1.02]),
        y=axis("Wrong among those accepted", percent=True, rangemode="tozero"),
    )


def _risk_trace(signal: Group, line: Trace, symbol: str) -> Trace:
    # A handful of claims at the very top would set the scale with noise.
    points = [point for point in signal["risk_coverage"] if point["coverage"] >= 0.02]
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": text(phrases.shortened(signal["name"])),
        "x": [point["coverage"] for point in points],
        "y": [point["error"] for point in points],
        "line": line,
        "marker": {"color": line["color"], "symbol": symbol, "size": 7, "maxdisplayed": 12},
        "hovertext": [
            f"{text(signal['name'])} at {phrases.confidence(point['threshold'])} or more<br>"
            f"Wrong {text(phrases.format_rate(read_rate(point)))}"
            for point in points
        ],
        "hoverinfo": "text",
    }
