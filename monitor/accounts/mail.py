"""Emails invitations and password reset links."""

import logging
from datetime import datetime, timedelta
from threading import Thread

from django.conf import settings
from django.core.mail import EmailMessage
from django.template.loader import render_to_string

from monitor.accounts import one_time_links, people
from monitor.core import links
from monitor.models.access import Purpose, User

log = logging.getLogger(__name__)

# The least time between two resets, so that nobody can flood a mailbox from the reset form.
MIN_RESET_INTERVAL = timedelta(minutes=15)
SUBJECTS = {
    Purpose.INVITATION: "You are invited to Calibsite",
    Purpose.RESET: "Reset your Calibsite password",
}


def send_invitation(person: User, token: str) -> str:
    """Email an invitation. Return a sentence with the result, or "" if there is no way to email it."""
    if not (settings.EMAIL_CONFIGURED and person.email):
        return ""
    if _send(_compose(person, Purpose.INVITATION, token)):
        return f"It was also emailed to {person.email}."
    return "It could not be emailed; the server's log says why."


def send_resets(email: str, now: datetime) -> None:
    """Email a reset link to each person with this address.

    It returns nothing and does not wait for the mail server, so it does not reveal who has an account.
    """
    for person in people.everyone().filter(email__iexact=email):
        # Someone with no password signs in through the proxy, and must not get a way around it.
        if person.has_usable_password() and not one_time_links.issued_since(
            person, Purpose.RESET, now - MIN_RESET_INTERVAL
        ):
            token = people.issue_link(person, Purpose.RESET, "reset form", now)
            Thread(target=_send, args=[_compose(person, Purpose.RESET, token)], daemon=True).start()


def _compose(person: User, purpose: Purpose, token: str) -> EmailMessage:
    # Built from the configured address, since the sender of a request chooses its Host header.
    context = {"person": person, "link": links.absolute(one_time_links.path(purpose, token))}
    body = render_to_string(f"team/{purpose}.txt", context)
    return EmailMessage(
        SUBJECTS[purpose], body, to=[person.email], headers={"Auto-Submitted": "auto-generated"}
    )


def _send(mail: EmailMessage) -> bool:
    try:
        mail.send()
    except OSError as error:  # includes smtplib's errors
        log.warning("Could not email %s: %s", mail.to[0], error)
        return False
    return True
