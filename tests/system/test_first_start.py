import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from tests.support.server import Site
from tests.support.services import require_program


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        yield site.serve()


def test_the_printed_curl_command_works_as_pasted(site):
    require_program("curl")
    command = re.search(r"curl .*", site.greeting)[0]
    subprocess.run(command, shell=True, check=True, capture_output=True, env=site.env | {"no_proxy": "*"})
    assert site.settle().get("report", agent="my-agent")["counts"]["resolved"] == 1


def test_it_listens_on_loopback_and_stores_no_api_key_in_clear(site):
    sockets = psutil.Process(site.server.pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN] == ["127.0.0.1"]
    assert not any(site.key.encode() in file.read_bytes() for file in (site.folder / "data").glob("*.*"))


def test_the_sign_in_link_works_once(site):
    def final_path():
        with httpx.Client(follow_redirects=True, trust_env=False, timeout=60) as browser:
            return browser.get(site.sign_in_link).url.path

    assert [final_path(), final_path()] == ["/", "/sign-in"]


def test_a_port_in_use_is_one_clear_message(site):
    done = site.run("serve", "--port", site.port, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "--port" in done.stderr


def test_after_a_restart_the_key_is_not_shown_and_a_waiting_outcome_finds_its_claim(site):
    site.post("outcomes", {"agent": "bot", "id": 1, "outcome": False})
    site.server.terminate()
    assert site.server.wait() == 0
    assert "cs_" not in site.serve().greeting

    with ThreadPoolExecutor(8) as pool:
        responses = pool.map(site.post, ["claims"] * 8, [{"agent": "bot", "id": 1, "confidence": 0.9}] * 8)
    assert sum(response["created"] for response in responses) == 1
    assert [(each["status"], each["outcome"]) for each in site.every("claims", agent="bot")] == [
        ("resolved", 0)
    ]
