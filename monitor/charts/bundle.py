"""Reads plotly.js from the installed plotly package."""

import re
from importlib.metadata import distribution
from pathlib import Path

# On loading, the bundle adds a style sheet for maps unless an element with its id exists.
_MAP_STYLE_ID = re.compile(r'getElementById\("([0-9a-f]{64})"\)')


def plotly_version() -> str:
    return distribution("plotly").version


def plotly_js() -> str:
    """Return plotly.js, patched to skip its inline map styles, which the security policy would block."""
    path = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    bundle = Path(str(path)).read_text(encoding="utf-8")
    placeholders = "".join(
        f'document.head.appendChild(document.createElement("template")).id="{style_id}";'
        for style_id in _MAP_STYLE_ID.findall(bundle)
    )
    return f"{placeholders}\n{bundle}"
