"""Single-use links for signing in, invitations and password resets. Only a hash of each token is stored."""

import secrets
from datetime import datetime, timedelta

from django.urls import reverse

from monitor.accounts.keys import digest
from monitor.models.access import Purpose, SignInLink, User

LIFETIMES = {
    Purpose.SIGN_IN: timedelta(hours=1),
    Purpose.INVITATION: timedelta(days=7),
    Purpose.RESET: timedelta(days=1),
}


def issue(person: User, purpose: Purpose, now: datetime) -> str:
    """Store a new link and return its token. An invitation revokes the person's earlier links."""
    token = secrets.token_urlsafe(24)
    SignInLink.objects.filter(expires_at__lt=now).delete()
    if purpose == Purpose.INVITATION:
        revoke_all(person)
    person.sign_in_links.create(purpose=purpose, digest=digest(token), expires_at=now + LIFETIMES[purpose])
    return token


def path(purpose: Purpose, token: str) -> str:
    return reverse("sign-in-link" if purpose == Purpose.SIGN_IN else "password-link", args=[token])


def find(token: str, now: datetime, *purposes: Purpose) -> SignInLink | None:
    links = SignInLink.objects.filter(digest=digest(token), purpose__in=purposes, expires_at__gt=now)
    return links.filter(user__is_active=True).select_related("user").first()


def consume(link: SignInLink) -> bool:
    """Delete the link. Return False if another request used it first."""
    return bool(link.delete()[0])


def issued_since(person: User, purpose: Purpose, since: datetime) -> bool:
    return person.sign_in_links.filter(purpose=purpose, expires_at__gt=since + LIFETIMES[purpose]).exists()


def revoke_all(person: User) -> None:
    person.sign_in_links.all().delete()
