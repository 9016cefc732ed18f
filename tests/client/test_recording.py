"""Buffering, batching and retries of `claim` and `outcome`."""

import threading
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from email.utils import format_datetime

import httpx
import numpy as np
import pytest

from calibsite_client import CalibsiteError, Client, Unavailable
from calibsite_client.connection import backoff
from calibsite_client.wire import read
from tests.client.projects import run_python
from tests.client.scripted_server import error, ok


@pytest.fixture
def client(scripted):
    with Client(scripted.url, "key", agent="triage") as client:
        yield client


def test_rows_are_batched_in_order(scripted, client):
    ids = [client.claim(0.9) for _ in range(2_500)]
    assert client.flush(30)
    assert scripted.accepted_ids == ids
    assert len(set(ids)) == 2_500
    assert len(scripted.requests) < 100


def test_a_row_is_sent_without_a_flush(scripted, client):
    arrived = threading.Event()
    scripted.respond = lambda request: arrived.set() or ok()
    client.claim(0.9)
    assert arrived.wait(30)


def test_recording_returns_while_the_server_hangs(scripted, client):
    release = threading.Event()
    scripted.respond = lambda request: release.wait(30) and ok()
    ids = [client.claim(0.9)]
    assert not client.flush(0.05)
    ids.append(client.claim(0.9))
    release.set()
    assert client.flush(30)
    assert scripted.accepted_ids == ids


def test_zero_false_and_none_each_keep_their_meaning(scripted, client):
    client.claim(0, id=0, outcome=False, verified=False)
    client.claim(None, id="declined", verified=None)
    client.outcome("declined", None)
    client.flush()
    zero, declined, unchecked = scripted.accepted
    assert (zero["id"], zero["confidence"], zero["outcome"], zero["verified"]) == (0, 0, False, False)
    assert declined["abstained"] is True
    assert not {"confidence", "verified", "outcome"} & declined.keys()
    assert unchecked["outcome"] is None


def test_values_are_copied_when_recorded(scripted, client):
    tags = {"step": np.int64(1), "cost": Decimal("0.5")}
    client.claim(np.float32(0.5), tags=tags, verified=np.True_)
    tags["step"] = 2
    client.flush()
    [row] = scripted.accepted
    assert (row["confidence"], row["tags"], row["verified"]) == (0.5, {"step": 1, "cost": 0.5}, True)


@pytest.mark.parametrize("confidence", [float("nan"), object()])
def test_a_row_that_cannot_be_encoded_is_logged_and_not_raised(scripted, client, caplog, confidence):
    client.claim(confidence, id="bad")
    client.claim(0.9, id="good")
    client.flush()
    assert (scripted.accepted_ids, client.dropped) == (["good"], 1)
    assert "'bad'" in caplog.text


def test_a_retry_waits_as_long_as_the_server_asks(scripted, client):
    scripted.respond_in_order(error(429, headers={"Retry-After": "0.4"}), ok())
    claim_id = client.claim(0.9)
    while not client.flush(0.05):
        pass
    first, second = scripted.requests
    assert second.at - first.at >= 0.4
    assert first.body == second.body
    assert scripted.accepted_ids == [claim_id]


def test_retry_after_is_parsed_as_seconds_or_a_date_and_ignored_if_invalid():
    def wait_for(header):
        with pytest.raises(Unavailable) as raised:
            read(httpx.Response(503, headers={"Retry-After": header}))
        return raised.value.retry_after

    assert 60 < wait_for(format_datetime(datetime.now(UTC) + timedelta(seconds=120), usegmt=True)) <= 120
    assert [wait_for(header) for header in ("30", "soon", "-5", "nan", "1e9")] == [30, 0, 0, 0, 600]


def test_backoff_doubles_up_to_a_ceiling():
    waits = [backoff(failures, Unavailable("")) for failures in (1, 3, 5, 10_000)]
    assert waits[0] <= 0.2 < waits[1] < waits[2] < 15 <= waits[3] <= 30


@pytest.mark.parametrize("status", [200, 404, 502])
def test_it_retries_after_an_html_page_from_a_proxy(scripted, client, status):
    scripted.respond_in_order((status, b"<html>One moment</html>", {}), ok())
    claim_id = client.claim(0.9)
    assert client.flush(30)
    assert (scripted.accepted_ids, client.dropped) == ([claim_id], 0)


@pytest.mark.parametrize("status", [400, 413])
def test_a_bad_row_is_found_even_when_the_server_does_not_name_it(scripted, client, status):
    scripted.respond = lambda request: error(status) if any(row["id"] == 5 for row in request.body) else ok()
    for number in range(9):
        client.claim(0.9, id=number)
    assert client.flush(30)
    assert (scripted.accepted_ids, client.dropped) == ([0, 1, 2, 3, 4, 6, 7, 8], 1)


def test_a_row_that_crashes_the_server_is_kept_and_blocks_no_other(scripted, client):
    scripted.respond = lambda request: error(500) if any(row["id"] == 0 for row in request.body) else ok()
    for number in range(4):
        client.claim(0.9, id=number)
    while len(scripted.accepted) < 3:
        assert not client.flush(0.02)
    scripted.respond = lambda request: ok()
    assert client.flush(30)
    assert sorted(scripted.accepted_ids) == [0, 1, 2, 3]


def test_the_buffer_is_bounded_and_logs_what_it_drops(scripted, caplog):
    release = threading.Event()
    scripted.respond = lambda request: release.wait(30) and ok()
    with Client(scripted.url, "key", buffer_bytes=2_000) as client:
        ids = [client.claim(0.9) for _ in range(500)]
        release.set()
        client.flush(30)
        kept = len(scripted.accepted)
        later = client.claim(0.9)
    assert 0 < kept < 30
    assert scripted.accepted_ids == [*ids[:kept], later]
    assert client.dropped == 500 - kept
    first, rest = (record.getMessage() for record in caplog.records if record.levelname == "WARNING")
    assert ids[kept] in first
    assert f"{500 - kept - 1} more rows" in rest


def test_closing_gives_up_on_a_dead_server_and_names_what_was_lost(dead_url, caplog):
    with Client(dead_url, "key", timeout=0.1) as client:
        claim_id = client.claim(0.9)
    assert client.dropped == 1
    assert claim_id in caplog.text


def test_a_closed_client_can_record_again(scripted, client):
    ids = []
    for _ in range(3):
        ids.append(client.claim(0.9))
        client.close()
    assert scripted.accepted_ids == ids


FORKING_AGENT = """
import multiprocessing, os, sys
from calibsite_client import Client

calib = Client(sys.argv[1], "key", agent="triage", timeout=30)
calib.claim(0.9, id="sent before")
calib.flush(30)
calib.claim(0.9, id="buffered before")
if os.fork() == 0:
    calib.claim(0.9, id="child")
    sys.exit()
worker = multiprocessing.get_context("fork").Process(target=lambda: calib.claim(0.9, id="worker"))
worker.start()
worker.join()
os.wait()
calib.claim(0.9, id="at exit")
"""


def test_every_process_sends_its_own_rows_once_by_the_time_it_exits(scripted):
    done = run_python("-c", FORKING_AGENT, scripted.url)
    assert done.returncode == 0, done.stderr
    assert sorted(scripted.accepted_ids) == ["at exit", "buffered before", "child", "sent before", "worker"]


@pytest.mark.parametrize(
    ("url", "key", "named"),
    [
        (None, "k", "URL"),
        ("calibsite:8000", "k", "URL"),
        ("http://a", None, "KEY"),
        ("http://a", "k…", "KEY"),
    ],
)
def test_a_bad_setting_is_named_when_the_client_is_made(url, key, named):
    with pytest.raises(CalibsiteError, match=f"CALIBSITE_{named}"):
        Client(url, key)
