"""An alert's evidence as rows of bars, for an email to draw with table cells or with characters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from monitor.reporting import phrases
from monitor.reporting.figures import read_rate
from monitor.stats.rates import Rate

TEXT_BAR_CHARS = 20


@dataclass(frozen=True)
class EvidenceBar:
    label: str
    stated: float
    held: Rate
    mark: str = ""

    @property
    def rate(self) -> str:
        return phrases.format_rate(self.held)

    @property
    def stated_percent(self) -> str:
        return phrases.percent(self.stated)

    @property
    def stated_width(self) -> int:
        return round(self.stated * 100)

    @property
    def held_width(self) -> int:
        return round((self.held.value or 0) * 100)

    @property
    def text_bar(self) -> str:
        return ("#" * round((self.held.value or 0) * TEXT_BAR_CHARS)).ljust(TEXT_BAR_CHARS, ".")


def evidence_bars(evidence: Mapping[str, Any]) -> list[EvidenceBar]:
    """Return a bar for each bin of an inversion, for the two sides of a drift, or for answered claims."""
    if "before" in evidence:
        at = f", at {evidence['dropped']['label']}" if "dropped" in evidence else ""
        is_slow = evidence.get("finding", {}).get("change", {}).get("slide")
        before, since = ("First half", "Second half") if is_slow else (f"Before{at}", f"Since{at}")
        periods = [(before, evidence["before"], ""), (since, evidence["since"], "changed")]
        return [
            EvidenceBar(
                label,
                one["stated"],
                Rate.weighted(one["held"] / one["n"], one["n"], one.get("n_effective", one["n"])),
                mark,
            )
            for label, one, mark in periods
        ]
    if answered := evidence.get("answered"):
        return [EvidenceBar("Answered", answered["stated"], Rate(**answered["held"]), "over budget")]
    if "bins" not in evidence:
        return []
    mark = "possibly inverted" if evidence["finding"]["severity"] == "notice" else "inverted"
    return [
        EvidenceBar(one["label"], one["mean_confidence"], read_rate(one), mark if one["inverted"] else "")
        for one in evidence["bins"]
    ]
