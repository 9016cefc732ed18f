"""Blanks the free text of claims, outcomes and calls, and keeps every figure.

Call each function in a transaction that has locked the agent.
"""

import json
from collections.abc import Collection
from typing import Any

from ingest.write.erased import ERASED_REASON
from monitor.db import storage
from monitor.models.access import AuditEntry
from monitor.models.calls import Flag
from monitor.models.erasures import Erasure
from monitor.models.ledger import Agent, Claim, Outcome
from monitor.stats.answers import ERASED, normalised


def erase_text(agent: Agent, ids: Collection[str]) -> None:
    """Erase all the text stored under these ids, wherever it is, and keep it from being stored again."""
    keys = [(agent.pk, each) for each in ids]
    rows = storage.find_rows(Claim, ["id", "external_id"], keys)
    _blank_claims([pk for pk, _ in rows])
    remember_erased(agent, set(ids) - {claim_id for _, claim_id in rows})
    outcomes = [pk for (pk,) in storage.find_rows(Outcome, ["id"], keys)]
    Outcome.objects.filter(pk__in=outcomes).exclude(reason="", truth=None).update(reason="", truth=None)
    agent.claim_notes.filter(external_id__in=ids).delete()
    erase_calls(agent, ids)


def remember_erased(agent: Agent, ids: Collection[str]) -> None:
    Erasure.objects.bulk_create(
        [Erasure(agent=agent, external_id=each) for each in ids], ignore_conflicts=True
    )


def erase_calls(agent: Agent, ids: Collection[str]) -> None:
    calls = agent.calls.filter(external_id__in=ids, erased=False)
    if not (found := list(calls.values_list("external_id", flat=True))):
        return
    Flag.objects.filter(call__in=calls).update(value="", meaning="", sentence="")
    calls.update(goal="", goal_facts=[], turns=[], erased=True)
    subjects = [f"{agent} / {each}" for each in found]
    reviews = AuditEntry.objects.filter(
        project=agent.project_id, action="call.reviewed", subject__in=subjects
    )
    for entry in reviews:
        entry.details.pop("value", None)
        entry.save(update_fields=["details"])


def _blank_claims(pks: Collection[int]) -> None:
    claims = Claim.objects.filter(pk__in=pks, erased__isnull=True)
    patterns = [
        (json.dumps(_pattern(views, candidates, truth)), pk)
        for pk, views, candidates, truth in claims.values_list("pk", "views", "candidates", "truth")
    ]
    claims.exclude(excluded="").update(excluded=ERASED_REASON)
    claims.update(text="", url="", verification_reason="", views=None, candidates=None, truth=None)
    storage.update_rows(Claim, ["erased"], patterns)


def _pattern(views: dict[str, str] | None, candidates: list[str] | None, truth: str | None) -> dict[str, Any]:
    """Keep only which of a claim's answers were equal. A hash would give a short answer away."""
    numbers: dict[str, int] = {}

    def number(answer: str) -> str:
        return f"{ERASED}{numbers.setdefault(normalised(answer), len(numbers))}"

    pattern = {
        "views": {name: number(answer) for name, answer in (views or {}).items()},
        "candidates": list(map(number, candidates or [])),
        "truth": None if truth is None else number(truth),
    }
    return {name: kept for name, kept in pattern.items() if kept}
