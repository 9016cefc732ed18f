"""Formats reports as text for a terminal. The HTML page uses the same sentences and rows."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.cells import cell_len

from ingest.files.phrasing import printable
from monitor.reporting import phrases
from monitor.reporting.selection import CAUSE_UNKNOWN
from monitor.reporting.shape import Report, Score
from monitor.reporting.summary import unscored_counts

WIDTH = 100
BIN_HEADINGS = ["Stated", "n", "Mean confidence", "Held", "95% interval", ""]
CLASS_HEADINGS = ["Class", "n", "Mean confidence", "Held", "95% interval", "Verdict"]


def by_agent(reports: Sequence[Report]) -> Iterator[tuple[Report, list[Report]]]:
    """Yield each agent's aggregate with its classes. A single class is left out, as it says the same."""
    for _, group in groupby(reports, lambda report: (report["agent"], report.get("version"))):
        aggregate, *classes = group
        yield aggregate, classes if len(classes) > 1 else []


def needs_attention(report: Report) -> bool:
    return report["ordering"]["verdict"] in ("inverted", "suspected") or report["drift"]["verdict"] == "worse"


def title(report: Report) -> str:
    name = report["agent"] if report["class"] is None else f"{report['agent']} / {report['class']}"
    return f"{name}, version {report['version']}" if "version" in report else name


def findings(report: Report) -> list[str]:
    drifts = report["drift"]["verdict"] in ("worse", "better")
    words = ", ".join(f"{word} {phrases.confidence(value)}" for word, value in report["words"].items())
    return [
        report["summary"],
        *([f"{report['checking']['summary']} {CAUSE_UNKNOWN}"] if "checking" in report else []),
        *([report["drift"]["summary"]] if drifts else []),
        *([f"Words were taken as {words}."] if words else []),
    ]


def format_counts(report: Report) -> str:
    counts = report["counts"]
    parts = [f"{counts['resolved']:,} resolved", *unscored_counts(counts)]
    return f"{phrases.count(counts['claims'], 'claim')}: {', '.join(parts)}"


def scores(report: Report) -> dict[str, tuple[str, str]]:
    """Return each headline score's value, and its interval or the reason it has none."""
    found = report["scores"]
    return {"Brier": _score(found["brier"]), "ECE": _score(found["ece"]), "AUROC": _score(found["auroc"])}


def bin_rows(report: Report) -> list[list[str]]:
    return [
        [
            one["label"],
            *_rate(one["n"], one["mean_confidence"], one["hold_rate"], one["ci"]),
            "inverted" if one["inverted"] else "",
        ]
        for one in report["bins"]
        if one["n"]
    ]


def summary_row(name: str, report: Report) -> list[str]:
    rate = _rate(
        report["counts"]["resolved"], report["mean_confidence"], report["hold_rate"], report["hold_rate_ci"]
    )
    return [name, *rate, report["headline"]]


def format_reports(reports: Sequence[Report]) -> str:
    blocks = []
    for aggregate, classes in by_agent(reports):
        blocks.append(_block(aggregate))
        if classes:
            blocks.append(
                format_table(CLASS_HEADINGS, [summary_row(each["class"] or "", each) for each in classes])
            )
        blocks += [_block(each) for each in classes if needs_attention(each)]
    return "\n\n".join(blocks)


def _block(report: Report) -> str:
    lines = [printable(f"{title(report)}: {report['headline']}")]
    figures = [
        f"{name} {value}{f' ({note})' if note else ''}" for name, (value, note) in scores(report).items()
    ]
    paragraphs = [" ".join(findings(report)), f"{format_counts(report)}."]
    paragraphs += [", ".join(figures) + "."] if report["counts"]["resolved"] else []
    for paragraph in paragraphs:
        lines += textwrap.wrap(printable(paragraph), WIDTH, initial_indent="  ", subsequent_indent="  ")
    if rows := bin_rows(report):
        lines += ["", format_table(BIN_HEADINGS, rows)]
    return "\n".join(lines)


def format_table(headings: list[str], rows: list[list[str]]) -> str:
    """Align a table: the first and last columns to the left, and the figures between to the right."""
    table = [[printable(cell) for cell in row] for row in [headings, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    lines = []
    for row in table:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        figures = [gap + cell for gap, cell in zip(gaps[1:-1], row[1:-1], strict=True)]
        lines.append("  ".join(["", row[0] + gaps[0], *figures, row[-1]]).rstrip())
    return "\n".join(lines)


def _rate(n: int, confidence: float | None, held: float | None, ci: list[float] | None) -> list[str]:
    if confidence is None or held is None or ci is None:
        return [f"{n:,}", "", "", ""]
    return [f"{n:,}", f"{confidence:.3f}", phrases.percent(held), phrases.interval(ci)]


def _score(score: Score) -> tuple[str, str]:
    if score["value"] is None:
        return "none", (score["reason"] or "").removesuffix(".")
    return f"{score['value']:.3f}", " to ".join(f"{end:.3f}" for end in score["ci"] or [])
