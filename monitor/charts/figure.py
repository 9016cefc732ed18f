"""The layout and colours of all figures. Colours are CSS variables, which the browser resolves."""

from collections.abc import Sequence
from html import escape
from typing import Any

Figure = dict[str, Any]
Trace = dict[str, Any]

INK = "var(--ink)"
MUTED = "var(--muted)"
GRID = "var(--grid)"
GUIDE = "var(--line-strong)"
SURFACE = "var(--surface)"
BAR = "var(--bar)"
ACCENT = "var(--accent)"
ACCENT_SOFT = "var(--accent-soft)"
BAD = "var(--bad)"
GOOD = "var(--good)"
CAUTION = "var(--caution)"

_SYMBOLS = ("circle", "square", "triangle-up", "cross", "triangle-down", "x", "star")
_SERIES_COLOURS = 8


def series_style(index: int) -> tuple[str, str]:
    """Return a colour and a marker symbol. The two cycles differ in length, so 56 series get 56 pairs."""
    return f"var(--series-{index % _SERIES_COLOURS + 1})", _SYMBOLS[index % len(_SYMBOLS)]


def text(users_text: object) -> str:
    """Escape text for Plotly, which reads tags and entities in labels, and %{...} in hover templates."""
    return escape(str(users_text), quote=False).replace("%{", "%&#123;")


def axis(title: str = "", percent: bool = False, **plotly: Any) -> dict[str, Any]:
    return {
        "title": {"text": title, "standoff": 10, "font": {"size": 12}},
        "gridcolor": GRID,
        "zeroline": False,
        "automargin": True,
        "ticklabelstandoff": 4,
        **({"tickformat": ".1~%"} if percent else {}),
        **plotly,
    }


def error_bars(
    values: Sequence[float], cis: Sequence[Sequence[float]], colour: str = ACCENT
) -> dict[str, Any]:
    return {
        "type": "data",
        "symmetric": False,
        "array": [ci[1] - value for value, ci in zip(values, cis, strict=True)],
        "arrayminus": [value - ci[0] for value, ci in zip(values, cis, strict=True)],
        "color": colour,
        "thickness": 1.25,
        "width": 0,
    }


def figure(
    traces: Sequence[Trace],
    *,
    height: int = 320,
    x: dict[str, Any] | None = None,
    y: dict[str, Any] | None = None,
    legend: bool = False,
    **layout: Any,
) -> Figure:
    return {
        "data": list(traces),
        "layout": {
            "height": height,
            "xaxis": x or axis(),
            "yaxis": y or axis(),
            "margin": {"l": 8, "r": 12, "t": 24, "b": 8},
            "font": {"family": "var(--sans)", "size": 12, "color": MUTED},
            "paper_bgcolor": SURFACE,
            "plot_bgcolor": SURFACE,
            "showlegend": legend,
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
            "hovermode": "closest",
            "hoverlabel": {
                "bgcolor": SURFACE,
                "bordercolor": GUIDE,
                "align": "left",
                "font": {"family": "var(--sans)", "size": 12, "color": INK},
            },
            "modebar": {"bgcolor": SURFACE, "color": GUIDE, "activecolor": INK},
            "uirevision": "kept",  # keeps the reader's zoom when data changes
            **layout,
        },
    }
