"""The queue of drawn claims, and what the claim pages say about the sample."""

import re
from datetime import timedelta
from html import unescape

import pytest
from django.utils import timezone

from monitor.claims import handouts
from monitor.models.access import AuditEntry
from monitor.models.ledger import Agent, Claim, ClaimNote, Outcome
from monitor.models.sampling import Handout
from monitor.models.snapshots import Snapshot
from tests.support.records import add_claims, add_outcomes, refresh_all
from tests.support.sampling import AGENT, add_with_draws, start_sampling, statuses

pytestmark = pytest.mark.django_db

MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def ann(signed_in):
    start_sampling()
    return signed_in("member")


@pytest.fixture
def bob(signed_in):
    return signed_in("member")


def shown(page):
    return page.context["shown"].id if "shown" in page.context else None


def url(name):
    return f"/claims/{Claim.objects.get(external_id=name).pk}"


def answer(client, page, result, **typed):
    form = {"result": result, "seen": page.context["form"]["seen"].value(), **typed}
    return client.post(f"{url(shown(page))}?from=queue", form, follow=True)


def expire_leases():
    Handout.objects.exclude(lease_until=None).update(lease_until=timezone.now() - timedelta(seconds=1))


def test_it_goes_through_every_agents_sample_in_the_order_of_the_draw(ann):
    start_sampling("other", sample_rate=0.1)
    add_with_draws({"yesterday": 0.01}, now=timezone.now() - timedelta(days=1))
    add_with_draws({"third": 0.4, "undrawn": 0.6, "first": 0.1})
    add_with_draws({"second": 0.05}, agent="other")
    page, order = ann.get("/queue"), []
    assert "0 of 3 reviewed today. 1 from earlier days waits." in page.text
    for result in ("held", "failed", "unchecked", "held"):
        order.append(shown(page))
        page = answer(ann, page, result)
    assert order == ["first", "second", "third", "yesterday"]
    assert "3 of 3 reviewed today." in page.text
    assert "Nothing waits for a review" in page.text
    assert [statuses()[name] for name in (*order, "undrawn")] == [
        *("resolved", "resolved", "unchecked", "resolved", "pending")
    ]


def test_it_shows_nothing_that_could_sway_the_review_even_after_a_mistake(ann):
    sways = {
        "confidence": 0.8125,
        "action": "escalate",
        "tags": {"route": "sway"},
        "signals": {"sway": 0.5},
        "verified": False,
        "verification_reason": "sway",
        "views": {"main": "Paris", "second": "sway"},
        "candidates": ["Paris", "sway"],
    }
    add_with_draws({"a": 0.1}, text=MARKUP, url="javascript:alert(1)", **sways)
    complaint = {"outcome": 0.375, "reason": "sway", "truth": "sway", "parts": {"sway": 0}}
    add_outcomes([{"id": "a", "volunteered": True, **complaint}])
    add_outcomes([{"id": "a", **complaint}], origin=AGENT)
    page = ann.get("/queue")
    refused = answer(ann, page, "score", reason="Typed this")
    assert (refused.status_code, "Typed this" in refused.text) == (400, True)
    for text in (page.text, refused.text):
        assert "Paris" in text
        leaks = ("0.81", "0.375", "scalate", "sway", "Skip <kbd", MARKUP, 'href="javascript')
        assert [leak for leak in leaks if leak in text] == []


@pytest.mark.parametrize(("result", "status"), [("failed", "resolved"), ("unchecked", "unchecked")])
@pytest.mark.parametrize("sender", [{"volunteered": True}, {"origin": AGENT}])
def test_a_review_counts_whatever_came_in_while_it_was_open(ann, result, status, sender):
    add_with_draws({"a": 0.1})
    page = ann.get("/queue")
    add_outcomes([{"id": "a", "outcome": False}], **sender)
    assert answer(ann, page, result).status_code == 200
    assert statuses() == {"a": status}


def test_two_reviewers_get_different_claims_and_a_reload_keeps_each_their_own(ann, bob, signed_in):
    add_with_draws({"a": 0.1, "b": 0.2})
    assert [shown(one.get("/queue")) for one in (ann, bob, bob, ann)] == ["a", "b", "b", "a"]
    assert "Other reviewers have the rest" in signed_in("member").get("/queue").text
    add_with_draws({"better": 0.01})
    assert [shown(one.get("/queue?agent=bot")) for one in (ann, bob)] == ["a", "b"]
    assert Handout.objects.count() == 2


def test_an_abandoned_claim_goes_to_someone_else_and_the_first_review_counts(ann, bob):
    add_with_draws({"a": 0.1, "b": 0.2})
    anns = ann.get("/queue")
    expire_leases()
    bobs = bob.get("/queue")
    assert (shown(anns), shown(bobs), shown(ann.get("/queue"))) == ("a", "a", "b")
    answer(ann, anns, "held")
    late = answer(bob, bobs, "failed")
    assert (late.status_code, "Another outcome came in" in late.text) == (400, True)
    assert Claim.objects.values_list("status", "outcome").get(external_id="a") == ("resolved", 1)


def test_no_address_lets_a_reviewer_skip_or_pick(ann):
    add_with_draws({"a": 0.1, "b": 0.2})
    first, second = Claim.objects.order_by("pk").values_list("pk", flat=True)
    for query in ("", f"after={first}", f"change={second}", "after=x", f"change={10**30}"):
        assert shown(ann.get(f"/queue?{query}")) == "a"
    expire_leases()
    assert shown(ann.get("/queue")) == "a"
    assert "Nothing is pending" in ann.get("/queue?show=pending").text
    ann.post(f"{url('b')}?from=queue", {"result": "held", "seen": 0})
    assert statuses()["b"] == "volunteered"


def test_the_last_review_can_be_changed_without_seeing_the_confidence(ann):
    add_with_draws({"a": 0.1, "b": 0.2}, confidence=0.8125)
    page = answer(ann, ann.get("/queue"), "held")
    again = ann.get(page.context["change_url"])
    assert (shown(again), "0.81" in again.text) == ("a", False)
    assert shown(answer(ann, again, "failed")) == "b"
    assert Claim.objects.values_list("status", "outcome").get(external_id="a") == ("resolved", 0)


def test_an_outcome_on_a_hand_picked_claim_is_volunteered_and_a_correction_counts(ann, bob):
    add_with_draws({"a": 0.1})
    assert "It will not be scored, since you picked this claim" in bob.get(url("a")).text
    for result in ("held", "failed", "failed"):
        page = bob.post(url("a"), {"result": result, "seen": 0}, follow=True)
    assert (statuses(), Outcome.objects.count(), Claim.objects.get().outcome) == ({"a": "volunteered"}, 2, 0)
    assert "a claim picked by hand is no review" in page.text

    answer(ann, ann.get("/queue"), "failed")
    assert statuses() == {"a": "resolved"}
    bob.post(url("a"), {"result": "held", "seen": Outcome.objects.latest("pk").pk})
    assert Claim.objects.values_list("status", "outcome").get() == ("resolved", 1)


@pytest.mark.parametrize("result", ["failed", "unchecked"])
def test_a_complaint_leaves_an_unsampled_claim_in_the_queue(bob, result):
    add_claims([{"id": "a", "confidence": 0.9, "outcome": False, "volunteered": True, "truth": "Lyon"}])
    page = bob.get("/queue")
    assert (page.context["pending"], "Lyon" in page.text, "Could not check" in page.text) == (1, False, True)
    bob.post(url("a"), {"result": result, "seen": Outcome.objects.get().pk, "truth": "Lyon"})
    assert (statuses()["a"], ClaimNote.objects.count()) == (result.replace("failed", "resolved"), 0)


def test_claims_that_had_no_draw_keep_their_own_queue(ann):
    add_claims([{"id": "plain"}, {"id": "next"}], agent="other", confidence=0.9)
    add_with_draws({"drawn": 0.1, "undrawn": 0.9})
    page = ann.get(ann.get("/queue").context["unsampled_url"])
    assert (page.context["claim"].external_id, page.context["pending"]) == ("plain", 2)
    page = ann.post(f"{url('plain')}?from=queue&show=pending", {"result": "held", "seen": 0}, follow=True)
    assert page.context["claim"].external_id == "next"
    assert ann.get("/queue?agent=other").context["claim"].external_id == "next"


def test_drawn_claims_are_still_offered_after_sampling_stops_but_not_once_archived(ann):
    add_with_draws({"a": 0.1})
    start_sampling(sample_rate=0)
    assert shown(ann.get("/queue")) == "a"
    Agent.objects.update(archived_at=timezone.now())
    assert "Nothing is pending" in ann.get("/queue").text


def test_a_deleted_claim_leaves_the_queue_and_old_handouts_are_cleared(ann):
    add_with_draws({"a": 0.1})
    ann.get("/queue")
    Agent.objects.all().delete()
    start_sampling()
    later = timezone.now() + timedelta(days=31)
    add_with_draws({"b": 0.1}, now=later)
    claim = Claim.objects.get()
    assert (
        handouts.take_next([claim.segment_id], ann.user, later) == Handout.objects.get().claim_id == claim.pk
    )


def test_the_queue_the_agent_and_the_overview_say_when_reviewers_are_behind(ann):
    add_with_draws(dict.fromkeys("abcdef", 0.1), now=timezone.now() - timedelta(days=2))
    refresh_all()
    addresses = ("/queue", "/agent?agent=bot", "/agent?agent=bot&class=default", "/")
    assert all("Reviewers are behind: 6 of" in ann.get(address).text for address in addresses)
    add_outcomes([{"id": name, "outcome": True} for name in "abcde"])
    assert not any("Reviewers are behind" in ann.get(address).text for address in addresses)


def test_the_claims_pages_say_why_an_outcome_is_not_scored(ann):
    add_with_draws({"undrawn": 0.9}, outcome=True, action="answer")
    add_with_draws({"first": 0.1}, case_id=MARKUP, action="escalate")
    add_with_draws({"retry": 0.1}, case_id=MARKUP, outcome=False)
    reasons = {
        "undrawn": "It was not drawn for review (50% were)",
        "first": "It was drawn for review, and waits for one.",
        "retry": "since it repeats a case",
    }
    for name, reason in reasons.items():
        text = ann.get(url(name)).text
        assert (reason in text, MARKUP in text) == (True, False)
    for query, names, words in [
        ({"outcome": "volunteered"}, {"undrawn"}, "held, not scored"),
        ({"outcome": "repeat"}, {"retry"}, "failed, not scored"),
        ({"action": "escalate"}, {"first"}, "Waits for review"),
        ({"case_id": MARKUP}, {"first", "retry"}, "Repeat of a case"),
    ]:
        page = ann.get("/claims", {"agent": "bot", **query})
        assert {claim.external_id for claim in page.context["claims"]} == names
        assert (words in page.text, MARKUP in page.text) == (True, False)


@pytest.fixture(params=["sampled", "unsampled"])
def queue(request, signed_in):
    """Presses a key on a page of either queue, which holds the claims a and b, stated at 0.81."""
    if request.param == "sampled":
        start_sampling()
        add_with_draws({"a": 0.1, "b": 0.2}, confidence=0.81)
    else:
        add_claims([{"id": "a"}, {"id": "b"}], confidence=0.81)
    client = signed_in("member")

    def press(page, result, **typed):
        address = unescape(re.search(r'<form class="form" method="post" action="([^"]+)"', page.text)[1])
        form = {"result": result, "seen": page.context["form"]["seen"].value(), **typed}
        following = client.post(address, form, follow=True)
        assert "0.81" not in following.text
        return following

    press.open = client.get
    return press


def showing(page):
    return re.search(r'<h2 class="wrap">(\w+)</h2>', page.text)[1]


def state_of_a():
    return Claim.objects.values_list("status", "outcome").get(external_id="a")


@pytest.mark.one_database
def test_an_outcome_can_be_changed_to_any_other_state(queue):
    page = queue(queue.open("/queue"), "held")
    for result, typed, state in [
        ("unchecked", {}, ("unchecked", None)),
        ("score", {"score": 0.5}, ("resolved", 0.5)),
        ("failed", {"score": 0.5}, ("resolved", 0)),
        ("undo", {}, ("pending", None)),
    ]:
        again = queue.open(page.context["change_url"])
        assert (showing(again), "0.81" in again.text) == ("a", False)
        page = queue(again, result, **typed)
        refresh_all()
        assert state_of_a() == state
        assert Snapshot.objects.filter(resolved=1).exists() == (state[0] == "resolved")
    assert (showing(page), Outcome.objects.count()) == ("a", 0)
    assert AuditEntry.objects.filter(action="outcome.withdrawn").count() == 2


def test_only_ones_own_recent_outcome_can_be_taken_back(queue, bob):
    again = queue.open(queue(queue.open("/queue"), "held").context["change_url"])
    refused = bob.post(url("a"), {"result": "undo", "seen": Outcome.objects.get().pk})
    assert "only an outcome that you gave in the last day" in refused.text
    Outcome.objects.update(received_at=timezone.now() - timedelta(days=2))
    assert [queue(again, result).status_code for result in ("undo", "unchecked")] == [400, 400]
    assert state_of_a() == ("resolved", 1)


def test_a_second_key_on_an_old_page_is_ones_own_correction(queue):
    page = queue.open("/queue")
    queue(page, "held")
    following = queue(page, "failed")
    assert (showing(following), state_of_a()) == ("b", ("resolved", 0))
    assert "That replaced the result that you gave a before." in following.text


def test_changing_a_result_keeps_its_reason_in_the_box(queue):
    again = queue.open(queue(queue.open("/queue"), "failed", reason="Wrong city").context["change_url"])
    assert again.context["form"]["reason"].value() == "Wrong city"
    assert "That replaced" not in queue(again, "unchecked", reason="Wrong city").text


def test_someone_elses_outcome_is_shown_without_the_confidence(queue):
    page = queue.open("/queue")
    add_outcomes([{"id": "a", "outcome": False}])
    refused = queue(page, "held", reason="Mine")
    assert (showing(refused), state_of_a()) == ("a", ("resolved", 0))
    assert re.search(r'Another outcome came in.*Failed.*by test.*value="Mine"', refused.text, re.DOTALL)
    queue(refused, "held")
    assert state_of_a() == ("resolved", 1)


def test_enter_saves_a_reason_and_chooses_no_result(queue):
    page = queue(queue.open("/queue"), "save", reason="Wrong city")
    assert (showing(page), state_of_a()) == ("a", ("pending", None))
    assert page.context["form"]["reason"].value() == "Wrong city"
    page = queue(page, "failed", reason="Wrong city")
    assert (Outcome.objects.get().reason, ClaimNote.objects.count()) == ("Wrong city", 0)
    page = queue(queue.open(page.context["change_url"]), "save", reason="And the wrong day")
    assert (showing(page), state_of_a(), ClaimNote.objects.count()) == ("b", ("resolved", 0), 1)


def test_a_typed_score_is_never_ignored(queue):
    page = queue.open("/queue")
    for result, score in [("held", 0.5), ("unchecked", 0.5), ("save", 7), ("score", "")]:
        refused = queue(page, result, score=score)
        assert (refused.status_code, showing(refused), state_of_a()) == (400, "a", ("pending", None))
    queue(page, "save", score=0.5)
    assert state_of_a() == ("resolved", 0.5)
