"""Every call here goes to a receiver on loopback. Other addresses are only ever classified."""

import shutil
import ssl
import subprocess

import pytest
import urllib3

from monitor.core.errors import BadInput
from monitor.notifications.transports import outbound
from monitor.notifications.transports.errors import SendFailed
from tests.support.receivers import HttpReceiver
from tests.support.shared import unavailable

PRIVATE = """
    127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 255.255.255.255
    :: ::1 fe80::1 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::
"""


@pytest.fixture
def receiver(settings, monkeypatch):
    settings.ALLOW_PRIVATE_TARGETS = True
    with HttpReceiver() as receiver:
        receiver.looked_up = []
        monkeypatch.setattr(
            outbound, "resolve", lambda host, _: receiver.looked_up.append(host) or ["127.0.0.1"]
        )
        yield receiver


@pytest.mark.parametrize("address", PRIVATE.split())
def test_addresses_that_are_not_public(address):
    assert not outbound.is_public(address)


@pytest.mark.parametrize("address", ["11.0.0.1", "2600::1", "::ffff:11.0.0.1", "64:ff9b::b00:1"])
def test_public_addresses(address):
    assert outbound.is_public(address)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://hooks.test/secret", "uses http"),
        ("https://127.0.0.1/secret", "not a public address"),
        ("https://[::1]/secret", "not a public address"),
        ("https://localhost/secret", "not a public address"),
        ("ftp://hooks.test/secret", "starts with https"),
        ("hooks.test/secret", "starts with https"),
        ("https://hooks.test:99999/secret", "starts with https"),
        ("https://hooks.test/secret\0", "starts with https"),
        ("https://hooks.test/secret\udc80", "starts with https"),
        ("https://me:secret@hooks.test/", "user name or password"),
    ],
)
def test_a_url_that_is_plainly_wrong_is_refused_without_being_quoted(url, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        outbound.validate_url(url)
    assert "secret" not in str(refusal.value)


def test_a_name_that_resolves_to_a_private_address_is_refused_for_good(receiver, settings):
    settings.ALLOW_PRIVATE_TARGETS = False
    with pytest.raises(SendFailed, match="not public") as failure:
        outbound.post_json(f"https://hooks.test:{receiver.port}/", b"{}")
    assert failure.value.permanent
    assert receiver.requests == []


def test_it_connects_to_the_address_that_it_looked_up_once(receiver):
    assert (
        outbound.post_json(f"http://hooks.test:{receiver.port}/", b"{}").raise_for_status() == "HTTP 200 ok"
    )
    assert receiver.looked_up == ["hooks.test"]
    assert receiver.requests[0].headers["Host"] == f"hooks.test:{receiver.port}"


def test_a_redirect_is_not_followed(receiver):
    receiver.answer_next(307, headers={"Location": receiver.url})
    with pytest.raises(SendFailed, match="redirects are not followed"):
        outbound.post_json(receiver.url, b"{}").raise_for_status()
    assert len(receiver.requests) == 1


def test_a_slow_answer_times_out(receiver, monkeypatch):
    monkeypatch.setattr(outbound, "TIMEOUT", urllib3.Timeout(connect=30, read=0.05))
    receiver.delay = 5
    with pytest.raises(SendFailed, match="in time") as failure:
        outbound.post_json(receiver.url, b"{}")
    assert not failure.value.permanent


def test_it_handles_a_huge_response_and_an_invalid_retry_after(receiver):
    receiver.answer_next(429, "x" * 100_000, {"Retry-After": "soon"})
    answer = outbound.post_json(receiver.url, b"{}")
    assert (len(answer.text), answer.retry_after) == (outbound.RESPONSE_BYTES, None)


def test_tls_is_verified_against_the_name_and_not_the_address(receiver, tmp_path, monkeypatch):
    if not shutil.which("openssl"):
        unavailable("openssl is not installed")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hooks.test"
    files = ["-addext", "subjectAltName=DNS:hooks.test", "-keyout", key, "-out", certificate]
    subprocess.run(["openssl", *options.split(), *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    with HttpReceiver(tls=context) as secure:
        with pytest.raises(SendFailed, match="TLS"):
            outbound.post_json(f"https://hooks.test:{secure.port}/", b"{}")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with pytest.raises(SendFailed, match="TLS"):
            outbound.post_json(f"https://other.test:{secure.port}/", b"{}")
        assert outbound.post_json(f"https://hooks.test:{secure.port}/", b"{}").status == 200
        assert len(secure.requests) == 1
