"""An installation of the product, run as real processes."""

import os
import re
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import httpx

from tests.support.services import free_port, wait_for
from tests.support.shared import ROOT

WITH_SHIFTED_CLOCK = """
import runpy, time, time_machine
time_machine.travel(time.time() + {}).start()
runpy.run_module("calibsite")
"""


class Site:
    """An installation, for use in a `with`. Settings drop their prefix: `Site(folder, EMAIL_URL=...)`."""

    def __init__(self, folder, python=sys.executable, **settings):
        self.folder, self.interpreter = Path(folder), str(python)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        ours = ("CALIBSITE_", "DJANGO_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        settings = {"DATA_DIR": self.folder / "data", "ALLOW_PRIVATE_TARGETS": 1} | settings
        self.env = inherited | {f"CALIBSITE_{name}": str(value) for name, value in settings.items()}
        self.processes = []
        self.key = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            kill(process)

    def command(self, *arguments):
        return [self.interpreter, "-m", "calibsite", *map(str, arguments)]

    def run(self, *arguments, **options):
        return self.python("-m", "calibsite", *arguments, **options)

    def manage(self, *arguments, **options):
        return self.python(ROOT / "manage.py", *arguments, **options)

    def python(self, *arguments, check=True, **options):
        command = [self.interpreter, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.env, cwd=self.folder, capture_output=True, text=True, **options
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def spawn(self, *arguments, clock_offset=0, script=None):
        """Starts a command, through a `script` or with its clock ahead. `process.log` has its output."""
        command = self.command(*arguments)
        if script or clock_offset:
            command[1:3] = ["-c", script or WITH_SHIFTED_CLOCK.format(clock_offset)]
        log = self.folder / f"{len(self.processes)}-{arguments[0]}.log"
        with log.open("w") as output:
            process = subprocess.Popen(command, env=self.env, cwd=self.folder, stdout=output, stderr=output)
        process.log = log
        self.processes.append(process)
        return process

    def serve(self, *options):
        """Starts the server, or starts it again on the same port. Sets `key` and `sign_in_link`."""
        self.server = self.spawn("serve", "--port", self.port, *options)

        def has_started():
            self.greeting = self.server.log.read_text()
            assert self.server.poll() is None, self.server.log.read_text()
            return "Calibsite is at" in self.greeting

        wait_for(has_started, "the server")
        self.sign_in_link = (re.search(r"http\S+/sign-in/\S+", self.greeting) or [None])[0]
        if key := re.search(r"cs_\w+", self.greeting):
            self.key = key[0]
        return self

    def start_workers(self, count=1):
        self.workers = [self.spawn("worker") for _ in range(count)]
        self.beat = self.spawn("beat")
        wait_for(lambda: self.api.get("/readyz").status_code == 200, "the workers")
        return self

    def kill_server(self):
        kill(self.server)

    def create_key(self, *options):
        return self.run("key", "create", "test", *options).stdout.strip()

    def client(self, key=None):
        headers = {"Authorization": f"Bearer {key or self.key}"}
        return httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)

    @cached_property
    def api(self):
        return self.client()

    def get(self, route, **query):
        """Returns the JSON of an API route. `class_` stands for `class`."""
        params = {name.rstrip("_"): value for name, value in query.items()}
        response = self.api.get(f"/api/v1/{route}", params=params)
        assert response.status_code == 200, response.text
        return response.json()

    def every(self, route, **query):
        page = self.get(route, limit=1000, **query)
        results = page["results"]
        while page["next"]:
            page = self.api.get(page["next"]).json()
            results += page["results"]
        return results

    def post(self, route, body):
        response = self.api.post(f"/api/v1/{route}", json=body)
        assert response.is_success, response.text
        return response.json()

    def settle(self, seconds=90):
        """Waits until the workers have caught up with every write."""
        wait_for(
            lambda: not any(each["stale"] for each in self.every("agents")), "the refresh", seconds, 0.25
        )
        return self


def kill(process):
    process.kill()
    process.wait()
