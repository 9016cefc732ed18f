"""Renders reports, or a comparison, as a self-contained page, with the dashboard's charts and styles."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from ingest.offline import comparison_text, terminal
from monitor.charts.bundle import plotly_js
from monitor.charts.embed import chart_html
from monitor.charts.histogram import confidence_histogram
from monitor.charts.reliability import compared_curves, reliability_diagram
from monitor.charts.sparkline import small_curve
from monitor.charts.trend import gap_over_time
from monitor.reporting.comparison_shape import ComparisonReport
from monitor.reporting.shape import Bin, Report

Curves = Sequence[tuple[str, Sequence[Bin]]]

# People share the page, so it must not be able to make any request.
POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
# Drawing is slow, so beyond this many the page has tables alone.
MAX_CHARTED = 60
PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{name} · Calibsite</title>
<link rel="icon" href="data:,">
<style>{style}</style>
</head>
<body>
<main>
<header class="page-head"><div><p class="eyebrow">Calibsite report</p><h1>{name}</h1></div></header>
{content}
<section class="card"><h2>How it was read</h2><p class="prewrap small">{reading}</p></section>
</main>
<footer class="foot"><span>Times are in UTC. Intervals are 95%.</span></footer>
<script>{plotly}</script>
<script>{charts}</script>
</body>
</html>
"""


def render_page(name: str, reports: Sequence[Report], reading: Iterable[str]) -> str:
    shown = [each for aggregate, classes in terminal.by_agent(reports) for each in (aggregate, *classes)]
    # What needs attention is drawn first, then agents' aggregates, then classes.
    ranked = sorted(shown, key=lambda each: (not terminal.needs_attention(each), each["class"] is not None))
    drawn = {id(each) for each in ranked[:MAX_CHARTED]}
    sections = [_section(place, each, id(each) in drawn) for place, each in enumerate(shown)]
    return _page(name, [_contents(shown), *sections] if len(shown) > 1 else sections, reading)


def render_comparison(report: ComparisonReport, curves: Curves, reading: Iterable[str]) -> str:
    def table(headings: list[str], rows: list[list[str]]) -> str:
        return _table(headings, [_row(list(map(escape, row)), False) for row in rows]) if rows else ""

    drawn = [(name, bins) for name, bins in curves if any(each["n"] for each in bins)]
    diagram = chart_html(compared_curves(drawn), "Reliability diagrams of both") if drawn else ""
    measures = table(comparison_text.MEASURE_HEADINGS, comparison_text.measure_rows(report))
    parts = [
        f'<p class="finding">{escape(report["summary"])}</p>',
        *(f'<p class="muted">{escape(note)}</p>' for note in report["notes"]),
        diagram,
        measures,
        table(comparison_text.CLASS_HEADINGS, comparison_text.class_rows(report)),
        *(
            f"<h3>{heading}</h3>{table(comparison_text.CASE_HEADINGS, rows)}"
            for heading, rows in comparison_text.changed_cases(report).items()
        ),
    ]
    name = f"{report['candidate']['name']} against {report['baseline']['name']}"
    return _page(name, [f'<section class="card stack">{"".join(parts)}</section>'], reading)


def _page(name: str, sections: list[str], reading: Iterable[str]) -> str:
    static = files("monitor") / "static" / "monitor"
    return PAGE.format(
        policy=POLICY,
        name=escape(name),
        content="\n".join(sections),
        reading=escape("\n".join(reading)),
        style=(static / "site.css").read_text(encoding="utf-8"),
        plotly=plotly_js().replace("</script", "<\\/script"),
        charts=(static / "charts.js").read_text(encoding="utf-8"),
    )


def _contents(reports: Sequence[Report]) -> str:
    rows = []
    for place, report in sorted(enumerate(reports), key=lambda pair: not terminal.needs_attention(pair[1])):
        name, *cells = map(escape, terminal.summary_row(terminal.title(report), report))
        cells[-1] = f"<b>{cells[-1]}</b>"
        link = f'<a href="#report-{place}">{name}</a>'
        rows.append(_row([link, *cells], terminal.needs_attention(report), small_curve(report["bins"])))
    headings = ["Agent and class", *terminal.CLASS_HEADINGS[1:]]
    return f'<section class="card"><h2>Verdicts</h2>{_table(headings, rows, "Curve")}</section>'


def _section(place: int, report: Report, drawn: bool) -> str:
    name = terminal.title(report)
    finding, *more = map(escape, terminal.findings(report))
    parts = [
        f"<h2>{escape(name)}: {escape(report['headline'])}</h2>",
        f'<p class="finding">{finding}</p>',
        f'<p class="muted">{" ".join([*more, escape(terminal.format_counts(report))])}.</p>',
    ]
    if report["counts"]["resolved"]:
        rows = [_row(list(map(escape, row)), bool(row[-1])) for row in terminal.bin_rows(report)]
        figures = "".join(
            f"<div><dt>{score}</dt><dd>{value}<small>{escape(note)}</small></dd></div>"
            for score, (value, note) in terminal.scores(report).items()
        )
        headings = [*terminal.BIN_HEADINGS[:-1], "Note"]
        numbers = f'<div class="stack">{_table(headings, rows)}<dl class="stats">{figures}</dl></div>'
        parts += _with_charts(report, name, numbers) if drawn else [numbers]
    return f'<section class="card stack" id="report-{place}">{"".join(parts)}</section>'


def _with_charts(report: Report, name: str, numbers: str) -> list[str]:
    diagram = chart_html(reliability_diagram(report), f"Reliability diagram of {name}")
    parts = [f'<div class="grid two">{diagram}{numbers}</div>']
    small_charts = {}
    if report["trend"]["periods"]:
        small_charts["The gap over time"] = gap_over_time(report)
    if report["class"] is None:
        small_charts["Stated confidence"] = confidence_histogram(report)
    charts = "".join(
        f"<div><h3>{heading}</h3>{chart_html(figure, f'{heading}, for {name}')}</div>"
        for heading, figure in small_charts.items()
    )
    return [*parts, f'<div class="grid two">{charts}</div>'] if charts else parts


def _row(cells: list[str], flagged: bool, *extra: str) -> str:
    """Render a table row. The cells must already be escaped."""
    first, *figures, last = cells
    markup = [f'<th scope="row">{first}</th>', *(f'<td class="num">{cell}</td>' for cell in figures)]
    markup += [f"<td>{cell}</td>" for cell in (last, *extra)]
    opening = '<tr class="flagged">' if flagged else "<tr>"
    return f"{opening}{''.join(markup)}</tr>"


def _table(headings: list[str], rows: list[str], *extra: str) -> str:
    first, *figures, last = headings
    head = [f"<th>{first}</th>", *(f'<th class="num">{each}</th>' for each in figures)]
    head += [f"<th>{each}</th>" for each in (last, *extra)]
    return (
        f'<div class="table-wrap" tabindex="0"><table><thead><tr>{"".join(head)}</tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table></div>"
    )
