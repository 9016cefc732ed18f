"""Reads claims with their histories, as columns of values in the database's form.

Fetching is most of an export's time, and an empty column costs as much as a full one. So an optional column
is fetched only once some row has had a value in it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from monitor.db import storage
from monitor.db.storage import Columns
from monitor.models.ledger import Claim, Outcome, Segment

CLAIM_FIELDS = (
    "id",
    "segment_id",
    "external_id",
    "claimed_at",
    "received_at",
    "confidence",
    "status",
    "outcome",
)
CHECK_FIELDS = ("id", "value", "independent", "received_at")
# With the value that each has when it is empty.
OPTIONAL_CLAIM_FIELDS = {
    **dict.fromkeys(["version", "word", "case_id", "verified", "tags", "candidates", "views", "signals"]),
    **dict.fromkeys(["sample_probability", "sample_rank", "sample_regime"]),
    **dict.fromkeys(["excluded", "text", "url", "verification_reason", "action"], ""),
    **dict.fromkeys(["abstained", "is_repeat"], False),
}
OPTIONAL_CHECK_FIELDS = {
    **dict.fromkeys(["checked_at", "parts", "truth"]),
    **dict.fromkeys(["checked_by", "reason"], ""),
    "volunteered": False,
}
# The SQL that tests for a value, by the empty one.
HAS_VALUE = {None: "IS NOT NULL", "": "<> ''", False: "IS TRUE"}


@dataclass(frozen=True)
class Batch:
    """Claims and their outcomes. A claim's history is its range of the rows of `checks`, oldest first."""

    claims: Columns
    checks: Columns
    histories: Sequence[range]


class BatchReader:
    """Reads the batches of one export."""

    def __init__(self) -> None:
        classes = Segment.objects.values_list("pk", "agent__name", "class_name", "agent__synthetic")
        self._classes = {pk: names for pk, *names in classes}
        self._fetched = [*(f"c.{name}" for name in CLAIM_FIELDS), *(f"o.{name}" for name in CHECK_FIELDS)]
        self._empty: dict[str, Any] = {f"c.{name}": empty for name, empty in OPTIONAL_CLAIM_FIELDS.items()}
        self._empty |= {f"o.{name}": empty for name, empty in OPTIONAL_CHECK_FIELDS.items()}

    def read(self, ids: Sequence[int]) -> Batch | None:
        """Return these claims in order of id, or None if all have been deleted."""
        if not (rows := self._fetch(ids)):
            return None
        rows.sort(key=itemgetter(self._fetched.index("c.id"), self._fetched.index("o.id")))
        # A claim comes once with each outcome, or once with nulls if it has none.
        claims, checks = self._columns(rows)
        starts = np.unique(claims["id"], return_index=True)[1].tolist()
        if len(starts) < len(rows):
            claims = self._columns([rows[start] for start in starts])[0]
        histories = [
            range(start, start if checks["id"][start] is None else end)
            for start, end in zip(starts, [*starts[1:], len(rows)], strict=True)
        ]
        agents, classes, synthetic = zip(*map(self._classes.__getitem__, claims["segment_id"]), strict=True)
        return Batch({**claims, "agent": agents, "class": classes, "synthetic": synthetic}, checks, histories)

    def _fetch(self, ids: Sequence[int]) -> list[tuple[Any, ...]]:
        """Each row ends with the name of a column that was left out but has a value, until none has."""
        while True:
            tests = [f"WHEN {name} {HAS_VALUE[empty]} THEN '{name}'" for name, empty in self._empty.items()]
            missed = f"CASE {' '.join(tests)} END" if tests else "NULL"
            rows = storage.read_with_outcomes(Claim, Outcome, [*self._fetched, missed], ids)
            if not (names := {row[-1] for row in rows} - {None}):
                return rows
            self._fetched += names
            self._empty = {name: empty for name, empty in self._empty.items() if name not in names}

    def _columns(self, rows: Sequence[Sequence[Any]]) -> tuple[Columns, Columns]:
        """Return every column of the claims, and every column of the outcomes."""
        columns: dict[str, Sequence[Any]] = dict(zip(self._fetched, zip(*rows, strict=True), strict=False))
        columns |= {name: [empty] * len(rows) for name, empty in self._empty.items()}
        claims, checks = (
            {name.removeprefix(table): values for name, values in columns.items() if name.startswith(table)}
            for table in ("c.", "o.")
        )
        return claims, checks
