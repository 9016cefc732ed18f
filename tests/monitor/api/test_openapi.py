"""The served OpenAPI document is valid, and true: requests made from it get only the answers it lists."""

import pytest
import schemathesis
from django.core.management import call_command
from django.core.signals import request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections
from drf_spectacular.generators import SchemaGenerator
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from monitor.accounts.keys import create_key
from monitor.models.access import Scope
from tests.support.records import add_claims, refresh_all
from tests.support.sampling import add_with_draws, start_sampling
from tests.support.tallies import tallied

pytestmark = pytest.mark.slow

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
OPERATIONS = [
    *(("GET", name) for name in ["agents", "alerts", "breakdown", "claims", "gate", "report", "segments"]),
    ("GET", "compare"),
    ("GET", "earned"),
    ("GET", "key"),
    ("GET", "policy"),
    ("PATCH", "policy"),
    ("DELETE", "claims"),
    ("POST", "alerts/{id}/{action}"),
    ("GET", "sample"),
    ("GET", "threshold"),
    ("GET", "versions"),
    *(("POST", name) for name in ["calls", "claims", "decide", "outcomes"]),
]


@pytest.fixture(scope="module")
def document():
    return SchemaGenerator().get_schema(public=True)


@pytest.fixture
def application(db):
    """As Django's test client does, keep the test's connection open from one request to the next."""
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield get_wsgi_application()
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def test_the_document_is_valid_and_served(api, tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yaml")
    paths = api.get("/api/schema", headers={"Accept": "application/json"}).json()["paths"]
    listed = {(method.upper(), path.removeprefix("/api/v1/")) for path in paths for method in paths[path]}
    assert listed == set(OPERATIONS)


@pytest.mark.parametrize(("method", "name"), OPERATIONS)
@pytest.mark.one_database
def test_generated_requests_get_documented_answers(document, application, method, name):
    details = {"tags": {"n": 1}, "views": {"a": "x", "b": "y"}, "signals": {"a": 0.5}, "parts": {"a": 1}}
    add_claims(tallied((0.6, 45, 50), (0.95, 10, 50)), candidates=["x"], truth="x", **details)
    refresh_all()
    # Bound to the agent, so that a request that names none reaches real data.
    keys = [create_key("test", Scope.values, actor="test", agent_name=agent) for agent in ("bot", "")]
    if name == "sample":
        start_sampling()
        add_with_draws({"a": 0.1, "b": 0.2}, candidates=["x"])
        keys.append(create_key("test", Scope.values, actor="test", scorer=True))
    operation = schemathesis.openapi.from_dict(document)[f"/api/v1/{name}"][method]
    operation.app = application
    cases = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

    @settings(max_examples=25, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.one_of(cases))
    def check(case):
        case.cookies = {}
        for key in keys:
            case.headers = {"Authorization": f"Bearer {key}"}
            case.validate_response(case.call(app=application), checks=CHECKS)

    check()
