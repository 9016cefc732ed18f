"""Each version's alerts and thresholds, for a list. It reads stored state in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from monitor.alerts.queries import concerns
from monitor.decisions.permits import Permit, ThresholdState, read_permits
from monitor.decisions.troubles import agents_alerts
from monitor.models.alerts import Alert
from monitor.models.ledger import Segment

# Worst first.
BADGES: dict[ThresholdState, tuple[str, str]] = {
    "held": ("On hold", "bad"),
    "lapsed": ("Lapsed", "bad"),
    "lost": ("Lost", "bad"),
    "inherited": ("On probation", "caution"),
    "not_earned": ("Not earned", "muted"),
    "certified": ("Certified", "good"),
}


@dataclass(frozen=True)
class VersionFacts:
    segment: Segment
    alerts: list[Alert]
    thresholds: list[Permit]

    @property
    def badges(self) -> list[tuple[str, str, int]]:
        """The label and tone of each state that its thresholds are in, and how many are, worst first."""
        states = [one.state for one in self.thresholds]
        return [(*badge, states.count(state)) for state, badge in BADGES.items() if state in states]


def read_versions(pooled: Segment, versions: Sequence[Segment], now: datetime) -> list[VersionFacts]:
    """Return the facts of some of a pooled segment's versions. An aggregate has each class's threshold."""
    classes = Segment.with_versions.classes().filter(
        agent=pooled.agent_id, agent_version__in=[one.agent_version for one in versions]
    )
    thresholds = defaultdict(list)
    for permit in read_permits(classes if pooled.is_whole else classes.filter(pooled=pooled), now):
        thresholds[permit.version].append(permit)
    alerts = agents_alerts(Segment.objects.filter(pk=pooled.pk))
    return [
        VersionFacts(one, [alert for alert in alerts if concerns(alert, one)], thresholds[one.agent_version])
        for one in versions
    ]
