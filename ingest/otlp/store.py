"""Records the claims and evaluations of a request through the one write path, leaving out each bad one.

Links and evaluations are committed first, and joined afterwards. So if a span and its evaluation come at the
same moment, at least one of the two requests sees both.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Protocol, TypeVar

from django.db.models import Q
from pydantic_core import to_jsonable_python

from ingest.origin import Origin
from ingest.otlp.reading import FoundClaim, FoundEvaluation, Item, Reader
from ingest.record import record_claims, record_outcomes
from ingest.schemas import OutcomeIn
from monitor.core.errors import BadInput, Rejected
from monitor.db import storage
from monitor.models.ledger import Agent
from monitor.models.traces import Handling, TraceLink, WaitingEvaluation
from monitor.models.visibility import visible

# A refusal names only so many rows, and the rest of its part is then tried again.
PART_ROWS = 1_000
WAITS = "No claim has come from its span yet. It waits for a day."


class Row(Protocol):
    @property
    def item(self) -> Item: ...


R = TypeVar("R", bound=Row)
# An agent's name, and the id of one of its claims.
Target = tuple[str, str]


@dataclass(frozen=True)
class _Joined:
    item: Item
    outcome: OutcomeIn


def store(found: Reader, now: datetime) -> list[Item]:
    """Store what was found, and mark each item. Returns the earlier evaluations that this joined."""
    _write_each(found.claims, partial(_write_claims, found.origin, now))
    own = _add_waiting(found.evaluations, found.origin, now)
    rows: list[FoundClaim | FoundEvaluation] = [*found.claims, *found.evaluations]
    waiting = list(visible(WaitingEvaluation.objects).filter(_about(rows)).order_by("pk")) if rows else []
    earlier = {
        each.pk: Item(each.service, f"evaluation {each.outcome['checked_by']}")
        for each in waiting
        if each.pk not in own
    }
    _join(waiting, own | earlier, now)
    return [item for item in earlier.values() if item.handling != Handling.IGNORED]


def _write_each(rows: Sequence[R], write: Callable[[Sequence[R]], None]) -> None:
    """Write all the rows that can be written, and mark the rest as refused."""
    parts = [rows[start : start + PART_ROWS] for start in range(0, len(rows), PART_ROWS)][::-1]
    while parts:
        if not (part := parts.pop()):
            continue
        try:
            write(part)
        except Rejected as error:
            for problem in error.problems:
                part[problem.index or 0].item.mark(Handling.REFUSED, f"{problem.field}: {problem.message}")
            parts.append([each for each in part if each.item.handling != Handling.REFUSED])
        except BadInput as error:  # a limit, which names no row
            if len(part) == 1:
                part[0].item.mark(Handling.REFUSED, str(error))
            else:
                parts += [part[len(part) // 2 :], part[: len(part) // 2]]


def _write_claims(origin: Origin, now: datetime, rows: Sequence[FoundClaim]) -> None:
    with storage.writing():
        ids = record_claims([each.claim for each in rows], origin, now).ids
        agents = visible(Agent.objects).filter(name__in={each.claim.agent for each in rows})
        by_name = dict(agents.values_list("name", "pk"))
        links = [
            TraceLink(
                agent_id=by_name[str(row.claim.agent)], external_id=pk, span=row.span, response=row.response
            )
            for row, pk in zip(rows, ids, strict=True)
            if row.span or row.response
        ]
        TraceLink.objects.bulk_create(links, ignore_conflicts=True)
    for row in rows:
        row.item.mark(
            Handling.CLAIM, f"A claim of {row.claim.agent}, in the class {row.claim.segment_class}."
        )


def _add_waiting(rows: Sequence[FoundEvaluation], origin: Origin, now: datetime) -> dict[int, Item]:
    if not rows:
        return {}
    with storage.writing():
        added = WaitingEvaluation.objects.bulk_create(
            WaitingEvaluation(
                span=row.span,
                response=row.response,
                service=row.item.service,
                outcome=to_jsonable_python(dict(row.check)),
                sent_by=origin.sent_by,
                independent=origin.independent,
                bound_agent=origin.bound_agent,
                received_at=now,
            )
            for row in rows
        )
    for row in rows:
        row.item.mark(Handling.WAITING, WAITS)
    return {each.pk: row.item for each, row in zip(added, rows, strict=True)}


def _about(rows: Collection[FoundClaim | FoundEvaluation | WaitingEvaluation]) -> Q:
    spans, responses = {each.span for each in rows} - {""}, {each.response for each in rows} - {""}
    return Q(span__in=spans) | Q(response__in=responses)


def _join(waiting: Sequence[WaitingEvaluation], items: dict[int, Item], now: datetime) -> None:
    """Record each evaluation whose claim is known, as from the key that sent it."""
    by_origin, done = defaultdict[Origin, list[_Joined]](list), []
    for evaluation, targets in zip(waiting, _targets_of(waiting), strict=True):
        item = items[evaluation.pk]
        if len(targets) == 1:
            ((agent, claim_id),) = targets
            origin = Origin(evaluation.sent_by, evaluation.independent, bound_agent=evaluation.bound_agent)
            outcome = OutcomeIn.model_validate(evaluation.outcome | {"agent": agent, "id": claim_id})
            by_origin[origin].append(_Joined(item, outcome))
        elif targets:
            item.mark(Handling.REFUSED, f"It fits {len(targets)} claims. Send it in the span context of one.")
        done += [evaluation.pk] if targets else []
    for origin, rows in by_origin.items():
        _write_each(rows, partial(_write_outcomes, origin, now))
    if done:
        with storage.writing():
            WaitingEvaluation.objects.filter(pk__in=done).delete()


def _targets_of(waiting: Sequence[WaitingEvaluation]) -> list[set[Target]]:
    """Find the claims that each is about: by its span or else, as an evaluator has its own, its response."""
    by_span, by_response = defaultdict[str, set[Target]](set), defaultdict[str, set[Target]](set)
    links = visible(TraceLink.objects).filter(_about(waiting))
    for span, response, agent, claim_id in links.values_list(
        "span", "response", "agent__name", "external_id"
    ):
        by_span[span].add((agent, claim_id))
        by_response[response].add((agent, claim_id))
    by_span[""], by_response[""] = set(), set()

    def within_reach(targets: set[Target], bound_agent: str) -> set[Target]:
        return {each for each in targets if bound_agent in ("", each[0])}

    return [
        within_reach(by_span[each.span], each.bound_agent)
        or within_reach(by_response[each.response], each.bound_agent)
        for each in waiting
    ]


def _write_outcomes(origin: Origin, now: datetime, rows: Sequence[_Joined]) -> None:
    record_outcomes([each.outcome for each in rows], origin, now)
    whose = "An independent" if origin.independent else "A self-reported"
    for row in rows:
        row.item.mark(Handling.OUTCOME, f"{whose} outcome for {row.outcome.agent}.")
