import html
import json
import re
import shlex
from urllib.parse import urlsplit

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from monitor.claims.segments import find_segment
from monitor.models.ledger import Segment
from tests.support.records import add_claims, add_outcomes, fresh_report, refresh_all
from tests.support.tallies import tallied

pytestmark = pytest.mark.django_db


@pytest.fixture
def client(signed_in):
    return signed_in("viewer")


@pytest.fixture
def bot():
    add_claims(tallied((0.6, 30, 50)), class_="a", claimed_at="2026-01-31T23:59:59Z", tags={"model": "v:1"})
    add_claims(tallied((0.9, 20, 40)), class_="b", claimed_at="2026-02-01T00:00:00Z")
    refresh_all()


def pasted(response):
    """The path and body of the curl command that a page offers."""
    command = html.unescape(re.search(r"<code>(curl .*?)</code>", response.text, re.DOTALL)[1])
    words = shlex.split(command.replace("\\\n", ""))
    return urlsplit(words[1]).path, json.loads(words[-1])


def test_with_no_filter_it_reads_only_snapshots(client, bot):
    with CaptureQueriesContext(connection) as captured:
        response = client.get("/agent?agent=bot")
    assert not [query for query in captured.captured_queries if "monitor_claim" in query["sql"]]
    assert response.context["report"]["summary"] in strip_tags(response.text)
    assert [row.class_name for row in response.context["classes"]] == ["b", "a"]


@pytest.mark.parametrize(
    ("query", "resolved"),
    [
        ("class=a", 50),
        ("class=", 90),
        ("since=2026-02-01", 40),
        ("until=2026-02-01", 50),
        ("tag=model:v:1", 50),
    ],
)
def test_filters_agree_with_the_api(client, api, bot, query, resolved):
    report = client.get(f"/agent?agent=bot&{query}").context["report"]
    assert report["counts"]["resolved"] == resolved
    assert (
        report["bins"] == api.get(f"/api/v1/report?agent=bot&{query.removesuffix('class=')}").json()["bins"]
    )


def test_a_bin_links_to_its_claims_under_the_same_filters(client, bot):
    response = client.get("/agent?agent=bot&class=b&since=2026-02-01&bins=0.5,0.75")
    assert (
        "agent=bot&amp;class=b&amp;min_confidence=0.75&amp;max_confidence=1.0&amp;since=2026-02-01"
        in response.text
    )
    assert '<option value="0.5,0.75" selected>' in response.text
    assert '"/why?agent=bot&amp;class=b&amp;since=2026-02-01"' in response.text
    assert '"/download?agent=bot&amp;class=b&amp;format=csv&amp;since=2026-02-01"' in response.text


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("since=soon", "since: must be an ISO 8601 time"),
        ("since=2026-02-01&until=2026-01-01", "until: must not be earlier"),
        ("bins=100000", "the limit"),
        ("bins=nan", "bins"),
        ("tag=model", "must be KEY:VALUE"),
        ("tag=a:%00", "holds a NUL"),
    ],
)
@pytest.mark.one_database
def test_a_bad_filter_is_named_and_not_applied(client, bot, query, cause):
    response = client.get(f"/agent?agent=bot&{query}")
    assert response.status_code == 400
    assert cause in response.context["filter_problem"]
    assert "A filter was not applied" in response.text


def test_filters_that_leave_nothing_can_be_changed(client, bot):
    response = client.get("/agent?agent=bot&since=2030-01-01")
    assert "No scored claim passes these filters" in response.text
    assert 'value="2030-01-01"' in response.text


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("", "names no agent"),
        ("agent=<b>", "no agent named &#x27;&lt;b&gt;&#x27;"),
        ("agent=%00", "no agent named"),
        ("agent=bot&class=z", "no class named &#x27;z&#x27;"),
    ],
)
def test_an_unknown_name_is_not_found(client, bot, query, cause):
    response = client.get(f"/agent?{query}")
    assert response.status_code == 404
    assert cause in response.text


def test_the_commands_on_empty_pages_work_as_pasted(client, api):
    assert api.post(*pasted(client.get("/"))).status_code == 201

    name = "it's <b> $(x)"
    add_claims([{"id": "a'b", "confidence": 0.9}], agent=name)
    assert "Computing the first figures" in client.get("/agent", {"agent": name}).text
    refresh_all()
    assert api.post(*pasted(client.get("/agent", {"agent": name}))).status_code in (200, 201)
    refresh_all()
    assert client.get("/agent", {"agent": name}).context["report"]["hold_rate"] == 1


def test_what_was_not_checked_is_shown_and_not_scored(client):
    add_claims([{"id": 1, "outcome": True}, {"id": 2, "outcome": False}, {"id": 3}], confidence=0.9)
    add_outcomes([{"id": 3, "outcome": None}])
    refresh_all()
    text = client.get("/agent?agent=bot").text
    assert "<dd>50%<small>9.5% to 90.5%, n=2</small>" in text
    assert "<dt>not checked</dt><dd>1</dd>" in text


def test_a_class_alert_shows_on_the_agent_and_not_on_another_class(client, bot):
    add_claims(tallied((0.6, 45, 50), (0.95, 15, 50)), class_="refunds")
    refresh_all()
    assert "Inverted confidence in refunds" in client.get("/agent?agent=bot").text
    own = client.get("/agent?agent=bot&class=refunds")
    assert strip_tags(own.text).count(own.context["report"]["summary"]) == 1
    assert "open-alerts" not in client.get("/agent?agent=bot&class=a").text


def test_a_suspected_inversion_is_not_shown_as_confirmed(client):
    add_claims(tallied((0.85, 27, 30), (0.9, 24, 27), (0.97, 1, 4)))
    refresh_all()
    text = client.get("/agent?agent=bot").text
    assert "◆ possibly inverted" in text
    assert "Inverted confidence" not in text + client.get("/").text


def test_words_are_explained_and_a_failure_is_shown(client):
    add_claims(tallied(("high", 3, 4), ("low", 1, 4)))
    refresh_all()
    Segment.objects.update(failure="ValueError: <no>")
    text = client.get("/agent?agent=bot").text
    assert "Words are scored as Low 0.30, High 0.90." in text
    assert "ValueError: &lt;no&gt;" in text


def test_an_aggregates_earned_confidence_says_which_claims_it_may_leave_out(client, bot):
    note = "only a class’s later claims count"
    for path in ("/agent", "/decisions"):
        assert note in client.get(path, {"agent": "bot"}).text
    assert note not in client.get("/agent", {"agent": "bot", "class": "a"}).text


@pytest.mark.parametrize(
    ("groups", "sentence"),
    [
        (
            [(0.6, 45, 50), (0.95, 15, 50)],
            "Claims stated at 0.95 to 0.99 are right less often than those at 0.60 to 0.70.",
        ),
        ([(0.7, 20, 50), (0.95, 35, 50)], "It is right less often than it says."),
        ([(0.6, 120, 200), (0.9, 180, 200)], "It is right about as often as it says."),
        ([(0.9, 3, 3)], "A verdict needs about 150 more outcomes."),
    ],
)
def test_it_opens_with_one_plain_sentence_then_its_figures_and_what_to_do(client, groups, sentence):
    add_claims(tallied(*groups))
    refresh_all()
    text = client.get("/agent?agent=bot").text
    assert re.findall(r'<p class="finding">(.*?)</p>', text) == [sentence]
    assert re.search(
        r'class="finding".*?class="figures".*?n=\d.*?class="advice".*?id="reliability"', text, re.DOTALL
    )


@pytest.mark.parametrize(("confidence", "have"), [(0.5, 10), (0.9, 10), (0.9, 60)])
def test_the_outcomes_that_it_asks_for_bring_a_verdict_and_half_of_them_do_not(confidence, have):
    def level(agent, n):
        add_claims(tallied((confidence, round(confidence * n), n)), agent=agent)
        return fresh_report(find_segment(agent))["level"]

    more = level("now", have)["more_outcomes"]
    assert [level(f"then {n}", have + n)["verdict"] for n in (more // 2, more + 10)] == [
        "insufficient",
        "calibrated",
    ]


def test_bins_near_one_have_labels_of_their_own(client):
    for step in range(1, 6):
        add_claims(tallied((1 - step / 10**6, 3, 4)))
    labels = [one["label"] for one in client.get("/agent?agent=bot&bins=q5").context["report"]["bins"]]
    assert labels[-2:] == ["0.999998–0.999999", "0.999999–1.00"]
    assert len(set(labels)) == 5
