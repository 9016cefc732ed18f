"""Adds and removes the demo: synthetic agents that each show one finding, stored by the real write path."""

from datetime import datetime

from ingest.demo import production, voice
from ingest.demo.stories import STORIES, STRAY_OUTCOMES
from ingest.housekeeping.agents import delete_agent
from ingest.origin import Origin
from ingest.record import record_claims, record_outcomes
from ingest.schemas import ExportedClaim, OutcomeIn
from monitor.core.values import parse_rows
from monitor.models.ledger import Agent
from monitor.models.visibility import visible


def add(now: datetime) -> int:
    """Add the demo agents, and return how many were new. An agent that already exists is left alone."""
    taken = set(visible(Agent.objects).filter(name__in=STORIES).values_list("name", flat=True))
    missing = [name for name in STORIES if name not in taken]
    for name in missing:
        origin = Origin(sent_by="demo", bound_agent=name, synthetic=True)
        record_claims(parse_rows(ExportedClaim, STORIES[name](now)), origin, now)
        if name in STRAY_OUTCOMES:
            record_outcomes(parse_rows(OutcomeIn, STRAY_OUTCOMES[name]), origin, now)
    return len(missing) + production.add(now) + voice.add(now)


def remove(actor: object) -> int:
    agents = list(visible(Agent.objects).filter(synthetic=True))
    for agent in agents:
        delete_agent(agent, actor)
    return len(agents)
