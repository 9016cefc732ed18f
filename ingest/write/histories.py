"""The outcome histories that one batch touches: read once, added to in memory, then appended."""

import json
from collections import defaultdict
from collections.abc import Collection, Container, Sequence
from datetime import datetime

from ingest.origin import Origin
from ingest.schemas import Check
from ingest.write import precedence
from ingest.write.precedence import Result
from monitor.core.errors import Problem
from monitor.core.times import from_microseconds, to_microseconds
from monitor.db import storage
from monitor.models.ledger import Outcome

# (agent id, the claim's own id)
Key = tuple[int, str]
Added = tuple[Key, Result, Check]

READ_COLUMNS = [
    "agent_id",
    "external_id",
    "id",
    "waiting",
    "value",
    "independent",
    "checked_at",
    "parts",
    "truth",
    "received_at",
    "volunteered",
]


class Histories:
    """The outcomes of each claim in a batch. `added` are the new ones, and `ties` those refused.

    An outcome of an `erased` claim loses its text first, and so is the duplicate of one that has lost it.
    """

    def __init__(
        self, keys: Collection[Key], origin: Origin, now: datetime, erased: Container[Key] = ()
    ) -> None:
        self.origin, self.now, self._erased = origin, now, erased
        self.ties: list[Problem] = []
        self.added: list[Added] = []
        self._results: defaultdict[Key, list[Result]] = defaultdict(list)
        self._waiting: dict[int, Key] = {}
        for agent_id, claim_id, pk, waiting, *stored in storage.find_rows(Outcome, READ_COLUMNS, keys):
            self._results[agent_id, claim_id].append(_read_result(*stored))
            if waiting:
                self._waiting[pk] = agent_id, claim_id

    def add(self, key: Key, check: Check, index: int) -> None:
        """Add an outcome unless it is a duplicate or a tie. `index` is its row, for the error."""
        history = self._results[key]
        if key in self._erased:
            check = check.model_copy(update={"reason": None, "truth": None})
        offered = check.as_result(self.origin.independent)
        if offered.checked_at:  # only then does its arrival matter
            offered = offered._replace(received_at=min(offered.received_at or self.now, self.now))
        try:
            result = precedence.admit(offered, history, self.now if self.origin.corrects else None)
        except precedence.Tie:
            when = "a later checked_at" if offered.checked_at else "checked_at"
            message = f"claim {key[1]!r} already has a different outcome. To correct it, send {when}."
            self.ties.append(Problem(index, "outcome", message))
            return
        if result:
            history.append(result)
            self.added.append((key, result, check))

    def of(self, key: Key) -> Sequence[Result]:
        return self._results.get(key, ())

    def effective(self, key: Key) -> Result | None:
        return precedence.effective(self.of(key))

    def count_outranked(self) -> int:
        """Count the new outcomes that did not become their claim's effective one."""
        winners = {key: self.effective(key) for key in {key for key, _, _ in self.added}}
        return sum(result is not winners[key] for key, result, _ in self.added)

    def save(self, claimed: Container[Key]) -> None:
        """Insert the new outcomes, and attach those that waited for a claim which is now in `claimed`."""
        storage.insert(Outcome, self.added, lambda some: self._columns(some, claimed))
        joined = [(False, pk) for pk, key in self._waiting.items() if key in claimed]
        storage.update_rows(Outcome, ["waiting"], joined)

    def _columns(self, added: Sequence[Added], claimed: Container[Key]) -> storage.Columns:
        now = to_microseconds(self.now)
        keys, results, checks = zip(*added, strict=True)
        agent_ids, claim_ids = zip(*keys, strict=True)
        values, independent, checked_at, parts, truths, received_at, volunteered = zip(*results, strict=True)
        return {
            "agent_id": agent_ids,
            "external_id": claim_ids,
            "waiting": [key not in claimed for key in keys],
            "value": values,
            "independent": independent,
            "volunteered": volunteered,
            "checked_at": [to_microseconds(when) if when else None for when in checked_at],
            "parts": list(map(storage.as_json, parts)),
            "truth": truths,
            "checked_by": [check.checked_by or "" for check in checks],
            "reason": [check.reason or "" for check in checks],
            "sent_by": [self.origin.sent_by] * len(keys),
            "load_id": [self.origin.load_id] * len(keys),
            "received_at": [to_microseconds(when) if when else now for when in received_at],
        }


def _read_result(
    value: float | None,
    independent: bool,
    checked_at: int | None,
    parts: str | None,
    truth: str | None,
    received_at: int,
    volunteered: bool,
) -> Result:
    when = None if checked_at is None else from_microseconds(checked_at)
    return Result(
        value,
        bool(independent),
        when,
        json.loads(parts) if parts else None,
        truth,
        from_microseconds(received_at),
        bool(volunteered),
    )
