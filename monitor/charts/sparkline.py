"""Small SVG charts, for lists too long for a Plotly figure in each row. They contain no user text."""

from collections.abc import Iterable, Sequence

from monitor.charts.dots import dots_of, dots_on_line
from monitor.reporting.shape import Bin

WIDTH, HEIGHT, INSET = 76, 44, 5
BAR_WIDTH = 160


def small_curve(bins: Iterable[Bin]) -> str:
    """Draw a reliability curve. Both axes always run from 0 to 1, so that rows can be compared."""
    dots = dots_on_line(dots_of(bins))
    points = [_point(dot.confidence, dot.hold_rate) for dot in dots]
    band = [_point(dot.confidence, dot.ci[1]) for dot in dots]
    band += [_point(dot.confidence, dot.ci[0]) for dot in reversed(dots)]
    inverted = [point for point, dot in zip(points, dots, strict=True) if dot.bin["inverted"]]
    paths = {
        "band": _polyline(band),
        "guide": _polyline([_point(0, 0), _point(1, 1)]),
        "line": _polyline(points),
        "dots": "".join(f"M{point}h0" for point in points if point not in inverted),
        "inverted": "".join(f"M{point}m0-4 4 4-4 4-4-4z" for point in inverted),
    }
    background = f'<rect class="ground" width="{WIDTH}" height="{HEIGHT}" rx="5"/>'
    return _svg("small-curve", WIDTH, HEIGHT, background + _paths(paths))


def interval_bar(value: float, ci: Sequence[float], stated: float | None = None) -> str:
    """Draw a rate and its interval on a scale from 0 to 1, with a tick at the stated confidence."""
    paths = {
        "guide": f"M0 7H{BAR_WIDTH}",
        "stated": "" if stated is None else f"M{stated * BAR_WIDTH:.1f} 1v12",
        "line": f"M{ci[0] * BAR_WIDTH:.1f} 7H{ci[1] * BAR_WIDTH:.1f}",
        "dots": f"M{value * BAR_WIDTH:.1f} 7h0",
    }
    return _svg("interval-bar", BAR_WIDTH, 14, _paths(paths))


def _point(x: float, y: float) -> str:
    return f"{INSET + x * (WIDTH - 2 * INSET):.1f} {HEIGHT - INSET - y * (HEIGHT - 2 * INSET):.1f}"


def _polyline(points: Sequence[str]) -> str:
    return "M" + "L".join(points) if points else ""


def _paths(paths: dict[str, str]) -> str:
    return "".join(f'<path class="{name}" d="{path}"/>' for name, path in paths.items() if path)


def _svg(name: str, width: int, height: int, content: str) -> str:
    # Hidden from screen readers: the row that holds it gives the same finding in words.
    return f'<svg class="{name}" width="{width}" height="{height}" aria-hidden="true">{content}</svg>'
