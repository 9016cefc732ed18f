"""Projects, as their people, keys, commands and workers meet them. `test_every_route.py` looks for leaks."""

import json
import re
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from ingest.loading import uploads
from monitor import recompute
from monitor.accounts import audit_log, people, projects
from monitor.alerts.evidence import AlertContent
from monitor.alerts.selective import mark_selective
from monitor.alerts.windows import fleet_size
from monitor.claims.segments import find_segment
from monitor.core.current_project import in_project
from monitor.decisions.overrides import update_override
from monitor.models.access import ApiKey, User
from monitor.models.channels import Delivery
from monitor.models.ledger import Agent, Segment
from monitor.notifications.messages import message_of
from tests.support.receivers import WebhookReceiver
from tests.support.records import add_claims
from tests.support.shared import CASES
from tests.support.tallies import tallied
from tests.support.timeline import MILD, Timeline

pytestmark = pytest.mark.django_db


@pytest.fixture
def staging():
    return projects.create("staging", "test")


def person_of(project, role, name="grace"):
    client = Client()
    client.user = User.objects.create(username=name, role="")
    with in_project(project.pk):
        people.set_role(client.user, role, "test")
    client.force_login(client.user, backend="django.contrib.auth.backends.ModelBackend")
    return client


def work():
    later = timezone.now() + timedelta(minutes=1)
    while recompute.refresh_due(later):
        pass
    assert not Segment.with_versions.exclude(failure="", report_failure="")


def test_a_key_acts_in_its_own_project_whatever_the_path(staging, with_key, api):
    with in_project(staging.pk):
        theirs = with_key()
    claim = {"agent": "bot", "id": 1}
    assert api.post(f"/projects/{staging.pk}/api/v1/claims", claim | {"confidence": 0.9}).status_code == 201
    assert theirs.post("/api/v1/claims", claim | {"confidence": 0.6}).status_code == 201
    listed = [each.get("/api/v1/claims").json()["results"] for each in (api, theirs)]
    assert [[claim["confidence"] for claim in each] for each in listed] == [[0.9], [0.6]]


def test_the_workers_judge_each_agent_by_its_own_projects_policy(staging, with_key, api):
    rows = tallied((0.95, 180, 200))
    add_claims(rows)
    with in_project(staging.pk):
        theirs = with_key()
        add_claims(rows)
        update_override(None, {"max_error": 0.2}, "test", timezone.now())
    work()
    periods = Segment.objects.classes().values_list("agent__project__name", "threshold_periods__threshold")
    assert dict(periods) == {"default": None, "staging": 0.95}
    budgets = [each.get("/api/v1/threshold?agent=bot").json()["max_error"] for each in (api, theirs)]
    assert budgets == [0.05, 0.2]


def test_alerts_digests_and_the_weekly_email_stay_in_their_project(staging, settings):
    settings.ALLOW_PRIVATE_TARGETS = True
    timeline = Timeline()
    with WebhookReceiver() as ours, WebhookReceiver() as theirs:
        ours.secret = timeline.add_channel("webhook", ours.url).secret
        timeline.post(tallied((0.9, 30, 30)), agent="only-here")
        with in_project(staging.pk):
            theirs.secret = timeline.add_channel("webhook", theirs.url).secret
            email = timeline.add_channel("email", "team@example.com", topics=["weekly"])
            timeline.post(MILD)
        work()
        timeline.now = timezone.now() + timedelta(minutes=2)
        timeline.tick()
    [sent] = [each["data"] for each in theirs.messages if each["type"] == "alert.opened"]
    assert (sent["project"], f"/projects/{staging.pk}/alerts/" in sent["url"]) == ("staging", True)
    assert all(each["data"]["agent"] == "only-here" for each in ours.messages)
    weekly = message_of(Delivery.objects.get(channel=email))
    assert ([row["name"] for row in weekly.agents], weekly.heading[:16]) == (["bot"], "[staging] Weekly")


def test_the_fleet_behind_a_critical_alert_is_the_projects_own(staging):
    for name in "abc":
        add_claims(MILD, agent=name)
    with in_project(staging.pk):
        add_claims(MILD)
        assert fleet_size() == 1
    assert fleet_size() == 3


def test_someone_with_one_project_lands_in_it_and_sees_no_menu(staging, signed_in):
    grace = person_of(staging, "viewer")
    landed = grace.get("/", follow=True)
    prose = landed.text.replace("--project staging", "")  # a command would be wrong without it
    assert (landed.redirect_chain[-1][0], "staging" in prose) == (f"/projects/{staging.pk}/", False)
    assert "staging" not in signed_in("member").get("/").text
    assert f'href="/projects/{staging.pk}/"' in signed_in("admin").get("/").text


def test_another_teams_project_looks_like_none(staging, signed_in):
    member = signed_in("member")
    for page in ("alerts", "api/v1/agents"):
        real, absent = (member.get(f"/projects/{pk}/{page}") for pk in (staging.pk, 999))
        assert (real.status_code, absent.status_code) == (403, 403)
        shown = [re.sub(r'/projects/\d+|value="\w+"', "", each.text) for each in (real, absent)]
        assert shown[0] == shown[1]
    assert signed_in("admin").post("/projects/999/keys", {"name": "k", "scopes": "read"}).status_code == 403


def test_a_projects_admin_adds_people_but_gets_no_link_to_an_account(staging, signed_in):
    admin, colleague, page = (
        person_of(staging, "admin"),
        signed_in("viewer"),
        f"/projects/{staging.pk}/people",
    )
    refused = admin.post(page, {"name": "new@example.com", "role": "member"})
    assert ("A site admin can invite" in refused.text, "/password/" in refused.text) == (True, False)
    admin.post(page, {"name": colleague.user.username, "role": "member"})
    assert colleague.get(f"/projects/{staging.pk}/queue").status_code == 200
    assert colleague.get("/queue").status_code == 403
    admin.post(f"{page}/{colleague.user.pk}/role", {"role": ""})
    assert colleague.get(f"/projects/{staging.pk}/").status_code == 403


def test_an_invitation_to_a_project_gives_no_role_in_another(staging, command):
    assert (
        "/projects/" not in command("user", "invite", "ada", "--role", "admin", "--project", "staging").stdout
    )
    ada = people.find("ada")
    assert (ada.projects, ada.is_site_admin) == ([staging], False)
    command("user", "remove", "ada")
    command("user", "invite", "ada")
    assert [each.name for each in people.find("ada").projects] == ["default"]


def test_an_upload_loads_into_its_project_although_another_has_the_same_file(staging, command):
    command("load", CASES / "triage-70.csv")
    member = person_of(staging, "member")
    file = SimpleUploadedFile("triage-70.csv", (CASES / "triage-70.csv").read_bytes())
    member.post(member.post(f"/projects/{staging.pk}/upload", {"file": file}).url, {"load": ""})
    with in_project(None):
        uploads.run_waiting_upload()
    assert [each.claims.count() for each in Agent.objects.order_by("project")] == [70, 70]


def test_a_command_takes_its_project_from_a_flag_anywhere_or_the_environment(staging, command, monkeypatch):
    command("policy", "--project", "staging", "set", "max_error=1%")
    command("key", "create", "k", "--project=staging")
    assert ApiKey.objects.get().project == staging

    def budget(*flags):
        return json.loads(command("policy", "show", "--json", *flags).stdout)["settings"]["max_error"][
            "value"
        ]

    assert budget() == 0.05
    monkeypatch.setenv("CALIBSITE_PROJECT", "staging")
    assert (budget(), budget("--project", "default")) == (0.01, 0.05)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("key list --project prod", "no project named 'prod'"),
        ("key list --project=", "cannot name a project"),
        ("project create Staging", "already a project"),
        ("project create a/b", "cannot name a project"),
        ("project rename staging default", "already a project"),
        ("project rename default main", "cannot be renamed"),
        ("project delete default", "cannot be deleted"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(staging, command, arguments, message):
    done = command(*arguments.split())
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_project_is_deleted_only_once_its_agents_are(staging, command, with_key):
    with in_project(staging.pk):
        theirs = with_key()
        add_claims(MILD)
    command("project", "rename", "staging", "old")
    assert "still has 1 agent" in command("project", "delete", "old").stderr
    assert len(theirs.get("/api/v1/agents").json()["results"]) == 1
    command("agent", "delete", "bot", "--yes", "--project", "old")
    assert command("project", "delete", "old").returncode == 0
    assert theirs.get("/api/v1/agents").status_code == 401
    assert [each.action for each in audit_log.search()][:2] == ["project.deleted", "agent.deleted"]


def test_background_work_cannot_fall_into_the_default_project():
    with in_project(None), pytest.raises(RuntimeError, match="must enter a project"):
        find_segment("bot")


def test_a_suggested_command_acts_in_the_project_that_suggested_it(staging):
    admin = person_of(staging, "admin")
    for page in ("", "channels", "upload"):
        commands = re.findall(
            r"<pre><code>[^<]*?(calibsite [^<)]*)", admin.get(f"/projects/{staging.pk}/{page}").text
        )
        assert {each.endswith(" --project staging") for each in commands} == {True}
    with in_project(staging.pk):
        marked = mark_selective(AlertContent("warning", "", {}, None), "", "bot")
    assert marked.summary.endswith("--agent bot reviews_per_day=50 --project staging")
