"""Formats a comparison as text for a terminal."""

import textwrap
from collections.abc import Sequence

from ingest.files.phrasing import printable
from ingest.offline.terminal import WIDTH, format_table
from monitor.reporting import comparison_words as words
from monitor.reporting.comparison_shape import ChangedCase, ComparisonReport

CASE_HEADINGS = ["Case", "Class", "Baseline", "Candidate", ""]
SHOWN_CASES = 10
SHOWN_CLASSES = 20
SHOWN_CHARS = 40


def format_comparison(report: ComparisonReport) -> str:
    blocks = [
        textwrap.fill(printable(report["summary"]), WIDTH, break_on_hyphens=False),
        "\n".join(textwrap.fill(printable(note), WIDTH, break_on_hyphens=False) for note in report["notes"]),
        _measures(report),
        _classes(report),
        _cases("Broke", report["broke"], report["broken_cases"]),
        _cases("Fixed", report["fixed"], report["fixed_cases"]),
    ]
    return "\n\n".join(filter(None, blocks))


def _measures(report: ComparisonReport) -> str:
    rows = []
    for row in words.measure_rows(report):
        rows.append([row.name, row.baseline, row.candidate, row.change])
        rows.append(["  95% interval", row.baseline_detail, row.candidate_detail, row.interval])
    return format_table(["", "Baseline", "Candidate", "Change"], rows) if rows else ""


def _classes(report: ComparisonReport) -> str:
    rows = [
        [
            row.name[:SHOWN_CHARS],
            row.size,
            f"{row.hold_rate} ({row.hold_rate_interval})",
            f"{row.brier} ({row.brier_interval})",
            row.verdict,
        ]
        for row in words.class_rows(report)[:SHOWN_CLASSES]
    ]
    more = (
        f"\n  --json lists {len(report['classes']):,} classes." if len(report["classes"]) > len(rows) else ""
    )
    return format_table(["Class", "Cases", "Hold rate", "Brier", "Verdict"], rows) + more if rows else ""


def _cases(title: str, total: int, cases: Sequence[ChangedCase]) -> str:
    rows = [
        [
            case["case"][:SHOWN_CHARS],
            case["class"][:SHOWN_CHARS],
            words.claim(case["baseline"]),
            words.claim(case["candidate"]),
            case["text"][:SHOWN_CHARS],
        ]
        for case in cases[:SHOWN_CASES]
    ]
    heading = f"{title}: {len(rows)} of {total:,}, the most confident failures first"
    return f"{heading}\n{format_table(CASE_HEADINGS, rows)}" if rows else ""
