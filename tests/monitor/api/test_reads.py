import pytest

from tests.support.records import add_claims, refresh_all
from tests.support.tallies import tallied

REPORT = "/api/v1/report"


@pytest.fixture
def claims(db):
    add_claims(
        [
            {"id": "a", "confidence": 0.6, "outcome": True, "claimed_at": "2026-01-01", "tags": {"n": 3}},
            {"id": "b", "confidence": 0.9, "outcome": False, "claimed_at": "2026-02-01", "tags": {"n": "3"}},
            {
                "id": "c",
                "confidence": 1,
                "outcome": 0.5,
                "claimed_at": "2026-03-01",
                "tags": {"0": True, "a:b": 1},
            },
            {"id": "d", "confidence": 0.9, "class": "a/b é", "tags": {"a.b\"'%s": "x:y", "n": 30}},
            {"id": "e", "confidence": 0.9, "agent": "other", "outcome": None},
        ]
    )


@pytest.mark.usefixtures("claims")
@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ({"agent": "", "class": ""}, "abcde"),
        ({"agent": "bot", "class": "a/b é"}, "d"),
        ({"agent": "nobody"}, ""),
        ({"id": "c"}, "c"),
        ({"min_confidence": 0.9, "max_confidence": 0.9}, "bde"),
        ({"outcome": "held"}, "a"),
        ({"outcome": "failed"}, "b"),
        ({"outcome": "partial"}, "c"),
        ({"outcome": "pending"}, "d"),
        ({"outcome": "unchecked"}, "e"),
        ({"since": "2026-02-01", "until": "2026-03-01"}, "b"),
        ({"tag": "n:3"}, "ab"),
        ({"tag": "0:true"}, "c"),
        ({"tag": r"a\:b:1"}, "c"),
        ({"tag": ["a.b\"'%s:x:y", "n:30"]}, "d"),
    ],
)
def test_claim_filters(api, query, ids):
    assert "".join(each["id"] for each in api.get("/api/v1/claims", query).json()["results"]) == ids


@pytest.mark.usefixtures("claims")
def test_following_next_visits_each_claim_once(api):
    url, pages = "/api/v1/claims?agent=bot&limit=2", []
    while url:
        page = api.get(url).json()
        pages.append([each["id"] for each in page["results"]])
        url = page["next"]
    assert pages == [["a", "b"], ["c", "d"]]


@pytest.mark.usefixtures("claims")
def test_agents_and_segments_are_listed_with_their_counts(api):
    refresh_all()
    agents, segments = (api.get(f"/api/v1/{name}").json()["results"] for name in ("agents", "segments"))
    assert [(each["name"], each["counts"]["claims"]) for each in agents] == [("bot", 4), ("other", 1)]
    assert sorted((each["agent"], each["class"], each["stale"]) for each in segments) == [
        ("bot", "a/b é", False),
        ("bot", "default", False),
        ("other", "default", False),
    ]


def test_the_snapshot_is_stale_until_the_workers_catch_up(api):
    def seen(**query):
        report = api.get(REPORT, {"agent": "bot", **query}).json()
        return report["stale"], report["counts"]["claims"]

    add_claims(tallied((0.9, 1, 2)))
    assert seen() == (True, 2)
    refresh_all()
    add_claims(tallied((0.9, 1, 1)))
    assert seen() == seen(**{"class": "default"}) == (True, 2)
    assert seen(bins=10) == (False, 3)
    refresh_all()
    assert seen() == (False, 3)


@pytest.mark.usefixtures("claims")
def test_a_filtered_report_is_computed_on_request(api):
    report = api.get(REPORT, {"agent": "bot", "tag": "n:3", "since": "2026-01-15", "bins": "2"}).json()
    assert [(each["n"], each["hold_rate"]) for each in report["bins"]] == [(0, None), (1, 0)]


@pytest.mark.usefixtures("claims")
@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ("", 400, "agent: is required"),
        ("agent=nobody", 404, "no agent named 'nobody'"),
        ("agent=bot&class=none", 404, "no class named 'none'"),
        ("agent=bot&clas=x", 400, 'Did you mean "class"'),
        ("agent=bot&since=yesterday", 400, "ISO 8601"),
        ("agent=bot&tag=model", 400, "KEY:VALUE"),
        ("agent=bot&bins=101", 400, "100"),
        ("agent=a%00", 400, "NUL"),
        ("agent=bot&tag=a:%00", 400, "NUL"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(api, query, status, cause):
    answer = api.get(f"{REPORT}?{query}")
    assert answer.status_code == status
    assert cause in answer.json()["error"]["message"]


def test_a_plus_in_a_time_survives_being_read_as_a_space(api):
    add_claims([{"confidence": 0.5, "claimed_at": "2026-01-01T10:30:00Z"}])
    answer = api.get("/api/v1/claims?since=2026-01-01T12:00:00+02:00")
    assert len(answer.json()["results"]) == 1


def test_every_error_has_the_one_shape(api, client):
    answers = [client.get(REPORT), api.delete(REPORT), api.get("/api/v1/nothing")]
    assert [(each.status_code, each.json()["error"]["code"]) for each in answers] == [
        (401, "unauthenticated"),
        (405, "method_not_allowed"),
        (404, "not_found"),
    ]


def test_an_agent_known_only_by_a_waiting_outcome_has_an_empty_report(api, signed_in):
    api.post("/api/v1/outcomes", {"agent": "bot", "id": 1, "outcome": True})
    report = api.get(REPORT, {"agent": "bot"}).json()
    assert (report["counts"]["claims"], report["hold_rate"]) == (0, None)
    person = signed_in()
    tabs = ["/agent", "/why", "/decisions", "/claims"]
    assert [person.get(tab, {"agent": "bot"}).status_code for tab in tabs] == [200] * len(tabs)
