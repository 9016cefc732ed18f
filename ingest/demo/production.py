"""A synthetic agent in production: it answers alone, a sample is reviewed, and a bad prompt stops it."""

from datetime import datetime, timedelta
from random import Random

from ingest.demo.stories import Row
from ingest.origin import Origin
from ingest.record import record_claims, record_outcomes
from ingest.schemas import ExportedClaim, OutcomeIn
from monitor import recompute
from monitor.claims.segments import find_segment
from monitor.core.values import parse_rows
from monitor.db import storage
from monitor.decisions.budget import evaluate_budget
from monitor.decisions.evidence import class_evidence
from monitor.decisions.overrides import set_override
from monitor.models.ledger import Agent, Segment
from monitor.models.visibility import visible
from monitor.stats.sampling import draw_probability, regime_of

NAME, CLASS = "demo/production", "support"
ORIGIN = Origin(sent_by="demo", bound_agent=NAME, synthetic=True)
EVAL_CLAIMS, CLAIMS_A_DAY, REVIEWS_PER_DAY = 600, 200, 40
DAYS, BAD_PROMPT_DAYS = 8, 3
# The share of wrong answers that a customer complains about.
COMPLAINTS = 0.25


def add(now: datetime) -> bool:
    """Play the agent's days one by one, as the workers would have seen them. False if it already exists."""
    if visible(Agent.objects).filter(name=NAME).exists():
        return False
    random, start = Random(9), now - timedelta(days=DAYS + 1)
    # One transaction, so that no worker refreshes it halfway with today's date.
    with storage.writing():
        evaluated = [
            _claim(random, f"eval-{number:03}", start, is_bad=False) for number in range(EVAL_CLAIMS)
        ]
        record_claims(
            parse_rows(ExportedClaim, [row | {"outcome": held} for row, held in evaluated]), ORIGIN, start
        )
        set_override(find_segment(NAME), {"reviews_per_day": REVIEWS_PER_DAY}, "demo", start)
        recompute.refresh(find_segment(NAME, CLASS), start)
        for days_ago in range(DAYS, -1, -1):
            _play_day(random, now - timedelta(days=days_ago), days_ago)
        # Work that was queued on the played days would make the workers look days behind.
        segments = Segment.with_versions.filter(agent=find_segment(NAME).agent)
        segments.update(stale_since=now, report_stale_since=now)
    return True


def _play_day(random: Random, now: datetime, days_ago: int) -> None:
    """Record a day's claims, with seeded draws, and then its outcomes. Today's sample waits in the Queue."""
    cut = evaluate_budget(class_evidence(NAME, CLASS, now)).certified
    probability = draw_probability(REVIEWS_PER_DAY, CLAIMS_A_DAY)
    rows, outcomes = [], []
    for number in range(CLAIMS_A_DAY):
        made_at = now - timedelta(minutes=2 * (CLAIMS_A_DAY - number))
        claim_id = f"ticket-{(DAYS - days_ago) * CLAIMS_A_DAY + number + 1:04}"
        row, held = _claim(random, claim_id, made_at, is_bad=days_ago <= BAD_PROMPT_DAYS)
        answers, rank = bool(cut and row["confidence"] >= cut.threshold), random.random() / probability
        draw = {
            "sample_probability": probability,
            "sample_rank": rank,
            "sample_regime": regime_of(probability, 0),
        }
        rows.append(row | draw | {"action": "answer" if answers else "escalate"})
        if answers and not held and random.random() < COMPLAINTS:
            outcomes.append({"id": claim_id, "outcome": False, "volunteered": True, "reason": "A complaint."})
        if rank < 1 and days_ago:
            outcomes.append({"id": claim_id, "outcome": held})
    record_claims(parse_rows(ExportedClaim, rows), ORIGIN, now)
    if days_ago:
        now += timedelta(hours=2)
        record_outcomes(parse_rows(OutcomeIn, outcomes), ORIGIN, now)
        recompute.refresh(find_segment(NAME, CLASS), now + timedelta(hours=3))


def _claim(random: Random, claim_id: str, made_at: datetime, is_bad: bool) -> tuple[Row, bool]:
    """Return a claim, and whether it holds."""
    confidence = random.choices((0.6, 0.8, 0.9, 0.97, 0.99), (6, 8, 8, 28, 50))[0]
    row = {
        "id": claim_id,
        "class": CLASS,
        "claimed_at": made_at,
        "confidence": confidence,
        "text": f"Synthetic reply to {claim_id}",
        "tags": {"prompt": "v2" if is_bad else "v1"},
    }
    return row, random.random() < confidence * (0.72 if is_bad else 1)
