"""Earned confidence: what each stated confidence has been worth, in a class or an agent."""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import pairwise

from pydantic_core import from_json, to_json

from monitor.core.times import from_microseconds
from monitor.decisions.evidence import Evidence
from monitor.models.ledger import Segment
from monitor.models.snapshots import Snapshot
from monitor.reporting import phrases
from monitor.stats.bins import STANDARD
from monitor.stats.earned import UNKNOWN, Earned, TrackRecord, earned_by_bin


@dataclass(frozen=True)
class EarnedRow:
    stated: str
    held: float
    earned: Earned
    is_weighted: bool


@dataclass(frozen=True)
class EarnedTable:
    """A row for each bin whose worth is known, the highest first. `since` is where the evidence restarted."""

    rows: list[EarnedRow]
    sentence: str
    since: datetime | None
    # The classes restarted at different times, or only some did. `since` is then the latest.
    starts_differ: bool


def earned_at(evidence: Evidence | None, confidence: float | None) -> Earned:
    if evidence is None or confidence is None:
        return UNKNOWN
    return _by_bin(evidence)[int(STANDARD.index(confidence))]


def earned_table(evidence: Evidence | None) -> EarnedTable | None:
    """Return the worth of each bin, or None until an outcome is known."""
    if evidence is None or evidence.state is None:
        return None
    names, record = _bin_names(evidence.segment), TrackRecord.from_json(evidence.state.track_record)
    rows = [
        EarnedRow(names[index], record.held[index], earned, bool(record.evidence[0][index] < earned.n))
        for index, earned in enumerate(_by_bin(evidence))
        if earned.value is not None
    ][::-1]
    if not any(row.earned.n for row in rows):
        return None
    commonest = max(rows, key=lambda row: row.earned.n)
    place = "" if evidence.segment.is_whole else " in this class"
    sentence = f"A claim stated at {commonest.stated} is worth {worth(commonest.earned, place)}."
    since = None if record.since is None else from_microseconds(record.since)
    return EarnedTable(rows, sentence, since, record.starts_differ)


def worth(earned: Earned, place: str = "") -> str:
    """'0.61 in this class (at least 0.52, n=140)'."""
    borrowed = ", borrowed from the agent as a whole" if earned.borrowed else ""
    return f"{earned.value:.2f}{place}{borrowed} (at least {earned.lower:.2f}, n={earned.n:,})"


def _bin_names(segment: Segment) -> list[str]:
    """Name each standard bin by its range or, where the report does, by a confidence word."""
    names = [phrases.confidence_range(low, high) for low, high in pairwise(STANDARD.edges)]
    bins = Snapshot.objects.filter(segment=segment).values_list("report__bins", flat=True).first()
    for index, each in enumerate(bins or []):
        if each["label"][0].isalpha():
            names[index] = each["label"]
    return names


def _by_bin(evidence: Evidence) -> list[Earned]:
    if evidence.state is None:
        return [UNKNOWN] * len(STANDARD)
    agent = evidence.agent_state.track_record if evidence.agent_state else None
    return _fit(to_json([evidence.state.track_record, agent]))


@lru_cache(maxsize=2048)
def _fit(records: bytes) -> list[Earned]:
    """Keep the result by the content of a class's record and its agent's: so it is never out of date."""
    own, agent = from_json(records)
    return earned_by_bin(TrackRecord.from_json(own), None if agent is None else TrackRecord.from_json(agent))
