"""PostgreSQL behind PgBouncer in transaction mode, where nothing on a connection outlives a transaction."""

import pytest

from tests.support.server import Site
from tests.support.services import pgbouncer, wait_for
from tests.support.stored import tables_of
from tests.support.tallies import tallied

# An iterator that was written with no thought of PgBouncer, and a statement repeated often enough for
# psycopg to prepare it if it were allowed to.
IN_THE_SHELL = """
from monitor.db import storage
print(sum(1 for _ in Claim.objects.iterator(chunk_size=10)))
for _ in range(10):
    storage.update_rows(Agent, ["name"], list(Agent.objects.values_list("name", "pk")) * 10)
"""


@pytest.fixture(scope="module")
def site(postgres, tmp_path_factory):
    with (
        pgbouncer(postgres, pool_size=2) as url,
        Site(tmp_path_factory.mktemp("site"), DATABASE_URL=url) as site,
    ):
        # More processes than pooled connections race to migrate.
        racing = [site.spawn("migrate") for _ in range(3)]
        site.serve()
        for process in racing:
            assert process.wait() == 0, process.log.read_text()
        rows = tallied((0.6, 45, 50), (0.95, 10, 50))
        extras = {"agent": "bot", "tags": {"team": "a"}, "signals": {"judge": 0.5}}
        site.post(
            "claims", [{"id": n, "confidence": row["confidence"]} | extras for n, row in enumerate(rows)]
        )
        site.post(
            "outcomes", [{"id": n, "agent": "bot", "outcome": row["outcome"]} for n, row in enumerate(rows)]
        )
        yield site


def test_a_refresh_stores_a_report_and_opens_an_alert(site):
    def is_refreshed():
        (segment,) = site.every("segments")
        assert not segment["failing"], site.server.log.read_text()
        return not segment["stale"]

    wait_for(is_refreshed, "the refresh")
    assert site.settle().get("report", agent="bot")["ordering"]["verdict"] == "inverted"
    assert "inversion" in [each["kind"] for each in site.every("alerts")]


@pytest.mark.parametrize("by", ["tag:team", "signals"])
def test_a_breakdown_reads_every_claim(site, by):
    assert site.get("breakdown", agent="bot", by=by)["read"] == 100


def test_iterators_and_repeated_statements_work(site):
    assert site.manage("shell", "-v0", "-c", IN_THE_SHELL).stdout == "100\n"


def test_export_backup_and_restore_keep_every_claim(site, tmp_path):
    site.kill_server()
    site.run("backup", tmp_path / "backup")
    assert len(tables_of(tmp_path / "backup")["monitor_claim"]) == 100
    site.run("restore", tmp_path / "backup", "--replace")
    assert len(site.run("export", "--format", "jsonl").stdout.splitlines()) == 100
