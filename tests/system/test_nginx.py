"""Runs the manual's nginx example in front of a real server."""

import re
import subprocess

import httpx
import pytest

from monitor.core import limits
from tests.support.server import Site
from tests.support.services import free_port, is_listening, require_program, wait_for
from tests.support.shared import ROOT
from tests.support.tls import Certificate

MAIN_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp;
    fastcgi_temp_path tmp; scgi_temp_path tmp; uwsgi_temp_path tmp;
    include example.conf;
}
"""


def read_example():
    return re.search(r"```nginx\n(.*?)```", (ROOT / "docs/guides/deploy.md").read_text(), re.S)[1]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Its `public` is a client that goes through nginx."""
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    certificate, base_url = Certificate(folder), f"https://127.0.0.1:{port}"
    with Site(folder / "site", BASE_URL=base_url) as site:
        example = read_example()
        for written, here in {
            "listen 443": f"listen 127.0.0.1:{port}",
            "127.0.0.1:8000": f"127.0.0.1:{site.port}",
            "/etc/ssl/certs/calibsite.pem": certificate.path,
            "/etc/ssl/private/calibsite.key": certificate.key,
        }.items():
            assert written in example
            example = example.replace(written, str(here))
        (folder / "example.conf").write_text(example)
        (folder / "nginx.conf").write_text(MAIN_CONFIG)
        nginx = subprocess.Popen([require_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"])
        site.processes.append(nginx)
        site.serve()
        assert nginx.poll() is None
        wait_for(lambda: is_listening(port), "nginx")
        options = {"follow_redirects": True, "trust_env": False, "timeout": 60}
        with httpx.Client(base_url=base_url, verify=certificate.client_context(), **options) as site.public:
            yield site


def test_a_person_signs_in_and_uploads_a_file_over_nginxs_default_limit(site):
    assert site.public.get(site.sign_in_link).url.path == "/"
    form = {"csrfmiddlewaretoken": site.public.cookies["calibsite_csrf"]}
    file = ("log.csv", b"confidence,outcome\n" + b"0.9,true\n" * 200_000)
    origin = {"Origin": str(site.public.base_url)}
    response = site.public.post("/upload", data=form, files={"file": file}, headers=origin)
    assert (response.status_code, response.url.path) == (200, "/upload/1")


def test_calibsite_and_not_nginx_refuses_a_body_that_is_too_large(site):
    def post(size):
        body = b'{"agent": "bot", "confidence": 0.9}'.ljust(size)
        return site.public.post(
            "/api/v1/claims", content=body, headers={"Authorization": f"Bearer {site.key}"}
        )

    assert post(limits.BODY_BYTES).status_code == 201
    assert post(limits.BODY_BYTES + 1).json()["error"]["code"] == "too_large"


def test_the_examples_body_limit_fits_the_largest_upload():
    megabytes = int(re.search(r"client_max_body_size (\d+)m;", read_example())[1])
    assert megabytes * limits.MEGABYTE > limits.UPLOAD_BYTES
