"""Who is on the team, and in which role."""

import re
import unicodedata
from datetime import datetime, timedelta

from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db.models import QuerySet

from monitor.accounts import audit_log, one_time_links
from monitor.core.errors import BadInput, NotFound
from monitor.db import storage
from monitor.models.access import Purpose, Role, User

# The admin that a new installation begins with.
OWNER = "owner"
USERNAME_CHARS = 150  # the width of Django's column
PLAIN_NAME = re.compile(r"\w[\w.@+-]*")
# Noting every visit through a proxy would add a write to every page.
LAST_VISIT_PRECISION = timedelta(hours=1)


def everyone() -> QuerySet[User]:
    return User.objects.filter(is_active=True).order_by("username")


def as_username(text: str) -> str:
    """Case is ignored, as it is in an email address."""
    name = text.strip()
    # Signing in normalises look-alike letters, which would let one name stand for another.
    is_plain = unicodedata.is_normalized("NFKC", name) and PLAIN_NAME.fullmatch(name)
    if len(name.lower()) > USERNAME_CHARS or not (is_plain or _is_email(name)):
        raise BadInput(
            f"Give an email address, or a name of up to {USERNAME_CHARS} letters, digits and . + - _ "
            "with no spaces."
        )
    return name.lower()


def find(name: str) -> User:
    if person := everyone().filter(username=as_username(name)).first():
        return person
    raise NotFound(f"Nobody is named {name!r}. `calibsite user list` shows who is.")


def first_admin() -> tuple[User, bool]:
    """The admin of longest standing, and whether the owner was only now created for want of one."""
    if admin := everyone().filter(role=Role.ADMIN).order_by("pk").first():
        return admin, False
    return User.objects.get_or_create(username=OWNER, defaults=_newcomer(OWNER, Role.ADMIN))


def an_admin_can_sign_in() -> bool:
    """With a password of their own, or else through the proxy, which never signs in the owner."""
    admins = everyone().filter(role=Role.ADMIN)
    return any(each.has_usable_password() or (each.username != OWNER and each.has_joined) for each in admins)


def invite(name: str, role: str, actor: object, now: datetime) -> tuple[User, str]:
    """Returns the person and their link's token. Inviting them again voids the earlier link."""
    name = as_username(name)
    with storage.writing():
        person, created = User.objects.get_or_create(username=name, defaults=_newcomer(name, role))
        if not created:
            if person.is_active and person.has_joined:
                raise BadInput(f"{person} has already joined. Change their role, or reset their password.")
            if role != Role.ADMIN:
                _check_an_admin_remains(person)
            _save(person, **_newcomer(name, role), is_active=True, last_login=None)
        audit_log.record(actor, "person.invited", person, role=role)
        return person, one_time_links.issue(person, Purpose.INVITATION, now)


def set_role(person: User, role: str, actor: object) -> None:
    with storage.writing():
        if role != Role.ADMIN:
            _check_an_admin_remains(person)
        if role != person.role:
            audit_log.record(actor, "person.role_changed", person, role=audit_log.change(person.role, role))
            _save(person, role=role)


def remove(person: User, actor: object) -> None:
    """Their sessions end with their password, and stay ended if they are invited again."""
    with storage.writing():
        _check_an_admin_remains(person)
        _save(person, is_active=False, password=make_password(None))
        one_time_links.void(person)
        audit_log.record(actor, "person.removed", person, role=person.role)


def set_password(person: User, password: str) -> None:
    """Ends their other sessions and voids their links."""
    hashed = make_password(password)  # slow on purpose, so it is done before any lock is held
    with storage.writing():
        _save(person, password=hashed)
        one_time_links.void(person)
        audit_log.record(person, "person.password_set", person)


def set_email(person: User, email: str) -> None:
    if email != person.email:
        with storage.writing():
            audit_log.record(
                person, "person.email_changed", person, email=audit_log.change(person.email, email)
            )
            _save(person, email=email)
            one_time_links.void(person)


def issue_link(person: User, purpose: Purpose, actor: object, now: datetime) -> str:
    """Whoever holds the token can become this person, so the audit log says who asked for it."""
    with storage.writing():
        audit_log.record(actor, "person.link_issued", person, purpose=purpose.label.lower())
        return one_time_links.issue(person, purpose, now)


def vouched_for(name: str, now: datetime) -> User:
    """The person that a trusted proxy names. A stranger joins as a viewer."""
    name = as_username(name)
    if name == OWNER:
        raise BadInput(f"The name {OWNER!r} is kept for the first admin, who cannot sign in through a proxy.")
    person = User.objects.filter(username=name).first()
    if person is None:
        with storage.writing():
            person, created = User.objects.get_or_create(username=name, defaults=_newcomer(name, Role.VIEWER))
            if created:
                audit_log.record("proxy", "person.joined", person, role=person.role)
    if not person.is_active:
        raise BadInput(f"{person} was removed from Calibsite, and must be invited again.")
    if person.last_login is None or now - person.last_login > LAST_VISIT_PRECISION:
        _save(person, last_login=now)
        one_time_links.void(person)
    return person


def _check_an_admin_remains(leaving: User) -> None:
    """The lock stops two admins from removing each other at once."""
    admins = list(everyone().filter(role=Role.ADMIN).select_for_update(no_key=True))
    # An invitation that may never be accepted does not replace a working admin.
    heirs = [each for each in admins if each != leaving and (each.has_joined or not leaving.has_joined)]
    if leaving in admins and not heirs:
        raise BadInput(f"{leaving} is the last admin. First make someone who has signed in an admin.")


def _newcomer(name: str, role: str) -> dict[str, str]:
    return {"role": role, "email": name if _is_email(name) else "", "password": make_password(None)}


def _is_email(name: str) -> bool:
    try:
        validate_email(name)
    except ValidationError:
        return False
    # The validator allows control characters and spaces between quotes.
    return name.isprintable() and '"' not in name


def _save(person: User, **changes: object) -> None:
    for field, value in changes.items():
        setattr(person, field, value)
    person.save(update_fields=list(changes))
