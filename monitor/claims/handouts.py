"""Hands each reviewer the next claim of the sample, under a lease, so that no two get the same one."""

from collections.abc import Collection
from datetime import datetime, timedelta

from monitor.claims import sample
from monitor.db import storage
from monitor.models.access import User
from monitor.models.ledger import Claim
from monitor.models.sampling import Handout

LEASE = timedelta(minutes=15)


def take_next(segment_ids: Collection[int], person: User, now: datetime) -> int | None:
    """Return the id of the claim that the person holds, or else lease them the next one that is free."""
    waiting = sample.waiting(segment_ids, now).values_list("pk", flat=True)
    while True:  # goes round again only if someone else took the claim meanwhile
        # A lease that has run out is still its holder's, until someone else takes the claim.
        held = Handout.objects.filter(person=person, lease_until__isnull=False)
        taken = Handout.objects.filter(lease_until__gt=now).exclude(person=person)
        claim_id = (
            waiting.filter(pk__in=held.values("claim")).first()
            or waiting.exclude(pk__in=taken.values("claim")).first()
        )
        if claim_id is None or _lease(claim_id, person, now):
            return claim_id


def _lease(claim_id: int, person: User, now: datetime) -> bool:
    """Take or renew a lease. The database allows one for each claim, which settles any race."""
    with storage.writing():
        leases = Handout.objects.filter(claim=claim_id, lease_until__isnull=False)
        leases.filter(lease_until__lte=now).exclude(person=person).update(lease_until=None)
        offer = Handout(claim_id=claim_id, person=person, handed_at=now, lease_until=now + LEASE)
        Handout.objects.bulk_create([offer], ignore_conflicts=True)
        is_held = bool(leases.filter(person=person).update(lease_until=now + LEASE))
    with storage.writing():
        Handout.objects.filter(handed_at__lt=now - sample.OFFERED_FOR).delete()
    return is_held


def was_handed(claim: Claim, person: User) -> bool:
    """Whether the queue gave the person this claim, even if their lease has since run out."""
    return Handout.objects.filter(claim=claim, person=person).exists()
