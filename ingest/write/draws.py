"""Draws the review sample: each live claim gets a probability and a random number as it is stored."""

import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from django.db.models import Min

from ingest.schemas import Draw
from ingest.write.histories import Key
from monitor.claims.policies import Policy
from monitor.models.ledger import REVIEWABLE, Claim
from monitor.models.sampling import SampleDay
from monitor.stats.sampling import draw_probability, regime_of

VOLUME_DAYS = 7

# From the system, so that no caller can predict a draw from earlier ones.
random = secrets.SystemRandom()

# A new claim that could be reviewed: its key, its segment, its confidence, and whether it repeats a case.
Candidate = tuple[Key, int, float, bool]


def draw(candidates: Sequence[Candidate], policies: Mapping[int, Policy], now: datetime) -> dict[Key, Draw]:
    """Return a draw for each candidate, whose policy must sample. The agents must be locked."""
    by_segment = defaultdict(list)
    for candidate in candidates:
        by_segment[candidate[1]].append(candidate)
    draws: dict[Key, Draw] = {}
    for segment_id, claims in by_segment.items():
        draws |= _draw_in_segment(segment_id, claims, policies[segment_id], now)
    return draws


def _draw_in_segment(
    segment_id: int, claims: Sequence[Candidate], policy: Policy, now: datetime
) -> dict[Key, Draw]:
    # Claims under `review_below` are all reviewed and repeats never are, so neither uses up the quota.
    competing = {
        key for key, _, stated, is_repeat in claims if stated >= policy.review_below and not is_repeat
    }
    today, daily_claims = _count_day(segment_id, len(competing), policy, now)
    draws = {}
    for key, _, confidence, _ in claims:
        usual = policy.sample_rate
        if today:
            usual = draw_probability(policy.reviews_per_day, daily_claims, today.drawn)
        probability = 1.0 if confidence < policy.review_below else usual
        draws[key] = Draw(probability, random.random() / probability, regime_of(usual, policy.review_below))
        if today and key in competing:
            today.drawn += draws[key].rank < 1
    if today:
        today.save()
    return draws


def _count_day(segment_id: int, new: int, policy: Policy, now: datetime) -> tuple[SampleDay | None, float]:
    """Add new claims to today's count. Returns it, unsaved, with the mean number of claims a day."""
    if not policy.reviews_per_day:
        return None, 0
    latest = SampleDay.objects.filter(segment_id=segment_id).first()
    today = latest if latest and latest.day == now.date() else _begin_day(segment_id, latest, policy, now)
    today.claims += new
    # A class in its first day has only today to go by.
    return today, today.claims if today.usual_claims is None else today.usual_claims


def _begin_day(segment_id: int, latest: SampleDay | None, policy: Policy, now: datetime) -> SampleDay:
    """Count the last week's claims, once a day, so that no other write has to."""
    day, midnight = now.date(), now.replace(hour=0, minute=0, second=0, microsecond=0)
    week = timedelta(days=VOLUME_DAYS)
    live = Claim.objects.filter(
        segment_id=segment_id, load=None, status__in=REVIEWABLE, confidence__gte=policy.review_below
    )
    # The bound on `claimed_at` is for the index. A claim counts on the day that it arrived.
    recent = live.filter(claimed_at__gte=midnight - 2 * week, received_at__lt=midnight)
    first, count = (
        recent.aggregate(first=Min("received_at"))["first"],
        recent.filter(received_at__gte=midnight - week).count(),
    )
    if latest and latest.day >= day - week and latest.claims > count:
        # Most claims were dated too long ago for that to find, as in a replay. The last day's count has them.
        return SampleDay(segment_id=segment_id, day=day, usual_claims=latest.claims)
    days = min((day - first.date()).days, VOLUME_DAYS) if first else 0
    return SampleDay(segment_id=segment_id, day=day, usual_claims=count / days if count else None)
