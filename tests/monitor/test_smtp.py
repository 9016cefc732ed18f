"""Both kinds of email, through a real SMTP server that would accept a password in clear."""

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

import calibsite.settings
from monitor.accounts import mail
from monitor.models.access import User
from monitor.notifications import channels
from tests.support.receivers import LOOPBACK, SmtpReceiver
from tests.support.services import free_port
from tests.support.tls import Certificate

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::DeprecationWarning:aiosmtpd")]


@pytest.fixture
def send_both(time, settings, tmp_path):
    """Sends an alert's email and an invitation. Returns how many arrived, and how each login came."""

    def send(offers_starttls):
        receiver, logins, port = SmtpReceiver(), [], free_port()

        def authenticate(server, session, envelope, mechanism, credentials):
            logins.append("encrypted" if session.ssl else "clear")
            return AuthResult(success=credentials.password == b"hunter2")

        settings.EMAIL_BACKEND = calibsite.settings.EMAIL_BACKEND
        settings.EMAIL_CONFIGURED, settings.EMAIL_HOST, settings.EMAIL_PORT = True, LOOPBACK, port
        settings.EMAIL_HOST_USER, settings.EMAIL_HOST_PASSWORD = "me", "hunter2"
        server = Controller(
            receiver,
            LOOPBACK,
            port,
            server_hostname="localhost",
            ready_timeout=30,
            tls_context=Certificate(tmp_path).server_context() if offers_starttls else None,
            authenticator=authenticate,
            auth_require_tls=False,
        )
        server.start()
        try:
            channels.send_test(time.add_channel("email", "on-call@example.com"), "ana", time.now)
            mail.send_invitation(User(username="ada", email="ada@example.com"), "token")
        finally:
            server.stop()
        return len(receiver.messages), logins

    return send


def test_the_password_is_encrypted_when_starttls_is_offered(send_both):
    assert send_both(offers_starttls=True) == (2, ["encrypted", "encrypted"])


def test_a_server_with_no_starttls_still_works(send_both):
    assert send_both(offers_starttls=False) == (2, ["clear", "clear"])


@pytest.mark.parametrize("offers_starttls", [True, False])
def test_smtp_tls_sends_no_password_without_a_trusted_certificate(send_both, settings, offers_starttls):
    settings.EMAIL_USE_TLS = True
    assert send_both(offers_starttls) == (0, [])


def test_smtp_tls_works_with_a_trusted_certificate(send_both, settings, monkeypatch, tmp_path):
    settings.EMAIL_USE_TLS = True
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))
    assert send_both(offers_starttls=True) == (2, ["encrypted", "encrypted"])
