"""The chart of the share of calls with each fault, over time."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from monitor.charts.figure import ACCENT, BAD, Figure, Trace, axis, error_bars, figure
from monitor.reporting import phrases
from monitor.stats.rates import Rate

# On each side of a single period, around which Plotly would span a millisecond.
ROOM = timedelta(hours=1)


def faults_over_time(
    starts: Sequence[datetime], unit: str, over_asserting: Sequence[Rate], over_hedging: Sequence[Rate]
) -> Figure:
    # Offset the two series a little, so that their intervals do not overlap.
    offset = ((starts[-1] - starts[0]) / len(starts) or ROOM) / 14
    traces = [
        _rate_trace("Over-assertion", [start - offset for start in starts], over_asserting, BAD, "diamond"),
        _rate_trace("Over-hedge", [start + offset for start in starts], over_hedging, ACCENT, "circle"),
    ]
    ticks = {
        "range": [f"{starts[0] + side * ROOM:%Y-%m-%d %H:%M:%S}" for side in (-1, 1)],
        "tickvals": [f"{starts[0]:%Y-%m-%d %H:%M:%S}"],
        "tickformat": "%-d %b %Y" + ", %H:%M" * (unit == "hour"),
    }
    return figure(
        traces,
        height=300,
        x=axis(f"By {unit}, UTC", type="date", showgrid=False) | (ticks if len(starts) == 1 else {}),
        y=axis("Share of calls", percent=True, rangemode="tozero"),
        legend=True,
    )


def _rate_trace(
    name: str, times: Sequence[datetime], rates: Sequence[Rate], colour: str, symbol: str
) -> Trace:
    points = [(time, rate) for time, rate in zip(times, rates, strict=True) if rate.n]
    shares = [rate.value or 0 for _, rate in points]
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": name,
        "x": [f"{time:%Y-%m-%d %H:%M:%S}" for time, _ in points],
        "y": shares,
        "line": {"color": colour, "width": 1.25},
        "marker": {"color": colour, "symbol": symbol, "size": 8},
        "error_y": error_bars(shares, [rate.ci for _, rate in points], colour),
        "hovertext": [f"{name}<br>{phrases.format_rate(rate)}" for _, rate in points],
        "hoverinfo": "text",
        "cliponaxis": False,
    }
