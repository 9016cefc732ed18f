"""One set of filters on every tab, which no link, form or error loses."""

import re
from datetime import timedelta
from html import unescape
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from django.urls import reverse
from django.utils import timezone

from monitor.pages.frame import TABS
from tests.support.records import add_claims, refresh_all
from tests.support.tallies import tallied

pytestmark = pytest.mark.django_db

SINCE = "2020-03-01T14:30:00.000001+00:00"
FILTERS = {"agent": "bot", "since": SINCE, "tag": ["model:a&b", "team:x"]}
TAGS = {"model": "a&b", "team": "x", "lr": 1e-05}


@pytest.fixture
def client(signed_in):
    now = timezone.now()
    for days, version, class_name in (
        (0.5, "1.9", "a"),
        (3, "1.9", "b"),
        (20, "1.95", "a"),
        (60, "1.95", "b"),
    ):
        shared = {"claimed_at": now - timedelta(days=days), "version": version, "class_": class_name}
        add_claims(tallied((0.6, 9, 10), (0.95, 3, 10)), tags=TAGS, **shared)
    add_claims(tallied((0.9, 4, 5)), class_="a", claimed_at=now - timedelta(days=200), tags={"model": "old"})
    refresh_all()
    return signed_in("viewer")


def found(client, **query):
    return client.get("/claims", {"agent": "bot", **query}).context["page"].paginator.count


@pytest.mark.parametrize("tab", TABS)
@pytest.mark.one_database
def test_every_link_and_form_of_a_tab_keeps_the_filters(client, tab):
    text = client.get(f"{reverse(tab)}?{urlencode(FILTERS, doseq=True)}").text
    before, _, rest = text.partition('id="filters"')
    outside_the_bar = before + rest.partition(">Clear</a>")[2]
    paths = {reverse(route) for route in (*TABS, "download")}
    links = [urlsplit(unescape(link)) for link in re.findall(r'href="([^"]+)">(?!Show all)', outside_the_bar)]
    queries = [parse_qs(link.query) for link in links if link.path in paths and "id=" not in link.query]
    assert len(queries) >= len(TABS) - 1
    assert [
        one for one in queries if one.get("since") != [SINCE] or not set(one["tag"]) >= set(FILTERS["tag"])
    ] == []

    for form in re.findall(r"<form (?![^>]*post).*?</form>", text, re.DOTALL):
        fields = [
            (name, unescape(value)) for name, value in re.findall(r'name="(since|tag)" value="([^"]*)"', form)
        ]
        assert sorted(fields) == [("since", SINCE), ("tag", "model:a&b"), ("tag", "team:x")], form


@pytest.mark.parametrize("tab", TABS)
@pytest.mark.one_database
def test_a_mistake_is_named_and_loses_no_other_filter(client, tab):
    page = client.get(reverse(tab), FILTERS | {"until": "soon"})
    assert (page.status_code, "until: must be" in page.context["filter_problem"]) == (400, True)
    for kept in (
        f'name="since" value="{SINCE}"',
        'name="until" value="soon"',
        "Remove the tag model:a&amp;b",
    ):
        assert kept in page.text


def test_a_mistake_in_the_search_empties_no_other_box(client):
    page = client.get("/claims", {"agent": "bot", "q": "words", "min_confidence": "80"})
    assert ('name="q" value="words"' in page.text, 'value="80"' in page.text) == (True, True)


@pytest.mark.one_database
def test_each_period_covers_its_days_and_stays_chosen_in_a_bins_claims(client):
    assert [found(client, last=last) for last in ("24h", "7d", "30d", "90d", "")] == [20, 40, 60, 80, 85]
    assert "must be 24h, 7d, 30d or 90d" in client.get("/claims?agent=bot&last=1y").text
    link = re.search(r'class="nowrap" href="([^"]+)"', client.get("/agent?agent=bot&last=7d").text)[1]
    assert 'aria-current="true">7 days' in client.get(unescape(link)).text


def test_a_claims_page_leads_back_to_the_same_filters(client):
    link = re.search(r'href="(/claims/\d+[^"]*)"', client.get("/claims?agent=bot&last=7d&tag=team:x").text)[1]
    assert 'href="/claims?agent=bot&amp;last=7d&amp;tag=team%3Ax"' in client.get(unescape(link)).text


def test_the_tags_on_offer_are_those_that_would_narrow_the_claims(client):
    def offered(**query):
        text = client.get("/agent/tags", {"agent": "bot", **query}).text
        return [unescape(tag) for tag in re.findall(r'name="tag" value="([^"]+)"', text)]

    assert offered() == ["lr:0.00001", "model:a&b", "model:old", "team:x"]
    assert [found(client, tag=tag) for tag in offered()] == [80, 80, 5, 80]
    assert offered(last="7d", tag="team:x") == ["lr:0.00001", "model:a&b"]
    assert offered(version="1.9") == ["lr:0.00001", "model:a&b", "team:x"]


def test_a_search_finds_a_version(client):
    assert [found(client, q=f"version:{name}") for name in ("1.9", "1.95", "2")] == [40, 40, 0]


def test_a_period_narrows_the_comparison_of_versions(client):
    def outcomes(**query):
        result = client.get("/versions", {"agent": "bot", **query}).context["result"]
        return result["baseline"]["scored"], result["candidate"]["scored"]

    assert (outcomes(), outcomes(last="30d")) == ((40, 40), (40, 20))


def test_saving_a_budget_returns_to_the_same_filters(client, signed_in):
    admin, address = signed_in(), "/decisions?agent=bot&class=a&version=1.9&last=7d&tag=team%3Ax"
    action = re.search(r'method="post" action="([^"]*budget[^"]*)"', admin.get(address).text)[1]
    assert admin.post(unescape(action), {"percent": "10"}).url == address


@pytest.mark.parametrize("mistake", [{"tag": ["team:x", "oops"]}, {"until": "2001-01-01"}, {"last": "1y"}])
@pytest.mark.one_database
def test_the_sound_filters_still_apply_beside_a_mistake(client, mistake):
    since = (timezone.now() - timedelta(days=30)).isoformat()
    assert found(client, since=since, **{"tag": "team:x"} | mistake) == 60
