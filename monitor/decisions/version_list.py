"""Each version's alerts and thresholds, for a list. It reads stored state in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from django.db.models import F

from monitor.alerts.queries import concerns
from monitor.claims.policies import policies_for
from monitor.decisions.troubles import PROBATION, agents_alerts, latest_period, with_threshold_status
from monitor.models.alerts import Alert
from monitor.models.decisions import ThresholdStatus
from monitor.models.ledger import Segment

# Worst first.
ThresholdState = Literal["held", "lapsed", "lost", "inherited", "not_earned", "certified"]
BADGES: dict[ThresholdState, tuple[str, str]] = {
    "held": ("On hold", "bad"),
    "lapsed": ("Lapsed", "bad"),
    "lost": ("Lost", "bad"),
    "inherited": ("On probation", "caution"),
    "not_earned": ("Not earned", "muted"),
    "certified": ("Certified", "good"),
}


@dataclass(frozen=True)
class ClassThreshold:
    """One class's threshold at the policy's budget, as of its last refresh. None unless it answers."""

    class_name: str
    state: ThresholdState
    threshold: float | None
    max_error: float | None


@dataclass(frozen=True)
class VersionFacts:
    segment: Segment
    alerts: list[Alert]
    thresholds: list[ClassThreshold]

    @property
    def badges(self) -> list[tuple[str, str, int]]:
        """The label and tone of each state that its thresholds are in, and how many are, worst first."""
        states = [one.state for one in self.thresholds]
        return [(*badge, states.count(state)) for state, badge in BADGES.items() if state in states]


def read_versions(pooled: Segment, versions: Sequence[Segment]) -> list[VersionFacts]:
    """Return the facts of some of a pooled segment's versions. An aggregate has each class's threshold."""
    classes = Segment.with_versions.classes().filter(
        agent=pooled.agent_id, agent_version__in=[one.agent_version for one in versions]
    )
    rows = with_threshold_status(classes if pooled.is_whole else classes.filter(pooled=pooled)).annotate(
        answers=latest_period("answering"),
        threshold=latest_period("threshold"),
        max_error=latest_period("max_error"),
        has_earned=F("decision_state__was_certified"),
        is_void=F("decision_state__void"),
    )
    found = list(rows.order_by("class_name"))
    policies, thresholds = policies_for(found), defaultdict(list)
    for row in found:
        state = "held" if policies[row.pk].hold else _state(row)
        level = row.threshold if state in ("certified", "inherited") else None
        thresholds[row.agent_version].append(ClassThreshold(row.class_name, state, level, row.max_error))
    alerts = agents_alerts(Segment.objects.filter(pk=pooled.pk))
    return [
        VersionFacts(one, [alert for alert in alerts if concerns(alert, one)], thresholds[one.agent_version])
        for one in versions
    ]


def _state(row: Any) -> ThresholdState:
    if row.answers and not row.is_void:
        return "inherited" if row.status == PROBATION else "certified"
    if row.status == ThresholdStatus.LAPSED:
        return "lapsed"
    return "lost" if row.has_earned or row.status == ThresholdStatus.LOST else "not_earned"
