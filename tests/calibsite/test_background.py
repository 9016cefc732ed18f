"""The loop that runs each background job."""

from types import SimpleNamespace

from django.db import OperationalError

from calibsite import background


def test_an_outage_is_logged_once_in_a_while_however_many_jobs_meet_it(monkeypatch, caplog):
    def step():
        raise OperationalError("connection refused")

    def sleep(seconds):
        clock.now += seconds

    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now, sleep=sleep)
    monkeypatch.setattr(background, "time", clock)
    monkeypatch.setattr(background, "connection", SimpleNamespace(close=lambda: None))
    monkeypatch.setattr(background, "_next_outage_log", 0.0)
    for _ in range(45):
        background.run(background.Job(step), idle_timeout=0)
    assert caplog.messages == ["Waiting for the database: connection refused"] * 2
