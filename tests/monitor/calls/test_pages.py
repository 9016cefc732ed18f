from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from ingest.calls import CallIn, record_call
from ingest.demo import voice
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
    assert waiting() == ["$9"]
    assert reviews(flag.call.agent).invented == Rate.of(1, 1)
    assert AuditEntry.objects.get(action="call.reviewed").actor == str(member.user)
    member.post(f"/calls/flags/{flag.pk}", {"finding": "waiting"})
    assert waiting() == ["$3", "$9"]


def test_only_a_member_with_a_known_finding_changes_a_flag(signed_in, client):
    call = add_call("Parking is $3.")
    address = f"/calls/flags/{call.flags.get().pk}"
    assert signed_in("viewer").post(address, {"finding": "true"}).status_code == 403
    assert signed_in("member").post(address, {"finding": "maybe"}).status_code == 400
    assert client.get(f"/calls/{call.pk}").status_code == 302
    assert call.flags.get().finding == ""


@pytest.mark.slow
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
