"""Keeps a short list of what has lately come over OTLP, and why it was or was not taken."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from itertools import islice

from django.db.models import QuerySet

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

# A service, a name and a handling.
Kind = tuple[str, str, str]


def note(items: Iterable[Item], explain_ignored: Callable[[Entry], str], now: datetime) -> None:
    groups = _group(items)
    fresh = visible(TraceArrival.objects).filter(handling=Handling.IGNORED, last_at__gt=now - REFRESH)
    for kind in fresh.values_list("service", "name", "handling") if groups else ():
        groups.pop(kind, None)
    if not groups:
        return
    described = {kind: _describe(group[-1], explain_ignored) for kind, group in groups.items()}
    with storage.writing():
        storage.lock_name(f"trace arrivals {current_project()}")
        known = {(each.service, each.name, each.handling): each for each in visible(TraceArrival.objects)}
        rows = [
            known.get(kind) or TraceArrival(service=kind[0], name=kind[1], handling=kind[2])
            for kind in groups
        ]
        for row, (kind, group) in zip(rows, groups.items(), strict=True):
            row.reason, row.attributes = described[kind]
            row.last_at, row.count = now, row.count + len(group) * (row.handling != Handling.IGNORED)
        storage.save_fields([row for row in rows if row.pk], ["reason", "attributes", "last_at", "count"])
        for handling in {
            row.handling for row in TraceArrival.objects.bulk_create(r for r in rows if not r.pk)
        }:
            oldest = latest().filter(handling=handling).values_list("pk", flat=True)[KINDS_KEPT:]
            TraceArrival.objects.filter(pk__in=list(oldest)).delete()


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
    by_handling = defaultdict[str, dict[tuple[str, str], list[Item]]](dict)
    for item in items:
        by_handling[item.handling].setdefault((item.service[:NAME_CHARS], item.name[:NAME_CHARS]), []).append(
            item
        )
    return {
        (storable_part(service, NAME_CHARS), storable_part(name, NAME_CHARS), handling): group
        for handling, groups in by_handling.items()
        for (service, name), group in islice(groups.items(), KINDS_AT_ONCE)
    }


def _describe(item: Item, explain_ignored: Callable[[Entry], str]) -> tuple[str, list[str]]:
    reason = item.reason or (explain_ignored(item.entry) if item.entry else "")
    keys = sorted(item.entry.keys)[: limits.MAP_ENTRIES] if item.entry else []
    return storable_part(reason, REASON_CHARS), [storable_part(key, NAME_CHARS) for key in keys]
