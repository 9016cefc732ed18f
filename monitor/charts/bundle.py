"""plotly.js, from the installed plotly package."""

import re
from importlib.metadata import distribution
from pathlib import Path

# On loading, the bundle adds a style sheet for maps unless an element with its id exists.
_MAP_STYLE_ID = re.compile(r'getElementById\("([0-9a-f]{64})"\)')


def plotly_version() -> str:
    return distribution("plotly").version


def plotly_js() -> str:
    """The bundle, told that its map styles are there already: the security policy would refuse them."""
    path = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    bundle = Path(str(path)).read_text(encoding="utf-8")
    stand_ins = "".join(
        f'document.head.appendChild(document.createElement("template")).id="{style_id}";'
        for style_id in _MAP_STYLE_ID.findall(bundle)
    )
    return f"{stand_ins}\n{bundle}"
