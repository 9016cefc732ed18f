"""Invites, finds, changes and removes the people on the team."""

import re
import unicodedata
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db.models import F, OuterRef, Q, QuerySet, Subquery

from monitor.accounts import audit_log, one_time_links
from monitor.core.current_project import DEFAULT_PROJECT, current_project
from monitor.core.errors import BadInput, NotFound
from monitor.db import storage
from monitor.models.access import AuditEntry, GroupRole, Membership, Purpose, Role, User
from monitor.models.projects import Project
from monitor.models.visibility import visible

# The admin that a new installation begins with.
OWNER = "owner"
NEEDS_NO_LINK = "They sign in by single sign-on, so there is no link to pass on."
USERNAME_CHARS = 150  # the width of Django's column
PLAIN_NAME = re.compile(r"\w[\w.@+-]*")
# Recording every visit through a proxy would add a write to every page.
LAST_VISIT_PRECISION = timedelta(hours=1)


def everyone() -> QuerySet[User]:
    return User.objects.filter(is_active=True).order_by("username")


def team() -> QuerySet[Any]:
    """Return the project's people, each with their `own_role` in it. The default one lists everyone."""
    if current_project() == DEFAULT_PROJECT:
        return everyone().annotate(own_role=F("role"))
    roles = visible(Membership.objects).filter(person=OuterRef("pk")).values("role")
    return everyone().annotate(own_role=Subquery(roles)).filter(own_role__isnull=False)


def own_role(person: User) -> str:
    """Return the role that they were given in the current project, or "". A site admin needs none."""
    if current_project() == DEFAULT_PROJECT:
        return person.role
    return visible(Membership.objects).filter(person=person).values_list("role", flat=True).first() or ""


def describe_role(person: User) -> str:
    """Say what role they now have. With several projects, say where, and what a site admin can do."""
    role, names = own_role(person) or "none", dict(Project.objects.values_list("pk", "name"))
    sentences = [f"The role of {person} is now {role}."]
    if len(names) > 1:
        sentences = [f"The role of {person} in {names[current_project()]} is now {role}."]
        if person.is_site_admin:
            sentences.append("As a site admin, they manage every project.")
    if visible(GroupRole.objects).exists():
        sentences.append("Groups decide the roles here, so their next single sign-on may change it.")
    return " ".join(sentences)


def parse_username(text: str) -> str:
    """Validate a name or an email address, and return it in lower case."""
    name = text.strip()
    # The sign-in form normalises look-alike letters, which would let one name pass for another.
    is_plain = unicodedata.is_normalized("NFKC", name) and PLAIN_NAME.fullmatch(name)
    if len(name.lower()) > USERNAME_CHARS or not (is_plain or _is_email(name)):
        raise BadInput(
            f"Give an email address, or a name of up to {USERNAME_CHARS} letters, digits and . + - _ "
            "with no spaces."
        )
    return name.lower()


def find(name: str) -> User:
    if person := everyone().filter(username=parse_username(name)).first():
        return person
    raise NotFound(f"Nobody is named {name!r}. `calibsite user list` shows everyone.")


def find_by_name_or_email(text: str) -> list[User]:
    """Return the person with this name, then anyone with this email address, which people may share."""
    found = everyone().filter(Q(username=text.lower()) | Q(email__iexact=text)).order_by("pk")
    return sorted(found, key=lambda person: person.username != text.lower())


def first_admin() -> tuple[User, bool]:
    """Return the oldest admin, creating the owner if there is none, and whether it was created."""
    if admin := everyone().filter(role=Role.ADMIN).order_by("pk").first():
        return admin, False
    return User.objects.get_or_create(username=OWNER, defaults=_initial_fields(OWNER, Role.ADMIN))


def an_admin_can_sign_in() -> bool:
    """Whether some admin has a password or uses single sign-on, which never signs in the owner."""
    admins = everyone().filter(role=Role.ADMIN)
    has_password = settings.PASSWORD_SIGN_IN and any(each.has_usable_password() for each in admins)
    return has_password or any(each.username != OWNER and each.has_joined for each in admins)


def invite(name: str, role: str, actor: object, now: datetime) -> tuple[User, str]:
    """Invite someone, revoking any earlier link. Return the person and the new link's token."""
    name = parse_username(name)
    with storage.writing():
        person, created = User.objects.get_or_create(username=name, defaults=_initial_fields(name, ""))
        if not created:
            if person.is_active and person.has_joined:
                raise BadInput(f"{person} has already joined. Change their role, or reset their password.")
            _check_may_have(person, role)
            kept = person.role if person.is_active else ""
            _save(person, **_initial_fields(name, kept), is_active=True, last_login=None)
        _save_role(person, role)
        audit_log.record(actor, "person.invited", person, role=role)
        return person, one_time_links.issue(person, Purpose.INVITATION, now)


def add(name: str, role: str, actor: object) -> User:
    """Add someone whom single sign-on vouches for, with their role in the default project."""
    person, created = User.objects.get_or_create(username=name, defaults=_initial_fields(name, role))
    if created:
        audit_log.record_for_site(actor, "person.joined", person, role=role)
    return person


def add_if_joined(name: str, role: str, actor: object) -> User | None:
    """Give a role in this project to someone who has joined another, and so needs no invitation."""
    person = everyone().filter(username=parse_username(name)).exclude(last_login=None).first()
    if person is None or own_role(person):
        return None
    set_role(person, role, actor)
    return person


def set_role(person: User, role: str, actor: object, *, seen: str | None = None) -> None:
    """Change a role in the current project; "" is none. Refuse if it is not the one `seen` on a page."""
    with storage.writing():
        _check_may_have(person, role)
        lock(person)
        if role != (before := own_role(person)):
            if seen not in (None, before):
                raise BadInput(
                    f"Nothing was saved. The role of {person} was changed to {before or 'none'} after you "
                    "opened this page. Choose again if you still want to change it."
                )
            audit_log.record(actor, "person.role_changed", person, role=audit_log.change(before, role))
            _save_role(person, role)


def remove(person: User, actor: object) -> None:
    """Deactivate a person. Clearing their password ends their sessions, even if they are invited again."""
    with storage.writing():
        _check_an_admin_remains(person)
        _save(person, is_active=False, password=make_password(None))
        one_time_links.revoke_all(person)
        person.memberships.all().delete()
        audit_log.record_for_site(actor, "person.removed", person, role=person.role)


def set_password(person: User, password: str) -> None:
    """Set a password, which ends the person's other sessions and revokes their links."""
    hashed = make_password(password)  # slow on purpose, so it is done before any lock is held
    with storage.writing():
        _save(person, password=hashed)
        one_time_links.revoke_all(person)
        audit_log.record_for_site(person, "person.password_set", person)


def set_email(person: User, email: str) -> None:
    if email != person.email:
        with storage.writing():
            audit_log.record_for_site(
                person, "person.email_changed", person, email=audit_log.change(person.email, email)
            )
            _save(person, email=email)
            one_time_links.revoke_all(person)


def issue_link(person: User, purpose: Purpose, actor: object, now: datetime) -> str:
    """Issue a link and log who asked for it, since its holder can sign in as this person."""
    with storage.writing():
        lock(person)
        log_link_issued(person, purpose, actor)
        return one_time_links.issue(person, purpose, now)


def log_link_issued(person: User, purpose: Purpose, actor: object) -> None:
    audit_log.record_for_site(actor, "person.link_issued", person, purpose=purpose.label.lower())


def can_reset_by_email(person: User, now: datetime) -> bool:
    """Whether the person may ask for a reset link, which must not be a way around single sign-on."""
    if person.has_usable_password() or person.username == OWNER:
        return True
    if not person.may_have_password:
        return False
    if settings.PROXY_USER_HEADER:
        # An open invitation already lets them choose a password. The first visit through the proxy ends it.
        return one_time_links.has_open_invitation(person, now)
    # The proxy may be off only for now. Whoever joined with no password and no sign-in link came through it.
    sign_in_links = AuditEntry.objects.filter(
        action="person.link_issued", subject=str(person), details__purpose=Purpose.SIGN_IN.label.lower()
    )
    return not person.has_joined or sign_in_links.exists()


def get_or_create_from_proxy(name: str, now: datetime) -> User:
    """Return the person that a trusted proxy names. An unknown name is added as a viewer."""
    name = parse_username(name)
    if name == OWNER:
        raise BadInput(f"The name {OWNER!r} is reserved for the first admin, who cannot use the proxy.")
    person = User.objects.filter(username=name).first()
    if person is None:
        with storage.writing():
            person = add(name, Role.VIEWER, "proxy")
    if not person.is_active:
        raise BadInput(f"{person} was removed from Calibsite, and must be invited again.")
    if person.last_login is None or now - person.last_login > LAST_VISIT_PRECISION:
        _save(person, last_login=now)
        one_time_links.revoke_all(person)
    return person


def lock(person: User) -> None:
    """Lock the person's row until the transaction ends, and read it again."""
    person.refresh_from_db(from_queryset=User.objects.select_for_update(no_key=True))


def _save_role(person: User, role: str) -> None:
    if current_project() == DEFAULT_PROJECT:
        _save(person, role=role)
    elif role:
        Membership.objects.update_or_create(
            project_id=current_project(), person=person, defaults={"role": role}
        )
    else:
        visible(Membership.objects).filter(person=person).delete()


def _check_may_have(person: User, role: str) -> None:
    if current_project() == DEFAULT_PROJECT and role != Role.ADMIN:
        _check_an_admin_remains(person)


def _check_an_admin_remains(leaving: User) -> None:
    """Refuse to remove or demote the last admin. The lock stops two from removing each other at once."""
    admins = list(everyone().filter(role=Role.ADMIN).select_for_update(no_key=True))
    # An invitation that may never be accepted does not replace a working admin.
    successors = [each for each in admins if each != leaving and (each.has_joined or not leaving.has_joined)]
    if leaving in admins and not successors:
        raise BadInput(f"{leaving} is the last admin. First make someone who has signed in an admin.")


def _initial_fields(name: str, role: str) -> dict[str, str]:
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
