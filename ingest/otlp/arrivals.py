"""Keeps a short list of what has lately come over OTLP, and why it was or was not taken."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from django.db.models import Count, QuerySet

from ingest.otlp.reading import Item, storable_part
from ingest.otlp.wire import Entry
from monitor.core import limits
from monitor.core.current_project import current_project
from monitor.db import storage
from monitor.models.traces import Handling, TraceArrival, WaitingEvaluation
from monitor.models.visibility import visible

# No longer than the shortest `retain_text_days`, since a reason or an explanation is text.
KEPT_FOR = timedelta(days=1)
# A kind that is ignored is described again only this often, so that most requests write nothing for it.
REFRESH = timedelta(seconds=10)
# Of each handling, in one request and in the list. A span's name may hold an id.
KINDS_AT_ONCE, KINDS_KEPT = 20, 50
NAME_CHARS, REASON_CHARS = 120, 500
# What differs between two refusals of one cause: a quoted value, or a number.
PARTICULARS = re.compile(r"""\B["'].*?["']\B|\d[\d.]*""")


class Kind(NamedTuple):
    service: str
    name: str
    handling: str
    cause: str


def note(items: Iterable[Item], explain_ignored: Callable[[Entry], str], now: datetime) -> None:
    groups = _group(items)
    arrived = set(groups)
    fresh = visible(TraceArrival.objects).filter(handling=Handling.IGNORED, last_at__gt=now - REFRESH)
    for ignored in fresh.values_list("service", "name", "handling") if groups else ():
        groups.pop(Kind(*ignored, cause=""), None)
    if not groups:
        return
    described = {kind: _describe(group[-1], explain_ignored) for kind, group in groups.items()}
    with storage.writing():
        storage.lock_name(f"trace arrivals {current_project()}")
        known = {_kind_of(each): each for each in visible(TraceArrival.objects)}
        rows = [
            known.get(kind) or TraceArrival(service=kind.service, name=kind.name, handling=kind.handling)
            for kind in groups
        ]
        for row, (kind, group) in zip(rows, groups.items(), strict=True):
            row.reason, row.attributes = described[kind]
            row.last_at, row.count = now, row.count + len(group) * (row.handling != Handling.IGNORED)
        storage.save_fields([row for row in rows if row.pk], ["reason", "attributes", "last_at", "count"])
        added = TraceArrival.objects.bulk_create(row for row in rows if not row.pk)
        # A kind that starts to count no longer needs the advice on how to make it count.
        outdated = {Kind(row.service, row.name, Handling.IGNORED, "") for row in added} - arrived
        dropped = [known[kind].pk for kind in outdated & known.keys()]
        for handling in {row.handling for row in added}:
            dropped += latest().filter(handling=handling).values_list("pk", flat=True)[KINDS_KEPT:]
        TraceArrival.objects.filter(pk__in=dropped).delete()


def current() -> list[TraceArrival]:
    """Return the list, in which evaluations are shown as waiting only while they do."""
    waiting = visible(WaitingEvaluation.objects).values_list("service").annotate(Count("pk"))
    counts = {service[:NAME_CHARS]: count for service, count in waiting}
    rows = list(latest())
    for row in (each for each in rows if each.handling == Handling.WAITING):
        row.count = counts.pop(row.service, 0)
    return [row for row in rows if row.count or row.handling == Handling.IGNORED]


def latest() -> QuerySet[TraceArrival]:
    return visible(TraceArrival.objects).order_by("-last_at", "-pk")


def discard_old(now: datetime) -> None:
    """In every project, forget old arrivals, and the evaluations whose claims never came."""
    cutoff = now - KEPT_FOR
    for old in (
        TraceArrival.objects.filter(last_at__lt=cutoff),
        WaitingEvaluation.objects.filter(received_at__lt=cutoff),
    ):
        if old.exists():
            with storage.writing():
                old.delete()


def _group(items: Iterable[Item]) -> dict[Kind, list[Item]]:
    by_handling = defaultdict[str, dict[Kind, list[Item]]](dict)
    for item in items:
        by_handling[item.handling].setdefault(_kind_of(item), []).append(item)
    return dict(each for groups in by_handling.values() for each in islice(groups.items(), KINDS_AT_ONCE))


def _kind_of(came: Item | TraceArrival) -> Kind:
    """Refusals are told apart by cause, since some exporters never show the server's reasons."""
    is_refused = came.handling == Handling.REFUSED
    cause = PARTICULARS.sub("", storable_part(came.reason, REASON_CHARS)) if is_refused else ""
    return Kind(came.service[:NAME_CHARS], storable_part(came.name, NAME_CHARS), came.handling, cause)


def _describe(item: Item, explain_ignored: Callable[[Entry], str]) -> tuple[str, list[str]]:
    reason = item.reason or (explain_ignored(item.entry) if item.entry else "")
    keys = sorted(item.entry.keys)[: limits.MAP_ENTRIES] if item.entry else []
    return storable_part(reason, REASON_CHARS), [storable_part(key, NAME_CHARS) for key in keys]
