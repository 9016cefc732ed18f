"""Helpers that sign in, set a password and read the audit log."""

import re

from django.test import Client

from monitor.models.access import AuditEntry

PASSWORD = "a long and unusual phrase"
NEW_PASSWORD = "quite another set of words"


def sign_in(client, name="ada@example.com", password=PASSWORD, **request):
    return client.post("/sign-in", {"username": name, "password": password}, **request)


def new_session(name="ada@example.com", password=PASSWORD):
    client = Client()
    assert sign_in(client, name, password).status_code == 302
    return client


def is_signed_in(client, **request):
    return client.get("/account", **request).status_code == 200


def choose_password(client, path, new=NEW_PASSWORD, **more):
    return client.post(path, {"new_password": new, "new_password_again": new} | more)


def link_in(text):
    return re.search(r"/(password|sign-in)/[\w-]{32}", text)[0]


def logged(action):
    return list(AuditEntry.objects.filter(action=action).values_list("actor", "subject", "details"))
