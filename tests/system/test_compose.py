"""Validates the Compose file, and runs its commands as plain processes. No container is built or run."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.support.server import Site
from tests.support.services import require_program, wait_for
from tests.support.shared import ROOT
from tests.support.tallies import tallied


def compose_config(**variables):
    command = [require_program("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    environment = {"PATH": os.environ["PATH"], **variables}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    return json.loads(compose_config(POSTGRES_PASSWORD="chosen").stdout)["services"]


def test_there_is_no_built_in_password():
    refused = compose_config()
    assert refused.returncode != 0
    assert "POSTGRES_PASSWORD" in refused.stderr


def test_migrations_run_once_and_everything_else_has_a_health_check(services):
    assert {name for name in services if "healthcheck" not in services[name]} == {"migrate"}
    for name in ("web", "worker", "beat"):
        assert services[name]["depends_on"]["migrate"]["condition"] == "service_completed_successfully"
    assert [port["host_ip"] for each in services.values() for port in each.get("ports", [])] == ["127.0.0.1"]
    assert "\nUSER 10001\n" in (ROOT / "Dockerfile").read_text()


def test_its_commands_and_health_checks_work_together(services, postgres, redis_server, tmp_path):
    with Site(tmp_path) as site:
        site.env |= services["web"]["environment"] | {
            "CALIBSITE_DATABASE_URL": postgres.new_database(),
            "CALIBSITE_BROKER_URL": redis_server.url,
            "CALIBSITE_BASE_URL": site.url,
        }
        here = {"/tmp/": f"{tmp_path}/", "0.0.0.0": "127.0.0.1", "8000": str(site.port)}

        def to_local_command(words):
            return [re.sub("|".join(here), lambda found: here[found[0]], word) for word in words[1:]]

        def is_healthy(name):
            test = services[name]["healthcheck"]["test"]
            command = (
                ["sh", "-c", *to_local_command(test)] if test[0] == "CMD-SHELL" else to_local_command(test)
            )
            command[0] = command[0].replace("python", sys.executable)
            return (
                subprocess.run(command, capture_output=True, env=site.env | {"no_proxy": "*"}).returncode == 0
            )

        assert not any(map(is_healthy, ["web", "worker", "beat"]))
        site.run(*to_local_command(services["migrate"]["command"]))
        web, *_ = (
            site.spawn(*to_local_command(services[name]["command"])) for name in ["web", "worker", "beat"]
        )
        for name in ["beat", "worker", "web"]:
            wait_for(lambda name=name: is_healthy(name), name)

        site.key = re.search(r"cs_\w+", web.log.read_text())[0]
        site.post("claims", [row | {"agent": "bot"} for row in tallied((0.6, 45, 50), (0.95, 10, 50))])
        assert site.settle().get("report", agent="bot")["ordering"]["verdict"] == "inverted"
        assert site.api.get("/readyz").json()["broker"] == "ok"
