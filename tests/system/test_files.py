"""The file commands, as real processes."""

import gzip
import json
import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from tests.support.server import kill
from tests.support.services import wait_for
from tests.support.shared import CASES

MEMORY_CAP = 400 * 1024 * 1024


def test_report_reads_standard_input_and_leaves_nothing_behind(new_site):
    new_site.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = new_site.run("report", "-", input=(CASES / "class-mix.csv").read_text().replace("router", "Zoé"))
    assert "Overconfident" in done.stdout
    assert not list(new_site.folder.iterdir())


def test_a_killed_load_is_finished_by_running_it_again(new_site):
    rows = 12_000
    (new_site.folder / "log.csv").write_text("confidence,outcome\n" + "0.9,true\n0.6,false\n" * (rows // 2))
    database = new_site.folder / "data" / "calibsite.sqlite3"

    def stored():
        with (
            suppress(sqlite3.OperationalError),
            closing(sqlite3.connect(f"file:{database}?mode=ro", timeout=0, uri=True)) as db,
        ):
            return db.execute("SELECT count(*) FROM monitor_claim").fetchone()[0]

    def stopped_with_some_stored():
        """It runs only between looks, so a busy machine cannot let it finish unseen."""
        loading.send_signal(signal.SIGSTOP)
        return stored() or loading.send_signal(signal.SIGCONT)

    loading = new_site.spawn("load", "log.csv")
    wait_for(stopped_with_some_stored, "the first batch")
    kill(loading)
    first = stored()
    assert first < rows

    assert f"{rows - first:,} new, {first:,} repeated" in new_site.run("load", "log.csv").stdout
    claims = [json.loads(line) for line in new_site.run("export", "--format", "jsonl").stdout.splitlines()]
    assert len({claim["id"] for claim in claims}) == len(claims) == rows
    assert len({claim["claimed_at"] for claim in claims}) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.parametrize(("megabytes", "packed"), [(1000, True), (600, False)], ids=["gzip bomb", "one line"])
def test_a_file_larger_than_memory_is_refused(new_site, megabytes, packed):
    path = new_site.folder / "big"
    with path.open("wb") as file:
        if packed:
            file.write(gzip.compress(b"0.9,1\n" * 1_750_000) * (megabytes // 10))
        else:
            file.write(b"confidence,text\n0.9," + b"x" * 100_000)
            file.truncate(megabytes * 1024 * 1024)  # sparse, so it takes no room
    done = subprocess.run(
        new_site.command("report", path),
        env=new_site.env | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "limit" in done.stderr) == (2, True), done.stderr
