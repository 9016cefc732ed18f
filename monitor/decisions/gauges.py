"""Each agent's and class's figures as Prometheus gauges. A scrape reads stored state, and no claim."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import F

from monitor.alerts.budget import answered_error
from monitor.decisions.standing import Trust, read_rows
from monitor.decisions.troubles import latest_period
from monitor.models.ledger import Segment
from monitor.models.visibility import visible_segments
from monitor.reporting.shape import Report
from monitor.stats.rates import Rate

ESTIMATES = {
    "hold_rate": "Share of scored claims that held, over all time",
    "gap": "Mean confidence minus hold rate, over all time",
    "share_answered": "Share of recent cases that reach the threshold in force",
    "sampled_error": "Share wrong among the latest answered claims that were checked",
}
HELP = {
    **ESTIMATES,
    **{
        f"{name}_{end}": f"The {end} end of the 95% interval of {name}"
        for name in ESTIMATES
        for end in ("lower", "upper")
    },
    **{f"{name}_n": f"How many claims {name} rests on" for name in ESTIMATES},
    "threshold": "The confidence from which cases are answered. Absent while none are",
    "error_budget": "The share of answers that may be wrong",
    "gate_open": "1 while the agent may act without review, as of its last check",
    "standing": "1 for its group on the overview, and 0 for the others",
}


class Reading(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float


def figures_to_store(segment: Segment, report: Report) -> dict[str, float]:
    """Return the gauges that go with a report. They are stored apart, so that a scrape parses no report."""
    n, level = report["counts"]["resolved"], report["level"]
    figures = _estimate("hold_rate", report["hold_rate"], report["hold_rate_ci"], n)
    figures |= _estimate("gap", level["gap"], level["ci"], n)
    if not segment.is_whole and segment.agent_version is None:
        figures |= _rate("sampled_error", answered_error(segment))
    return figures


def read_gauges(now: datetime) -> Iterator[Reading]:
    """Yield the gauges of the project's watched agents. An agent's own have an empty class."""
    segments = visible_segments().filter(agent__synthetic=False, agent__archived_at=None)
    stored = segments.values(
        "pk",
        project=F("agent__project__name"),
        figures=F("snapshot__gauges"),
        cases=F("decision_state__recent_cases"),
        covered=F("decision_state__recent_covered"),
        eligible=F("decision_state__eligible"),
        void=F("decision_state__void"),
        **{column: latest_period(column) for column in ("threshold", "max_error", "answering")},
    )
    by_id: dict[int, Any] = {each["pk"]: each for each in stored}
    for row in (each for each in read_rows(segments, now) if each.id in by_id):
        state = by_id[row.id]
        labels = {"project": state["project"], "agent": row.agent_name, "class": row.class_name or ""}
        for name, value in ((state["figures"] or {}) | _decisions(state)).items():
            yield Reading(name, labels, value)
        for trust in Trust:
            yield Reading("standing", labels | {"standing": trust}, row.trust == trust)


def _decisions(state: dict[str, Any]) -> dict[str, float]:
    is_answering = state["answering"] and state["threshold"] is not None and not state["void"]
    figures = {"gate_open": float(bool(state["eligible"] and not state["void"]))}
    if state["max_error"] is not None:
        figures["error_budget"] = state["max_error"]
    if is_answering:
        figures["threshold"] = state["threshold"]
    return figures | _rate(
        "share_answered", Rate.of(state["covered"] if is_answering else 0, state["cases"] or 0)
    )


def _rate(name: str, rate: Rate) -> dict[str, float]:
    return _estimate(name, rate.value, rate.ci, rate.n)


def _estimate(name: str, value: float | None, ci: Any, n: int) -> dict[str, float]:
    """A figure that is not known has no gauge, since 0 would read as a result."""
    if value is None or ci is None:
        return {}
    return {name: value, f"{name}_lower": float(ci[0]), f"{name}_upper": float(ci[1]), f"{name}_n": n}
