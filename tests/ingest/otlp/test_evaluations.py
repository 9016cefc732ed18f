"""Which evaluations become outcomes, and of which claims."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import permutations

import pytest
from django.utils import timezone

from ingest.housekeeping import retention
from ingest.otlp.settings import change_settings
from monitor.accounts import projects
from monitor.core.current_project import in_project
from monitor.models.ledger import Claim, Outcome
from monitor.models.traces import TraceArrival, TraceLink, WaitingEvaluation
from tests.support.otlp import context, evaluation, logs, span, traces

SURE = {"calibsite.confidence": 0.9, "calibsite.id": "mine", "gen_ai.response.id": "resp-1"}
BY_RESPONSE = {"gen_ai.response.id": "resp-1"}
OPENINFERENCE = {"evaluations.1.evaluation.name": "Correctness", "evaluations.1.evaluation.score": 0}
FAILURES = {
    "log by span": logs(evaluation(0, of=1)),
    "log by response": logs(evaluation(0.0, more=BY_RESPONSE)),
    "log in the evaluator's span": logs(evaluation(4, "fail", of=2, more=BY_RESPONSE)),
    "log named the old way": logs(
        evaluation(0, of=1, more={"event.name": "gen_ai.evaluation.result"}) | {"eventName": ""}
    ),
    "event of the evaluator's span": traces(span(2, {}, events=[evaluation(0, more=BY_RESPONSE)])),
    "OpenInference's linked span": traces(span(2, OPENINFERENCE, links=[context(1)])),
}


def send(api, body):
    response = api.post("/v1/logs" if "resourceLogs" in body else "/v1/traces", body)
    assert response.status_code == 200, response.content
    return response.json().get("partialSuccess", {})


def outcomes():
    return list(Claim.objects.order_by("pk").values_list("outcome", flat=True))


@pytest.mark.parametrize("is_first", [False, True])
@pytest.mark.parametrize("way", FAILURES)
def test_an_evaluation_finds_its_claim_in_either_order_and_a_resend_doubles_nothing(with_key, way, is_first):
    sends = [(with_key("claims"), traces(span(1, SURE))), (with_key("outcomes"), FAILURES[way])]
    for sender, body in sends[::-1] * 2 if is_first else sends * 2:
        assert send(sender, body) == {}
    assert list(Outcome.objects.values_list("external_id", "value", "independent")) == [("mine", 0, True)]
    assert (outcomes(), WaitingEvaluation.objects.count()) == ([0], 0)


@pytest.mark.parametrize("inline", [{"events": [evaluation(0)]}, {"plain": SURE | OPENINFERENCE}])
def test_an_evaluation_on_the_claims_own_span_is_self_reported(api, inline):
    send(api, traces(span(1, **{"plain": SURE} | inline)))
    assert list(Claim.objects.values_list("outcome", "independent")) == [(0, False)]


def test_a_key_for_claims_cannot_grade_itself_and_keeps_its_claim(with_key):
    warning = send(with_key("claims"), traces(span(1, SURE, events=[evaluation(1)])))
    assert (list(warning), "outcomes scope" in warning["errorMessage"]) == (["errorMessage"], True)
    assert outcomes() == [None]


@pytest.mark.parametrize(
    ("record", "outcome", "refusal"),
    [
        (evaluation(0.5, of=1), 0.5, ""),
        (evaluation(0.5, "partly", of=1), 0.5, ""),
        (evaluation(None, "Correct", of=1), 1, ""),
        (evaluation(1, "incorrect", of=1), 0, ""),
        (evaluation(1, name="toxicity", of=1), None, ""),
        (evaluation(0, of=1, more={"error.type": "timeout"}), None, ""),
        (evaluation(1, of=1) | {"eventName": "other"}, None, ""),
        (evaluation(4, of=1), None, "from 0 to 1"),
        (evaluation(1, "very poor", of=1), None, "does not say whether"),
        (evaluation(of=1), None, "neither"),
        (evaluation(1, name=None, of=1), None, "gen_ai.evaluation.name"),
        (evaluation(1), None, "names no claim"),
    ],
)
def test_no_arbitrary_score_is_taken_for_an_outcome(api, record, outcome, refusal):
    send(api, traces(span(1, SURE)))
    answer = send(api, logs(record))
    assert (outcomes(), answer.get("rejectedLogRecords")) == ([outcome], "1" if refusal else None)
    assert refusal in answer.get("errorMessage", "")


def test_the_project_chooses_the_evaluation(api):
    change_settings({"evaluation": ["resolved"]}, "test")
    send(api, traces(span(1, SURE, events=[evaluation(1), evaluation(0, name="resolved")])))
    assert list(Outcome.objects.values_list("value", "checked_by")) == [(0, "resolved")]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_later_evaluation_corrects_the_earlier(api, order):
    bodies = [traces(span(1, SURE)), logs(evaluation(1, of=1)), logs(evaluation(0, of=1, second=9))]
    for at in order:
        send(api, bodies[at])
    assert outcomes() == [0]


def test_what_contradicts_or_fits_two_claims_is_refused_alone(api):
    send(api, traces(span(1, SURE), span(2, SURE | {"calibsite.id": "twin"})))
    answer = send(api, logs(evaluation(1, of=1), evaluation(0, of=1), evaluation(0, more=BY_RESPONSE)))
    assert (answer["rejectedLogRecords"], outcomes(), WaitingEvaluation.objects.count()) == (
        "2",
        [1, None],
        0,
    )


@pytest.mark.parametrize("is_first", [False, True])
def test_it_reaches_no_claim_that_its_key_could_not(api, with_key, is_first):
    with in_project(projects.create("second", "test").pk):
        foreign = with_key()
    sends = [(each, logs(evaluation(0, of=1))) for each in (foreign, with_key(agent_name="other"))]
    sends.insert(2 * is_first, (api, traces(span(1, SURE))))
    assert [send(*each) for each in sends] == [{}] * 3
    assert outcomes() == [None]


def test_it_waits_a_day_and_brings_no_erased_text_back(api, command):
    told = evaluation(0, of=1, more={"gen_ai.evaluation.explanation": "private"})
    send(api, traces(span(1, SURE)))
    command("erase", "--agent", "bot", "--id", "mine", "--text-only", "--yes")
    send(api, logs(told, evaluation(1, of=2)))
    assert list(Outcome.objects.values_list("value", "reason")) == [(0, "")]
    for hours, left in [(23, True), (25, False)]:
        retention.sweep(timezone.now() + timedelta(hours=hours))
        assert (WaitingEvaluation.objects.exists(), TraceArrival.objects.exists()) == (left, left)
    assert command("agent", "delete", "bot", "--yes").returncode == 0
    assert not TraceLink.objects.exists()


def test_a_span_and_its_evaluation_that_come_at_once_still_meet(new_site, postgres):
    new_site.env["CALIBSITE_DATABASE_URL"] = postgres.new_database()
    api = new_site.serve().api
    with ThreadPoolExecutor(2) as pool:
        for number in range(1, 21):
            bodies = [traces(span(number, {"calibsite.confidence": 0.9})), logs(evaluation(1, of=number))]
            answers = pool.map(
                lambda route, body: api.post(route, json=body), ["/v1/traces", "/v1/logs"], bodies
            )
            assert [each.json() for each in answers] == [{}, {}]
    assert [each["outcome"] for each in new_site.every("claims")] == [1] * 20
