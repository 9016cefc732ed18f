"""Fault scenarios. After each, every acknowledged claim is stored once, and reports and alerts are right."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx

from tests.support.disk import filled
from tests.support.server import kill
from tests.support.services import wait_for
from tests.support.tallies import tallied

INVERTED = tallied((0.6, 45, 50), (0.95, 10, 50))
HEALTHY = tallied((0.6, 6, 10), (0.9, 9, 10))


class Sender:
    """An agent that remembers what was acknowledged, and retries only what was not."""

    def __init__(self, stack, agent):
        self.stack, self.agent, self.acknowledged, self.numbers = stack, agent, [], count()
        self.api = stack.site.client()

    def batch(self, rows, class_name):
        return [row | {"agent": self.agent, "class": class_name, "id": next(self.numbers)} for row in rows]

    def try_post(self, batch):
        try:
            response = self.api.post("/api/v1/claims", json=batch)
        except httpx.TransportError:
            return None
        assert response.status_code in (200, 201, 503), response.text
        self.acknowledged += response.json().get("ids", [])
        return response

    def send(self, batch):
        wait_for(lambda: (response := self.try_post(batch)) and response.is_success, "the server")

    def invert(self):
        self.send(self.batch(INVERTED, "inverted"))

    def stream(self, stop):
        while not stop.wait(0.05):
            self.send(self.batch(HEALTHY, "steady"))

    def assert_nothing_was_lost(self):
        site = self.stack.site.settle()
        assert sorted(each["id"] for each in site.every("claims", agent=self.agent)) == sorted(
            self.acknowledged
        )
        for class_name in [None, *(each["class"] for each in site.every("segments", agent=self.agent))]:
            stored = site.get("report", agent=self.agent, class_=class_name)
            recomputed = site.get("report", agent=self.agent, class_=class_name, since="1900-01-01")
            assert stored | {"computed_at": None} == recomputed | {"computed_at": None}
        assert self.stack.query("SELECT count(*) FROM monitor_rollup")
        site.run("rollups", "check", "--agent", self.agent)
        alerts = [each for each in site.every("alerts", agent=self.agent) if each["severity"] != "notice"]
        assert [(each["class"], each["state"]) for each in alerts] == [("inverted", "open")]
        wait_for(lambda: self.stack.mails(self.agent) and self.stack.posts(self.agent), "the alert")


def signal_all(processes, number):
    for process in processes:
        process.send_signal(number)


def freeze_in_mid_refresh(stack):
    """Stops the background processes, at a time when one of them is refreshing a segment."""
    held = "SELECT count(*) FROM monitor_segment WHERE attempts > 0"
    if not stack.query(held):
        return False
    signal_all(stack.background, signal.SIGSTOP)
    if stack.query(held):
        return True
    signal_all(stack.background, signal.SIGCONT)
    return False


def kill_9_during_ingest_recompute_and_delivery(stack):
    site, sender, stop = stack.site, Sender(stack, "killed"), threading.Event()
    stack.slack.contacted.clear()
    stack.slack.delay = 14
    stack.slack.answer_next(500)  # so that the message in flight does not count as delivered
    with ThreadPoolExecutor() as pool:
        streaming = pool.submit(sender.stream, stop)
        try:
            sender.invert()
            assert stack.slack.contacted.wait(90)
            wait_for(lambda: freeze_in_mid_refresh(stack), "a refresh", pause=0.002)
            for process in {site.server, *stack.background}:
                kill(process)
            stack.slack.delay = 0
            site.serve()
        finally:
            stop.set()
        streaming.result()

    if stack.redis:
        wait_for(
            lambda: site.api.get("/readyz").json()["workers"] == "stopped",
            "the workers to be reported as stopped",
        )
        assert "calibsite_workers_up 0.0" in site.api.get("/metrics").text
        assert (
            site.post("decide", {"agent": "killed", "class": "steady", "confidence": 1})["action"] != "answer"
        )
        site.workers = [site.spawn("worker") for _ in site.workers]
    sender.assert_nothing_was_lost()


def assert_retry_later(response):
    assert (response.status_code, response.headers["Retry-After"]) == (503, "5")


def full_disk(stack):
    sender = Sender(stack, "full")

    def refused():
        """Posts a batch, and returns it if it is refused. The first few may fit into free pages."""
        batch = sender.batch(HEALTHY * 10, "steady")
        response = sender.try_post(batch)
        return None if response.is_success else (batch, response)

    with filled(stack.disk):
        batch, response = wait_for(refused, "a refusal", pause=0)
        assert_retry_later(response)
        assert stack.site.api.get("/api/v1/agents").status_code == 200
    assert sender.try_post(batch).status_code == 201
    sender.invert()
    sender.assert_nothing_was_lost()


def slow_dead_and_rate_limited_channels(stack):
    sender = Sender(stack, "unreachable")
    stack.smtp.contacted.clear()
    stack.smtp.delay = 600
    stack.slack.rate_limit(seconds=1)
    sender.invert()
    assert stack.smtp.contacted.wait(90)
    sender.send(sender.batch(HEALTHY, "steady"))
    stack.site.settle()
    wait_for(lambda: stack.posts(sender.agent), "Slack")
    assert not stack.mails(sender.agent)

    stack.smtp.stop()
    stack.smtp.delay = 0
    stack.smtp.start()
    sender.assert_nothing_was_lost()
    assert len(stack.posts(sender.agent)) == len(stack.mails(sender.agent)) == 1


IN_BOTH_SET_UPS = [
    kill_9_during_ingest_recompute_and_delivery,
    full_disk,
    slow_dead_and_rate_limited_channels,
]
