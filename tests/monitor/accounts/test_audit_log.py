from django.utils import timezone

from monitor.accounts import audit_log, people
from monitor.accounts.keys import create_key
from monitor.decisions import overrides
from monitor.notifications import channels
from tests.support.receivers import SlackReceiver
from tests.support.records import add_claims
from tests.support.team import logged


def test_keys_channels_policies_roles_and_outcomes_are_all_logged(signed_in, with_key, ada, settings):
    now, admin = timezone.now(), signed_in("admin")
    create_key("<i>ci</i>", ["read"], actor="grace")
    settings.ALLOW_PRIVATE_TARGETS = True
    with SlackReceiver() as slack:
        channels.add_channel("slack", f"{slack.url}?token=topsecret", channels.Options(), "grace", now)
    overrides.set_override(None, {"max_error": 0.02}, "grace", now)
    people.set_role(ada, "viewer", "grace")
    add_claims([{"id": "a", "confidence": 0.9, "outcome": True}])
    correction = {"agent": "bot", "id": "a", "outcome": False, "checked_at": now.isoformat()}
    with_key("outcomes").post("/api/v1/outcomes", correction)

    page = admin.get("/audit-log").text
    for words in (
        "Key created",
        "&lt;i&gt;ci",
        "Channel added",
        "none → 0.02",
        "member → viewer",
        "held to failed",
    ):
        assert words in page
    assert "topsecret" not in page


def test_only_a_change_of_the_effective_outcome_is_logged_as_a_correction(with_key):
    checker = with_key("outcomes")
    add_claims([{"id": name, "confidence": 0.9} for name in "abc"])

    def send(day, **outcomes):
        dated = {"agent": "bot", "checked_at": f"2026-01-0{day}T00:00:00Z"}
        rows = [dated | {"id": name, "outcome": value} for name, value in outcomes.items()]
        assert checker.post("/api/v1/outcomes", rows).status_code in (200, 201)

    send(2, a=True, b=True, c=True)
    send(1, a=False)
    send(3, b=True)
    assert not logged("outcome.corrected")

    for _ in range(2):
        send(4, a=False, b=0.5, c=True)
    ((actor, subject, details),) = logged("outcome.corrected")
    assert actor.startswith("key test (cs_")
    assert (subject, details) == ("bot", {"count": 2, "claims": ["a: held to failed", "b: held to 0.5"]})


def test_the_log_is_filtered_and_paged_newest_first(signed_in):
    admin = signed_in("admin")
    for number in range(60):
        audit_log.record("grace", "key.created", f"key {number}")
    audit_log.record("alan", "channel.removed", "100% Slack")

    def subjects(**query):
        return [entry.subject for entry in admin.get("/audit-log", query).context["page"]]

    assert subjects()[:2] == ["100% Slack", "key 59"]
    assert subjects(page=2)[-1] == "key 0"
    assert subjects(kind="channel") == subjects(q="ALAN") == subjects(q="%") == ["100% Slack"]
    assert subjects(q="\0nobody", page="x") == []
