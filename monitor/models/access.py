"""Models for access control: people, their sign-in links, API keys, sent forms, and the audit log."""

from functools import cached_property

from django.conf import settings
from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone

from monitor.core.current_project import DEFAULT_PROJECT, current_project
from monitor.core.limits import NAME_CHARS
from monitor.models.projects import Project


class Role(models.TextChoices):
    """A person's role. Each includes the permissions of the ones before it."""

    VIEWER = "viewer"
    MEMBER = "member"
    ADMIN = "admin"


class Scope(models.TextChoices):
    CLAIMS = "claims"
    OUTCOMES = "outcomes"
    READ = "read"
    MANAGE = "manage"


# `manage` is only ever given by name.
DEFAULT_SCOPES = ["claims", "outcomes", "read"]


class User(AbstractUser):
    """A person on the team. A removed one is kept as inactive, so that the proxy cannot add them again."""

    # In the default project, or empty for none. Its admins are the site admins, who manage every project.
    role = models.CharField(max_length=10, choices=Role, default=Role.VIEWER, blank=True)

    def has_role(self, least: str) -> bool:
        """Whether they have at least this role in the current project."""
        role = self.role_in(current_project())
        return bool(role) and Role.values.index(role) >= Role.values.index(least)

    def role_in(self, project: int) -> str:
        """Return the role that applies in a project, or "" for none."""
        return self.role if project == DEFAULT_PROJECT else self._roles.get(Project(pk=project), "")

    @property
    def projects(self) -> list[Project]:
        """Those in which they have a role, by name."""
        return list(self._roles)

    @cached_property
    def _roles(self) -> dict[Project, str]:
        own = self.memberships.filter(project=models.OuterRef("pk")).values("role")
        roles = {
            each: self.role if each.is_default or self.is_site_admin else each.own
            for each in Project.objects.annotate(own=models.Subquery(own)).order_by("name")
        }
        return {project: role for project, role in roles.items() if role}

    @property
    def may_have_password(self) -> bool:
        """False if passwords are off, or if a first one would be a way around the identity provider."""
        return settings.PASSWORD_SIGN_IN and (self.has_usable_password() or not self.identities.exists())

    @property
    def is_site_admin(self) -> bool:
        return self.role == Role.ADMIN

    @property
    def has_joined(self) -> bool:
        return self.last_login is not None

    @property
    def is_viewer(self) -> bool:
        return self.has_role(Role.VIEWER)

    @property
    def is_member(self) -> bool:
        return self.has_role(Role.MEMBER)

    @property
    def is_admin(self) -> bool:
        return self.has_role(Role.ADMIN)


class Membership(models.Model):
    """A person's role in a project other than the default one."""

    project = models.ForeignKey(Project, models.CASCADE, default=current_project, related_name="+")
    person = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["person", "project"], name="one_role_per_project")]

    def __str__(self) -> str:
        return f"{self.person} as {self.role} of {self.project}"


class GroupRole(models.Model):
    """The role that a group of the identity provider gives in a project."""

    project = models.ForeignKey(Project, models.CASCADE, default=current_project, related_name="+")
    group = models.CharField(max_length=NAME_CHARS)
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "group"], name="one_role_per_group")]

    def __str__(self) -> str:
        return f"{self.group} as {self.role} of {self.project}"


class Identity(models.Model):
    """Who a person is to an OpenID Connect provider."""

    issuer = models.TextField()
    subject = models.TextField()
    person = models.ForeignKey(User, models.CASCADE, related_name="identities")
    # The ids of those in which a group gave them a role, which they lose if the mapping goes.
    projects = models.JSONField(default=list)

    class Meta:
        verbose_name_plural = "identities"
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_person_per_subject")]

    def __str__(self) -> str:
        return f"{self.person} at {self.issuer}"


class Purpose(models.TextChoices):
    SIGN_IN = "sign_in"
    INVITATION = "invitation"
    RESET = "reset"


class SignInLink(models.Model):
    """A single-use link that signs its holder in, either directly or after they choose a password."""

    user = models.ForeignKey(User, models.CASCADE, related_name="sign_in_links")
    purpose = models.CharField(max_length=10, choices=Purpose)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
    # Asked for on the sign-in page. Only these links count toward the limit on reset emails.
    self_service = models.BooleanField(default=False, db_default=False)

    def __str__(self) -> str:
        return f"sign-in link for {self.user}"


class ApiKey(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, default=current_project, related_name="keys")
    name = models.CharField(max_length=NAME_CHARS)
    # The first few characters, to tell keys apart. The rest is stored only as a hash.
    prefix = models.CharField(max_length=16)
    digest = models.CharField(max_length=64, unique=True)
    scopes = models.JSONField()
    # The only agent that the key may use, or empty for any. A name, since the agent may not exist yet.
    agent_name = models.CharField(max_length=NAME_CHARS, default="")
    scorer = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(scorer=False) | models.Q(agent_name=""), name="scorers_are_unbound"
            )
        ]

    def __str__(self) -> str:
        return f"key {self.name} ({self.prefix}…)"

    @property
    def is_independent(self) -> bool:
        """Whether it is held apart from the agent: it cannot write claims, or it is a scorer's."""
        return self.scorer or Scope.CLAIMS not in self.scopes


class FormSubmission(models.Model):
    """A form that was sent, kept so that sending it again changes nothing. It holds none of its content."""

    digest = models.CharField(max_length=64, unique=True)
    started_at = models.DateTimeField(db_index=True)
    # Where a repeat is redirected to. Empty while the first request is running.
    location = models.TextField(default="")
    # The flash messages that a repeat shows, as [level, text] pairs.
    messages = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"form sent at {self.started_at}"


class AuditEntry(models.Model):
    """One change in the audit log. Actor and subject are text, so the entry stays when they are deleted."""

    # Null once its project is deleted.
    project = models.ForeignKey(
        Project, models.SET_NULL, null=True, default=current_project, related_name="+"
    )
    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.TextField()
    action = models.CharField(max_length=40)
    subject = models.TextField()
    details = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"{self.actor}: {self.action} {self.subject}"
