"""A real OpenID Connect provider on loopback."""

import re
from contextlib import contextmanager

import flask
import httpx
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
from oidc_provider_mock import run_server_in_thread
from oidc_provider_mock._app import OpenIDCode


class Provider:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"
        # These replace the ID token's own, before it is signed.
        self.token_claims = {}

    def set_person(self, subject, **claims):
        httpx.put(f"{self.url}/users/{subject}", json=claims, trust_env=False).raise_for_status()

    def authorize(self, address, subject):
        """Signs in as a person would, and returns where the provider sends them back to."""
        answer = httpx.post(address, data={"sub": subject}, trust_env=False)
        assert answer.is_redirect, answer.text
        return answer.headers["Location"]


@contextmanager
def provider(monkeypatch, port=0):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    # Its sign-in page would fetch a stylesheet from the internet.
    render, no_icon = flask.render_template, '<link rel="icon" href="data:,">'
    monkeypatch.setattr(
        flask,
        "render_template",
        lambda *name, **given: re.sub("<link[^>]*>", no_icon, render(*name, **given)),
    )
    with run_server_in_thread(port, require_nonce=True) as server:
        started = Provider(server.server_port)
        _adapt_to_authlib(monkeypatch, started)
        yield started


def _adapt_to_authlib(monkeypatch, started):
    """The provider's last version for Python 3.11 was written for an older Authlib than ours."""
    for name in ("data", "redirect_uri"):
        moved = property(lambda request, name=name: getattr(request.payload, name))
        monkeypatch.setattr(FlaskOAuth2Request, name, moved, raising=False)
    monkeypatch.setattr(
        OpenIDCode, "get_client_claims", lambda *_: {"iss": started.url} | started.token_claims
    )
    monkeypatch.setattr(
        OpenIDCode, "resolve_client_private_key", lambda code, _: code.get_jwt_config(None)["key"]
    )
