"""The Why tab, and the comparisons."""

import re
from html import unescape

import numpy as np
import pytest
from django.utils.html import strip_tags

from monitor.core import limits
from monitor.pages.why import PANELS
from tests.support.records import add_claims, add_outcomes, refresh_all
from tests.support.series import llm_rows, read_rows
from tests.support.shared import CASES, shared_path
from tests.support.tallies import tallied

MARKUP = "<script>alert(1)</script>&%{x}"


@pytest.fixture
def get(signed_in):
    client = signed_in("viewer")

    def get(path, status=200, **query):
        page = client.get(path, {"agent": "bot", **query})
        assert page.status_code == status
        return page

    return get


def words(page):
    return " ".join(unescape(strip_tags(page.text)).split())


def load_case(name, outcome):
    rows = read_rows(CASES / name)
    add_claims([row | {"outcome": outcome(row["outcome"])} for row in rows])
    refresh_all()


def test_the_triage_case_gives_its_published_low_minus_high(get):
    load_case("triage-70.csv", float)
    page = get("/why", agent="triage")
    assert "minus the second+23 points95% interval +6.5 to +38" in words(page)
    assert "p=0.006" in words(page)
    assert "Do not tune the threshold" in words(page)
    assert "minus the second−7 points" in words(get("/why", agent="triage", a="Medium", b="High"))


def test_a_class_mix_is_explained_in_a_sentence_and_a_picture(get):
    load_case("class-mix.csv", lambda text: text == "true")
    page = get("/why", agent="router")
    assert "The mix of classes makes this curve fall. Where it falls, the class hard holds" in words(page)
    *classes, pooled = [trace["y"] for trace in page.context["mix_chart"]["data"]]
    assert pooled[0] > pooled[1]
    assert [lower < higher for lower, higher in classes] == [True, True]


def test_the_real_class_mix_is_explained(get):
    rows = [row for row in llm_rows() if row["llm"] == "gemini-2.5-flash"]
    add_claims(
        {"class": row["qset"], "confidence": row["stated_confidence"], "outcome": row["correct"] == "TRUE"}
        for row in rows
    )
    text = words(get("/why"))
    assert "the class boolq_valid holds 67% (63% to 70%, n=718)" in text
    assert "makes up 58% (55% to 61%, n=1,144) of the claims stated at 0.95 to 0.99 and 9.9%" in text
    assert "no class shown here clearly falls" in text


@pytest.mark.one_database
def test_the_nba_forecasts_gap_widens_on_the_page(get):
    rows = read_rows(shared_path("data/nba-forecasts/nba_games.csv"))
    add_claims(
        {"claimed_at": row["date"], "confidence": row["prob1"], "outcome": float(row["prob1_outcome"])}
        for row in rows
    )
    refresh_all()
    page = get("/agent")
    first, last = map(float, re.search(r"went from \+([\d.]+) to \+([\d.]+)", words(page)).groups())
    assert (first, last) == pytest.approx((3, 8), abs=1.5)


def test_an_inversion_is_traced_to_the_class_that_has_it(get):
    add_claims(tallied((0.6, 80, 100), (0.9, 20, 100)), class_="broken")
    add_claims(tallied((0.6, 30, 50), (0.9, 40, 50)), class_="sound")
    refresh_all()
    text = words(get("/why"))
    assert "it clearly falls inside broken." in text
    assert "The mix explains that" not in text
    assert "is open." in text


def test_the_tag_behind_confident_failures_links_to_its_claims(get):
    add_claims(tallied((0.9, 20, 50), (0.5, 5, 10)), tags={"commands": 3})
    add_claims(tallied((0.9, 90, 100)), tags={"commands": 1})
    page = get("/why")
    assert "Confident failures cluster in commands: 3" in words(page)
    [(_, url)] = page.context["ranked"]
    assert page.client.get(url).context["page"].paginator.count == 50


def test_it_says_when_nothing_stands_out(get):
    for model in "ab":
        add_claims(tallied((0.9, 40, 50)), tags={"model": model})
    assert "Nothing stands out. None of the 2 tag values" in words(get("/why"))


def test_only_panels_with_data_are_offered(get):
    def offered():
        return [link.label for link in get("/why", show="signals").context["panels"]]

    add_claims([{"confidence": 0.9}])
    assert offered() == ["Never checked"]
    add_claims(tallied((0.9, 1, 2)), candidates=["a"])
    assert offered() == ["Where it goes wrong", "Never checked"]
    add_claims(tallied((0.9, 1, 2)), verified=False, tags={"a": 1})
    assert offered() == ["Where it goes wrong", "Slices", "Checks", "Never checked"]


@pytest.mark.parametrize("n", [1, 60])
@pytest.mark.one_database
def test_every_panel_draws_and_keeps_users_text_as_text(get, n):
    for index, name in enumerate([MARKUP, "other"]):
        add_claims(
            tallied((0.9 - index / 4, index * n, n)),
            agent=MARKUP, class_=name, tags={MARKUP: name, "a:b": name}, verified=bool(index),
            views={MARKUP: name, "judge": MARKUP}, signals={MARKUP: index}, parts={MARKUP: index},
            candidates=["x"], truth=MARKUP,
        )  # fmt: skip
    add_outcomes([{"id": MARKUP, "outcome": True}], agent=MARKUP)
    refresh_all()
    pages = [get("/why", agent=MARKUP, show=show, by=f"tag:{MARKUP}") for show in PANELS]
    assert [page.context["show"] for page in pages] == list(PANELS)
    pages += [get("/compare"), get("/compare/groups", a_agent=MARKUP, a_class=MARKUP, a_tag=MARKUP)]
    assert not [page.request for page in pages if "<script>alert" in page.text]


def test_never_checked_counts_neither_abstained_nor_excluded_and_warns_of_bias(get):
    add_claims([*tallied((0.9, 40, 50), (0.5, 5, 10)), *[{"confidence": 0.5}] * 30])
    add_claims([{"outcome": None}] * 10 + [{"abstained": True}, {"excluded": "pin"}], confidence=0.5)
    add_outcomes([{"id": "lost", "outcome": True}])
    page = get("/why", show="unchecked")
    bins = page.context["coverage"].bins
    assert [(one.scored["value"], one.pending, one.unchecked) for one in bins] == [(0.2, 30, 10), (1, 0, 0)]
    assert "1 outcome of this agent has an id that no claim has" in words(page)
    assert all("The curve may be biased" in words(each) for each in (page, get("/why")))


def test_a_panel_says_when_it_read_only_the_latest_claims(get, monkeypatch):
    monkeypatch.setattr(limits, "BREAKDOWN_CLAIMS", 5)
    add_claims(tallied((0.9, 4, 8)), parts={"time": 1})
    assert all("the latest 5 of 8 scored claims" in words(get("/why", show=s)) for s in ("parts", "findings"))


@pytest.mark.parametrize("query", [{"since": "soon"}, {"tag": "model"}, {"show": "slices", "by": "colour"}])
def test_a_bad_filter_is_named_and_not_applied(get, query):
    add_claims(tallied((0.9, 4, 8)), tags={"a": 1})
    assert "A filter was not applied" in words(get("/why", 400, **query))


def test_two_slices_are_compared(get):
    for model, held in [("v1", 45), ("v2", 20), ("v3", 44)]:
        add_claims(tallied((0.9, held, 50)), tags={"model": model})
    text = words(get("/why", show="slices"))
    assert "v2 is more overconfident" in text
    assert "“v1” held more often than “v2”" in text
    assert "No clear difference" in words(get("/why", show="slices", a="v1", b="v3"))
    assert "share 50 claims" in words(get("/why", show="slices", a="v1", b="v1"))
    assert "“v9” is not one of the options" in words(get("/why", show="slices", a="v9"))


def test_slices_open_on_a_tag_that_splits_the_claims_and_blame_none_for_chance(get):
    rng = np.random.default_rng(0)
    tags = [{"a_run": number, "b_site": "eu", "shard": number % 100} for number in range(2000)]
    add_claims([{"tags": each, "outcome": bool(rng.random() < 0.7)} for each in tags], confidence=0.7)
    assert "By shard, no slice stands out" in words(get("/why", show="slices"))


def test_equally_overconfident_slices_are_not_blamed(get):
    for model, held in [("v1", 120), ("v2", 116), ("v3", 123)]:
        add_claims(tallied((0.9, held, 200)), tags={"model": model})
    text = words(get("/why", show="slices"))
    assert "no slice stands out" in text
    assert "these claims average 90% and held 60% (56% to 64%, n=600)" in text


def test_slices_that_are_equally_bad_are_named_together(get):
    for model, held in [("v1", 180), ("v2", 100), ("v3", 100), ("v4", 181)]:
        add_claims(tallied((0.9, held, 200)), tags={"model": model})
    assert re.search(
        "v2 is more overconfident.* Also overconfident: v3\\.", words(get("/why", show="slices"))
    )


def test_slices_open_on_the_tag_that_matters(get):
    for region, class_name in [("eu", "a"), ("us", "a"), ("eu", "b"), ("us", "b")]:
        for prompt, held in [("old", 45), ("new", 25)]:
            add_claims(tallied((0.9, held, 50)), class_=class_name, tags={"area": region, "prompt": prompt})
    assert "By prompt, new is more overconfident" in words(get("/why", show="slices"))
    assert "By area, no slice stands out" in words(get("/why", show="slices", by="tag:area"))


@pytest.mark.parametrize(
    ("held", "other", "verdict", "significant"),
    [
        (40, 31, "chance alone", False),
        (35, 25, "too close to call", False),
        (42, 30, "held more often", True),
    ],
)
def test_the_p_shown_agrees_with_the_verdict(get, held, other, verdict, significant):
    add_claims(tallied((0.9, held, 50)), agent="one")
    add_claims(tallied((0.9, other, 50)), agent="two")
    text = words(get("/compare/groups", a_agent="one", b_agent="two"))
    assert verdict in text
    assert {float(p) <= 0.05 for p in re.findall(r"p=(\d\.\d+)", text)} == {significant}


def test_classes_whose_errors_cancel_are_nowhere_called_calibrated(get, api):
    add_claims(tallied((0.78, 120, 200)), class_="refunds")
    add_claims(tallied((0.78, 190, 200)), class_="billing")
    refresh_all()
    for page in (get("/"), get("/agent"), get("/agent", since="2020-01-01"), get("/compare")):
        assert "Unevenly calibrated" in page.text
        assert "badge info" not in page.text
    assert "hides their errors. Start with refunds" in words(get("/agent"))
    [agent] = api.get("/api/v1/agents").json()["results"]
    assert agent["level"] == "uneven"
    assert "in refunds, stated confidence averages 78%, and claims held 60% (n=200" in agent["summary"]


def test_two_periods_are_compared_unless_they_overlap(get):
    add_claims(tallied((0.9, 45, 50)), claimed_at="2026-01-10")
    add_claims(tallied((0.9, 20, 50)), claimed_at="2026-02-10")
    both = {"a_agent": "bot", "b_agent": "bot", "b_since": "2026-02-01"}
    assert "minus the second+50 points" in words(get("/compare/groups", a_until="2026-02-01", **both))
    assert "The two groups share 50 claims" in words(get("/compare/groups", 400, **both))
    assert "nothing to compare" in words(get("/compare/groups", a_until="2020-01-01", **both))
    assert "no class named 'x'" in words(get("/compare/groups", 400, a_class="x", **both))


def test_agents_are_ranked_drawn_and_compared(get):
    add_claims(tallied((0.9, 45, 50)), agent="good", class_="sql")
    add_claims(tallied((0.6, 45, 50), (0.9, 5, 50)), agent="bad", class_="chat")
    add_claims([{"confidence": 0.9}], agent="young")
    refresh_all()
    rows = get("/compare").context["rows"]
    assert [(row["segment"].agent.name, bool(row["alert"])) for row in rows] == [
        ("good", False),
        ("bad", True),
    ]
    assert get("/compare", draw="bad").context["drawn"] == {"bad"}
    assert get("/compare", **{"class": "sql"}).context["drawn"] == {"good"}
    assert "minus the second+40 points" in words(get("/compare", a="good", b="bad"))


def test_a_few_lucky_outcomes_do_not_win_the_comparison(get):
    add_claims(tallied((0.99, 19, 19)), agent="lucky")
    add_claims(tallied((0.9, 18, 20)), agent="good")
    refresh_all()
    assert "too early to rank them" in words(get("/compare"))
    add_claims(tallied((0.6, 12, 20)), agent="fair")
    refresh_all()
    page = get("/compare")
    assert "good predicts its outcomes best. Its Brier score is 0.090" in words(page)
    assert [row["segment"].agent.name for row in page.context["rows"]] == ["good", "fair", "lucky"]


def test_compare_shows_a_notice_as_possibly_inverted(get):
    add_claims(tallied((0.85, 50, 54), (0.97, 1, 4)))
    refresh_all()
    assert "Possibly inverted" in words(get("/compare"))
