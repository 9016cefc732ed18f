"""Who may use each route and method. Every route must be listed, and an unlisted method is refused."""

from typing import NamedTuple


class Allowed(NamedTuple):
    roles: tuple[str, ...] = ()
    # A key needs one of these.
    scopes: tuple[str, ...] = ()
    # For a key that is bound to an agent, and asks about that agent.
    bound_keys: bool = True
    anonymous: bool = False
    # A key needs every scope listed, and must be a scorer's or unable to write claims.
    reviewers_only: bool = False


EVERY_ROLE, EVERY_SCOPE = ("viewer", "member", "admin"), ("claims", "outcomes", "read", "manage")

ANYONE = Allowed(EVERY_ROLE, EVERY_SCOPE, anonymous=True)
VIEWER = Allowed(EVERY_ROLE)
MEMBER = Allowed(("member", "admin"))
ADMIN = Allowed(("admin",))
READ = VIEWER._replace(scopes=("read",))
MANAGE = ADMIN._replace(scopes=("manage",))
AUTHENTICATED = VIEWER._replace(scopes=EVERY_SCOPE)

OPEN = {
    "healthz": {"GET": ANYONE},
    "readyz": {"GET": ANYONE},
    "oidc-start": {"GET": ANYONE},
    "oidc-callback": {"GET": ANYONE},
    "sign-in": {"GET": ANYONE, "POST": ANYONE},
    "sign-in-link": {"GET": ANYONE},
    "sign-out": {"POST": ANYONE},
    "password-forgotten": {"GET": ANYONE, "POST": ANYONE},
    "password-link": {"GET": ANYONE, "POST": ANYONE},
}
API = {
    "api-agents": {"GET": READ},
    "api-alerts": {"GET": READ},
    "api-alert-action": {"POST": MANAGE},
    "api-breakdown": {"GET": READ},
    "api-compare": {"GET": READ},
    "api-calls": {"POST": MEMBER._replace(scopes=("claims",))},
    "api-claims": {"GET": READ, "POST": MEMBER._replace(scopes=("claims",)), "DELETE": MANAGE},
    "api-decide": {"POST": VIEWER._replace(scopes=("claims", "read"))},
    "api-docs": {"GET": AUTHENTICATED},
    "api-earned": {"GET": VIEWER._replace(scopes=("claims", "read"))},
    "api-gate": {"GET": READ},
    "api-key": {"GET": AUTHENTICATED},
    "api-outcomes": {"POST": MEMBER._replace(scopes=("outcomes",))},
    "api-policy": {"GET": MANAGE, "PATCH": MANAGE},
    "api-report": {"GET": READ},
    "api-sample": {"GET": MEMBER._replace(scopes=("read", "outcomes"), reviewers_only=True)},
    "api-schema": {"GET": AUTHENTICATED},
    "api-segments": {"GET": READ},
    "api-threshold": {"GET": READ},
    "api-versions": {"GET": READ},
    "metrics": {"GET": READ._replace(bound_keys=False)},
    "otlp-logs": {"POST": MEMBER._replace(scopes=("outcomes",))},
    "otlp-traces": {"POST": MEMBER._replace(scopes=("claims", "outcomes"))},
}
PAGES = {
    "account": {"GET": VIEWER, "POST": VIEWER},
    "agent": {"GET": VIEWER},
    "agent-tags": {"GET": VIEWER},
    "alert": {"GET": VIEWER},
    "alert-act": {"POST": MEMBER},
    "alerts": {"GET": VIEWER},
    "audit-log": {"GET": ADMIN},
    "call": {"GET": VIEWER},
    "call-flag": {"POST": MEMBER},
    "call-review": {"GET": VIEWER},
    "calls": {"GET": VIEWER},
    "channel": {"GET": VIEWER},
    "channel-add": {"GET": ADMIN, "POST": ADMIN},
    "channel-edit": {"GET": ADMIN, "POST": ADMIN},
    "channel-remove": {"POST": ADMIN},
    "channel-test": {"POST": ADMIN},
    "channels": {"GET": VIEWER},
    "claim": {"GET": VIEWER, "POST": MEMBER},
    "claims": {"GET": VIEWER},
    "compare": {"GET": VIEWER},
    "compare-groups": {"GET": VIEWER},
    "decisions": {"GET": VIEWER},
    "delivery-resend": {"POST": ADMIN},
    "demo-remove": {"POST": ADMIN},
    "download": {"GET": VIEWER},
    "housekeeping": {"GET": ADMIN},
    "housekeeping-archive": {"POST": ADMIN},
    "housekeeping-delete-agent": {"GET": ADMIN, "POST": ADMIN},
    "housekeeping-delete-import": {"GET": ADMIN, "POST": ADMIN},
    "housekeeping-imports": {"GET": ADMIN},
    "key-revoke": {"POST": ADMIN},
    "keys": {"GET": ADMIN, "POST": ADMIN},
    "opentelemetry": {"GET": VIEWER, "POST": ADMIN},
    "overview": {"GET": VIEWER},
    "people": {"GET": ADMIN, "POST": ADMIN},
    "people-link": {"GET": ADMIN, "POST": ADMIN},
    "people-remove": {"POST": ADMIN},
    "people-role": {"POST": ADMIN},
    "plotly-js": {"GET": VIEWER},
    "policies": {"GET": VIEWER, "POST": ADMIN},
    "policy-budget": {"POST": ADMIN},
    "policy-hold": {"POST": MEMBER},
    "policy-lift": {"POST": ADMIN},
    "queue": {"GET": MEMBER},
    "upload": {"GET": MEMBER, "POST": MEMBER},
    "upload-discard": {"POST": MEMBER},
    "upload-file": {"GET": MEMBER, "POST": MEMBER},
    "upload-progress": {"GET": MEMBER},
    "upload-rejects": {"GET": MEMBER},
    "versions": {"GET": VIEWER},
    "why": {"GET": VIEWER},
}
TABLE = OPEN | API | PAGES
