"""Walks every route as every kind of caller, against the table in `allowed.py`."""

import re

import pytest
from django.urls import URLResolver, get_resolver

from tests.monitor.accounts.allowed import API, EVERY_ROLE, EVERY_SCOPE, TABLE
from tests.monitor.accounts.world import BODIES, OTHER, OWN, SECRET, Caller, World
from tests.support.receivers import WebhookReceiver

pytestmark = pytest.mark.slow

ADMIN, BOUND = Caller(role="admin"), Caller(scopes=EVERY_SCOPE, bound=True)
CALLERS = [
    Caller(),
    *(Caller(role=role) for role in EVERY_ROLE),
    *(Caller(scopes=(scope,)) for scope in EVERY_SCOPE),
    BOUND,
]
# A page refuses the strongest key, so only the API can tell these from the above.
API_CALLERS = [
    *CALLERS,
    *(Caller(scopes=(scope,), bound=True) for scope in EVERY_SCOPE),
    Caller(scopes=EVERY_SCOPE, scorer=True),
    Caller(scopes=EVERY_SCOPE, dismissed=True),
    Caller(role="admin", dismissed=True),
]
INLINE = re.compile(
    r"<style|<script(?![^>]*(\ssrc=|application/json))|<[^>]*\s(style|on[a-z]+)=|<[^>]*src=\"(https?:)?//"
)


def routes(patterns=None):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        yield from routes(pattern.url_patterns) if isinstance(pattern, URLResolver) else [pattern]


@pytest.fixture
def world(db, settings):
    settings.ALLOW_PRIVATE_TARGETS = True
    with WebhookReceiver() as receiver:
        yield World(receiver.url)


def may(caller, allowed):
    if allowed is None or allowed.strangers:
        return allowed is not None
    has_scope = bool(set(caller.scopes) & set(allowed.scopes)) and (allowed.bound_keys or not caller.bound)
    return not caller.dismissed and (caller.role in allowed.roles or has_scope)


def verdict(answer):
    if answer.status_code in (401, 403, 405) or answer.get("Location", "").startswith("/sign-in?next="):
        return "refused, but wrote" if answer.writes else "refused"
    # A page's form is sent empty, so being told to fill it in counts as getting through.
    is_page_form = answer.status_code == 400 and answer.resolver_match.url_name not in API
    return "allowed" if answer.status_code < 400 or is_page_form else f"status {answer.status_code}"


def test_the_table_lists_exactly_the_routes_that_exist():
    assert sorted(str(route.name) for route in routes()) == sorted(TABLE)


def test_every_caller_gets_what_the_table_allows_and_no_more(world):
    wrong = []
    for route in routes():
        for method in ("GET", "POST"):
            for caller in API_CALLERS if route.name in API else CALLERS:
                expected = "allowed" if may(caller, TABLE[route.name].get(method)) else "refused"
                if (found := verdict(world.ask(caller, method, route))) != expected:
                    wrong.append(f"{method} {route.name} as {caller}: {found}, not {expected}")
    assert not wrong, "\n".join(wrong)


def test_a_bound_key_neither_reads_nor_writes_another_agent(world):
    listing = next(route for route in routes() if route.name == "api-claims")
    assert SECRET in world.ask(Caller(scopes=("read",)), "GET", listing, OTHER).body
    for route in routes():
        for method, allowed in TABLE[route.name].items():
            asked, unasked = (
                world.ask(BOUND, method, route, OTHER),
                world.ask(BOUND, method, route, agent=None),
            )
            assert SECRET not in asked.body + unasked.body, route.name
            assert OTHER not in unasked.body, route.name
            if allowed.scopes != EVERY_SCOPE:  # the rest say nothing about any agent
                assert verdict(asked) == "refused", route.name
            if allowed.scopes and allowed.scopes != EVERY_SCOPE:
                # Nor can it learn which names exist.
                assert world.ask(BOUND, method, route, "no-such-agent").body == asked.body, route.name


def test_a_bound_key_cannot_slip_another_agent_into_a_batch(world):
    for route in routes():
        if route.name in ("api-claims", "api-outcomes"):
            batch = [BODIES[route.name] | {"agent": agent} for agent in (OWN, OTHER)]
            assert verdict(world.ask(BOUND, "POST", route, body=batch)) == "refused"


def test_another_site_can_change_nothing_through_a_signed_in_browser(world):
    world.client.handler.enforce_csrf_checks = True
    for route in routes():
        for method in ("POST", "DELETE"):
            answer = world.ask(ADMIN, method, route)
            assert (answer.status_code, answer.writes) == (403, []), (method, route.name)


def test_every_answer_has_the_strict_policy_and_no_page_needs_more_or_writes(world):
    for route in routes():
        answer = world.ask(ADMIN, "GET", route)
        policy = dict(rule.split(" ", 1) for rule in answer["Content-Security-Policy"].split("; "))
        assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'", (
            route.name
        )
        assert policy["script-src"] == policy["connect-src"] == policy["form-action"] == "'self'", route.name
        assert not re.search(r"unsafe-|\*|http", answer["Content-Security-Policy"]), route.name
        assert not (answer["Content-Type"].startswith("text/html") and INLINE.search(answer.body)), route.name
        # A GET is not checked for CSRF, so it must be harmless.
        assert not answer.writes or route.name == "sign-in-link", route.name


@pytest.mark.parametrize("path", ["/no-such-page", "/api/v1/no-such-route", "/static/monitor/site.js"])
def test_so_have_errors_and_static_files(client, db, path):
    assert client.get(path)["Content-Security-Policy"].startswith("default-src 'none'")
