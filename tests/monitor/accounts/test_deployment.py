"""The real server, set up as it is behind a proxy that terminates TLS."""

import subprocess
import sys

import httpx
import pytest

from tests.support.server import Site

pytestmark = pytest.mark.slow

SECRET = "0123456789abcdef" * 2
SETTINGS = {
    "BASE_URL": "https://calibsite.test",
    "PROXY_SECRET": SECRET,
    "PROXY_USER_HEADER": "X-Forwarded-Email",
}


def test_djangos_deployment_checks_pass(tmp_path):
    site = Site(tmp_path, **SETTINGS)
    check = [sys.executable, "-m", "django", "check", "--deploy", "--settings", "calibsite.settings"]
    done = subprocess.run(check, env=site.env, capture_output=True, text=True)
    assert done.stdout.strip() == "System check identified no issues (2 silenced).", done.stderr


def test_only_requests_with_the_proxy_secret_are_trusted(tmp_path):
    with (
        Site(tmp_path, **SETTINGS) as site,
        httpx.Client(base_url=site.url, trust_env=False, timeout=60) as web,
    ):
        site.serve()
        web.headers["Host"] = "calibsite.test"
        proxy = {"X-Calibsite-Proxy-Secret": SECRET}

        def status(**headers):
            return web.get("/account", headers=headers).status_code

        assert status(**proxy, **{"X-Forwarded-Email": "ada@example.com"}) == 200
        assert status(**{"X-Forwarded-Email": "ada@example.com"}) == 302
        # A proxy that clears the header lets this spelling through, and WSGI would read it as the same.
        assert status(**proxy, X_Forwarded_Email="ada@example.com") == 302

        entered = web.get(httpx.URL(site.sign_in_link).path)
        cookies = entered.headers.get_list("Set-Cookie")
        assert len(cookies) == 3
        assert all("Secure" in cookie and "SameSite=Lax" in cookie for cookie in cookies)
        assert entered.headers["Strict-Transport-Security"] == "max-age=31536000"

        balancer = {"Host": "192.0.2.7:8000", "Authorization": f"Bearer {site.key}"}
        paths = ["/healthz", "/readyz", "/metrics", "/api/v1/agents"]
        assert [web.get(path, headers=balancer).status_code for path in paths] == [200, 200, 200, 400]

        token = web.cookies["calibsite_csrf"]

        def guess(address, origin="https://calibsite.test"):
            headers = proxy | {
                "X-Forwarded-For": address,
                "Origin": origin,
                "Cookie": f"calibsite_csrf={token}",
            }
            form = {"username": "owner", "password": "a wrong guess", "csrfmiddlewaretoken": token}
            return web.post("/sign-in", data=form, headers=headers).status_code

        assert guess("192.0.2.1", origin="https://elsewhere.test") == 403
        assert guess("192.0.2.1") == 200
        assert 'ip_address: "192.0.2.1"' in site.server.log.read_text()
