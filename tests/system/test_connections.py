"""A real server with thousands of idle keep-alive clients."""

from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from monitor.core import limits

resource = pytest.importorskip("resource")

USUAL_OPEN_FILE_LIMIT = 1024


def get_status(connection):
    connection.request("GET", "/healthz")
    response = connection.getresponse()
    response.read()
    return response.status


def test_it_holds_2000_idle_clients_and_serves_others(new_site, postgres):
    # Its connections to PostgreSQL then get descriptors that are too high for select().
    new_site.env["CALIBSITE_DATABASE_URL"] = postgres.new_database()
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as cleanup:
        cleanup.callback(resource.setrlimit, resource.RLIMIT_NOFILE, before)
        resource.setrlimit(resource.RLIMIT_NOFILE, (USUAL_OPEN_FILE_LIMIT, before[1]))
        site = new_site.serve()
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(limits.CONNECTIONS, before[1]), before[1]))

        idle = [
            cleanup.enter_context(closing(HTTPConnection("127.0.0.1", site.port, 30))) for _ in range(2000)
        ]
        assert set(map(get_status, idle)) == {200}
        site.post("claims", [{"agent": "bot", "confidence": 0.9, "outcome": True}] * 50)
        assert site.settle().get("report", agent="bot")["counts"]["resolved"] == 50
        # HTTPConnection raises if the server has closed it.
        assert set(map(get_status, idle)) == {200}
