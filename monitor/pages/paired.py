"""Lays out a comparison for templates/compare/paired.html."""

from typing import Any

from monitor.core.links import agent_url
from monitor.models.ledger import Segment
from monitor.reporting import comparison_words as words
from monitor.reporting.comparison_shape import ChangedCase, ComparisonReport

TONES = {"better": "good", "equivalent": "good", "worse": "bad", "mixed": "bad", "inconclusive": "muted"}


def comparison_view(result: ComparisonReport, baseline: Segment, candidate: Segment) -> dict[str, Any]:
    def with_links(case: ChangedCase) -> tuple[ChangedCase, list[tuple[str, str]]]:
        sides = (baseline, case["baseline"]), (candidate, case["candidate"])
        return case, [
            (words.claim(one), agent_url("claims", side.agent.name, id=one["id"])) for side, one in sides
        ]

    return {
        "tone": TONES[result["verdict"]],
        "measures": words.measure_rows(result),
        "classes": [(row, TONES.get(row.verdict, "muted")) for row in words.class_rows(result)],
        "cases": [
            ("Broke", result["broke"], [with_links(case) for case in result["broken_cases"]]),
            ("Fixed", result["fixed"], [with_links(case) for case in result["fixed_cases"]]),
        ],
    }
