"""Fixtures for the client's tests: servers, a git project and the `calibctl` command."""

import asyncio
import os
import socket
import sys
from pathlib import Path
from subprocess import CompletedProcess

import pytest

from calibsite_client import AsyncClient, Client
from calibsite_client.cli.main import main
from tests.client.projects import Project
from tests.client.scripted_server import ScriptedServer
from tests.support.node import project_with_the_client
from tests.support.server import Site


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch):
    for name in (
        "CALIBSITE_URL",
        "CALIBSITE_KEY",
        "CALIBSITE_AGENT_VERSION",
        "CALIBSITE_SPOOL",
        "GITHUB_OUTPUT",
        "GITHUB_STEP_SUMMARY",
    ):
        monkeypatch.delenv(name, raising=False)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    # The receipts' own pytest runs need none of this project's plugins, which are slow to load.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")


@pytest.fixture
def scripted():
    with ScriptedServer() as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """One real server for all these tests. Each test uses its own agent."""
    with Site(tmp_path_factory.mktemp("site")) as site:
        site.serve()
        site.scorer_key = site.create_key("--scorer")
        yield site


@pytest.fixture
def agent(site, request, monkeypatch):
    """A new agent's name, with the environment set to reach the server as a scorer."""
    monkeypatch.setenv("CALIBSITE_URL", site.url)
    monkeypatch.setenv("CALIBSITE_KEY", site.scorer_key)
    return f"team/é @{request.node.name}"


@pytest.fixture
def dead_url():
    """The URL of a reserved port that refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path / "project")
    monkeypatch.chdir(project.root)
    return project


@pytest.fixture
def calibctl(capsys):
    """Runs the command in this process, which saves starting Python each time."""

    def run(*arguments):
        capsys.readouterr()
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            code = exit.code
        return CompletedProcess(arguments, code, *capsys.readouterr())

    return run


class BlockingAsyncClient:
    """An AsyncClient that is called like a Client, on a new event loop each time."""

    def __init__(self, *arguments, **options):
        self._client = AsyncClient(*arguments, **options)

    def __getattr__(self, name):
        def call(*arguments, **options):
            result = getattr(self._client, name)(*arguments, **options)
            return asyncio.run(result) if asyncio.iscoroutine(result) else result

        return call


@pytest.fixture(params=[Client, BlockingAsyncClient], ids=["sync", "async"])
def connect(request):
    """Makes clients for a URL. The test runs once with the sync client and once with the async one."""
    made = []
    yield lambda url, **options: made.append(request.param(url, "key", agent="a", **options)) or made[-1]
    for client in made:
        client.close()


@pytest.fixture(scope="package")
def node_project(site, tmp_path_factory):
    """A folder outside the checkout, with the TypeScript client installed. One worker builds it: `site`'s."""
    return project_with_the_client(tmp_path_factory.mktemp("node-project"))
