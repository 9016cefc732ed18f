"""Requests every route as every kind of caller, and checks the result against the table in `allowed.py`."""

import re

import pytest
import time_machine
from django.urls import URLResolver, get_resolver, reverse
from django.utils import timezone

from monitor.accounts import projects
from monitor.core.current_project import DEFAULT_PROJECT
from monitor.decisions.overrides import update_override
from monitor.models.alerts import Alert
from monitor.models.channels import Channel
from monitor.models.ledger import Claim, Outcome
from monitor.models.visibility import OWNED, PATHS
from tests.monitor.accounts.allowed import API, EVERY_ROLE, EVERY_SCOPE, TABLE
from tests.monitor.accounts.world import BODIES, OTHER, OWN, SECRET, Caller, World
from tests.support.receivers import WebhookReceiver
from tests.support.records import add_outcomes
from tests.support.shared import ROOT

pytestmark = pytest.mark.slow

ADMIN, BOUND = Caller(role="admin"), Caller(scopes=EVERY_SCOPE, bound=True)
KEY = Caller(scopes=EVERY_SCOPE, scorer=True)
STATIC = ("plotly-js", "api-schema", "api-docs")
TOKENS = re.compile(r'name="(csrfmiddlewaretoken|submission)" value="[^"]*"')
CALLERS = [
    Caller(),
    *(Caller(role=role) for role in EVERY_ROLE),
    *(Caller(scopes=(scope,)) for scope in EVERY_SCOPE),
    BOUND,
]
# Pages refuse every key, so these extra callers matter only to the API.
API_CALLERS = [
    *CALLERS,
    *(Caller(scopes=(scope,), bound=True) for scope in EVERY_SCOPE),
    KEY,
    Caller(scopes=("read", "outcomes")),
    Caller(scopes=EVERY_SCOPE, revoked=True),
    Caller(role="admin", revoked=True),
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


@pytest.fixture
def second(world):
    """Another project, whose agent has the same name and the same claim ids."""
    return World(Channel.objects.get().target, projects.create("second", "test").pk)


def is_allowed(caller, allowed):
    if allowed is None or allowed.anonymous:
        return allowed is not None
    has_scope = bool(set(caller.scopes) & set(allowed.scopes)) and (allowed.bound_keys or not caller.bound)
    if allowed.reviewers_only:
        has_scope = set(allowed.scopes) <= set(caller.scopes) and (
            caller.scorer or "claims" not in caller.scopes
        )
    return not caller.revoked and (caller.role in allowed.roles or has_scope)


def classify(response):
    if response.status_code == 404 and response.route.startswith("oidc-"):
        return "allowed"  # no provider is set up here
    if response.status_code in (401, 403, 405) or response.get("Location", "").startswith("/sign-in?next="):
        return "refused, but wrote" if response.writes else "refused"
    # A page's form is sent empty, so a validation error counts as allowed.
    is_page_form = response.status_code == 400 and response.route not in API
    return "allowed" if response.status_code < 400 or is_page_form else f"status {response.status_code}"


def test_the_table_lists_exactly_the_routes_that_exist():
    assert sorted(str(route.name) for route in routes()) == sorted(TABLE)


@pytest.mark.one_database
def test_every_caller_gets_what_the_table_allows_and_no_more(world):
    wrong = []
    for route in routes():
        for method in {"GET", "POST", *TABLE[route.name]}:
            for caller in API_CALLERS if route.name in API else CALLERS:
                expected = "allowed" if is_allowed(caller, TABLE[route.name].get(method)) else "refused"
                if (found := classify(world.request(caller, method, route))) != expected:
                    wrong.append(f"{method} {route.name} as {caller}: {found}, not {expected}")
    assert not wrong, "\n".join(wrong)


def test_a_bound_key_neither_reads_nor_writes_another_agent(world):
    listing = next(route for route in routes() if route.name == "api-claims")
    assert SECRET in world.request(Caller(scopes=("read",)), "GET", listing, OTHER).body
    for route in routes():
        for method, allowed in TABLE[route.name].items():
            named, unnamed = (
                world.request(BOUND, method, route, OTHER),
                world.request(BOUND, method, route, agent=None),
            )
            assert SECRET not in named.body + unnamed.body, route.name
            assert OTHER not in unnamed.body, route.name
            if route.name == "api-alert-action":
                theirs = Alert.objects.filter(segment__agent__name=OTHER).first()
                path = reverse(route.name, args=[theirs.pk, "acknowledge"])
                assert world.request(BOUND, method, route, path=path).status_code == 404
                continue
            if route.name.startswith("otlp-"):
                continue  # every span is taken as the key's own agent's, which test_spans.py checks
            if allowed.scopes != EVERY_SCOPE:  # the rest say nothing about any agent
                assert classify(named) == "refused", route.name
            if allowed.scopes and allowed.scopes != EVERY_SCOPE:
                # Nor can it learn which names exist.
                assert world.request(BOUND, method, route, "no-such-agent").body == named.body, route.name


def test_a_bound_key_cannot_slip_another_agent_into_a_batch(world):
    for route in routes():
        if route.name in ("api-claims", "api-outcomes"):
            batch = [BODIES[route.name] | {"agent": agent} for agent in (OWN, OTHER)]
            assert classify(world.request(BOUND, "POST", route, body=batch)) == "refused"


def test_a_projects_admin_and_key_reach_nothing_of_another_project(world, second):
    for route in routes():
        for method, allowed in TABLE[route.name].items():
            if allowed.anonymous:
                continue
            # Its own data, as in the default project, except that accounts are the site admins'.
            expected = "refused" if route.name in ("people-link", "people-remove") else "allowed"
            assert classify(second.request(ADMIN, method, route)) == expected, (method, route.name)
            if route.name not in ("account", "plotly-js", "api-docs", "api-schema", "overview"):
                assert classify(second.request(ADMIN, method, route, path=world.path(route))) == "refused"
            if route.pattern.regex.groups:
                for caller in (ADMIN, KEY):
                    answer = second.request(caller, method, route, path=second.path(route, ids_of=world))
                    changes = [sql for sql in answer.writes if "formsubmission" not in sql]
                    assert (answer.status_code >= 400 or caller == KEY, changes) == (True, []), route.name


def test_nothing_that_a_project_sees_depends_on_another(world, second):
    """Each page and answer is the same, to the byte, once the default project has been emptied."""

    def read_everything():
        return {
            (route.name, caller, agent): TOKENS.sub("", second.request(caller, "GET", route, agent).body)
            for route in routes()
            if (allowed := TABLE[route.name].get("GET"))
            and not allowed.anonymous
            and route.name not in STATIC
            for caller in ([ADMIN, KEY] if route.name in API else [ADMIN])
            for agent in (OWN, None)
        }

    with time_machine.travel(timezone.now(), tick=False):
        update_override(None, {"hold": True, "max_error": 0.123}, SECRET, timezone.now())
        Channel.objects.filter(project=DEFAULT_PROJECT).update(broken_at=timezone.now())
        add_outcomes([{"id": "waits", "outcome": True}], agent=OWN)
        for caller in (ADMIN, KEY):  # so that making them, and their first use, changes neither reading
            second.request(caller, "GET", next(route for route in routes() if route.name == "metrics"))
        before = read_everything()
        for model in OWNED:
            model.objects.filter(project=DEFAULT_PROJECT).delete()
        after = read_everything()
    assert [asked for asked in before if before[asked] != after[asked]] == []


def test_no_adapter_reads_a_projects_rows_except_through_visible():
    models = "|".join(model.__name__ for model in [*PATHS, Claim, Outcome])
    bare = re.compile(rf"(?<!visible\()\b({models})\.(objects|with_versions)|get_object_or_404\(({models}),")
    folders = ["monitor/pages", "monitor/api", "ingest/pages", "ingest/api", "calibsite/commands"]
    found = [
        path.name for each in folders for path in (ROOT / each).rglob("*.py") if bare.search(path.read_text())
    ]
    assert found == ["rollups.py"]  # it repairs the whole installation


@pytest.mark.one_database
def test_every_write_needs_a_csrf_token(world):
    world.client.handler.enforce_csrf_checks = True
    for route in routes():
        for method in ("POST", "DELETE"):
            response = world.request(ADMIN, method, route)
            assert (response.status_code, response.writes) == (403, []), (method, route.name)


@pytest.mark.one_database
def test_every_get_has_the_strict_csp_no_inline_code_and_no_writes(world):
    for route in routes():
        response = world.request(ADMIN, "GET", route)
        policy = dict(rule.split(" ", 1) for rule in response["Content-Security-Policy"].split("; "))
        assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'", (
            route.name
        )
        assert policy["script-src"] == policy["connect-src"] == policy["form-action"] == "'self'", route.name
        assert not re.search(r"unsafe-|\*|http", response["Content-Security-Policy"]), route.name
        assert not (response["Content-Type"].startswith("text/html") and INLINE.search(response.body)), (
            route.name
        )
        # A GET is not checked for CSRF, so it must be harmless.
        assert not response.writes or route.name == "sign-in-link", route.name


@pytest.mark.parametrize("path", ["/no-such-page", "/api/v1/no-such-route", "/static/monitor/site.js"])
def test_errors_and_static_files_have_the_csp(client, db, path):
    assert client.get(path)["Content-Security-Policy"].startswith("default-src 'none'")
