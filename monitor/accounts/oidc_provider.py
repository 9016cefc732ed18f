"""Talks to the OpenID Connect provider, by the code flow with PKCE. Every failure is a `BadInput`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import MismatchingStateError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from joserfc.errors import JoseError
from requests import RequestException

from monitor.accounts import single_sign_on
from monitor.core.errors import BadInput

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10


@contextmanager
def _explaining_failure() -> Iterator[None]:
    """The provider's own words go only to the log, since anyone can put them in a link."""
    try:
        yield
    except (AuthlibBaseError, JoseError, RequestException) as error:
        log.warning("Single sign-on failed: %r", str(error))
        if isinstance(error, RequestException):
            cause = "The provider is not responding. Try again, or ask an admin for `calibsite login-link`."
        elif isinstance(error, MismatchingStateError):
            cause = "This attempt has expired, or began in another browser. Try again."
        else:
            cause = "The provider refused, or its answer was not valid. The server's log says why."
        raise BadInput(cause) from None


@_explaining_failure()
def redirect_to_provider(request: HttpRequest, callback_url: str) -> HttpResponse:
    response: HttpResponse = _discover(settings.OIDC_ISSUER).authorize_redirect(request, callback_url)
    return response


@_explaining_failure()
def read_profile(request: HttpRequest) -> single_sign_on.Profile:
    """Redeem the code that the request has come back with, and verify the ID token."""
    provider = _discover(settings.OIDC_ISSUER)
    expected = {
        "iss": {"essential": True, "value": provider.server_metadata["issuer"]},
        "aud": {"essential": True, "value": settings.OIDC_CLIENT_ID},
    }
    token = provider.authorize_access_token(request, claims_options=expected)
    if not (claims := token.get("userinfo")):
        raise BadInput("The provider sent no ID token.")
    name = settings.OIDC_GROUPS_CLAIM
    if name in claims.get("_claim_names", ()):
        raise BadInput(
            "You are in too many groups for the provider to list. An admin can limit which it sends."
        )
    if not (name in claims and "email" in claims) and "userinfo_endpoint" in provider.server_metadata:
        details = provider.userinfo(token=token)
        claims = {name: details.get(name), **claims} if "email" in claims else {**claims, **details}
    groups = claims.get(name) or []
    return single_sign_on.Profile(
        issuer=expected["iss"]["value"],
        subject=str(claims["sub"]),
        verified_email=str(claims.get("email")) if claims.get("email_verified") is True else "",
        nickname=str(claims.get("preferred_username") or claims.get("email") or claims.get("name") or ""),
        groups=list(map(str, groups if isinstance(groups, list) else [groups])),
    )


@cache
def _discover(issuer: str) -> Any:
    issuer = issuer.removesuffix("/")
    provider = OAuth().register(
        "provider",
        client_id=settings.OIDC_CLIENT_ID,
        client_secret=settings.OIDC_CLIENT_SECRET or None,
        server_metadata_url=f"{issuer}/.well-known/openid-configuration",
        client_kwargs={
            "scope": settings.OIDC_SCOPES,
            "code_challenge_method": "S256",
            "default_timeout": TIMEOUT_SECONDS,
        },
    )
    if (named := str(provider.load_server_metadata().get("issuer"))).removesuffix("/") != issuer:
        raise BadInput(f"The provider calls itself {named}, which is not CALIBSITE_OIDC_ISSUER.")
    return provider
