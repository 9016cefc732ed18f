"""With a spool, rows that were not sent outlive their process."""

import signal

import pytest

from calibsite_client import CalibsiteError, Client, outbox, spool
from tests.client.projects import run_python
from tests.client.scripted_server import error, ok
from tests.support.services import wait_for

AGENT = """
import os, signal, sys
from calibsite_client import Client

calib = Client(sys.argv[1], "key", agent="triage", spool=sys.argv[2])
calib.claim(0.9, id="before the fork")
name = "parent" if os.fork() else "child"
for number in range(500):
    calib.claim(0.9, id=f"{name}-{number}", text="two\\nlines")
calib.outcome(f"{name}-0", False)
if name == "parent":
    os.wait()
os.kill(os.getpid(), int(sys.argv[3]))
"""


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "spool"


@pytest.fixture
def client(scripted, folder):
    return lambda key="key", **options: Client(scripted.url, key, agent="a", spool=folder, **options)


def leave_behind(scripted, client, *ids):
    """It closes only once it has been told to wait, so that no request of its arrives after the outage."""
    scripted.respond_in_order(error(503, headers={"Retry-After": "30"}))
    with client() as first:
        for name in ids:
            first.claim(0.9, id=name)
        wait_for(lambda: first._outbox._failures, "the refusal", pause=0.01)
        first._outbox._exit_timeout = 0
    scripted.respond_in_order(ok())
    return first


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_lost_when_a_process_and_its_fork_are_killed_in_an_outage(scripted, client, folder, how):
    scripted.respond_in_order(error(503))
    killed = run_python("-c", AGENT, scripted.url, folder, int(how))
    assert killed.returncode == -how
    assert {path.stat().st_mode & 0o077 for path in [folder, *folder.iterdir()]} == {0}

    scripted.respond_in_order(ok())
    with client() as restarted:
        assert restarted.flush()
    claims = [f"{name}-{number}" for name in ("parent", "child") for number in range(500)]
    assert sorted(scripted.accepted_ids) == sorted(["before the fork", *claims, "parent-0", "child-0"])
    assert list(folder.iterdir()) == []


def test_closing_in_an_outage_drops_nothing_and_says_where_the_rows_are(scripted, client, folder, caplog):
    assert leave_behind(scripted, client, "a", "b").dropped == 0
    assert f"Left 2 unsent rows in {folder}" in caplog.text
    with caplog.at_level("INFO", "calibsite_client"):
        client().close()
    assert scripted.accepted_ids == ["a", "b"]
    assert f"Took over 2 unsent rows from {folder}" in caplog.text


def test_another_key_never_sends_them(scripted, client, folder):
    leave_behind(scripted, client, "a")
    client("a scorer's key").close()
    assert (scripted.accepted_ids, len(list(folder.iterdir()))) == ([], 1)


def test_a_living_client_keeps_its_rows_and_a_running_one_takes_them_once_it_has_gone(
    scripted, client, monkeypatch
):
    monkeypatch.setattr(outbox, "ADOPTION_INTERVAL", 0)
    scripted.respond = lambda request: error(503) if "stuck" in str(request) else ok()
    stuck = client(timeout=0.2)
    stuck.claim(0.9, id="stuck")
    with client() as running:
        running.claim(0.9, id="one")
        assert running.flush()
        stuck.close()
        scripted.respond_in_order(ok())
        running.claim(0.9, id="two")
        wait_for(lambda: "stuck" in scripted.accepted_ids)


def test_a_closed_client_does_not_take_its_rows_back_when_an_answer_comes_late(scripted, client, monkeypatch):
    monkeypatch.setattr(outbox, "ADOPTION_INTERVAL", 0)
    calib = client()

    def close_and_answer(request):
        scripted.respond_in_order(error(503))
        calib.close()
        return ok()

    calib._outbox._exit_timeout, scripted.respond = 0, close_and_answer
    with calib._outbox._changed:  # so that the thread has not ended yet
        calib.claim(0.9, id="late")
        sender = calib._outbox._thread
    sender.join()
    assert not calib._outbox._queue


def test_a_row_that_was_cut_short_costs_no_other(scripted, client, folder, caplog):
    leave_behind(scripted, client, "a", "b", "c")
    [path] = folder.iterdir()
    lines = path.read_bytes().split(b"\n")
    path.write_bytes(b"\n".join([*lines[:2], lines[2][:20], lines[3]]))
    client().close()
    assert (scripted.accepted_ids, "cut short" in caplog.text) == (["a", "c"], True)


def test_the_file_does_not_grow_with_what_was_sent(scripted, folder, monkeypatch):
    monkeypatch.setattr(spool, "SLACK_BYTES", 100)
    own = spool.Spool(folder, Client(scripted.url, "key")._server)
    for _ in range(200):
        own.append([("claims", b'{"id":1}')])
        own.shrink([("claims", b'{"id":1}')], 8)
    assert sum(path.stat().st_size for path in folder.iterdir()) < 150
    own.release()
    assert {entry for entries in own.abandoned(bool) for entry in entries} == {("claims", b'{"id":1}')}


def test_a_failing_disk_is_logged_once_and_the_rows_are_still_sent(scripted, client, folder, caplog):
    with client() as calib:
        folder.rmdir()
        calib.claim(0.9, id="a")
        calib.claim(0.9, id="b")
    assert (scripted.accepted_ids, caplog.text.count("The spool cannot be used")) == (["a", "b"], 1)


def test_a_folder_that_cannot_be_made_is_refused_at_once(scripted, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CALIBSITE_SPOOL", str(tmp_path / "file" / "spool"))
    with pytest.raises(CalibsiteError, match="cannot be made: Not a directory"):
        Client(scripted.url, "key")
