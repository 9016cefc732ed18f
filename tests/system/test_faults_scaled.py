import signal

import pytest
import redis

from tests.support.disk import small_disk
from tests.support.services import wait_for
from tests.system.faults import (
    HEALTHY,
    IN_BOTH_SET_UPS,
    INVERTED,
    Sender,
    assert_retry_later,
    freeze_in_mid_refresh,
    signal_all,
)
from tests.system.stack import running


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with (
        small_disk() as disk,
        running(tmp_path_factory.mktemp("site"), scaled=True, disk=disk, WORKER_SILENCE_SECONDS=6) as started,
    ):
        yield started


@pytest.mark.parametrize("fault", IN_BOTH_SET_UPS)
def test_nothing_is_lost_in(fault, stack):
    fault(stack)


def test_redis_frozen_flushed_and_stopped(stack):
    sender = Sender(stack, "brokerless")
    stack.redis.freeze()
    assert sender.try_post(sender.batch(HEALTHY, "steady")).status_code == 201
    assert stack.site.api.get("/readyz").json()["broker"] == "down"
    stack.redis.thaw()
    stack.site.settle()

    stack.redis.stop()
    assert sender.try_post(sender.batch(INVERTED, "inverted")).status_code == 201
    log = stack.site.beat.log
    wait_for(lambda: "Could not wake the workers" in log.read_text(), "the scheduler's warning")
    assert "Traceback" not in log.read_text()
    stack.redis.start()
    with redis.Redis.from_url(stack.redis.url) as broker:
        broker.flushall()
    sender.assert_nothing_was_lost()


def test_postgresql_restarted(stack):
    sender = Sender(stack, "restarted")
    sender.invert()
    stack.postgres.stop()
    batch = sender.batch(HEALTHY, "steady")
    assert_retry_later(sender.try_post(batch))
    assert_retry_later(stack.site.api.get("/", headers={"Cookie": "calibsite_session=" + "a" * 32}))
    assert stack.site.api.get("/readyz").json()["database"] == "down"
    assert stack.site.api.get("/healthz").status_code == 200
    stack.postgres.start()
    assert sender.try_post(batch).status_code == 201
    sender.assert_nothing_was_lost()


def execute(stack, sql):
    with stack.connect() as database:
        database.execute(sql)
        database.commit()


def test_a_stalled_worker_that_resumes_adds_no_alert_and_no_older_snapshot(stack):
    site, sender = stack.site, Sender(stack, "overtaken")
    in_a_transaction = "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'"

    def stall():
        sender.invert()
        for _ in range(500):
            if freeze_in_mid_refresh(stack):
                if not stack.query(in_a_transaction):
                    return True
                signal_all(site.workers, signal.SIGCONT)
        return False

    wait_for(stall, "a worker to stall in mid-refresh")
    try:
        sender.invert()
        execute(stack, "UPDATE monitor_segment SET not_before = now()")  # as when the lease runs out
        fresh = site.spawn("worker")
        site.settle()
    finally:
        signal_all(site.workers, signal.SIGCONT)
    site.workers.append(fresh)
    sender.assert_nothing_was_lost()
    assert len(stack.posts(sender.agent)) == 1


def test_a_segment_whose_refresh_raises_is_shown_and_blocks_no_other(stack):
    def is_failing():
        return stack.site.every("segments", agent="corrupt")[0]["failing"]

    corrupt, other = Sender(stack, "corrupt"), Sender(stack, "beside")
    corrupt.invert()
    stack.site.settle()
    of_agent = "agent_id = (SELECT id FROM monitor_agent WHERE name = 'corrupt')"
    its_alerts = f"segment_id IN (SELECT id FROM monitor_segment WHERE {of_agent})"
    execute(
        stack, f"UPDATE monitor_alert SET evidence = jsonb_build_object('x', evidence) WHERE {its_alerts}"
    )
    execute(stack, f"UPDATE monitor_segment SET stale_since = now() WHERE {of_agent}")
    wait_for(is_failing, "the failure to show")
    other.invert()
    wait_for(lambda: stack.posts(other.agent), "the other agent's alert")

    execute(stack, f"UPDATE monitor_alert SET evidence = evidence -> 'x' WHERE {its_alerts}")
    execute(stack, f"UPDATE monitor_segment SET not_before = now() WHERE {of_agent}")
    corrupt.assert_nothing_was_lost()
    assert not is_failing()
