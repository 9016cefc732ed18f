"""The list of claims, a claim's page, and the queue."""

import html
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from ingest.housekeeping.agents import delete_agent
from ingest.origin import Origin
from monitor.claims.segments import find_segment
from monitor.models.access import AuditEntry
from monitor.models.ledger import Agent, Claim, ClaimNote, Outcome, Segment
from tests.support.records import add_claims, add_outcomes, refresh_all
from tests.support.tallies import tallied

MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def member(signed_in):
    return signed_in("member")


def listed(client, **query):
    return [claim.external_id for claim in client.get("/claims", {"agent": "bot", **query}).context["claims"]]


def url(claim_id="c"):
    return f"/claims/{Claim.objects.get(external_id=claim_id).pk}"


def save(client, result, claim_id="c", **typed):
    """Submits the form as the page offers it."""
    form = client.get(url(claim_id)).context["form"]
    offered = {field.name: field.value() for field in form if field.value() is not None}
    return client.post(url(claim_id), offered | {"result": result} | typed)


def state():
    return Claim.objects.values_list("status", "outcome", "independent").get()


@pytest.mark.parametrize("key", ["k8s:pod", "ends\\", "a\\:b", ":"])
def test_any_tag_links_to_its_claims(member, key):
    tags = {"c": {key: "x:y"}, "other": {"k8s": "pod:x:y"}}
    add_claims({"id": name, "confidence": 0.9, "tags": tags[name]} for name in tags)
    link = html.unescape(re.search(r'<a class="tag" href="([^"]+)"', member.get(url()).text)[1])
    assert [claim.external_id for claim in member.get(link).context["claims"]] == ["c"]


def test_the_queue_is_offered_only_when_it_has_a_claim(member):
    add_claims(tallied((0.9, 1, 1)))
    assert "Check pending claims" not in member.get("/claims?agent=bot").text
    add_claims([{"confidence": 0.9}])
    assert "Check pending claims" in member.get("/claims?agent=bot").text


def test_confident_failures_come_first_and_unscored_claims_last(member):
    rows = [
        ("held", 0.99, 1),
        ("partial", 0.9, 0.5),
        ("worst", 0.95, 0),
        ("failed", 0.6, 0),
        ("null", 1, None),
    ]
    add_claims([{"id": name, "confidence": stated, "outcome": outcome} for name, stated, outcome in rows])
    add_claims([{"id": "declined", "abstained": True}])
    assert listed(member) == ["worst", "failed", "partial", "held", "null", "declined"]
    assert listed(member, order="newest")[0] == "declined"
    assert listed(member, outcome="failed") == ["worst", "failed"]


def test_pages_hold_every_claim_once(member):
    add_claims(tallied((0.9, 60, 120)))
    assert len({each for page in (1, 2, 3) for each in listed(member, page=page)}) == 120


def test_search_and_filters(member):
    rows = [
        {"id": "a", "text": "Disk 100% full", "tags": {"model": "Größe"}, "verified": True},
        {"id": "b", "text": "disk slow", "truth": "cache"},
        {"id": "pr-7", "url": "https://example.org/pull/41"},
    ]
    add_claims(rows, confidence=0.9, outcome=True)
    wanted = {"DISK": "ab", "disk full": "a", "%": "a", "Größe": "a", "cache": "b", "_": ""}
    assert {q: "".join(sorted(listed(member, q=q))) for q in wanted} == wanted
    assert listed(member, q="PR-7") == listed(member, q="pull/41") == ["pr-7"]
    assert listed(member, tag="model:Größe") == listed(member, verified="true") == ["a"]
    assert sorted(listed(member, verified="null")) == ["b", "pr-7"]


@pytest.mark.parametrize(
    "query",
    ["min_confidence=85", "max_confidence=nan", "min_confidence=0.9&max_confidence=0.5", "outcome=won",
     "verified=maybe", "q=%00", "since=soon"],
)  # fmt: skip
def test_a_bad_filter_is_named_and_not_applied(member, query):
    add_claims(tallied((0.9, 1, 1)))
    page = member.get(f"/claims?agent=bot&{query}")
    assert (page.status_code, "A filter was not applied" in page.text) == (400, True)


@pytest.mark.parametrize(
    ("link", "followed"),
    [("https://example.org/a", True), ("HTTP://example.org", True), ("javascript:alert(1)", False),
     (" javascript:alert(1)//https://", False), ("data:text/html,x", False), ("//example.org", False)],
)  # fmt: skip
def test_only_web_links_can_be_followed(member, link, followed):
    add_claims([{"id": "c", "confidence": 0.9, "url": link}])
    for page in (member.get(url()), member.get("/queue")):
        assert link in page.text
        assert (f'href="{link}"' in page.text) is followed


def test_users_text_stays_text(member):
    texts = dict.fromkeys(
        ["id", "text", "url", "truth", "reason", "checked_by", "verification_reason"], MARKUP
    )
    maps = {"tags": {MARKUP: MARKUP}, "views": {MARKUP: MARKUP}, "signals": {MARKUP: 1}, "parts": {MARKUP: 1}}
    add_claims([texts | maps | {"confidence": 0.9, "outcome": 1, "candidates": [MARKUP]}])
    for page in (member.get(url(MARKUP)), member.get("/claims", {"agent": "bot", "q": MARKUP})):
        assert MARKUP not in page.text
        assert "&lt;script&gt;" in page.text


def test_a_correction_counts_keeps_the_history_and_is_logged_once(member):
    first = {"id": "c", "confidence": 0.9, "outcome": True, "truth": "a\nb", "parts": {"time": 1, "cause": 1}}
    add_claims([first], origin=Origin("agent's key", independent=False))
    refresh_all()
    assert save(member, "failed", reason="Reverted", part_0=0, truth="a\r\nb").status_code == 302
    add_claims([first], origin=Origin("agent's key", independent=False))
    assert state() == ("resolved", 0, True)
    assert Claim.objects.values_list("truth", "parts").get() == ("a\nb", {"time": 1, "cause": 0})
    page = member.get(url())
    assert [(entry.value, entry.reason) for entry in page.context["history"]] == [(0, "Reverted"), (1, "")]
    assert page.context["effective"].sent_by == str(member.user)
    assert list(AuditEntry.objects.values_list("actor", "action")) == [
        (str(member.user), "outcome.corrected")
    ]
    refresh_all()
    assert find_segment("bot").snapshot.report["hold_rate"] == 0


def test_a_correction_beats_an_outcome_dated_in_the_future_and_can_be_undone(member):
    later = timezone.now() + timedelta(hours=5)
    add_claims([{"id": "c", "confidence": 0.9, "outcome": True, "checked_at": later}])
    for result, typed, outcome in [("failed", {}, 0), ("score", {"score": "0.25"}, 0.25), ("held", {}, 1)]:
        save(member, result, **typed)
        assert state() == ("resolved", outcome, True)


def test_confirming_a_self_report_makes_it_independent(member):
    add_claims([{"id": "c", "confidence": 0.9, "outcome": True}], origin=Origin("key", independent=False))
    save(member, "held")
    assert (state(), AuditEntry.objects.get().action) == (("resolved", 1, True), "outcome.set")


def test_a_scorer_that_comes_after_a_person_is_kept_but_does_not_count(member):
    add_claims([{"id": "c", "confidence": 0.9}])
    save(member, "failed")
    assert add_outcomes([{"id": "c", "outcome": True}]).created == 1
    assert state() == ("resolved", 0, True)


def test_a_form_sent_twice_saves_once(member):
    add_claims([{"id": "c", "confidence": 0.9}])
    assert [member.post(url(), {"result": "held", "seen": 0}).status_code for _ in range(2)] == [302, 302]
    assert (Outcome.objects.count(), AuditEntry.objects.count()) == (1, 1)


def test_a_reason_with_an_unchanged_outcome_is_kept_and_changes_nothing_else(member):
    earlier = timezone.now() - timedelta(hours=2)
    add_claims([{"id": "c", "confidence": 0.9, "outcome": True, "checked_at": earlier}])
    refresh_all()
    before = [list(model.objects.values()) for model in (Claim, Outcome, Segment)]
    for reason in (MARKUP, MARKUP, "", "Checked the logs too"):
        save(member, "held", reason=reason)
    assert [list(model.objects.values()) for model in (Claim, Outcome, Segment)] == before

    page = member.get(url())
    assert [entry.reason for entry in page.context["timeline"]] == ["Checked the logs too", MARKUP, ""]
    assert page.text.count(f"by {member.user}, who left the outcome as it was") == 2
    assert MARKUP not in page.text
    # A correction dated before the notes still wins.
    add_outcomes([{"id": "c", "outcome": False, "checked_at": earlier + timedelta(hours=1)}])
    assert state() == ("resolved", 0, True)


def test_a_reason_sent_twice_with_a_new_outcome_is_kept_once(member):
    add_claims([{"id": "c", "confidence": 0.9}])
    for _ in range(2):
        member.post(url(), {"result": "held", "seen": 0, "reason": "Merged"})
    assert [entry.reason for entry in member.get(url()).context["timeline"]] == ["Merged"]


def test_deleting_an_agent_deletes_its_notes(member):
    add_claims([{"id": "c", "confidence": 0.9, "outcome": True}])
    save(member, "held", reason="Looked again")
    assert ClaimNote.objects.exists()
    delete_agent(Agent.objects.get(), "test")
    assert not ClaimNote.objects.exists()


def test_an_outcome_that_came_meanwhile_is_shown_before_it_is_overruled(member):
    add_claims([{"id": "c", "confidence": 0.9, "outcome": True}])
    page = member.post(url(), {"result": "failed", "seen": 0, "reason": "My reason"})
    assert (page.status_code, state()) == (400, ("resolved", 1, True))
    assert "Another outcome came in" in page.text
    assert [page.context["form"][name].value() for name in ("reason", "seen")] == [
        "My reason",
        str(Outcome.objects.get().pk),
    ]


@pytest.mark.parametrize(
    ("result", "typed"),
    [("unchecked", {}), ("score", {}), ("score", {"score": 85}), ("score", {"score": "nan"}), ("won", {}),
     ("failed", {"reason": "a\0b"})],
)  # fmt: skip
def test_a_bad_correction_stores_nothing(member, result, typed):
    add_claims([{"id": "c", "confidence": 0.9, "outcome": True}])
    assert (save(member, result, **typed).status_code, Outcome.objects.count()) == (400, 1)


def test_a_viewer_reads_but_cannot_correct(signed_in, client):
    add_claims([{"id": "c", "confidence": 0.9}])
    viewer = signed_in("viewer")
    assert 'name="result"' not in viewer.get(url()).text
    assert viewer.post(url(), {"result": "held", "seen": 0}).status_code == 403
    assert viewer.get("/queue").status_code == 403
    assert "sign-in" in client.post(url(), {"result": "held", "seen": 0}).url
    assert viewer.get(f"/claims/{10**30}").status_code == 404
    assert not Outcome.objects.exists()


def test_the_queue_goes_in_order_of_arrival_and_hides_the_confidence(member):
    add_claims([{"id": "old"}], agent="retired", confidence=0.9)
    Agent.objects.update(archived_at=timezone.now())
    add_claims([{"id": "done", "outcome": True}, {"id": "b"}, {"id": "a"}], confidence=0.8125)
    page = member.get("/queue")
    assert (page.context["claim"].external_id, page.context["pending"]) == ("b", 2)
    assert "0.81" not in page.text
    page = member.get(page.context["skip_url"])
    assert page.context["claim"].external_id == "a"
    page = member.post(f"{url('a')}?from=queue&agent=bot", {"result": "unchecked", "seen": 0}, follow=True)
    assert "The claims that you skipped are still pending" in page.text
    assert (page.context["last"].status, page.context["segment"].agent.name) == ("unchecked", "bot")
