"""Every count on a page opens exactly its claims."""

import json
import re
from html import unescape

import pytest
from django.utils.html import strip_tags

from monitor.core import limits
from tests.support.records import add_claims, add_outcomes, refresh_all
from tests.support.series import llm_rows
from tests.support.tallies import tallied

CLAIMS_LINK = re.compile(r'<a [^>]*href="(/claims\?[^"]*outcome=[^"]*)"[^>]*>(.*?)</a>')
# The n that follows a link: in a bin's "3 of 4", or in a rate.
COUNT = re.compile(r"(?:\d of |n=)([\d,]+)")


@pytest.fixture
def viewer(signed_in):
    return signed_in("viewer")


def linked_counts(page):
    """Return (address, count shown) for each link to claims, in the page's text and in its charts."""
    for link in CLAIMS_LINK.finditer(page.text):
        is_count = "outcome=resolved" not in link[1]
        shown = link[2] if is_count else COUNT.search(strip_tags(page.text[link.end() :]))[1]
        yield unescape(link[1]), int(shown.replace(",", ""))
    for chart in re.findall(r'<script type="application/json">(.*?)</script>', page.text):
        for trace in json.loads(chart)["data"]:
            for index, address in enumerate(trace.get("meta", {}).get("links", [])):
                yield address, int(COUNT.search(trace["hovertext"][index])[1].replace(",", ""))


def check_links(viewer, address):
    page = viewer.get(address)
    shown = set(linked_counts(page))
    assert shown, address
    assert {(url, viewer.get(url).context["page"].paginator.count) for url, _ in shown} == shown
    # Only the navigation may link to claims with no count.
    assert not re.findall(r'href="/claims\?(?![^"]*outcome=)[^"]*(?:confidence|verified)', page.text)
    return page


@pytest.fixture
def bot():
    """Each kind of scored claim has pending, unchecked, abstained and excluded ones beside it."""
    kinds = [
        (
            "a",
            1e-05,
            True,
            "2026-01-01",
            [(0.3, 2, 4), (0.7000000000000001, 5, 9), (0.97, 2, 30), (1, 3, 25)],
        ),
        ("b", 3.0, False, "2026-02-01", [(0.6, 3, 6), (0.97, 20, 21), (1, 40, 40)]),
        ("b", "3.0", None, "2026-02-02", [(0.8, 6, 7), (0.97, 5, 5)]),
    ]
    for index, (class_name, tag, verified, day, groups) in enumerate(kinds):
        shared = {"class_": class_name, "tags": {"lr": tag}, "verified": verified, "claimed_at": day}
        add_claims(tallied(*groups), **shared)
        for confidence, _, _ in groups:
            unchecked = {"id": f"{index}-{confidence}"}
            others = [{}, {}, unchecked, {"abstained": True}, {"excluded": "test", "outcome": True}]
            add_claims(others, confidence=confidence, **shared)
            add_outcomes([unchecked | {"outcome": None}])
    refresh_all()


@pytest.mark.parametrize(
    "address",
    [
        "/agent?agent=bot",
        "/agent?agent=bot&bins=10",
        "/agent?agent=bot&bins=3&class=a",
        "/agent?agent=bot&bins=q10",
        "/agent?agent=bot&bins=q5&since=2026-02-01&tag=lr:3",
        "/why?agent=bot",
        "/why?agent=bot&until=2026-02-02",
        "/why?agent=bot&show=slices&by=class",
        "/why?agent=bot&show=slices&by=tag:lr",
        "/why?agent=bot&show=checks",
        "/why?agent=bot&show=unchecked",
        "/why?agent=bot&show=unchecked&class=b&tag=lr:3",
        "/compare/groups?a_agent=bot&a_below_confidence=1&b_agent=bot&b_min_confidence=1",
        "/compare/groups?a_agent=bot&a_max_confidence=0.8&b_agent=bot&b_min_confidence=0.8&b_max_confidence=1",
    ],
)
@pytest.mark.one_database
def test_each_count_opens_exactly_its_claims(viewer, bot, address):
    check_links(viewer, address)


@pytest.mark.one_database
def test_compared_agents_open_their_claims(viewer, bot):
    add_claims([*tallied((0.9, 3, 4)), {"confidence": 0.9}], agent="rival")
    refresh_all()
    check_links(viewer, "/compare?a=bot&b=rival")


@pytest.mark.one_database
def test_suspects_among_the_latest_claims_open_only_those(viewer, bot, monkeypatch):
    add_claims(tallied((0.97, 9, 9)), claimed_at="2025-01-01", class_="a", tags={"lr": 1e-05})
    monkeypatch.setattr(limits, "BREAKDOWN_CLAIMS", 147)
    page = check_links(viewer, "/why?agent=bot")
    assert "lr: 0.00001" in page.text
    assert "The links list more" not in page.text
    monkeypatch.setattr(limits, "BREAKDOWN_CLAIMS", 120)
    assert "The links list more" in viewer.get("/why?agent=bot").text


@pytest.mark.slow
@pytest.mark.one_database
def test_the_inverted_bin_of_a_real_model_leaves_out_the_bin_of_one(viewer):
    add_claims(
        {"confidence": row["stated_confidence"], "outcome": row["correct"] == "TRUE"}
        for row in llm_rows()
        if (row["llm"], row["qset"]) == ("claude-sonnet-4-20250514", "halu_eval_qa")
    )
    page = check_links(viewer, "/agent?agent=bot&bins=q10")
    [address] = {url for url, n in linked_counts(page) if n == 616}
    assert re.search(r"616 scored claims stated at 0\.\d+ to less than 1\.00", viewer.get(address).text)
