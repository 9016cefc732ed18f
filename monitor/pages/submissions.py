"""Makes a form take effect once, however often a reload or a double click sends it.

The form holds `{% submission_token %}`, and its view is decorated with `@submit_once`. The first request
stores a row under a hash of the token and the form's content. A repeat waits for that request to end, and
is redirected to its result. A POST with no token, such as a script's, always runs.
"""

import hashlib
import json
import time
from collections.abc import Iterable
from datetime import timedelta
from functools import wraps
from typing import Any

from django.contrib import messages
from django.contrib.messages.storage.base import BaseStorage, Message
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.utils import timezone
from pydantic import TypeAdapter, ValidationError

from monitor.db import storage
from monitor.models.access import FormSubmission
from monitor.pages.permissions import View, referring_page

TOKEN_FIELD = "submission"
# Longer than a session, so that a tab which is restored weeks later repeats nothing.
KEPT_FOR = timedelta(days=30)
# Longer than the timeout for sending an email or a test message.
MAX_WAIT = timedelta(seconds=30)
POLL_SECONDS = 0.1
SEEN = TypeAdapter[dict[str, Any] | None](dict[str, Any] | None)


def submit_once(view: View) -> View:
    """Run a view once for each submission of its form. Put it below the view's permission check.

    A submission is done when the view redirects or calls `explain_repeat`. After anything else, such as a
    page of validation errors, the same request runs again.
    """

    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not request.POST.get(TOKEN_FIELD):
            return view(request, *args, **kwargs)
        digest = _hash_submission(request)
        if first := _start_or_wait(digest):
            return _respond_to_repeat(request, first)
        try:
            response = view(request, *args, **kwargs)
            if isinstance(response, HttpResponseRedirect):
                _save_result(digest, response.url, _peek_messages(request))
            return response
        finally:
            with storage.writing():
                FormSubmission.objects.filter(digest=digest, location="").delete()

    return guarded


def explain_repeat(request: HttpRequest, location: str, warning: str) -> None:
    """Say where a repeat goes and what it reads there, for a view that shows a secret and cannot redirect.

    The secret is not stored, so the warning must say what to do for someone who did not see it.
    """
    if request.POST.get(TOKEN_FIELD):
        _save_result(_hash_submission(request), location, [Message(messages.WARNING, warning)])


def parse_seen(request: HttpRequest) -> dict[str, Any] | None:
    """Return the values that a form was opened with, to tell if it is out of date. A script may send none."""
    try:
        return SEEN.validate_json(request.POST.get("seen", "null"))
    except ValidationError as error:
        raise BadRequest("`seen` must be a JSON object.") from error


def _hash_submission(request: HttpRequest) -> str:
    """Hash the sender, the token and the content, so that a form which was edited counts as a new one."""
    fields = [item for item in request.POST.lists() if item[0] != "csrfmiddlewaretoken"]
    digest = hashlib.sha256(json.dumps([request.user.pk, request.get_full_path(), fields]).encode())
    for name in request.FILES:
        for file in request.FILES.getlist(name):
            for chunk in file.chunks():
                digest.update(chunk)
    return digest.hexdigest()


def _start_or_wait(digest: str) -> FormSubmission | None:
    """Return None if this request is the first. Otherwise wait for the first one, and return its row."""
    while True:
        now = timezone.now()
        with storage.writing():
            FormSubmission.objects.filter(started_at__lt=now - KEPT_FOR).delete()
            first, created = FormSubmission.objects.get_or_create(digest=digest, defaults={"started_at": now})
        if created:
            return None
        if first.location or now - first.started_at > MAX_WAIT:
            return first
        time.sleep(POLL_SECONDS)


def _save_result(digest: str, location: str, shown: Iterable[Message]) -> None:
    saved = [(message.level, str(message)) for message in shown]
    with storage.writing():
        FormSubmission.objects.filter(digest=digest).update(location=location, messages=saved)


def _respond_to_repeat(request: HttpRequest, first: FormSubmission) -> HttpResponseRedirect:
    if not first.location:
        warning = (
            "This form was already sent, and has not finished. Check whether it worked before you retry."
        )
        messages.warning(request, warning)
        return HttpResponseRedirect(referring_page(request))
    # After a double click the browser has usually dropped the first response, with its messages.
    pending = _peek_messages(request)
    for level, text in [
        (messages.INFO, "This form was already sent, so it was not repeated."),
        *first.messages,
    ]:
        if Message(level, text) not in pending:
            messages.add_message(request, level, text)
    return HttpResponseRedirect(first.location)


def _peek_messages(request: HttpRequest) -> list[Message]:
    """Return the flash messages that wait for the next page, and leave them waiting."""
    pending = messages.get_messages(request)
    assert isinstance(pending, BaseStorage)
    found = list(pending)
    pending.used = False
    return found
