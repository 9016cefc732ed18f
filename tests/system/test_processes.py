"""`serve --processes 2`, and the child processes of slow reads. The tests share a server, in order."""

import json
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest

from calibsite.commands.serve import REQUEST_THREADS
from calibsite.slow_process import NICENESS
from monitor.core import limits
from tests.support.receivers import SlackReceiver
from tests.support.server import Site
from tests.support.services import wait_for
from tests.support.tallies import tallied

pytestmark = pytest.mark.skipif(psutil.WINDOWS, reason="Windows runs one web process")

MANY = limits.SLOW_ROWS + 1


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        site.serve("--processes", 2)
        yield site


def started_processes(site):
    """The jobs' process, which is forked first, and then the two web processes."""
    found = sorted(
        psutil.Process(site.server.pid).children(), key=lambda each: (each.create_time(), each.pid)
    )
    return len(found) == 3 and all(each.num_threads() > REQUEST_THREADS for each in found) and found


def job_runner(site):
    """The one web process that has more threads than the other, which has only a stand-by for them."""
    children = sorted(
        filter(is_alive, psutil.Process(site.server.pid).children()), key=psutil.Process.num_threads
    )
    return (
        len(children) == 2
        and children[0].num_threads() == REQUEST_THREADS + 2 < children[1].num_threads() - 2
        and children[1]
    )


def test_the_jobs_move_to_one_web_process_if_theirs_is_killed_and_on_if_that_is(site):
    wait_for(lambda: started_processes(site))[0].kill()
    killed = wait_for(lambda: job_runner(site))
    killed.kill()
    wait_for(lambda: not killed.is_running() and job_runner(site), "a replacement")
    site.post("claims", {"agent": "bot", "confidence": 0.9, "outcome": True})
    assert site.settle().get("report", agent="bot")["counts"]["resolved"] == 1
    log = site.server.log.read_text()
    assert (log.count("/sign-in/"), log.count("Your API key")) == (1, 1)


def test_clients_that_are_slow_to_send_hold_no_thread_and_a_huge_body_is_refused_unread(site):
    def start_post(length):
        client = cleanup.enter_context(socket.create_connection(("127.0.0.1", site.port), 30))
        client.sendall(
            b"POST /api/v1/claims HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % length
        )
        return client

    with ExitStack() as cleanup:
        for _ in range(4 * REQUEST_THREADS):
            start_post(10)
        assert site.get("agents")["results"]
        assert start_post(2 * limits.UPLOAD_BYTES).recv(100).startswith(b"HTTP/1.1 413")


def test_slow_reads_run_in_children_of_low_priority(site):
    rows = [{"agent": "large", "confidence": 0.9, "tags": {"n": number % 2}} for number in range(MANY)]
    for start in range(0, MANY, limits.BATCH_ROWS):
        site.post("claims", rows[start : start + limits.BATCH_ROWS])
    assert site.get("report", agent="large", tag="n:1")["counts"]["claims"] == MANY // 2

    with httpx.Client(base_url=site.url, trust_env=False, timeout=60) as browser:
        browser.get(site.sign_in_link)
        page = browser.get("/claims?agent=large&tag=n:0")
        assert (page.status_code, "calibsite_csrf" in page.cookies) == (200, True)
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
        assert browser.get("/download?agent=large&format=jsonl").text.count("\n") == MANY

    server = psutil.Process(site.server.pid)

    def find_child():
        with suppress(psutil.NoSuchProcess):
            wanted = min(server.nice() + NICENESS, 19)
            return next((each for each in server.children(recursive=True) if each.nice() == wanted), None)

    # A search for many words, so that it is still running when it is found.
    search = {"agent": "large", "q": " ".join(["n:0"] * 19 + ["absent"])}
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(site.api.get, "/api/v1/claims", params=search)
        wait_for(find_child, "the child", pause=0).kill()
    assert answer.result().json()["error"]["code"] == "server_error"
    assert "too little memory" in site.server.log.read_text()
    assert site.get("claims", agent="large", tag="n:1", limit=1)["results"]


def test_sigterm_stops_every_process_cleanly(site):
    before, children = site.server.log.read_text(), psutil.Process(site.server.pid).children(recursive=True)
    site.server.send_signal(signal.SIGTERM)
    assert site.server.wait() == 0
    wait_for(lambda: not any(map(is_alive, children)), "the children to end")
    assert site.server.log.read_text() == before


def test_every_process_ends_if_gunicorn_is_killed(site):
    site.serve("--processes", 2)
    children = wait_for(lambda: started_processes(site))
    site.kill_server()
    wait_for(lambda: not any(map(is_alive, children)), "the children to end")


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_an_alert_goes_out_while_batches_never_let_go_of_sqlite(new_site):
    stop, batch = threading.Event(), [{"confidence": 0.9}] * 2_000

    def flood(name):
        body = json.dumps([row | {"agent": name} for row in batch])
        with new_site.client() as client:
            while not stop.is_set():
                client.post("/api/v1/claims", content=body).raise_for_status()

    with SlackReceiver() as slack, ThreadPoolExecutor(3) as pool:
        new_site.run("channel", "add", "slack", slack.url)
        new_site.serve()
        floods = [pool.submit(flood, name) for name in "abc"]
        try:
            wait_for(lambda: len(new_site.get("agents")["results"]) == 3)
            new_site.post(
                "claims", [row | {"agent": "inverted"} for row in tallied((0.6, 90, 100), (0.95, 20, 100))]
            )
            assert "inverted" in str(slack.wait_for(1, timeout=90))
        finally:
            stop.set()
    assert [each.result() for each in floods] == [None] * 3
