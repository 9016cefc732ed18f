"""Deletes claims, and withdraws what was concluded from them."""

from datetime import datetime

from django.db.models import Exists, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from ingest.housekeeping import invalidation
from ingest.origin import Origin
from ingest.write import cases, claim_rows
from monitor.claims import rollups
from monitor.core.times import to_microseconds
from monitor.models.ledger import Claim, Segment, Status


class Deletion:
    """Use it in transactions that have locked the agents, and then resume the `suspended` segments."""

    def __init__(self, actor: object, reason: str, agent_ids: set[int]) -> None:
        self.actor, self.reason, self.agent_ids = actor, reason, agent_ids
        self.suspended: set[int] = set()

    def delete_claims(self, claims: QuerySet[Claim]) -> None:
        self.invalidate(claims)
        firsts = claims.filter(case_id__isnull=False, is_repeat=False)
        emptied = {
            (pk, version, str(case))
            for pk, version, case in firsts.values_list("segment", "version", "case_id")
        }
        since = firsts.aggregate(at=Min("claimed_at"))["at"]
        rollups.note_changes(claims)
        claims.delete()
        if emptied:
            # The next claim of each case counts in its place.
            origin = Origin(str(self.actor))
            claim_rows.set_repeats(
                cases.find_changes(emptied, to_microseconds(since)), origin, timezone.now()
            )

    def invalidate(self, claims: QuerySet[Claim]) -> None:
        """Withdraw what was concluded from these claims. Call it before they change."""
        now, earliest = timezone.now(), dict[int, datetime]()
        scored = Min("claimed_at", filter=Q(status=Status.RESOLVED))
        groups = claims.values_list("agent", "segment__class_name", "version").annotate(first=scored)
        for agent_id, class_name, version, first in groups:
            counted_in = Segment.with_versions.filter(
                Q(class_name=class_name) | Q(class_name=None),
                Q(agent_version=version) | Q(agent_version=None),
                agent=agent_id,
            )
            for touched in counted_in.values_list("pk", flat=True):
                self.suspended.add(touched)
                if first:
                    earliest[touched] = min(first, earliest.get(touched, first))
        invalidation.suspend(self.suspended, now)
        invalidation.recheck_alerts(earliest, self.reason)

    def remove_empty_versions(self, now: datetime) -> None:
        versions = Segment.with_versions.filter(agent__in=self.agent_ids, pooled__isnull=False)
        claims = Claim.objects.filter(segment=OuterRef("pooled"), version=OuterRef("agent_version"))
        self.remove_segments(versions.classes().filter(~Exists(claims)), now)
        classes = versions.classes().filter(agent=OuterRef("agent"), agent_version=OuterRef("agent_version"))
        self.remove_segments(versions.wholes().filter(~Exists(classes)), now)
        Segment.objects.filter(agent__in=self.agent_ids, has_versions=True, versions=None).update(
            has_versions=False
        )

    def remove_segments(self, segments: QuerySet[Segment], now: datetime) -> None:
        segment_ids = list(segments.values_list("pk", flat=True))
        invalidation.suspend(segment_ids, now)
        invalidation.remove_segments(segment_ids, self.reason, self.actor, now)
