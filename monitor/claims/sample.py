"""The review sample: which drawn claims wait, in what order, and whether reviewers keep up."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from django.db.models import BigIntegerField, Count, ExpressionWrapper, F, Q, QuerySet

from monitor.claims.policies import policies_for
from monitor.core.errors import BadInput
from monitor.core.times import MICROSECOND
from monitor.models.ledger import DRAWN, Claim, Segment, Status
from monitor.models.visibility import visible_segments

DAY = timedelta(days=1)
OFFERED_FOR = timedelta(days=30)
# Reviewers are behind when, of the claims drawn one to eight days ago, this many and this share wait.
BACKLOG_WINDOW = timedelta(days=7)
MIN_BACKLOG = 5
MAX_WAITING_SHARE = 0.2

# A complaint or the agent's own word is no review, so it takes no claim out of the queue.
UNREVIEWED = (Status.PENDING, Status.VOLUNTEERED)
# Negated, so that the database reads the small index of drawn claims and not that of every pending one.
WAITS = ~Q(status__in=[status for status in Status if status not in UNREVIEWED])
DAY_DRAWN = ExpressionWrapper(F("received_at") / (DAY // MICROSECOND), output_field=BigIntegerField())


def classes_in(segment: Segment | None) -> QuerySet[Segment]:
    """Return the classes that a queue covers: those of a segment or, with None, of every active agent."""
    classes = visible_segments().classes()
    if segment is None:
        return classes.filter(agent__archived_at=None)
    return (
        classes.filter(agent=segment.agent_id) if segment.is_whole else classes.filter(pk=segment.pooled_pk)
    )


def sampling_class_ids(segment: Segment | None) -> list[int]:
    """Return the ids of the classes whose policy draws a sample. It reads no claim."""
    policies = policies_for(classes_in(segment).only("agent", "class_name"))
    return [pk for pk, policy in policies.items() if policy.samples]


def sampled_classes(segment: Segment | None, now: datetime) -> list[Segment]:
    """Return the classes that draw a sample, or that have stopped but still have drawn claims waiting."""
    classes = list(classes_in(segment).select_related("agent"))
    ids = set(sampling_class_ids(segment))
    stopped = [one.pk for one in classes if one.pk not in ids]
    ids.update(waiting(stopped, now).order_by().values_list("segment", flat=True).distinct())
    return [one for one in classes if one.pk in ids]


def waiting(segment_ids: Collection[int], now: datetime, after: int | None = None) -> QuerySet[Claim]:
    """Return the drawn claims that wait for a review, in the order to take them.

    Today's (UTC) come first, then yesterday's, and so on. Within a day the order is that of the draw's own
    random number, so wherever reviewers stop, what they reached is a random sample. The day is that of
    arrival, which a sender cannot choose. `after` is the id of a claim to continue from.
    """
    claims = _drawn(segment_ids, now - OFFERED_FOR).filter(WAITS).annotate(day=DAY_DRAWN)
    if after:
        places = Claim.objects.filter(DRAWN, segment__in=segment_ids, pk=after)
        if not (place := places.values_list(DAY_DRAWN, "sample_rank").first()):
            raise BadInput("`after` is not a claim of this sample. Start again without it.")
        day, rank = place
        later_that_day = Q(sample_rank__gt=rank) | Q(sample_rank=rank, pk__gt=after)
        claims = claims.filter(Q(day__lt=day) | Q(later_that_day, day=day))
    return claims.order_by("-day", "sample_rank", "pk")


def _drawn(segment_ids: Collection[int], since: datetime) -> QuerySet[Claim]:
    return Claim.objects.filter(DRAWN, segment__in=segment_ids, received_at__gte=since)


class BlindClaim(NamedTuple):
    """All that a reviewer is shown of a claim.

    Whatever else it holds could give the confidence away or sway the review: the action, tags, signals, a
    check before release, a second view, a complaint.
    """

    id: str
    claimed_at: datetime
    text: str
    url: str
    case_id: str | None
    # The main view, or else the best candidate.
    answer: str | None

    @classmethod
    def of(cls, claim: Claim) -> Self:
        answers = [*(claim.views or {}).values(), *(claim.candidates or []), None]
        return cls(claim.external_id, claim.claimed_at, claim.text, claim.url, claim.case_id, answers[0])


@dataclass(frozen=True)
class Progress:
    """How many of the claims drawn today (UTC) have been reviewed, and how many wait from earlier days."""

    drawn: int
    reviewed: int
    earlier: int

    @property
    def waiting(self) -> int:
        return self.drawn - self.reviewed + self.earlier


def progress(segment_ids: Collection[int], now: datetime) -> Progress:
    today = Q(received_at__gte=now.replace(hour=0, minute=0, second=0, microsecond=0))
    counts = _drawn(segment_ids, now - OFFERED_FOR).aggregate(
        drawn=Count("pk", filter=today),
        reviewed=Count("pk", filter=today & ~WAITS),
        earlier=Count("pk", filter=~today & WAITS),
    )
    return Progress(**counts)


@dataclass(frozen=True)
class Backlog:
    """A week's drawn claims that reviewers have had over a day for, and how many of those still wait."""

    drawn: int
    waiting: int
    # The one class that the figures are of, where the classes together keep up but it does not.
    lagging_class: str = ""

    @property
    def is_behind(self) -> bool:
        return self.waiting >= MIN_BACKLOG and self.waiting > MAX_WAITING_SHARE * self.drawn

    @property
    def sentence(self) -> str:
        """Say how far behind reviewers are, and what to do. Empty if they keep up."""
        if not self.is_behind:
            return ""
        where = f" on {self.lagging_class}" if self.lagging_class else ""
        return (
            f"Reviewers are behind{where}: {self.waiting:,} of the {self.drawn:,} claims drawn in the past "
            "week are still waiting after a day. "
            "Problems take longer to show until they catch up, or the policy draws fewer."
        )


def backlog(segment_ids: Collection[int], now: datetime) -> Backlog:
    """Return the backlog of these classes together, or of the worst one if the rest would hide it."""
    due = _drawn(segment_ids, now - DAY - BACKLOG_WINDOW).filter(received_at__lt=now - DAY)
    counts = due.values_list("segment").annotate(drawn=Count("pk"), waiting=Count("pk", filter=WAITS))
    by_class = {pk: Backlog(drawn, waits) for pk, drawn, waits in counts}
    total = Backlog(
        sum(one.drawn for one in by_class.values()), sum(one.waiting for one in by_class.values())
    )
    behind = [(one.waiting, pk) for pk, one in by_class.items() if one.is_behind]
    if total.is_behind or not behind:
        return total
    waits, worst = max(behind)
    return Backlog(by_class[worst].drawn, waits, str(Segment.objects.select_related("agent").get(pk=worst)))
