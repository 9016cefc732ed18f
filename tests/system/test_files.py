"""The file commands, as real processes."""

import gzip
import json
import resource
import signal
import subprocess
import sys

import pytest

from ingest.loading.load import BATCH_ROWS
from tests.support.shared import CASES

MEMORY_CAP = 400 * 1024 * 1024
# It kills itself, with a batch written and not committed, at the same moment on any machine.
KILLED_IN_SECOND_BATCH = """
import signal, django
django.setup()
from calibsite.cli import main
from ingest.loading import load
steps = [lambda *_: signal.raise_signal(signal.SIGKILL), load._renew_leases]
load._renew_leases = lambda *arguments: steps.pop()(*arguments)
main(["load", "log.csv"])
"""


def test_report_reads_standard_input_and_leaves_nothing_behind(new_site):
    new_site.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = new_site.run("report", "-", input=(CASES / "class-mix.csv").read_text().replace("router", "Zoé"))
    assert "Overconfident" in done.stdout
    assert not list(new_site.folder.iterdir())


def test_a_killed_load_is_finished_by_running_it_again(new_site):
    rows, first = 2 * BATCH_ROWS, BATCH_ROWS
    (new_site.folder / "log.csv").write_text("confidence,outcome\n" + "0.9,true\n0.6,false\n" * (rows // 2))
    env = new_site.env | {"DJANGO_SETTINGS_MODULE": "calibsite.settings"}
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_SECOND_BATCH], env=env, cwd=new_site.folder)
    assert killed.returncode == -signal.SIGKILL

    assert f"{rows - first:,} new, {first:,} repeated" in new_site.run("load", "log.csv").stdout
    claims = [json.loads(line) for line in new_site.run("export", "--format", "jsonl").stdout.splitlines()]
    assert len({claim["id"] for claim in claims}) == len(claims) == rows
    assert len({claim["claimed_at"] for claim in claims}) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.parametrize(("megabytes", "packed"), [(1000, True), (450, False)], ids=["gzip bomb", "one line"])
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
