"""Rows recorded in a child process are sent before it exits, however the child was started."""

import pytest

from tests.client.projects import run_python
from tests.support.services import Redis

pytestmark = pytest.mark.slow

# With so long a wait for a fuller batch, only an exit hook can send the rows.
AGENT = """
import os, sys
from calibsite_client import Client, outbox

outbox.LINGER = 600
calib = Client(os.environ["SERVER"], "key", agent="triage", timeout=30)

def record(name):
    calib.claim(0.9, id=name)
"""
IDS = ["a", "b", "c", "d"]

CELERY_AGENT = f"""{AGENT}
from celery import Celery, signals

app = Celery("agent", broker=os.environ["BROKER"])

@app.task(name="work")
def work(name):
    record(name)
    if name == "d":
        app.control.shutdown()

@signals.worker_ready.connect
def send_tasks(**_):
    record("parent")
    for name in {IDS}:
        work.delay(name)

app.worker_main(["worker", "--pool=prefork", "--concurrency=1", "--without-mingle", *sys.argv[1:]])
"""


@pytest.fixture
def redis():
    server = Redis()
    yield server
    server.stop()


@pytest.mark.parametrize("options", [[], ["--max-tasks-per-child=1"]], ids=["shutdown", "recycled"])
def test_a_celery_prefork_child_sends_its_rows_before_it_exits(scripted, redis, options):
    done = run_python("-c", CELERY_AGENT, *options, env={"SERVER": scripted.url, "BROKER": redis.url})
    assert done.returncode == 0, done.stderr
    assert sorted(scripted.accepted_ids) == [*IDS, "parent"]


START_CHILDREN = {
    "fork": "pool = get_context('fork').Pool(2); pool.map(record, IDS); pool.close(); pool.join()",
    "spawn": "pool = get_context('spawn').Pool(2); pool.map(record, IDS); pool.close(); pool.join()",
    "recycled": "pool = get_context('forkserver').Pool(1, maxtasksperchild=1); pool.map(record, IDS, 2); "
    "pool.close(); pool.join()",
    "executor": "with ProcessPoolExecutor(2) as pool: list(pool.map(record, IDS))",
    "billiard": "for name in IDS: child = billiard.Process(target=record, args=[name]); child.start(); "
    "child.join()",
}


@pytest.mark.parametrize("kind", START_CHILDREN)
def test_a_multiprocessing_child_sends_its_rows_before_it_exits(scripted, tmp_path, kind):
    script = tmp_path / "agent.py"
    script.write_text(f"""{AGENT}
import billiard
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

IDS = {IDS}
if __name__ == "__main__":
    record("parent")
    {START_CHILDREN[kind]}
""")
    done = run_python(script, env={"SERVER": scripted.url})
    assert done.returncode == 0, done.stderr
    assert sorted(scripted.accepted_ids) == [*IDS, "parent"]
