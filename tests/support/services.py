"""Real PostgreSQL, PgBouncer and Redis, each on a free loopback port with its own temporary folder."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

from tests.support.shared import unavailable

# PostgreSQL and PgBouncer refuse to run as root.
SERVICE_USER = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None


def require_program(name):
    # Debian installs servers in /usr/sbin, which is only on root's PATH.
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    return shutil.which(name, path=path) or unavailable(f"{name} is not on PATH")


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
    def __init__(self, certificate=None):
        """With a `certificate`, it accepts only TLS."""
        self.program, self.port, self.certificate = require_program("redis-server"), free_port(), certificate
        self.url = f"{'rediss' if certificate else 'redis'}://127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        if self.certificate:
            options += ["--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
            options += ["--tls-cert-file", self.certificate.path, "--tls-key-file", self.certificate.key]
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
        if SERVICE_USER:
            shutil.chown(self.folder, SERVICE_USER)
        options = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"]
        assert self._run("initdb", *options).wait() == 0
        self.start()

    def _run(self, program, *options):
        command = [self.programs / program, "-D", self.folder, *options]
        quiet = subprocess.DEVNULL
        return subprocess.Popen(command, user=SERVICE_USER, cwd=self.folder, stdout=quiet, stderr=quiet)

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
                shutil.chown(folder, SERVICE_USER or os.geteuid())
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


@contextmanager
def pgbouncer(postgres, pool_size):
    """Yields the URL of a new database behind PgBouncer in transaction mode.

    It resets the server connection after every transaction, so code that relies on session state fails
    every time, and not only when it is handed another connection.
    """
    port, name = free_port(), postgres.new_database().rpartition("/")[2]
    config = postgres.folder / f"pgbouncer-{port}.ini"
    config.write_text(
        f"""[databases]
{name} = host=127.0.0.1 port={postgres.port} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {pool_size}
server_reset_query_always = 1
"""
    )
    config.chmod(0o644)
    with subprocess.Popen([require_program("pgbouncer"), "-q", config], user=SERVICE_USER) as process:
        try:
            wait_for(lambda: is_listening(port), "PgBouncer")
            yield f"postgres://postgres@127.0.0.1:{port}/{name}"
        finally:
            process.kill()
