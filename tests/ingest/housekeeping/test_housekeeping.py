from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.utils import timezone

from ingest.housekeeping import agents, confirmations, imports, invalidation
from monitor import recompute, tasks
from monitor.alerts import actions, periodic
from monitor.core.errors import BadInput
from monitor.decisions import overrides
from monitor.decisions.gate import gate_for
from monitor.models.alerts import Alert
from monitor.models.channels import Channel
from monitor.models.ledger import Agent, Claim, Load, Outcome, Segment
from monitor.models.snapshots import Snapshot
from monitor.notifications import delivery
from tests.support.records import add_claims, add_outcomes, refresh_all
from tests.support.tallies import tallied
from tests.support.team import logged
from tests.support.timeline import MILD, alerts, drawn, healthy, inverted

pytestmark = pytest.mark.django_db


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(imports, "BATCH_ROWS", 7)
    monkeypatch.setattr(agents, "BATCH_ROWS", 7)


def deliver():
    while delivery.deliver_due(timezone.now()):
        Channel.objects.update(paused_until=None)


def numbered(rows, prefix):
    return [{"id": f"{prefix}{index}", **row} for index, row in enumerate(rows)]


def made(rows, days_ago):
    start = timezone.now() - timedelta(days=days_ago)
    return [row | {"claimed_at": (start + timedelta(seconds=i)).isoformat()} for i, row in enumerate(rows)]


def eligible():
    tasks.heartbeat()
    return [gate_for("bot", class_name, timezone.now()).eligible for class_name in ("default", None)]


def ledger():
    counting = ["status", "outcome", "independent", "parts", "truth", "outcome_delay"]
    return (
        sorted(map(str, Segment.objects.all())),
        sorted(Claim.objects.values_list("agent__name", "external_id", *counting)),
        list(Outcome.objects.order_by("pk").values()),
    )


def reports():
    refresh_all()
    return {str(snapshot.segment): snapshot.report for snapshot in Snapshot.objects.all()}


def test_deleting_an_import_leaves_the_ledger_and_reports_as_they_were(load, small_batches):
    add_claims(numbered(tallied((0.9, 8, 10)), "resolved"))
    add_claims(numbered([{"confidence": 0.7}] * 10, "pending"))
    add_claims([{"id": "unchecked", "confidence": 0.7}])
    add_outcomes([{"id": "unchecked", "outcome": None}, {"id": "new0", "outcome": True}])
    add_claims(tallied((0.8, 3, 4)), agent="bystander")
    before = ledger(), reports()

    rows = [
        *numbered(tallied((0.9, 0, 10)), "resolved"),
        *numbered(tallied((0.7, 5, 10)), "pending"),
        {"id": "unchecked", "confidence": 0.7, "outcome": True},
    ]
    fresh = [row | {"class": "other"} for row in numbered(tallied((0.6, 9, 20)), "new")]
    wrong = load([row | {"class": "default"} for row in rows] + fresh, correct=True)
    assert (ledger(), reports()) != before
    assert imports.claims_that_stay(wrong) == 19

    assert imports.delete_import(wrong, "grace") == {"claim": 20, "outcome": 38}
    assert [str(snapshot.segment) for snapshot in Snapshot.objects.order_by("pk")] == [
        "bystander",
        "bystander / default",
    ]
    assert (ledger(), reports()) == before
    assert logged("import.deleted") == [("grace", "results.csv", {"claims": 20, "outcomes": 38})]


def test_the_confirmation_warns_of_rows_that_a_later_import_repeated(load):
    rows = numbered(tallied((0.9, 8, 10)), "row")
    first, second = load(rows[:5]), load(rows, name="more")
    assert "a later import" in str(confirmations.import_deletion_warning(first))
    assert "a later import" not in str(confirmations.import_deletion_warning(second))


def test_a_later_correction_outlives_the_import_and_joins_its_claim_again(load):
    rows = [{"id": "a", "confidence": 0.9, "outcome": True}]
    first = load(rows)
    add_outcomes([{"id": "a", "outcome": False, "checked_at": timezone.now().isoformat()}])
    imports.delete_import(first, "grace")
    assert list(Outcome.objects.values_list("value", "waiting")) == [(0, True)]

    load(rows)
    assert Claim.objects.get().outcome == 0


def test_an_outcome_that_waited_for_its_claim_is_taken_back_too(load):
    add_claims([{"id": "known", "confidence": 0.9}])
    early = load(
        [{"id": "known", "outcome": True}, {"id": "late", "outcome": True}], mapping={"confidence": ""}
    )
    add_claims([{"id": "late", "confidence": 0.9}], class_="other")
    refresh_all()
    assert imports.claims_that_stay(early) == 2
    imports.delete_import(early, "grace")
    assert set(Claim.objects.values_list("status", flat=True)) == {"pending"}
    assert {report["counts"]["resolved"] for report in reports().values()} == {0}


def test_an_agent_left_empty_is_deleted_and_its_incident_resolved(load, pager):
    wrong = load(MILD)
    refresh_all()
    deliver()
    assert len(pager.incidents) == 1

    imports.delete_import(wrong, "grace")
    deliver()
    assert not pager.incidents
    assert not any(model.objects.exists() for model in (Agent, Alert, Load, Snapshot))


def test_a_policy_keeps_its_emptied_class(load):
    wrong = load(MILD)
    overrides.set_override(Segment.objects.classes().get(), {"max_error": 0.02}, "grace", timezone.now())
    imports.delete_import(wrong, "grace")
    assert reports()["bot / default"]["counts"]["claims"] == 0


def test_an_alert_on_deleted_claims_is_retracted_with_the_cause(load, hook):
    add_claims([{"confidence": 0.9, "outcome": True}])
    wrong = load(MILD)
    refresh_all()
    imports.delete_import(wrong, "grace")
    refresh_all()
    deliver()
    assert alerts() == [("inversion", "warning", "retracted")]
    assert "The import results.csv was deleted" in hook.messages[-1]["data"]["summary"]


def acknowledge_and_silence():
    alert, now = Alert.objects.get(), timezone.now()
    actions.acknowledge(alert, "grace", now)
    actions.silence(alert, now + timedelta(days=1), "grace", now)
    deliver()
    return Alert.objects.values_list("acknowledged_at", "silenced_until").get()


def test_an_alert_that_the_rest_supports_stays_open_and_pages_nobody_again(load, pager):
    add_claims(made(MILD, 5))
    wrong = load(made(tallied((0.6, 2, 2)), 9))
    refresh_all()
    answered, pages = acknowledge_and_silence(), len(pager.messages)
    imports.delete_import(wrong, "grace")
    refresh_all()
    deliver()
    alert = Alert.objects.get()
    assert (alert.state, alert.acknowledged_at, alert.silenced_until) == ("open", *answered)
    assert ("(n=15," in alert.summary, "(n=17," in alert.summary) == (True, False)
    assert (len(pager.messages), list(pager.incidents.values())) == (pages, ["acknowledged"])


def test_a_milder_alert_in_place_of_a_retracted_one_keeps_its_acknowledgement_and_silence(load):
    add_claims(made(MILD, 5))
    wrong = load(made(drawn(100, lambda confidence: confidence < 0.9), 9))
    refresh_all()
    answered = acknowledge_and_silence()
    imports.delete_import(wrong, "grace")
    refresh_all()
    assert alerts() == [("inversion", "critical", "retracted"), ("inversion", "warning", "open")]
    assert Alert.objects.values_list("acknowledged_at", "silenced_until").get(state="open") == answered


def test_every_link_in_the_messages_about_a_deleted_agent_still_opens(hook, signed_in):
    add_claims(MILD)
    add_claims(tallied((0.99, 20, 20)), class_="sound")
    refresh_all()
    deliver()
    sent = len(hook.messages)
    agents.delete_agent(Agent.objects.get(), "grace")
    deliver()
    last = [message["data"] for message in hook.messages[sent:]]
    assert sorted(data["title"] for data in last) == ["Autonomy revoked", "Retracted: Inverted confidence"]
    viewer = signed_in("viewer")
    pages = [viewer.get(urlsplit(data["url"]).path) for data in sorted(last, key=lambda data: data["title"])]
    assert [page.status_code for page in pages] == [200, 200]
    assert "The agent was deleted." in pages[1].text
    assert "Inverted confidence in bot / default" in pages[1].text
    assert viewer.get("/alerts/999999").status_code == 404


def test_a_revocation_sent_while_the_agent_is_being_deleted_links_to_the_overview(hook, monkeypatch):
    add_claims(tallied((0.99, 20, 20)))
    refresh_all()
    monkeypatch.setattr(agents.storage, "ids_in_batches", lambda *_: deliver() or [])
    agents.delete_agent(Agent.objects.get(), "grace")
    last = hook.messages[-1]["data"]
    assert (last["title"], urlsplit(last["url"]).path) == ("Autonomy revoked", "/")


@pytest.mark.parametrize("end", ["archive", "delete", "archived by an earlier release"])
@pytest.mark.one_database
def test_an_agent_that_is_no_longer_watched_leaves_no_incident_open(pager, end):
    add_claims(made(tallied((0.99, 20, 20)), 2), class_="lapsed")
    add_claims(made(tallied((0.99, 20, 20)), 2), class_="granted")
    refresh_all()
    add_claims(tallied((0.99, 0, 3)), class_="lapsed")
    add_claims(MILD, class_="inverted")
    refresh_all()
    deliver()
    assert len(pager.incidents) == 3  # the inversion, and the gates of one class and of the agent
    sent = len(pager.messages)
    if end == "archive":
        agents.set_archived(Agent.objects.get(), True, "grace", timezone.now())
    elif end == "delete":
        agents.delete_agent(Agent.objects.get(), "grace")
    else:
        Agent.objects.update(archived_at=timezone.now())
    for _ in range(2):
        refresh_all()
        periodic.run(timezone.now())
        deliver()
    assert (pager.incidents, [each["event_action"] for each in pager.messages[sent:]]) == (
        {},
        ["resolve"] * 3,
    )


def test_archiving_announces_the_end_of_autonomy_once(hook):
    add_claims(tallied((0.99, 20, 20)))
    refresh_all()
    for _ in range(2):
        agents.set_archived(Agent.objects.get(), True, "grace", timezone.now())
        refresh_all()
    agents.set_archived(Agent.objects.get(), False, "grace", timezone.now())
    refresh_all()
    deliver()
    said = [message["data"] for message in hook.messages]
    assert [data["title"] for data in said] == ["Autonomy granted", "Autonomy revoked", "Autonomy granted"]
    assert said[1]["summary"] == "The agent was archived."


def test_deleting_the_claims_behind_a_recovery_reopens_the_alert(load):
    add_claims(made(drawn(200, inverted), 5))
    refresh_all()
    wrong = load(made(drawn(600, healthy, seed=1), 1))
    refresh_all()
    assert [state for *_, state in alerts(kind="inversion")] == ["recovered"]

    imports.delete_import(wrong, "grace")
    refresh_all()
    assert [state for *_, state in alerts(kind="inversion")] == ["recovered", "open"]


def test_a_fix_that_a_person_declared_stands(load):
    add_claims(made(MILD, 5))
    wrong = load(made(tallied((0.6, 2, 2)), 9))
    refresh_all()
    actions.mark_fixed(Alert.objects.get(), timezone.now(), "grace", timezone.now())
    imports.delete_import(wrong, "grace")
    refresh_all()
    assert alerts() == [("inversion", "warning", "fixed")]


@pytest.mark.one_database
def test_a_grant_goes_with_its_evidence_before_any_worker_runs(load):
    add_claims([{"confidence": 0.99, "outcome": True}])
    wrong = load(tallied((0.99, 150, 150)))
    refresh_all()
    assert eligible() == [True, True]
    imports.delete_import(wrong, "grace")
    assert eligible() == [False, False]
    refresh_all()
    assert eligible() == [False, False]


def test_a_refresh_that_read_the_deleted_claims_cannot_commit(load):
    add_claims([{"confidence": 0.9, "outcome": True}])
    wrong = load(MILD)
    in_flight = Segment.objects.classes().select_related("agent").get()
    imports.delete_import(wrong, "grace")
    with pytest.raises(recompute.LostTurn):
        recompute.refresh(in_flight, timezone.now())


def test_a_deletion_cut_short_keeps_the_workers_off_and_can_be_finished(load, small_batches, monkeypatch):
    wrong = load(MILD)

    def fail_on_the_second_batch(*_):
        if Claim.objects.count() < len(MILD):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(invalidation, "recheck_alerts", fail_on_the_second_batch)
        with pytest.raises(KeyboardInterrupt):
            imports.delete_import(wrong, "grace")
    assert Claim.objects.count() == Outcome.objects.count() == len(MILD) - 7
    assert not recompute.due(timezone.now() + timedelta(seconds=15)).exists()

    imports.delete_import(wrong, "grace")
    assert not Agent.objects.exists()


def test_an_import_that_is_still_running_is_not_deleted(load):
    running = load(MILD)
    Load.objects.update(finished_at=None, lease_until=timezone.now() + timedelta(hours=1))
    with pytest.raises(BadInput, match="still being loaded"):
        imports.delete_import(running, "grace")
    assert Claim.objects.count() == len(MILD)


def test_deleting_an_agent_takes_all_that_is_its_own_and_nothing_else(load, pager, small_batches):
    load(tallied((0.8, 3, 4)), agent="bystander", name="kept")
    before = ledger(), reports()
    load(MILD)
    add_outcomes([{"id": "early", "outcome": True}])
    refresh_all()
    deliver()
    assert len(pager.incidents) == 1

    agents.delete_agent(agents.find_agent("bot"), "grace")
    deliver()
    assert (ledger(), reports()) == before
    assert (list(map(str, Load.objects.all())), alerts(), pager.incidents) == (["kept.csv"], [], {})
    assert logged("agent.deleted") == [("grace", "bot", {"claims": 30, "outcomes": 31, "alerts": 1})]


def test_deleting_an_agent_builds_no_claim_or_outcome(monkeypatch, small_batches):
    add_claims(MILD)
    for model in (Claim, Outcome):
        monkeypatch.setattr(model, "from_db", lambda *_: pytest.fail("a row was loaded"))
    agents.delete_agent(agents.find_agent("bot"), "grace")
    assert not Claim.objects.exists()


def test_an_archived_agent_keeps_its_data_and_is_watched_again_when_unarchived(signed_in):
    admin = signed_in("admin")
    add_claims(MILD)
    refresh_all()
    address = f"/housekeeping/agents/{Agent.objects.get().pk}/archive"

    admin.post(address)
    periodic.run(timezone.now())
    add_claims(tallied((0.6, 1, 1)))
    assert reports()["bot"]["counts"]["claims"] == 31
    assert alerts() == [("inversion", "warning", "archived")]

    admin.post(address, {"unarchive": ""})
    refresh_all()
    assert alerts()[-1] == ("inversion", "warning", "open")
    assert len(logged("agent.archived")) == len(logged("agent.unarchived")) == 1


@pytest.mark.one_database
def test_an_agent_that_nobody_watches_has_no_autonomy():
    add_claims(tallied((0.99, 150, 150)))
    refresh_all()
    assert eligible() == [True, True]
    agents.set_archived(agents.find_agent("bot"), True, "grace", timezone.now())
    refresh_all()
    assert eligible() == [False, False]


@pytest.mark.parametrize("what", ["agents", "imports"])
def test_a_page_deletes_only_after_saying_how_much_goes(signed_in, load, what):
    admin, loaded = signed_in("admin"), load(MILD, agent="<b>bot</b>")
    address = f"/housekeeping/{what}/{(Agent.objects.get() if what == 'agents' else loaded).pk}/delete"
    assert address in admin.get("/housekeeping" if what == "agents" else "/housekeeping/imports").text
    for unconfirmed in (admin.get(address, {"confirmed": "yes"}), admin.post(address)):
        assert "30 claims and 30 outcomes" in unconfirmed.text
        assert "<b>bot" not in unconfirmed.text
    assert Claim.objects.count() == 30

    assert "Deleted" in admin.post(address, {"confirmed": "yes"}, follow=True).text
    assert not Claim.objects.exists()
