"""Sends email, as text and HTML. The diagram is a table, so it needs no image and no dashboard."""

import smtplib
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parseaddr
from hashlib import sha256
from typing import Any

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.core.mail.message import sanitize_address
from django.template.loader import render_to_string
from django.urls import reverse

from monitor.charts.evidence_bars import evidence_bars
from monitor.core.links import absolute
from monitor.core.smtp import EmailBackend
from monitor.models.channels import Channel
from monitor.notifications.messages import Message, digest_heading, shortened, worst_first
from monitor.notifications.transports.errors import SendFailed

NOT_CONFIGURED = "Email is not set up: set CALIBSITE_EMAIL_URL on the server."
TIMEOUT_SECONDS = 15
SUBJECT_CHARS = 200
DIGEST_ITEMS = 100
# Mail programs clip a long message, so only the worst of a digest get their diagram.
DIAGRAMS = 5


def send(channel: Channel, messages: Sequence[Message]) -> str:
    if not settings.EMAIL_CONFIGURED:
        raise SendFailed(NOT_CONFIGURED, permanent=True)
    mail = _compose(channel, messages)
    remaining = [address for address in mail.to if any(address not in each.reached for each in messages)]
    try:
        refused = _send_mail(mail, remaining or mail.to)
    except smtplib.SMTPRecipientsRefused as error:
        raise _smtp_failure(*min(error.recipients.values())) from None
    except smtplib.SMTPResponseException as error:
        raise _smtp_failure(error.smtp_code, error.smtp_error) from None
    except OSError as error:
        raise SendFailed(f"The mail server could not be used: {error}") from None
    if refused:
        # The lowest code decides: while any address only deferred the mail, it is retried.
        code, reply = min(refused.values())
        reason = f"{_smtp_failure(code, reply)}, for {', '.join(refused)}. The others have it."
        raise SendFailed(reason, permanent=code >= 500, reached=set(remaining) - refused.keys())
    return "Accepted by the mail server"


def _send_mail(mail: EmailMultiAlternatives, addresses: Sequence[str]) -> dict[str, tuple[int, bytes]]:
    """Send the mail, and return the addresses that were refused, which Django's own `send` hides."""
    backend = EmailBackend(timeout=TIMEOUT_SECONDS)
    sender, *recipients = (
        parseaddr(sanitize_address(address, "utf-8"))[1] for address in [mail.from_email, *addresses]
    )
    try:
        backend.open()
        assert backend.connection
        refused = backend.connection.sendmail(sender, recipients, mail.message().as_bytes(linesep="\r\n"))
        return {
            name: refused[sent] for name, sent in zip(addresses, recipients, strict=True) if sent in refused
        }
    finally:
        # A failed QUIT must not make a delivered message look lost.
        with suppress(OSError):
            backend.close()


def _smtp_failure(code: int, reply: bytes | str) -> SendFailed:
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    return SendFailed(f"SMTP {code} {text}", permanent=code >= 500)


def _compose(channel: Channel, messages: Sequence[Message]) -> EmailMultiAlternatives:
    heading = messages[0].heading if len(messages) == 1 else digest_heading(messages)
    listed = worst_first(messages)[:DIGEST_ITEMS]
    context = {
        "heading": heading,
        "is_digest": len(messages) > 1,
        "items": [_item(message, drawn=place < DIAGRAMS) for place, message in enumerate(listed)],
        "left_out": len(messages) - len(listed),
        "alerts_url": absolute(reverse("alerts")),
        "channels_url": absolute(reverse("channels")),
    }
    # The same on every retry, so that a mailbox can drop the copy that a crash in mid-send leaves.
    identity = sha256(" ".join([str(channel.pk), *(message.id for message in messages)]).encode())
    mail = EmailMultiAlternatives(
        # A mail program would decode "=?...?=" in a name as if it were an encoded word.
        subject=shortened(f"[Calibsite] {heading}", SUBJECT_CHARS).replace("=?", "= ?"),
        body=render_to_string("messages/email.txt", context),
        to=channel.target.split(", "),
        headers={
            "Message-ID": f"<{identity.hexdigest()[:32]}@calibsite>",
            "Auto-Submitted": "auto-generated",
        },
    )
    mail.attach_alternative(render_to_string("messages/email.html", context), "text/html")
    return mail


def _item(message: Message, drawn: bool) -> dict[str, Any]:
    return {
        "message": message,
        "url": absolute(message.path),
        "rows": evidence_bars(message.evidence) if drawn else [],
    }
