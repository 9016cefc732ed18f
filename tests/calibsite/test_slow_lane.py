"""Which requests are slow reads, and how many may run. tests/system/test_processes.py has their processes."""

import threading

import pytest

from calibsite import slow_lane
from monitor.core import limits
from tests.support.records import add_claims, refresh_all
from tests.support.tallies import tallied

SLOW_PAGES = [
    "/why?agent=bot",
    "/why?agent=bot&show=unchecked",
    "/agent?agent=bot&tag=model:a",
    "/claims?agent=bot&q=disk",
    "/compare?a=bot&b=rival",
    "/compare/groups?a_agent=bot&b_agent=rival",
    "/queue?show=pending",
    "/calls?agent=voice",
    "/download?agent=bot&q=nothing",
    "/download?format=jsonl",
]
SLOW_ROUTES = [
    "/api/v1/report?agent=bot&tag=model:a",
    "/api/v1/breakdown?agent=bot&by=class",
    "/api/v1/compare?agent=bot&candidate_agent=rival",
    "/api/v1/claims?q=disk",
    "/api/v1/claims?agent=bot&outcome=failed",
]
QUICK = [
    "/agent?agent=bot",
    "/compare",
    "/queue?agent=small",
    "/download?agent=small",
    "/api/v1/report?agent=bot",
    "/api/v1/report?agent=small&tag=model:a",
    "/api/v1/claims?agent=bot&id=1",
    "/api/v1/gate?agent=bot",
    "/healthz",
]


@pytest.fixture
def place(db, monkeypatch):
    """The only place for a slow read, on a site where the agent `small` is the only small one."""
    for agent in ("bot", "rival"):
        add_claims([*tallied((0.6, 3, 5), (0.9, 4, 5)), *[{"confidence": 0.5}] * 3], agent=agent)
    add_claims(tallied((0.6, 1, 1)), agent="small")
    refresh_all()
    monkeypatch.setattr(limits, "SLOW_ROWS", 1)
    monkeypatch.setattr(slow_lane, "_places", threading.BoundedSemaphore(1))
    return slow_lane._places


def test_past_the_limit_they_are_asked_to_come_back_and_hold_up_nothing_else(place, api, signed_in):
    for number in range(2):
        call = {"agent": "voice", "id": str(number), "goal": "Say hello.", "transcript": "Agent: Hello."}
        assert api.post("/api/v1/calls", call).status_code == 201
    browser = signed_in()
    with place:
        pages, routes = map(browser.get, SLOW_PAGES), map(api.get, SLOW_ROUTES)
        assert [(each.status_code, each.get("Refresh")) for each in pages] == [(503, "5")] * len(SLOW_PAGES)
        assert {(each["Retry-After"], each.json()["error"]["code"]) for each in routes} == {
            ("5", "unavailable")
        }
        assert [address for address in QUICK if browser.get(address).status_code != 200] == []
        assert api.post("/api/v1/decide", {"agent": "bot", "confidence": 1}).status_code == 200
    for address in [*SLOW_PAGES, *SLOW_ROUTES]:
        response = browser.get(address)
        assert response.status_code == 200
        assert response.getvalue()


def test_a_download_keeps_its_place_until_it_ends_but_not_its_turn(place, signed_in):
    browser = signed_in()
    download = browser.get("/download?agent=bot")
    assert (browser.get("/why?agent=bot").status_code, slow_lane._turn.locked()) == (503, False)
    assert download.getvalue().count(b"\n") == 14
    assert browser.get("/why?agent=bot").status_code == 200


def test_the_page_of_a_waiting_download_stays_true_once_it_has_started(place, signed_in):
    with place:
        page = signed_in().get("/download?agent=bot&class=default").text
    assert ("Your download starts by itself" in page, "Waiting" in page) == (True, False)
    assert 'href="/agent?agent=bot&amp;class=default"' in page
