"""The chart of risk against coverage: how much each threshold accepts, and how much of that was wrong."""

from monitor.charts.figure import ACCENT, ACCENT_SOFT, CAUTION, GOOD, INK, Figure, Trace, axis, figure, text
from monitor.reporting import phrases
from monitor.stats.threshold import Cut, RiskCurve


def risk_against_coverage(curve: RiskCurve, max_error: float, certified: Cut | None) -> Figure:
    cuts, empirical = curve.cuts, curve.empirical(max_error)
    coverage = [cut.coverage for cut in cuts]
    lows, highs = zip(*(cut.error_rate.ci for cut in cuts), strict=True)
    band = {
        "x": coverage + coverage[::-1],
        "y": [*highs, *lows[::-1]],
        "mode": "lines",
        "fill": "toself",
        "fillcolor": ACCENT_SOFT,
        "line": {"width": 0 if len(cuts) > 1 else 6, "color": ACCENT_SOFT},
        "hoverinfo": "skip",
        "name": "95% interval",
    }
    budget = {
        "x": [0, 1],
        "y": [max_error, max_error],
        "mode": "lines",
        "line": {"color": INK, "dash": "dash", "width": 1},
        "hoverinfo": "skip",
        "name": f"Budget {phrases.exact_percent(max_error)}",
    }
    traces: list[Trace] = [
        band,
        budget,
        {**_points(cuts, "Thresholds", ACCENT, "circle", 5), "mode": "lines+markers"},
    ]
    if empirical:
        traces.append(_points([empirical], "Empirical (uncertified)", CAUTION, "diamond-open", 16))
    if certified:
        traces.append(_points([certified], "Certified", GOOD, "square", 11))
    # The interval of the few highest claims is wide, and would flatten the rest.
    top = min(1.15 * max(max_error, highs[-1], *(cut.error for cut in cuts if cut.coverage >= 0.05)), 1.02)
    return figure(
        traces,
        height=340,
        x=axis("Cases answered", percent=True, range=[0, 1.02]),
        y=axis("Answers that were wrong", percent=True, range=[-top / 40, top]),
        legend=True,
    )


def _points(cuts: list[Cut], name: str, colour: str, symbol: str, size: int) -> Trace:
    return {
        "x": [cut.coverage for cut in cuts],
        "y": [cut.error for cut in cuts],
        "mode": "markers",
        "name": name,
        "line": {"color": colour, "width": 1.5},
        "marker": {"color": colour, "symbol": symbol, "size": size},
        "hoverinfo": "text",
        "hovertext": [_hover_text(cut) for cut in cuts],
    }


def _hover_text(cut: Cut) -> str:
    lines = [
        f"Confidence {phrases.confidence(cut.threshold)} or more",
        f"answers {phrases.percent(cut.coverage)} of cases",
        f"wrong {phrases.format_rate(cut.error_rate)}",
    ]
    return "<br>".join(map(text, lines))
