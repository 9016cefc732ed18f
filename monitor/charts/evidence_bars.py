"""An alert's evidence as rows of bars, for an email to draw with table cells or with characters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from monitor.reporting import phrases

TEXT_BAR_CHARS = 20


@dataclass(frozen=True)
class Row:
    label: str
    stated: float
    held: float
    n: int
    mark: str = ""

    @property
    def rate(self) -> str:
        return phrases.rate(self.held, self.n)

    @property
    def stated_percent(self) -> str:
        return phrases.percent(self.stated)

    @property
    def stated_width(self) -> int:
        return round(self.stated * 100)

    @property
    def held_width(self) -> int:
        return round(self.held / self.n * 100)

    @property
    def text_bar(self) -> str:
        return ("#" * round(self.held / self.n * TEXT_BAR_CHARS)).ljust(TEXT_BAR_CHARS, ".")


def diagram_rows(evidence: Mapping[str, Any]) -> list[Row]:
    if "before" in evidence:
        return [Row("Before", **evidence["before"]), Row("Since", **evidence["since"], mark="changed")]
    if "bins" not in evidence:
        return []
    mark = "possibly inverted" if evidence["finding"]["severity"] == "notice" else "inverted"
    return [
        Row(one["label"], one["mean_confidence"], one["held"], one["n"], mark if one["inverted"] else "")
        for one in evidence["bins"]
    ]
