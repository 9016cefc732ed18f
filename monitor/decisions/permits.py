"""What agents may do alone, for lists: as of their last checks, and in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Coalesce

from monitor.claims.freshness import TOLERATED_LAG
from monitor.claims.policy_history import read_holds
from monitor.db import heartbeats
from monitor.decisions.coverage import RECENT_CASES
from monitor.decisions.troubles import PROBATION, latest_period, with_threshold_status
from monitor.models.decisions import ThresholdStatus
from monitor.models.ledger import Segment
from monitor.reporting import phrases
from monitor.stats.level import FEWEST_OUTCOMES
from monitor.stats.rates import Rate

ThresholdState = Literal["held", "lapsed", "lost", "inherited", "not_earned", "certified"]
# Why nothing is answered, the most pressing first.
REFUSALS = {"held": "on hold", "lapsed": "lapsed", "lost": "withdrawn", "not_earned": "not earned yet"}
PAUSED = "paused until its checks catch up"


@dataclass(frozen=True)
class Permit:
    """One segment's threshold and gate, at its policy's budget.

    Attributes:
        threshold: None unless it is in force.
        is_stale: Its checks are failing or late, so decisions fail closed.
        cases, covered: Its latest cases, and how many of them it would answer.
        error: How often its latest checked answers were wrong or, with `error_is_certified`, those that
            certified its threshold.
    """

    agent_name: str
    class_name: str | None
    version: str | None
    state: ThresholdState
    threshold: float | None
    max_error: float | None
    is_eligible: bool
    is_stale: bool
    claims: int
    cases: int
    covered: int
    error: Rate | None
    error_is_certified: bool


def read_permits(segments: QuerySet[Segment], now: datetime) -> list[Permit]:
    overdue = Q(stale_since__lt=now - TOLERATED_LAG) | Q(revisit_at__lt=now - TOLERATED_LAG)
    rows = with_threshold_status(segments).values(
        "agent__name",
        "class_name",
        "agent_version",
        "status",
        answers=latest_period("answering"),
        threshold=latest_period("threshold"),
        max_error=latest_period("max_error"),
        has_earned=F("decision_state__was_certified"),
        is_void=F("decision_state__void"),
        eligible=F("decision_state__eligible"),
        is_stale=overdue | ~Q(failure=""),
        volume=F("snapshot__claims"),
        cases=F("decision_state__recent_cases"),
        covered=F("decision_state__recent_covered"),
        # A class's error is kept over all its versions.
        gauges=Coalesce("pooled__snapshot__gauges", "snapshot__gauges"),
        certified_error=F("snapshot__recent__certified_error"),
    )
    holds, permits = read_holds(), []
    for row in rows.order_by("class_name", "pk"):
        place = row["agent__name"], row["class_name"]
        state = "held" if any(hold.covers(*place) for hold in holds) else _state(row)
        answers, claims = state in ("certified", "inherited"), row["volume"] or 0
        permits.append(
            Permit(
                *place,
                row["agent_version"],
                state,
                row["threshold"] if answers else None,
                row["max_error"],
                bool(row["eligible"]) and not row["is_void"] and state != "held",
                bool(row["is_stale"]),
                claims,
                row["cases"] or min(claims, RECENT_CASES),
                row["covered"] if answers else 0,
                *_error(row["gauges"] or {}, row["certified_error"] if answers else None),
            )
        )
    return permits


def _state(row: dict[str, Any]) -> ThresholdState:
    if row["answers"] and not row["is_void"]:
        return "inherited" if row["status"] == PROBATION else "certified"
    if row["status"] == ThresholdStatus.LAPSED:
        return "lapsed"
    return "lost" if row["has_earned"] or row["status"] == ThresholdStatus.LOST else "not_earned"


def _error(gauges: dict[str, Any], certified: dict[str, Any] | None) -> tuple[Rate | None, bool]:
    n = gauges.get("sampled_error_n", 0)
    if certified and n < FEWEST_OUTCOMES:
        return Rate(**certified | {"ci": tuple(certified["ci"])}), True
    if not n:
        return None, False
    ci = gauges["sampled_error_lower"], gauges["sampled_error_upper"]
    return Rate(gauges["sampled_error"], ci, n, n), False


def describe_permissions(answer_terms: str | None, merge_terms: str | None, subject: str = "It") -> str:
    """Say what an agent may do alone, given the terms of each permission. None is no permission."""
    answers, merges = f"answer alone {answer_terms}".strip(), f"merge alone {merge_terms}".strip()
    if answer_terms is not None:
        also = "but may not merge alone" if merge_terms is None else f"and may {merges}"
        return f"{subject} may {answers}, {also}."
    if merge_terms is not None:
        return f"{subject} may {merges}, but may not answer alone."
    return f"{subject} may neither answer nor merge alone."


@dataclass(frozen=True)
class Autonomy:
    """What an agent or class may do alone, over the versions that are in use.

    Attributes:
        thresholds: The permits of its classes.
        gates: Its own permits. An agent has a gate of its own, but no threshold.
        is_paused: No worker is running, so every decision fails closed.
    """

    thresholds: Sequence[Permit]
    gates: Sequence[Permit]
    is_paused: bool

    @property
    def answering(self) -> list[Permit]:
        return [one for one in self.thresholds if one.threshold is not None and self._is_current(one)]

    @property
    def merging(self) -> list[Permit]:
        return [one for one in self.gates if one.is_eligible and self._is_current(one)]

    @property
    def answer_terms(self) -> str:
        """Where it answers or, if nowhere, why not."""
        if answering := self.answering:
            levels = {one.threshold or 0 for one in answering}
            terms = [
                f"at {phrases.confidence(min(levels))} or more" * (len(levels) == 1),
                _where(answering, self.thresholds),
                "on probation" * any(one.state == "inherited" for one in answering),
            ]
            return ", ".join(filter(None, terms))
        states = {one.state for one in self.thresholds}
        if any(one.threshold is not None for one in self.thresholds):
            return PAUSED
        return next((words for state, words in REFUSALS.items() if state in states), REFUSALS["not_earned"])

    @property
    def merge_terms(self) -> str:
        """Where it merges. If only some of its classes may, which."""
        if self.merging:
            return _where(self.merging, self.gates)
        classes = [one for one in self.thresholds if one.is_eligible and self._is_current(one)]
        return f"only {_where(classes, self.thresholds) or 'by class'}" if classes else ""

    @property
    def sentence(self) -> str:
        return describe_permissions(
            self.answer_terms if self.answering else None,
            self.merge_terms if self.merging or self.merge_terms else None,
        )

    @property
    def share(self) -> Rate:
        """The share of its latest cases that it answers. Each class and version weighs as its claims do."""
        parts = [(one, one.claims / one.cases) for one in self.thresholds if one.claims and one.cases]
        return Rate.of_sums(
            sum(one.covered * weight for one, weight in parts if self._is_current(one)),
            sum(one.cases for one, _ in parts),
            sum(one.cases * weight for one, weight in parts),
            sum(one.cases * weight**2 for one, weight in parts),
        )

    @property
    def riskiest(self) -> Permit | None:
        """The one whose errors are most surely near its budget. An average would hide it."""

        uses = {
            one: (one.error.ci[0] / one.max_error, (one.error.value or 0) / one.max_error)
            for one in self.thresholds
            if one.error and one.max_error
        }
        return max(uses, key=uses.__getitem__, default=None)

    @property
    def error_tone(self) -> str:
        """The colour of its error, as a CSS class: bad only if it is surely over the budget."""
        if not ((one := self.riskiest) and one.error and one.max_error):
            return ""
        return (
            "bad" if one.error.ci[0] > one.max_error else "caution" * ((one.error.value or 0) > one.max_error)
        )

    @property
    def error_terms(self) -> str:
        if not ((one := self.riskiest) and one.max_error):
            return ""
        has_classes = len({each.class_name for each in self.thresholds}) > 1
        terms = [
            f"{'over its budget of' if self.error_tone else 'budget'} {phrases.exact_percent(one.max_error)}",
            f"in {phrases.shortened(str(one.class_name))}" * has_classes,
            "as certified" * one.error_is_certified,
        ]
        return ", ".join(filter(None, terms))

    def _is_current(self, permit: Permit) -> bool:
        return not (self.is_paused or permit.is_stale)


def _where(some: Sequence[Permit], every: Sequence[Permit]) -> str:
    classes, versions = ({getattr(one, name) for one in every} for name in ("class_name", "version"))
    if len(some) == 1 == len(classes):
        return "" if some[0].version is None else f"in version {phrases.shortened(some[0].version)}"
    things = "versions" if len(classes) == 1 else "classes" if len(versions) == 1 else "classes and versions"
    return f"in all {things}" if len(some) == len(every) else f"in {len(some):,} of {len(every):,} {things}"


def autonomy_of(segment: Segment, now: datetime) -> Autonomy | None:
    """Return what one segment may do alone. None if it is a retired version, or its agent is archived."""
    family = Segment.with_versions.filter(agent=segment.agent_id)
    family = family.filter(agent_version=segment.agent_version) if segment.pooled_id else family
    return autonomy_by_place(family, now).get((segment.agent.name, segment.class_name))


def autonomy_by_place(segments: QuerySet[Segment], now: datetime) -> dict[tuple[str, str | None], Autonomy]:
    """Key it by agent and class, where None is the whole agent. Versions stand for what pools them."""
    permits = read_permits(segments.filter(agent__archived_at=None, retired=False), now)
    is_paused = not heartbeats.workers(now).alive
    by_place: defaultdict[tuple[str, str | None], list[Permit]] = defaultdict(list)
    for one in permits:
        by_place[one.agent_name, one.class_name].append(one)
    in_use = {
        place: [one for one in own if one.version is not None] or own for place, own in by_place.items()
    }
    classes: defaultdict[str, list[Permit]] = defaultdict(list)
    for (agent, class_name), own in in_use.items():
        classes[agent] += own if class_name is not None else []
    return {
        (agent, class_name): Autonomy(classes[agent] if class_name is None else own, own, is_paused)
        for (agent, class_name), own in in_use.items()
    }
