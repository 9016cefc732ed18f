"""Celery and Redis: TLS, clocks that disagree, and the queue while no worker runs."""

import re
from contextlib import nullcontext

import pytest
import redis
from kombu.exceptions import OperationalError

from calibsite import celery, environment
from tests.support.server import Site, kill
from tests.support.services import Postgres, Redis, wait_for
from tests.support.tls import Certificate


@pytest.fixture(scope="module")
def tls_redis(tmp_path_factory):
    server = Redis(Certificate(tmp_path_factory.mktemp("tls")))
    yield server
    server.stop()


@pytest.mark.parametrize(
    ("url", "is_accepted"),
    [
        ("rediss://127.0.0.1:{port}/0", False),
        ("rediss://localhost:{port}/0?ssl_ca_certs={ca}", False),
        ("rediss://127.0.0.1:{port}/0?ssl_ca_certs={ca}", True),
        ("rediss://127.0.0.1:{port}/0?ssl_cert_reqs=CERT_NONE", True),
    ],
    ids=["unknown issuer", "wrong host name", "trusted", "verification turned off"],
)
def test_celery_and_readyz_verify_the_certificate_alike(
    tls_redis, url, is_accepted, client, db, settings, monkeypatch
):
    monkeypatch.setenv("CALIBSITE_BROKER_URL", url.format(port=tls_redis.port, ca=tls_redis.certificate.path))
    settings.BROKER_URL = environment.broker_url()
    assert client.get("/readyz").json()["broker"] == ("ok" if is_accepted else "down")
    with (
        celery.app.connection_for_write(settings.BROKER_URL) as broker,
        nullcontext() if is_accepted else pytest.raises(OperationalError, match="certificate verify failed"),
    ):
        broker.ensure_connection(max_retries=0)


def test_a_worker_refuses_an_unknown_certificate_and_logs_why(tls_redis, tmp_path):
    with Site(tmp_path, BROKER_URL=tls_redis.url) as site:
        worker = site.spawn("worker")
        assert wait_for(lambda: "certificate verify failed" in worker.log.read_text(), "the error")


def test_the_queue_is_bounded_until_a_worker_whose_clock_is_ahead_takes_over(tls_redis, tmp_path):
    url = f"{tls_redis.url}?ssl_ca_certs={tls_redis.certificate.path}"
    with Site(tmp_path, BROKER_URL=url) as site, redis.Redis.from_url(url) as broker:
        beat = site.spawn("beat")
        site.serve()
        message = wait_for(lambda: broker.lindex("calibsite", 0), "the scheduler")
        # As after a long time with no worker.
        broker.rpush("calibsite", *[message] * 10_000)
        wait_for(lambda: broker.llen("calibsite") <= celery.MAX_QUEUED, "the queue to be trimmed")
        assert 0 < broker.ttl("calibsite") <= celery.EXPIRES_SECONDS

        site.spawn("worker", clock_offset=3 * celery.EXPIRES_SECONDS)
        wait_for(lambda: site.api.get("/readyz").status_code == 200, "the heartbeat")
        kill(beat)  # so that only the server's own message can wake the worker
        site.post("claims", {"agent": "bot", "confidence": 0.9, "outcome": True})
        assert site.settle().get("report", agent="bot")["counts"]["resolved"] == 1


SLOW_WORKER = """
import runpy, sys, time
from datetime import timedelta

def slowly(work):
    def run(segment, *arguments, **options):
        if segment.class_name:
            print("working:", work.__name__, segment.pk, file=sys.__stderr__, flush=True)
            time.sleep(3)
        return work(segment, *arguments, **options)
    return run

def slow_down(**_):
    from monitor.work import checks, leases, reports
    leases.LEASE, checks.BATCH = timedelta(seconds=2), 1
    checks._assess, reports.store_report = slowly(checks._assess), slowly(reports.store_report)

from celery.signals import worker_init
worker_init.connect(slow_down)
runpy.run_module("calibsite")
"""


def test_two_workers_share_work_that_outlasts_its_lease_and_do_none_twice(redis_server, tmp_path):
    postgres = Postgres()
    try:
        with Site(tmp_path, BROKER_URL=redis_server.url, DATABASE_URL=postgres.new_database()) as site:
            site.serve().spawn("beat")
            workers = [site.spawn("worker", script=SLOW_WORKER) for _ in range(2)]
            wait_for(lambda: all("[queues]" in each.log.read_text() for each in workers), "the workers")
            site.post("claims", [{"agent": "bot", "class": name, "confidence": 0.9} for name in "abc"])
            site.settle()
            done = [re.findall(r"working: (\w+) (\d+)", each.log.read_text()) for each in workers]
            assert [{job for job, _ in each} for each in done] == [{"_assess", "store_report"}] * 2
            assert len(done[0] + done[1]) == len({*done[0], *done[1]}) == 6
    finally:
        postgres.remove()


def test_a_worker_and_the_scheduler_wait_for_a_database_that_starts_after_them(redis_server, tmp_path):
    postgres = Postgres()
    try:
        with Site(tmp_path, BROKER_URL=redis_server.url, DATABASE_URL=postgres.new_database()) as site:
            postgres.stop()
            waiting = [site.spawn("worker"), site.spawn("beat")]
            wait_for(lambda: all("Waiting for the database" in each.log.read_text() for each in waiting))
            postgres.start()
            site.serve()
            wait_for(lambda: site.api.get("/readyz").status_code == 200, "the heartbeat")
            assert [each.poll() for each in waiting] == [None, None]
    finally:
        postgres.remove()
