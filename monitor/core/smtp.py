"""The backend for all email. It never sends a password in clear to a server that offers STARTTLS."""

import smtplib
from typing import Any

from django.core.mail.backends import smtp


class EmailBackend(smtp.EmailBackend):
    @property
    def connection_class(self) -> type[smtplib.SMTP]:
        if self.use_ssl:
            return smtplib.SMTP_SSL
        return smtplib.SMTP if self.use_tls else _StartTlsBeforeLogin


class _StartTlsBeforeLogin(smtplib.SMTP):
    """Opportunistic TLS, for an `smtp://` URL.

    The certificate is not verified. That would cut off relays with a self-signed one and stop no attacker,
    who could simply hide the offer. `smtp+tls://` requires TLS and verifies it.
    """

    def login(self, *args: Any, **options: Any) -> tuple[int, bytes]:
        self.ehlo_or_helo_if_needed()
        if self.has_extn("starttls"):
            self.starttls()
        return super().login(*args, **options)
