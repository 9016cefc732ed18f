"""An installation with one of everything, so that every route has a valid request."""

import json
from http.cookies import SimpleCookie
from typing import NamedTuple

from django.conf import settings
from django.db import connection, transaction
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from monitor import tasks
from monitor.accounts import one_time_links, people
from monitor.accounts.keys import create_key, find_key, revoke_key
from monitor.core.current_project import DEFAULT_PROJECT, in_project
from monitor.models.access import ApiKey, Purpose, User
from monitor.models.alerts import Alert
from monitor.models.calls import Call, Flag
from monitor.models.channels import Delivery
from monitor.models.ledger import Agent, Claim, Load
from monitor.models.uploads import Upload
from monitor.models.visibility import visible
from monitor.notifications import channels
from tests.support.otlp import evaluation, span, traces
from tests.support.records import add_claims, refresh_all
from tests.support.timeline import MILD

OWN, OTHER = "own-agent", "other-agent"
# Part of the other agent's claim ids and class name, so that a leak shows.
SECRET = "hush-hush"
BODIES = {
    "api-calls": {
        "id": "c",
        "goal": "Say hello.",
        "transcript": [{"speaker": "agent", "text": "It is $10."}],
    },
    "api-claims": {"confidence": 0.9},
    "api-decide": {"confidence": 0.9},
    "api-outcomes": {"id": "new", "outcome": True},
    "otlp-logs": {"resourceLogs": []},
    "otlp-traces": traces(span(9, {"calibsite.confidence": 0.9}), service=OWN),
}
QUERIES = {
    "api-breakdown": {"by": "class"},
    "api-compare": {"baseline": "v1", "candidate": "v2"},
    "channel-add": {"kind": "slack"},
    "compare-groups": {"by": "class"},
}


class Caller(NamedTuple):
    role: str = ""
    scopes: tuple[str, ...] = ()
    bound: bool = False
    scorer: bool = False
    # A key that was revoked, or a person who was removed.
    revoked: bool = False


class World:
    """The default project's has a second agent, whose data is marked. Any other has only `OWN`."""

    def __init__(self, webhook_url, project=DEFAULT_PROJECT):
        self.client, self.credentials, self.project = Client(), {}, project
        with in_project(project):
            self._fill(webhook_url, timezone.now())

    def _fill(self, webhook_url, now):
        channel = channels.add_channel("webhook", webhook_url, channels.Options(), "test", now)
        add_claims(MILD, agent=OWN)
        if self.project == DEFAULT_PROJECT:
            marked = [{"id": f"{SECRET}{i}", **row} for i, row in enumerate(MILD)]
            add_claims(marked, agent=OTHER, class_=SECRET)
        add_claims([{"id": "pending", "confidence": 0.9}], agent=OWN)
        add_claims([{"confidence": 0.9, "version": name} for name in ("v1", "v2")], agent=OWN)
        self.client.post(
            reverse("api-calls"),
            BODIES["api-calls"] | {"agent": OWN, "id": "first"},
            "application/json",
            headers=self._credentials(Caller(scopes=("claims",)))[1],
        )
        marked = SECRET if self.project == DEFAULT_PROJECT else "step"
        self.client.post(
            reverse("otlp-traces"),
            traces(span(1, {}, name=marked, events=[evaluation(1)]), service=marked),
            "application/json",
            headers=self._credentials(Caller(scopes=("outcomes",)))[1],
        )
        refresh_all()
        tasks.heartbeat()
        colleague = self._person(f"colleague-{self.project}", "viewer")
        self.upload = Upload.objects.create(name="results.csv", actor="test")
        self.arguments = {
            "alert": visible(Alert.objects).filter(segment__agent__name=OWN).first().pk,
            "call": visible(Call.objects).get().pk,
            "call-flag": visible(Flag.objects).get().pk,
            "channel": channel.pk,
            "claim": visible(Claim.objects).first().pk,
            "delivery": visible(Delivery.objects).first().pk,
            "housekeeping": visible(Agent.objects).get(name=OWN).pk,
            "housekeeping-delete-import": Load.objects.create(source="old.csv", finished_at=now).pk,
            "key": visible(ApiKey.objects).first().pk,
            "password-link": one_time_links.issue(colleague, Purpose.RESET, now),
            "people": colleague.pk,
            "sign-in-link": one_time_links.issue(colleague, Purpose.SIGN_IN, now),
            "upload": self.upload.pk,
        }

    def request(self, caller, method, route, agent=OWN, body=None, path=None):
        """Send a request, and roll back its changes. The response's `writes` lists its SQL writes."""
        cookies, headers = self._credentials(caller)
        self.client.cookies = SimpleCookie(cookies)
        if route.name.startswith("upload"):
            self._write_upload_files()
        named = {"agent": agent} if agent else {}
        options = {"headers": headers, "query_params": named | QUERIES.get(route.name, {})}
        if method == "DELETE":
            options["query_params"] |= {"id": "pending", "text_only": "true"}
        if method == "PATCH":
            options |= {"data": '{"max_error": 0.1}', "content_type": "application/json"}
        if method == "POST" and route.name in BODIES:
            data = json.dumps(body or BODIES[route.name] | named)
            options = {"headers": headers, "data": data, "content_type": "application/json"}
        writes = []

        def record_writes(execute, sql, *rest):
            if sql.startswith(("INSERT", "UPDATE", "DELETE")) and '"last_used_at"' not in sql:
                writes.append(sql)
            return execute(sql, *rest)

        with transaction.atomic(), connection.execute_wrapper(record_writes):
            response = self.client.generic(method, path or self.path(route), **options)
            response.body, response.writes = response.getvalue().decode(), writes
            response.route = route.name
            transaction.set_rollback(True)
        return response

    def path(self, route, ids_of=None):
        """Return a route's path in this project, with the ids of this world or of another."""
        known, arguments = (ids_of or self).arguments, []
        if route.name == "api-alert-action":
            arguments = [known["alert"], "acknowledge"]
        elif route.pattern.regex.groups:
            arguments = [known.get(route.name) or known[route.name.split("-")[0]]]
        with in_project(self.project):
            return reverse(route.name, args=arguments)

    def _person(self, name, role):
        person = User.objects.create(username=name, role="")
        people.set_role(person, role, "test")
        return person

    def _write_upload_files(self):
        self.upload.path.parent.mkdir(exist_ok=True)
        for path in (self.upload.path, self.upload.rejects_path):
            path.write_text("agent,confidence,outcome\nbot,0.9,true\n")

    def _credentials(self, caller):
        if caller not in self.credentials:
            with in_project(self.project):
                self.credentials[caller] = (self._session(caller), self._key(caller))
        return self.credentials[caller]

    def _session(self, caller):
        if not caller.role:
            return {}
        person, browser = self._person(f"p{self.project}-{len(self.credentials)}", caller.role), Client()
        browser.force_login(person, backend="django.contrib.auth.backends.ModelBackend")
        if caller.revoked:
            people.remove(person, "test")
        return {settings.SESSION_COOKIE_NAME: browser.cookies[settings.SESSION_COOKIE_NAME].value}

    def _key(self, caller):
        if not caller.scopes:
            return {}
        agent_name = OWN if caller.bound else ""
        secret = create_key("k", caller.scopes, actor="test", agent_name=agent_name, scorer=caller.scorer)
        if caller.revoked:
            revoke_key(find_key(secret), "test", timezone.now())
        return {"Authorization": f"Bearer {secret}"}
