"""Finds the claims that repeat a case. Of a version's claims on a case, one a week counts as evidence."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from django.db.models import Q, Value
from django.db.models.functions import Coalesce
from django.db.models.lookups import In

from ingest.write.histories import Key
from monitor.core.times import to_microseconds
from monitor.models.ledger import Claim, Status
from monitor.stats.sampling import CASE_WINDOW_MICROSECONDS, find_repeats

# (segment id, version, case id)
Case = tuple[int, str | None, str]


class Attempt(NamedTuple):
    """One claim of a case. Attempts sort in detector order."""

    time: int
    tiebreak: int
    key: Key
    case: Case
    is_repeat: bool = False
    is_fixed: bool = False


def find_changes(
    cases: Collection[Case],
    since: int,
    new: Sequence[Attempt] = (),
    *,
    trusted: bool = True,
    keep_stored: bool = False,
) -> dict[Key, bool]:
    """Return the claims, new or stored, that become repeats (True) or stop being repeats (False).

    Claims made before `since` cannot change. An earlier claim that arrives late takes the place of the one
    that counted, unless that one was subject to sampling, or has an independent outcome and the sender is
    not `trusted`: an agent could otherwise hide a failure by sending a backdated retry.
    With `keep_stored`, only new claims can change.
    """
    stored = _read_attempts(cases, since, trusted)
    if keep_stored:
        stored = [one._replace(is_fixed=True) for one in stored if not one.is_repeat]
    by_case = defaultdict(list)
    for attempt in [*stored, *new]:
        by_case[attempt.case].append(attempt)
    changes: dict[Key, bool] = {}
    arriving = {one.key for one in new}
    for attempts in map(sorted, by_case.values()):
        fixed = _kept_before([one for one in attempts if one.key not in arriving]) if new else set()
        repeats = find_repeats(
            [one.time for one in attempts], [one.is_fixed or one.key in fixed for one in attempts]
        )
        changes |= {one.key: now for one, now in zip(attempts, repeats, strict=True) if now != one.is_repeat}
    return changes


def _kept_before(stored: Sequence[Attempt]) -> set[Key]:
    """Return the claims that count although an earlier one is stored. It must not displace them now."""
    repeats = find_repeats([one.time for one in stored], [one.is_fixed for one in stored])
    return {one.key for one, would_be in zip(stored, repeats, strict=True) if would_be and not one.is_repeat}


def _read_attempts(cases: Collection[Case], since: int, trusted: bool) -> list[Attempt]:
    """Read the claims from `since` on, and those that count in the week before. It skips earlier repeats."""
    segment_ids, versions, case_ids = (set(part) for part in zip(*cases, strict=True))
    claims = Claim.objects.filter(segment__in=segment_ids, case_id__in=case_ids, excluded="")
    # As an expression, which also keeps the database from scanning the version's index and not the cases'.
    claims = claims.filter(In(Coalesce("version", Value("")), [version or "" for version in versions]))
    fields = ("claimed_at", "tiebreak", "agent", "external_id", "segment", "version", "case_id", "is_repeat")
    attempts = []
    for wanted in (
        Q(is_repeat__in=[False], claimed_at__gt=since - CASE_WINDOW_MICROSECONDS),
        Q(is_repeat__in=[True], claimed_at__gte=since),
    ):
        for row in claims.filter(wanted).values_list(
            *fields, "sample_rank", "status", "independent", named=True
        ):
            time, case = to_microseconds(row.claimed_at), (row.segment, row.version, row.case_id)
            is_checked = row.status == Status.RESOLVED and row.independent and not trusted
            is_fixed = not row.is_repeat and (time < since or row.sample_rank is not None or is_checked)
            if case in cases:
                attempts.append(
                    Attempt(time, row.tiebreak, (row.agent, row.external_id), case, row.is_repeat, is_fixed)
                )
    return attempts
