"""Finds the person that an identity provider vouches for, and gives them their groups' roles."""

import hashlib
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from monitor.accounts import audit_log, one_time_links, people
from monitor.core.current_project import in_project
from monitor.core.errors import BadInput
from monitor.db import storage
from monitor.models.access import GroupRole, Identity, Role, User
from monitor.models.projects import Project
from monitor.models.visibility import visible

ACTOR = "single sign-on"


@dataclass(frozen=True)
class Profile:
    """What the provider says of someone. Only the issuer and the subject together tell who it is."""

    issuer: str
    subject: str
    verified_email: str
    # Chosen by the person, perhaps, and so only ever a part of their name here.
    nickname: str
    groups: Collection[str]


def sign_in(profile: Profile) -> User:
    """Return the person, who is added if new, with their roles brought up to date. Raises `BadInput`."""
    with storage.writing():
        storage.lock_name("identities")
        key = {"issuer": profile.issuer, "subject": profile.subject}
        identity = Identity.objects.filter(**key).first() or Identity(**key, person=_find_or_add(profile))
        if not identity.person.is_active:
            raise BadInput(f"{identity.person} was removed from Calibsite, and must be invited again.")
        _update_roles(identity, profile.groups)
        identity.save()
        one_time_links.revoke_all(identity.person)
    return identity.person


def set_group_role(group: str, role: str, actor: object) -> None:
    """Give a group a role in the current project; "" is none. It reaches a person at their next sign-in."""
    with storage.writing():
        mappings = visible(GroupRole.objects).filter(group=group)
        before = mappings.values_list("role", flat=True).first()
        mappings.delete()
        if role:
            GroupRole.objects.create(group=group, role=role)
        audit_log.record(actor, "group.role_changed", group, role=audit_log.change(before, role))


def _find_or_add(profile: Profile) -> User:
    """Join the account that is named by a verified address, or else add one.

    The address saved under Account is never matched, since anybody can type another's there.
    """
    with suppress(BadInput):
        if "@" in (name := people.parse_username(profile.verified_email)):
            known = User.objects.filter(username=name).first()
            if known is None:
                return people.add(name, "", ACTOR)
            # An address that has passed to someone else does not bring the account with it.
            if not known.identities.filter(issuer=profile.issuer).exists():
                audit_log.record_for_site(ACTOR, "person.linked", known, issuer=profile.issuer)
                return known
    # It has no @, so that it cannot pass for an address that an admin would trust.
    stem = re.sub(r"[^a-z0-9]+", ".", profile.nickname.partition("@")[0].lower()).strip(".")[:60] or "person"
    suffix = hashlib.sha256(f"{profile.issuer} {profile.subject}".encode()).hexdigest()[:8]
    return people.add(f"{stem}-{suffix}", "", ACTOR)


def _update_roles(identity: Identity, groups: Collection[str]) -> None:
    """In each project that maps groups, or did at their last sign-in, the groups alone decide the role."""
    roles = dict.fromkeys(Project.objects.filter(pk__in=identity.projects).values_list("pk", flat=True), "")
    for role in Role.values:  # the highest comes last
        for project, group in GroupRole.objects.filter(role=role).values_list("project", "group"):
            roles[project] = role if group in groups else roles.get(project, "")
    for project, role in roles.items():
        # The last site admin keeps that role, as everywhere.
        with in_project(project), suppress(BadInput):
            people.set_role(identity.person, role, ACTOR)
    identity.projects = [project for project, role in roles.items() if role]
