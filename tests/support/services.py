"""Real PostgreSQL and Redis, each on a free loopback port with its own temporary folder."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from itertools import count
from pathlib import Path

import psycopg

from tests.support.shared import unavailable


def require_program(name):
    return shutil.which(name) or unavailable(f"{name} is not on PATH")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, what="the condition", seconds=90, pause=0.1):
    """Returns the condition's first true value. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Redis:
    def __init__(self):
        self.program, self.port = require_program("redis-server"), free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen([self.program, *options], stdout=subprocess.DEVNULL)
        wait_for(lambda: is_listening(self.port), "Redis")

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def stop(self):
        self.process.kill()
        self.process.wait()


class Postgres:
    def __init__(self, durable=False):
        # Debian keeps the server's programs off PATH.
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self.programs = Path(debian[-1] if debian else require_program("initdb")).parent
        self.port, self.durable, self.names = free_port(), durable, count()
        self.folder = Path(tempfile.mkdtemp(prefix="calibsite-postgres-"))
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"]
        assert self._run("initdb", *options).wait() == 0
        self.start()

    def _run(self, program, *options):
        command = [self.programs / program, "-D", self.folder, *options]
        quiet = subprocess.DEVNULL
        return subprocess.Popen(command, user=self.user, cwd=self.folder, stdout=quiet, stderr=quiet)

    def start(self):
        fsync = f"fsync={'on' if self.durable else 'off'}"
        self.process = self._run("postgres", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", fsync)
        wait_for(self._accepts_connections, "PostgreSQL")

    def _accepts_connections(self):
        try:
            psycopg.connect(self.url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True

    def url(self, database):
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self, folder=None):
        """Creates a database and returns its URL. A `folder`, which must not exist yet, holds its tables."""
        name = f"calibsite_{next(self.names)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            if folder:
                folder.mkdir()
                shutil.chown(folder, self.user or os.geteuid())
                connection.execute(f"CREATE TABLESPACE {name} LOCATION '{folder}'")
            connection.execute(f"CREATE DATABASE {name} TABLESPACE {name if folder else 'pg_default'}")
        return self.url(name)

    def stop(self):
        """Shuts down at once, so that the next start has to recover as after a crash."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)
