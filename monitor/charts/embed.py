"""Embeds a figure in HTML, for charts.js to draw."""

import json
from html import escape

from monitor.charts.figure import Figure

# Space is reserved for figures of this height or more while plotly.js loads, so the page does not jump.
TALL = 400


def chart_html(figure: Figure, label: str) -> str:
    # With no "<" left in it, nothing in the JSON can end its script element.
    data = json.dumps(figure, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
    size = " tall" if figure["layout"].get("height", 0) >= TALL else ""
    return (
        f'<figure class="chart{size}" aria-label="{escape(label)}"><div class="plot"></div>'
        f'<script type="application/json">{data}</script></figure>'
    )
