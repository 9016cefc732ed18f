"""Formats a comparison as text for a terminal. The HTML page uses the same rows."""

import textwrap
from collections.abc import Sequence

from ingest.files.phrasing import printable
from ingest.offline.terminal import WIDTH, format_table
from monitor.reporting import comparison_words as words
from monitor.reporting.comparison_shape import ChangedCase, ComparisonReport

MEASURE_HEADINGS = ["", "Baseline", "Candidate", "Change"]
CLASS_HEADINGS = ["Class", "Cases", "Hold rate", "Brier", "Verdict"]
CASE_HEADINGS = ["Case", "Class", "Baseline", "Candidate", ""]
SHOWN_CASES = 10
SHOWN_CLASSES = 20
SHOWN_CHARS = 40


def format_comparison(report: ComparisonReport) -> str:
    measures = measure_rows(report)
    blocks = [
        textwrap.fill(printable(report["summary"]), WIDTH, break_on_hyphens=False),
        "\n".join(textwrap.fill(printable(note), WIDTH, break_on_hyphens=False) for note in report["notes"]),
        format_table(MEASURE_HEADINGS, measures) if measures else "",
        _classes(report),
        *(
            f"{heading}\n{format_table(CASE_HEADINGS, rows)}"
            for heading, rows in changed_cases(report).items()
        ),
    ]
    return "\n\n".join(filter(None, blocks))


def measure_rows(report: ComparisonReport) -> list[list[str]]:
    rows = []
    for row in words.measure_rows(report):
        rows.append([row.name, row.baseline, row.candidate, row.change])
        rows.append(["  95% interval", row.baseline_detail, row.candidate_detail, row.interval])
    return rows


def class_rows(report: ComparisonReport) -> list[list[str]]:
    return [
        [
            row.name[:SHOWN_CHARS],
            row.size,
            f"{row.hold_rate} ({row.hold_rate_interval})",
            f"{row.brier} ({row.brier_interval})",
            row.verdict,
        ]
        for row in words.class_rows(report)[:SHOWN_CLASSES]
    ]


def _classes(report: ComparisonReport) -> str:
    rows = class_rows(report)
    more = (
        f"\n  --json lists {len(report['classes']):,} classes." if len(report["classes"]) > len(rows) else ""
    )
    return format_table(CLASS_HEADINGS, rows) + more if rows else ""


def changed_cases(report: ComparisonReport) -> dict[str, list[list[str]]]:
    """Return the rows of the cases that broke and of those that were fixed, each under its heading."""
    kinds = [
        ("Broke", report["broke"], report["broken_cases"]),
        ("Fixed", report["fixed"], report["fixed_cases"]),
    ]
    return {
        f"{title}: {len(rows)} of {total:,}, the most confident failures first": rows
        for title, total, cases in kinds
        if (rows := _case_rows(cases))
    }


def _case_rows(cases: Sequence[ChangedCase]) -> list[list[str]]:
    return [
        [
            case["case"][:SHOWN_CHARS],
            case["class"][:SHOWN_CHARS],
            words.claim(case["baseline"]),
            words.claim(case["candidate"]),
            case["text"][:SHOWN_CHARS],
        ]
        for case in cases[:SHOWN_CASES]
    ]
