import pytest
import redis

from tests.system.faults import HEALTHY, IN_BOTH_SET_UPS, INVERTED, Sender, assert_asked_to_retry
from tests.system.stack import running


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with running(tmp_path_factory.mktemp("site"), scaled=True, WORKER_SILENCE_SECONDS=6) as started:
        yield started


@pytest.mark.parametrize("fault", IN_BOTH_SET_UPS)
def test_nothing_is_lost_in(fault, stack):
    fault(stack)


def test_redis_frozen_flushed_and_stopped(stack):
    sender = Sender(stack, "brokerless")
    stack.redis.freeze()
    assert sender.offer(sender.batch(HEALTHY, "steady")).status_code == 201
    assert stack.site.api.get("/readyz").json()["broker"] == "down"
    stack.redis.thaw()
    stack.site.settle()

    stack.redis.stop()
    assert sender.offer(sender.batch(INVERTED, "inverted")).status_code == 201
    stack.redis.start()
    with redis.Redis.from_url(stack.redis.url) as broker:
        broker.flushall()
    sender.assert_nothing_was_lost()


def test_postgresql_restarted(stack):
    sender = Sender(stack, "restarted")
    sender.invert()
    stack.postgres.stop()
    batch = sender.batch(HEALTHY, "steady")
    assert_asked_to_retry(sender.offer(batch))
    assert_asked_to_retry(stack.site.api.get("/", headers={"Cookie": "calibsite_session=" + "a" * 32}))
    assert stack.site.api.get("/readyz").json()["database"] == "down"
    assert stack.site.api.get("/healthz").status_code == 200
    stack.postgres.start()
    assert sender.offer(batch).status_code == 201
    sender.assert_nothing_was_lost()
