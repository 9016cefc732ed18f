import re
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from ingest.calls import CallIn, record_call
from ingest.demo import voice
from monitor import recompute
from monitor.calls.rates import fault_rates, reviews
from monitor.models.access import AuditEntry
from monitor.models.calls import Call, Flag
from monitor.models.ledger import Agent
from monitor.stats.rates import Rate
from tests.support.records import TESTER, add_claims

pytestmark = pytest.mark.django_db

MONDAY = datetime(2026, 1, 5, 9, tzinfo=UTC)


def add_call(said, day=0, **fields):
    call = {"id": Call.objects.count(), "goal": "The copay is $45.", "transcript": f"BOT: {said}"}
    call |= {"called_at": MONDAY + timedelta(days=day)} | fields
    record_call(CallIn.model_validate(call), "voice", TESTER)
    return Call.objects.latest("pk")


def test_a_rate_counts_only_the_calls_that_could_have_had_the_fault(signed_in):
    add_call("It is $45.")
    add_call("Parking is $3, or $4.")
    add_call("Hello?")
    add_call("Maybe it is $45.", day=3)
    rates = fault_rates(Agent.objects.get())
    assert (rates.overall.over_asserting, rates.overall.over_hedging) == (Rate.of(1, 3), Rate.of(1, 2))
    assert (rates.unit, [period.calls for period in rates.periods]) == ("day", [3, 0, 0, 1])
    assert rates.periods[0].over_asserting == Rate.of(1, 2)
    page = signed_in("viewer").get("/calls", {"agent": "voice", "show": "over-hedge"})
    assert "<b>33%</b> <span>(6.1% to 79%, n=3)" in page.text
    assert [call.external_id for call in page.context["page"]] == ["3"]


def test_an_agent_with_no_calls_shows_how_to_send_one(signed_in):
    add_claims([{"confidence": 0.5}], agent="voice")
    assert "/api/v1/calls" in signed_in().get("/calls", {"agent": "voice"}).text


def test_the_transcript_marks_values_and_keeps_text_as_text(signed_in):
    call = add_call("<b>It</b> is about $45. Parking is $3 <script>.", id="<i>", goal="<u> Pay $45.")
    client = signed_in()
    page = client.get(f"/calls/{call.pk}").text
    assert '<mark class="caution" title="45 dollars: over-hedge">$45</mark>' in page
    assert '<mark class="bad" title="3 dollars: over-assertion">$3</mark>' in page
    page += client.get("/calls/review?agent=voice").text + client.get("/calls?agent=voice").text
    assert not any(markup in page for markup in ("<b>It", "<script>.", "<i>", "<u>"))


def test_a_member_reviews_a_flag_and_can_undo_it(signed_in):
    add_call("Parking is $3. Lunch is $9.")
    member, flag = signed_in("member"), Flag.objects.get(value="$3")

    def waiting():
        return [each.value for each in member.get("/calls/review?agent=voice").context["page"]]

    for _ in range(2):
        response = member.post(f"/calls/flags/{flag.pk}", {"finding": "invented", "next": "//example.org"})
    assert response.url == "/calls/review?agent=voice"
    assert member.get(response.url).text.count("“$3” is marked invented.") == 1
    assert waiting() == ["$9"]
    assert reviews(flag.call.agent).invented == Rate.of(1, 1)
    assert AuditEntry.objects.get(action="call.reviewed").actor == str(member.user)
    member.post(f"/calls/flags/{flag.pk}", {"finding": "waiting"})
    assert waiting() == ["$3", "$9"]


def test_the_queue_shows_what_each_flagged_sentence_replied_to(signed_in):
    add_call("Parking is $3.")
    add_call("", transcript="USER: <i>Hi. Is it $20?\nTOOL: lookup\nBOT: That's right.\nBOT: Come at 3 pm.")
    page = signed_in().get("/calls/review?agent=voice")
    assert [(flag.value, remark) for flag, remark in page.context["cards"]] == [
        ("$3", ""),
        ("That's right", "<i>Hi. Is it $20?"),
        ("3 pm", ""),
    ]
    assert "Other person: &lt;i&gt;Hi. Is it $20?" in page.text


def test_only_a_member_with_a_known_finding_changes_a_flag(signed_in, client):
    call = add_call("Parking is $3.")
    address = f"/calls/flags/{call.flags.get().pk}"
    assert signed_in("viewer").post(address, {"finding": "true"}).status_code == 403
    assert signed_in("member").post(address, {"finding": "maybe"}).status_code == 400
    assert client.get(f"/calls/{call.pk}").status_code == 302
    assert call.flags.get().finding == ""


def test_cleared_flags_leave_the_rates_the_lists_and_the_verdicts(signed_in):
    said = ["It is $45.", "Parking is $3.", "Maybe it is $45. Parking is $3.", "Parking is $3. Lunch is $9."]
    _, cleared, mixed, partly = map(add_call, said)
    member = signed_in("member")
    for flag in Flag.objects.filter(value="$3"):
        member.post(f"/calls/flags/{flag.pk}", {"finding": "true"})

    page = member.get("/calls?agent=voice")
    assert page.context["rates"].overall.over_asserting == Rate.of(1, 4)
    assert page.context["figure"]["data"][0]["y"] == [0.25]
    badges = re.findall(r'<td><span class="badge \w+">([^<]+)', page.text)
    assert badges == ["Over-assertive", "Over-hedged", "Calibrated", "Calibrated"]
    assert list(member.get("/calls?agent=voice&show=over-assertion").context["page"]) == [partly]
    own = member.get(f"/calls/{cleared.pk}").text
    assert "Review found every flagged value true." in own
    assert '<mark class="good" title="3 dollars: found true in review">' in own
    assert "true. The agent hedged a fact" in member.get(f"/calls/{mixed.pk}").text

    member.post(f"/calls/flags/{cleared.flags.get().pk}", {"finding": "waiting"})
    assert fault_rates(cleared.agent).overall.over_asserting == Rate.of(2, 4)


def test_a_second_reviewer_is_shown_the_first_finding_and_must_undo_it(signed_in):
    call = add_call("Parking is $3.")
    first, second, address = signed_in("member"), signed_in("member"), f"/calls/flags/{call.flags.get().pk}"

    def state():
        return call.flags.values_list("finding", "reviewed_by").get()

    first.post(address, {"finding": "true"})
    page = second.post(address, {"finding": "invented"}, follow=True)
    assert f"Not saved: {first.user} has already marked “$3” true" in page.text
    second.post(address, {"finding": "true"})
    assert (state(), AuditEntry.objects.count()) == (("true", str(first.user)), 1)

    undo = {"finding": "waiting", "seen": re.search(r'name="seen" value="([^"]+)"', page.text)[1]}
    second.post(address, undo)
    second.post(address, {"finding": "invented"})
    assert "Not saved" in first.post(address, undo, follow=True).text
    assert state() == ("invented", str(second.user))


def test_an_agent_with_only_calls_gets_its_figures_once(signed_in, api):
    add_call("It is $45.")
    later = timezone.now() + timedelta(minutes=1)
    assert recompute.refresh_due(later)
    assert not recompute.refresh_due(later + timedelta(minutes=1))
    overview = signed_in().get("/").text
    assert ("Calls only" in overview, "Being computed" in overview) == (True, False)
    own = signed_in().get("/agent?agent=voice").text
    assert "This agent has calls, and no claims" in own
    assert ("Calls only" in own, "No outcomes yet" in own) == (True, False)
    [agent] = api.get("/api/v1/agents").json()["results"]
    assert (agent["stale"], agent["counts"]["claims"]) == (False, 0)


@pytest.mark.slow
@pytest.mark.one_database
def test_the_demo_agent_invents_more_after_its_new_prompt():
    now = timezone.now()
    assert voice.add(now)
    assert not voice.add(now)
    agent = Agent.objects.get(synthetic=True)
    since = now - voice.NEW_PROMPT_AGE
    before, after = (
        Rate.of(calls.filter(over_assertions__gt=0).count(), calls.count())
        for calls in (agent.calls.filter(called_at__lt=since), agent.calls.filter(called_at__gte=since))
    )
    assert before.ci[1] < after.ci[0]
    assert reviews(agent).waiting > 0
    assert set(Flag.objects.values_list("sentence", flat=True)) <= {flat for _, _, flat, _ in voice.QUESTIONS}
