import pytest

PROBES = ["/healthz", "/readyz", "/metrics", "/metrics/"]


@pytest.mark.parametrize("host", ["192.0.2.7:8000", "192.0.2.7", "[2001:db8::7]:8000"])
def test_a_probe_may_name_the_server_by_its_ip_address(api, host):
    for path in PROBES:
        assert api.get(path, headers={"Host": host}).status_code == api.get(path).status_code != 400


def test_a_probe_may_send_no_host(client):
    assert client.get("/healthz", SERVER_NAME="waitress.invalid").status_code == 200


def test_metrics_still_need_a_key(client):
    assert client.get("/metrics", headers={"Host": "192.0.2.7"}).status_code == 401


@pytest.mark.parametrize("path", ["/", "/sign-in", "/api/v1/agents", "/api/docs", "/healthz/x", "/metricsx"])
def test_other_routes_refuse_an_ip_address_that_is_not_allowed(api, path):
    assert api.get(path, headers={"Host": "192.0.2.7"}).status_code == 400


@pytest.mark.parametrize("host", ["other.test", "192.0.2.7.other.test", "192.0.2.7@other.test"])
def test_a_probe_with_an_unknown_host_name_is_refused(api, host):
    assert {api.get(path, headers={"Host": host}).status_code for path in PROBES} == {400}
