"""Who may do what: people, their sign-in links, API keys, and the log of their changes."""

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone

from monitor.core.limits import NAME_CHARS


class Role(models.TextChoices):
    """Each can do all that the ones before it can."""

    VIEWER = "viewer"
    MEMBER = "member"
    ADMIN = "admin"


class Scope(models.TextChoices):
    CLAIMS = "claims"
    OUTCOMES = "outcomes"
    READ = "read"


class User(AbstractUser):
    """Someone who was removed stays, inactive, so that a proxy's header cannot bring them back."""

    role = models.CharField(max_length=10, choices=Role, default=Role.VIEWER)

    def has_role(self, least: str) -> bool:
        return Role.values.index(self.role) >= Role.values.index(least)

    @property
    def has_joined(self) -> bool:
        return self.last_login is not None

    @property
    def is_member(self) -> bool:
        return self.has_role(Role.MEMBER)

    @property
    def is_admin(self) -> bool:
        return self.has_role(Role.ADMIN)


class Purpose(models.TextChoices):
    SIGN_IN = "sign_in"
    INVITATION = "invitation"
    RESET = "reset"


class SignInLink(models.Model):
    """A link that works once: it signs its holder in, at once or after they choose a password."""

    user = models.ForeignKey(User, models.CASCADE, related_name="sign_in_links")
    purpose = models.CharField(max_length=10, choices=Purpose)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"sign-in link for {self.user}"


class ApiKey(models.Model):
    name = models.CharField(max_length=NAME_CHARS)
    # The first few characters, to tell keys apart. The rest is stored only as a hash.
    prefix = models.CharField(max_length=16)
    digest = models.CharField(max_length=64, unique=True)
    scopes = models.JSONField()
    # By name, so that a key can be bound before its agent's first claim. Empty for any agent.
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


class AuditEntry(models.Model):
    """Actor and subject are text, so that an entry outlives both."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.TextField()
    action = models.CharField(max_length=40)
    subject = models.TextField()
    details = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"{self.actor}: {self.action} {self.subject}"
