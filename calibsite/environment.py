"""Reads and validates the CALIBSITE_* variables for Django's settings. A blank one counts as unset.

django-environ parses the URLs. Its getters are not used, since they would take a secret that starts with
`$` for the name of another variable, and a blank number for an error.
"""

import os
import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import environ
from platformdirs import user_data_path

from calibsite import data_folder
from monitor.core.errors import BadInput

# A commit returns only once it is on disk. Checkpoints are rare so that they seldom delay writes.
# Each thread has a cache of its own, so it stays small, and grows only to hold one batch's changes.
# Erased text is overwritten, and not left in free pages.
SQLITE_PRAGMAS = (
    "PRAGMA synchronous=FULL; PRAGMA wal_autocheckpoint=20000; PRAGMA cache_spill=8000; "
    "PRAGMA secure_delete=ON"
)
PROXY_SECRET_CHARS = 32
ON, OFF = {"1", "true", "yes", "on"}, {"0", "false", "no", "off"}
CERT_REQUIREMENTS = {"required", "optional", "none", "CERT_REQUIRED", "CERT_OPTIONAL", "CERT_NONE"}
SMTP_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}


def text(name: str, default: str = "") -> str:
    return os.environ.get(f"CALIBSITE_{name}", "").strip() or default


def flag(name: str) -> bool:
    return text(name).lower() in ON


def count(name: str, default: int) -> int:
    value = text(name, str(default))
    if not value.isdecimal() or int(value) == 0:
        raise BadInput(f"CALIBSITE_{name} must be a whole number above 0, not {value!r}.")
    return int(value)


def url(name: str, *schemes: str) -> str:
    """Read a URL with one of these schemes. The error never quotes it, since it may hold a password."""
    value = text(name)
    if not value:
        return ""
    with suppress(ValueError):
        parts = urlsplit(value)
        if parts.scheme in schemes and parts.port != 0:
            return value
    raise BadInput(
        f"CALIBSITE_{name} must be a URL like {schemes[0]}://host:port. "
        "Percent-encode any / : @ or # in a password."
    )


def base_url() -> str:
    value = url("BASE_URL", "https", "http").rstrip("/")
    parts = urlsplit(value)
    if value and (not parts.hostname or parts.path or parts.query):
        raise BadInput("CALIBSITE_BASE_URL must be a host with no path, like https://calibsite.example.com.")
    return value


def broker_url() -> str:
    """Read the Redis URL. Celery verifies no certificate unless the URL says to, so that is added."""
    value = url("BROKER_URL", "redis", "rediss")
    parts = urlsplit(value)
    verification = parse_qs(parts.query).get("ssl_cert_reqs", [])
    if not CERT_REQUIREMENTS.issuperset(verification):
        raise BadInput("In CALIBSITE_BROKER_URL, ssl_cert_reqs must be required, optional or none.")
    if parts.scheme == "rediss" and not verification:
        return parts._replace(query=f"{parts.query}&ssl_cert_reqs=required".lstrip("&")).geturl()
    return value


def proxy_secret() -> str:
    secret = text("PROXY_SECRET")
    if secret and not (len(secret) >= PROXY_SECRET_CHARS and secret.isascii()):
        raise BadInput(
            f"CALIBSITE_PROXY_SECRET must be at least {PROXY_SECRET_CHARS} ASCII characters. "
            "`openssl rand -hex 32` makes one."
        )
    return secret


def proxy_user_header() -> str:
    header = text("PROXY_USER_HEADER")
    # The server drops a header whose name has an underscore.
    if header and not re.fullmatch(r"[A-Za-z0-9-]+", header):
        raise BadInput(f"CALIBSITE_PROXY_USER_HEADER must be a name like X-Forwarded-Email, not {header!r}.")
    if header and not proxy_secret():
        raise BadInput("CALIBSITE_PROXY_USER_HEADER needs CALIBSITE_PROXY_SECRET, or anyone could send it.")
    return header


def oidc_issuer() -> str:
    issuer = url("OIDC_ISSUER", "https", "http")
    if issuer.startswith("http:") and urlsplit(issuer).hostname not in ("localhost", "127.0.0.1", "::1"):
        raise BadInput("CALIBSITE_OIDC_ISSUER must start with https://, unless it is on this host.")
    if bool(issuer) != bool(text("OIDC_CLIENT_ID")):
        raise BadInput(
            "CALIBSITE_OIDC_ISSUER and CALIBSITE_OIDC_CLIENT_ID go together. Set both, or neither."
        )
    return issuer


def password_sign_in() -> bool:
    """Refuse a misspelling, which would leave passwords on, or off, in silence."""
    if (value := text("PASSWORD_SIGN_IN", "1").lower()) not in ON | OFF:
        raise BadInput(f"CALIBSITE_PASSWORD_SIGN_IN must be 0 or 1, not {value!r}.")
    return value in ON


def data_dir() -> Path:
    return Path(text("DATA_DIR") or user_data_path("calibsite", appauthor=False)).expanduser().resolve()


def database(folder: Path) -> dict[str, Any]:
    persistent = {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
    if address := url("DATABASE_URL", "postgres", "postgresql"):
        _require_postgres_driver()
        config: dict[str, Any] = environ.Env.db_url_config(address, engine="monitor.db.postgresql")
        config.setdefault("OPTIONS", {}).setdefault("connect_timeout", 5)
        return config | persistent
    return persistent | {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": folder / "calibsite.sqlite3",
        "OPTIONS": {
            # A deferred transaction fails at once beside a second writer; an immediate one waits.
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            "factory": data_folder.connect_sqlite,
            "init_command": SQLITE_PRAGMAS,
            # Each batch size makes its own large statement, and by default each thread caches 128.
            "cached_statements": 24,
        },
    }


def _require_postgres_driver() -> None:
    """Explain a missing libpq, which Django would report as a missing Python module."""
    try:
        import_module("psycopg")
    except ImportError as error:
        raise BadInput(
            "CALIBSITE_DATABASE_URL names PostgreSQL, but its client library, libpq, could not be loaded. "
            'Run `pip install "psycopg[binary]"`. Windows on Arm has no such package: there, put an Arm64 '
            "libpq.dll on PATH, or use x64 Python. Or unset the variable to use SQLite."
        ) from error


def email() -> dict[str, Any]:
    """Django's EMAIL_* settings, with the scheme's usual port unless the URL names one."""
    address = url("EMAIL_URL", *SMTP_PORTS) or "smtp://"
    given = {name: value for name, value in environ.Env.email_url_config(address).items() if value}
    return {"EMAIL_PORT": SMTP_PORTS[urlsplit(address).scheme]} | given
