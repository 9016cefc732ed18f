"""Oversized requests to a real server, whose memory is capped at little more than it starts with."""

import gzip
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from calibsite.commands.serve import REQUEST_THREADS
from monitor.core import limits
from tests.support.server import Site

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="only Linux can cap another process's memory")

HEADROOM = 200 * limits.MEGABYTE
FULL = limits.BODY_BYTES
ROW = b'{"agent":"bot","confidence":0.5}'
SMALL_OBJECTS = b"[" + b'{"a":"bc"},' * 450_000 + b"{}]"


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        site.serve().get("agents")
        server = psutil.Process(site.server.pid)
        server.rlimit(psutil.RLIMIT_DATA, (server.memory_info().data + HEADROOM,) * 2)
        yield site


@pytest.mark.parametrize(
    ("make", "encoding", "status", "limit"),
    [
        (lambda: b" " * (FULL + 1), "identity", 413, "16 MB"),
        (lambda: gzip.compress(b" " * FULL, 1) * 64, "gzip", 413, "Unzipped"),
        (lambda: (ROW + b"\n") * 400_000, "identity", 413, "10,000 rows"),
        (lambda: b"[" + b",".join([ROW] * 10_001) + b"]", "identity", 413, "10,000 rows"),
        (lambda: b"[" + b"{}," * (FULL // 4) + b"{}]", "identity", 413, "1,000,000 values"),
        (lambda: gzip.compress(SMALL_OBJECTS), "gzip", 413, "10,000 rows"),
        (lambda: b"[" * FULL, "identity", 400, "32 levels"),
        (lambda: b"{" + b",".join(b'"%d":1' % n for n in range(100_000)) + b"}", "identity", 400, "fields"),
    ],
    ids=["body", "gzip", "lines", "array", "values", "small gzip", "nesting", "fields"],
)
def test_concurrent_oversized_requests_are_refused_with_the_limit_named(
    capped, make, encoding, status, limit
):
    def post(body):
        return capped.api.post("/api/v1/claims", content=body, headers={"Content-Encoding": encoding})

    with ThreadPoolExecutor(REQUEST_THREADS) as pool:
        for response in pool.map(post, [make()] * REQUEST_THREADS):
            assert response.status_code == status
            assert limit in response.json()["error"]["message"]
    assert capped.get("agents")["results"] == []
