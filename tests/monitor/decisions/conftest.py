import pytest
from django.utils import timezone

from monitor.claims.segments import find_segment
from monitor.db import heartbeats
from monitor.decisions.overrides import set_override
from tests.support.production import Production, claims
from tests.support.records import refresh_all


@pytest.fixture
def settle(db, django_capture_on_commit_callbacks):
    """Lets living workers catch up."""

    def run():
        heartbeats.beat(heartbeats.SWEEP, timezone.now())
        for _ in range(2):
            with django_capture_on_commit_callbacks(execute=True):
                refresh_all()

    return run


@pytest.fixture
def set_policy(db):
    """`set_policy(max_error=0.1)` for the site, `set_policy("bot", "code", ...)` for a class."""

    def run(*names, **values):
        set_override(find_segment(*names) if names else None, values, "test", timezone.now())

    return run


@pytest.fixture
def decide(api):
    def ask(confidence, **fields):
        body = {"agent": "bot", "confidence": confidence} | {k.rstrip("_"): v for k, v in fields.items()}
        response = api.post("/api/v1/decide", body)
        assert response.status_code == 200, response.content
        return response.json()

    return ask


@pytest.fixture
def threshold(api):
    return lambda **query: api.get("/api/v1/threshold", {"agent": "bot", **query}).json()


@pytest.fixture
def gate(api):
    return lambda class_name="default": api.get("/api/v1/gate", {"agent": "bot", "class": class_name}).json()


@pytest.fixture
def bot(db, monkeypatch):
    """An agent that is certified at 0.95 and may act alone, on the strength of a loaded file."""
    return Production(monkeypatch).load(claims(300))
