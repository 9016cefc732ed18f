"""The chart of how often each confidence is stated."""

from monitor.charts.figure import BAR, SURFACE, Figure, axis, figure
from monitor.reporting import phrases
from monitor.reporting.shape import Report


def confidence_histogram(report: Report) -> Figure:
    bars = [bar for bar in report["histogram"] if bar["n"]]
    is_weighted = any("stands_for" in bar for bar in bars)
    heights = [bar.get("stands_for", bar["n"]) for bar in bars]
    trace = {
        "type": "bar",
        "name": "Claims",
        "x": [(bar["low"] + bar["high"]) / 2 for bar in bars],
        "y": heights,
        "width": [bar["high"] - bar["low"] for bar in bars],
        "marker": {"color": BAR, "line": {"color": SURFACE, "width": 0.5}},
        "hovertext": [
            f"{'About ' * is_weighted}{phrases.count(n, 'claim')} at "
            f"{phrases.confidence_range(bar['low'], bar['high'])}"
            for bar, n in zip(bars, heights, strict=True)
        ],
        "hoverinfo": "text",
    }
    # Left to itself, a short axis gets ticks at half a claim.
    ticks = {"dtick": 1} if all(n < 6 for n in heights) else {"nticks": 6}
    return figure(
        [trace],
        height=280,
        x=axis("Stated confidence", tickformat=".2f", showgrid=False),
        y=axis("Claims, estimated" if is_weighted else "Resolved claims", tickformat=",d") | ticks,
    )
