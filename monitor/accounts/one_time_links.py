"""Single-use links for signing in, invitations and password resets. Only a hash of each token is stored."""

import secrets
from datetime import datetime, timedelta

from django.urls import reverse

from monitor.accounts.keys import digest
from monitor.core.current_project import DEFAULT_PROJECT, in_project
from monitor.models.access import Purpose, SignInLink, User

LIFETIMES = {
    Purpose.SIGN_IN: timedelta(hours=1),
    Purpose.INVITATION: timedelta(days=7),
    Purpose.RESET: timedelta(days=1),
}


def issue(person: User, purpose: Purpose, now: datetime) -> str:
    """Store a new link and return its token. It revokes the earlier links that it replaces."""
    link, token = create(person, purpose, now)
    revoke_replaced(link)
    return token


def create(
    person: User, purpose: Purpose, now: datetime, *, self_service: bool = False
) -> tuple[SignInLink, str]:
    """Store a new link, leaving earlier ones valid. Return it with its token."""
    token = secrets.token_urlsafe(24)
    SignInLink.objects.filter(expires_at__lt=now).delete()
    link = person.sign_in_links.create(
        purpose=purpose, digest=digest(token), expires_at=now + LIFETIMES[purpose], self_service=self_service
    )
    return link, token


def revoke_replaced(link: SignInLink) -> None:
    """Revoke the links that a new one replaces: every earlier link for an invitation, resets for a reset."""
    earlier = link.user.sign_in_links.filter(pk__lt=link.pk)
    if link.purpose == Purpose.INVITATION:
        earlier.delete()
    elif link.purpose == Purpose.RESET:
        earlier.filter(purpose=Purpose.RESET).delete()


@in_project(DEFAULT_PROJECT)  # an account belongs to no project
def path(purpose: Purpose, token: str) -> str:
    return reverse("sign-in-link" if purpose == Purpose.SIGN_IN else "password-link", args=[token])


def find(token: str, now: datetime, *purposes: Purpose) -> SignInLink | None:
    links = SignInLink.objects.filter(digest=digest(token), purpose__in=purposes, expires_at__gt=now)
    return links.filter(user__is_active=True).select_related("user").first()


def consume(link: SignInLink) -> bool:
    """Delete the link. Return False if another request used it first."""
    return bool(link.delete()[0])


def has_asked_for_reset(person: User, since: datetime) -> bool:
    return person.sign_in_links.filter(
        self_service=True, expires_at__gt=since + LIFETIMES[Purpose.RESET]
    ).exists()


def has_open_invitation(person: User, now: datetime) -> bool:
    return person.sign_in_links.filter(purpose=Purpose.INVITATION, expires_at__gt=now).exists()


def revoke_all(person: User) -> None:
    person.sign_in_links.all().delete()
