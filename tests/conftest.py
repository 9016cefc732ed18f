import gc
import os
from itertools import count
from subprocess import CompletedProcess

import pytest
from django.conf import settings as django_settings
from django.test import Client
from hypothesis import settings as hypothesis_settings

from calibsite.cli import main
from ingest import record
from monitor.accounts.keys import create_key
from monitor.models.access import DEFAULT_SCOPES, Role, User
from tests.support.server import Site
from tests.support.services import Postgres, Redis

pytest.register_assert_rewrite("tests.system.faults")
hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

SERVICES = {"site", "new_site", "postgres", "redis_server"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("django_db") or {"db", "transactional_db"} & set(item.fixturenames):
            item.add_marker("database")
        if item.path.parent.name in ("system", "browser") or SERVICES & set(item.fixturenames):
            item.add_marker("slow")
        # Tests that share a server go to one worker.
        folder = item.path.parent.name
        shares_one = folder == "browser" or (folder == "client" and "site" in item.fixturenames)
        item.add_marker(pytest.mark.xdist_group(folder if shares_one else f"{folder}-{item.path.stem}"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session):
    """Slow ones first, so that the run does not end with one worker on its own."""
    session.items.sort(key=lambda item: item.path.parent.name not in ("system", "browser", "client"))
    # As the server does. Otherwise every full collection walks all the modules and tests again.
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_make_parametrize_id(val, argname):
    """Gzip and zip bytes hold the time, and parallel workers must all give a test the same id."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True)
def _same_ids_each_run(monkeypatch):
    """An id breaks ties in time, so random ones would give the detectors another order in each run."""
    numbers = count()
    monkeypatch.setattr(record, "_new_id", lambda now: f"{next(numbers):032x}")


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture
def redis_server():
    server = Redis()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request, django_db_modify_db_settings_parallel_suffix):
    if os.environ.get("CALIBSITE_TEST_POSTGRES"):
        django_settings.DATABASES["default"]["PORT"] = request.getfixturevalue("postgres").port


@pytest.fixture
def new_site(tmp_path):
    """An installation with nothing started yet."""
    with Site(tmp_path / "site") as site:
        yield site


@pytest.fixture
def with_key(db):
    """Makes a test client that sends a new key: `with_key("claims", agent_name="bot")`."""

    def make(*scopes, **options):
        key = create_key("test", scopes or DEFAULT_SCOPES, actor="test", **options)
        return JsonClient(headers={"Authorization": f"Bearer {key}"})

    return make


@pytest.fixture
def api(with_key):
    return with_key()


@pytest.fixture
def signed_in(db):
    """Makes a test client for a new person: `signed_in("viewer")`."""

    def make(role=Role.ADMIN):
        client = Client()
        client.user = User.objects.create(username=f"{role}-{User.objects.count()}", role=role)
        client.force_login(client.user, backend="django.contrib.auth.backends.ModelBackend")
        return client

    return make


class JsonClient(Client):
    def post(self, path, data=None, content_type="application/json", **options):
        return super().post(path, data, content_type, **options)


@pytest.fixture
def command(db, capsys, monkeypatch):
    """Runs `calibsite` in this process, on the test database."""
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")
    monkeypatch.setattr("django.setup", lambda: None)
    monkeypatch.setattr("calibsite.database._migrate", lambda wait: None)

    def run(*arguments):
        capsys.readouterr()
        return CompletedProcess(arguments, main(list(map(str, arguments))), *capsys.readouterr())

    return run
