"""Emails invitations and password reset links."""

import logging
from contextlib import closing
from datetime import datetime, timedelta
from threading import Thread

from django.conf import settings
from django.core.mail import EmailMessage
from django.db import connection
from django.template.loader import render_to_string

from monitor.accounts import one_time_links, people
from monitor.core import links
from monitor.db import storage
from monitor.models.access import Purpose, SignInLink, User

log = logging.getLogger(__name__)

# The least time between two resets, so that nobody can flood a mailbox from the reset form.
MIN_RESET_INTERVAL = timedelta(minutes=15)
RESET_THREAD = "reset-email"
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
    """Email a reset link to each person who has this address, or signs in with it.

    It returns nothing and does not wait for the mail server, so it does not reveal who has an account.
    """
    for person in people.find_by_name_or_email(email):
        with storage.writing():
            people.lock(person)
            is_too_soon = one_time_links.has_asked_for_reset(person, since=now - MIN_RESET_INTERVAL)
            if is_too_soon or not (person.email and people.can_reset_by_email(person, now)):
                continue
            link, token = one_time_links.create(person, Purpose.RESET, now, self_service=True)
        Thread(target=_deliver_reset, args=[link, token], name=RESET_THREAD, daemon=True).start()


def _deliver_reset(link: SignInLink, token: str) -> None:
    """Email a reset link. If that fails, drop it: an earlier link still works, and the person can retry."""
    with closing(connection):
        if not _send(_compose(link.user, Purpose.RESET, token)):
            link.delete()
            return
        with storage.writing():
            one_time_links.revoke_replaced(link)
            people.log_link_issued(link.user, Purpose.RESET, "reset form")


def _compose(person: User, purpose: Purpose, token: str) -> EmailMessage:
    # Built from the configured address, since the sender of a request chooses its Host header.
    link = links.absolute(one_time_links.path(purpose, token))
    context = {"person": person, "role": people.own_role(person), "link": link}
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
