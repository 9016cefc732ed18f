"""Reports, breakdowns and pages of a sampled agent, through the real write path. All claims are synthetic."""

import re
from datetime import timedelta
from random import Random

import pytest
from django.db.models import Q
from django.utils import timezone
from django.utils.html import strip_tags

from ingest.export.selection import select
from ingest.export.writers import WRITERS
from monitor.claims.segments import find_segment
from monitor.models.ledger import DRAWN, Claim
from tests.monitor.pages.test_links import check_links
from tests.support.files import Files
from tests.support.records import add_claims, add_outcomes, fresh_report, refresh_all
from tests.support.sampling import AGENT, add_with_draws, fixed_draws, seeded_draws, start_sampling
from tests.support.tallies import tallied

pytestmark = pytest.mark.django_db


def report(**options):
    return fresh_report(find_segment("bot", None), **options)


def review(outcomes, **shared):
    add_outcomes([{"id": name, "outcome": outcome} for name, outcome in outcomes.items()], **shared)


@pytest.fixture
def sampled():
    """100 escalations at 0.5, half of which held, and 400 answers at 0.95.

    Reviewers reach 20 of the 40 answers drawn, and 18 held. So all claims hold 82%, and the reviews 57%.
    """
    start_sampling(sample_rate=0.1, review_below=0.9)
    shared = {"tags": {"lang": "en"}, "verified": True, "claimed_at": "2026-01-01"}

    def claim(name, index, is_right, **more):
        views = {"first": "x", "second": "x" if is_right else "y"}
        return {"id": f"{name}{index}", "views": views, "candidates": ["x"], "signals": {"s": 0.5}, **more}

    low = {f"low{index}": index < 50 for index in range(100)}
    high = {f"high{index}": index >= 20 for index in range(0, 200, 10)}
    with fixed_draws(0.05, *[0.5] * 9):
        rows = [claim("low", index, index < 50) for index in range(100)]
        add_claims(rows, confidence=0.5, action="escalate", origin=AGENT, **shared)
        rows = [claim("high", index, index >= 20) for index in range(400)]
        add_claims(rows, confidence=0.95, action="answer", origin=AGENT, **shared)
    add_outcomes(
        {"id": name, "outcome": held, "parts": {"p": float(held)}, "truth": "x" if held else "z"}
        for name, held in (low | high).items()
    )
    review({f"high{index}": False for index in (1, 2, 3, 390)}, volunteered=True)
    refresh_all()


def test_reviews_stand_for_the_claims_that_they_were_drawn_from(sampled):
    found = report()
    assert (found["hold_rate"], found["mean_confidence"]) == (0.82, 0.86)
    assert found["scores"]["brier"]["value"] == pytest.approx(
        0.2 * 0.25 + 0.8 * (0.9 * 0.05**2 + 0.1 * 0.95**2)
    )
    assert [(one["n"], one["n_effective"], one["held"]) for one in found["bins"] if one["n"]] == [
        (100, 100, 50),
        (20, 20, 18),
    ]
    effective = pytest.approx(500**2 / (100 + 20 * 20**2))
    assert found["sample"] == {
        "reviewed": 120,
        "stands_for": 500,
        "n_effective": effective,
        "cannot_tell": None,
    }
    assert (found["counts"]["sampled"], found["counts"]["volunteered"]) == (140, 4)
    assert (found["volunteered"]["n"], found["volunteered"]["hold_rate"]) == (4, 0)
    assert found["actions"] == {"answer": 400, "escalate": 100, "abstain": 0, "not_recorded": 0}
    assert found["summary"].endswith("From a weighted sample: 120 outcomes stand for about 500 claims.")


def test_cannot_tell_gives_a_range(sampled):
    review({f"high{index}": None for index in range(200, 250, 10)})
    found = report()["sample"]["cannot_tell"]
    # Each of the 25 claims reached stands for 16.
    assert (found["n"], found["if_failed"]["hold_rate"], found["if_held"]["hold_rate"]) == (5, 0.676, 0.836)


def test_claims_newer_than_every_outcome_change_no_estimate(sampled):
    before = report()
    add_with_draws({f"new{index}": index / 50 for index in range(50)}, confidence=0.95)
    assert [report()[part] for part in ("scores", "sample")] == [before["scores"], before["sample"]]


def test_a_checked_past_counts_once_and_is_not_drowned_by_a_first_review():
    add_claims(tallied((0.9, 270, 300)), claimed_at="2026-01-01")
    past = report()
    start_sampling(sample_rate=0.1)
    add_with_draws({f"live{index}": index / 500 for index in range(500)})
    assert report()["scores"] == past["scores"]
    review({"live0": False})
    assert report()["sample"]["stands_for"] == 310
    review({f"live{index}": True for index in range(1, 25)})
    assert report()["sample"]["stands_for"] == 800
    assert report(until="2026-01-02")["scores"] == past["scores"]


@pytest.mark.parametrize(
    ("by", "path"),
    [
        ("class", ["groups", 0, "hold_rate"]),
        ("tag:lang", ["groups", 0, "hold_rate"]),
        ("verified", ["groups", 0, "hold_rate"]),
        ("parts", ["groups", 0, "hold_rate"]),
        ("candidates", ["groups", 0, "hold_rate"]),
        ("signals", ["stated", "hold_rate"]),
        ("views", ["groups", 0, "share", "value"]),
        ("views", ["pairs", 0, "differ", "value"]),
    ],
)
@pytest.mark.one_database
def test_breakdowns_are_weighted(sampled, api, by, path):
    found = api.get(f"/api/v1/breakdown?agent=bot&by={by}").json()
    for step in path:
        found = found[step]
    assert found == (0.18 if "differ" in path else 0.82)


def test_a_slice_has_the_figures_of_the_report_on_its_claims(sampled, api):
    [found], wanted = (
        api.get("/api/v1/breakdown?agent=bot&by=tag:lang").json()["groups"],
        report(tag=["lang:en"]),
    )
    assert (found["bins"], found["ci"]) == (wanted["bins"], wanted["hold_rate_ci"])


@pytest.mark.parametrize("has_reviews", [False, True])
def test_an_agent_cannot_learn_its_draw_from_any_figure(request, with_key, has_reviews):
    if has_reviews:
        request.getfixturevalue("sampled")
    else:
        add_claims(tallied((0.95, 20, 30)), tags={"lang": "en"})
        start_sampling(sample_rate=0.1)
    agent, reader = with_key("claims", "read", "outcomes"), with_key("read")
    routes = ["report?agent=bot", "report?agent=bot&tag=lang:en", "report?agent=bot&since=2025-01-01"]
    routes += ["report?agent=bot&tag=probe:1", "agents", "segments", "breakdown?agent=bot&by=tag:lang"]
    now = timezone.now()

    def seen_after(number):
        add_with_draws(
            {"probe": number}, confidence=0.95, claimed_at="2025-06-01", tags={"lang": "en", "probe": 1}
        )
        refresh_all(now)
        seen = [
            re.sub(r'"computed_at": ?"[^"]*"', "", agent.get(f"/api/v1/{route}").text) for route in routes
        ]
        drawn = reader.get("/api/v1/report?agent=bot&tag=probe:1").json()["counts"]["sampled"]
        Claim.objects.filter(external_id="probe").delete()
        return seen, drawn

    (if_drawn, one), (if_not, none) = seen_after(0.01), seen_after(0.99)
    assert (one, none) == (1, 0)
    assert if_drawn == if_not


@pytest.mark.one_database
def test_pages_say_that_figures_are_from_a_sample(sampled, signed_in):
    viewer = signed_in("viewer")
    review({"high200": None})
    add_claims([{"id": f"try{index}", "confidence": 0.95, "case_id": "q"} for index in range(5)])
    refresh_all()

    def text(address):
        return " ".join(strip_tags(viewer.get(address).text).split())

    tab = text("/agent?agent=bot")
    for phrase in (
        "120 outcomes stand for about 481 claims",
        "Not evidence",
        "could not tell for 1",
        "505in 501 cases",
        "Answered400",
        "Not recorded5",
    ):
        assert phrase in tab
    assert "weighted, from a sample" in text("/")
    assert "weighted to stand for 481" in text("/?period=all")
    assert "weighted to stand for 481" in text("/compare")
    assert "held 82%" in text("/claims?agent=bot")
    unchecked = text("/why?agent=bot&show=unchecked")
    assert "were not drawn for review" in unchecked
    assert "may be biased" not in unchecked


@pytest.mark.parametrize(
    "address",
    [
        "/agent?agent=bot",
        "/agent?agent=bot&bins=1&tag=lang:en&since=2025-01-01",
        "/why?agent=bot",
        "/why?agent=bot&show=slices",
        "/why?agent=bot&show=checks",
        "/why?agent=bot&show=unchecked",
    ],
)
@pytest.mark.one_database
def test_each_count_opens_exactly_its_claims(sampled, signed_in, address):
    review({"high200": None})
    refresh_all()
    check_links(signed_in("viewer"), address)


def test_groups_with_unequal_weights_are_compared_by_their_weighted_rates(sampled, signed_in):
    add_claims(tallied((0.9, 82, 100)), agent="rival")
    found = signed_in("viewer").get("/compare/groups?a_agent=bot&b_agent=rival").context["comparison"]
    assert (found.is_weighted, found.clear, found.difference.value) == (True, False, 0)


def test_a_sample_with_no_review_asks_for_reviews(signed_in):
    start_sampling()
    add_with_draws({"a": 0.1, "b": 0.9})
    refresh_all()
    assert "1 claim has been drawn" in signed_in("member").get("/agent?agent=bot").text


def live_traffic(claims):
    """A calibrated agent with retries. Users report 30% of failures; reviewers reach half of the sample."""
    random, start = Random(1), timezone.now() - timedelta(days=10)
    add_claims(tallied((0.8, 16, 20)), claimed_at=(start - timedelta(days=1)).isoformat(), class_="a")
    start_sampling(sample_rate=0.3, review_below=0.7)
    rows = [
        {
            "id": f"c{index}",
            "class": random.choice("ab"),
            "confidence": random.choice([0.6, 0.8, 0.95]),
            "claimed_at": (start + timedelta(days=random.uniform(0, 9))).isoformat(),
            "case_id": f"q{index % 7}" if index % 20 == 0 else None,
            "action": random.choice(["answer", "escalate", None]),
            "abstained": index % 100 == 0,
        }
        for index in range(claims)
    ]
    held = {row["id"]: random.random() < row["confidence"] for row in rows}
    with seeded_draws():
        add_claims(rows, origin=AGENT)
    review({name: False for name in held if not held[name] and random.random() < 0.3}, volunteered=True)
    reached = Claim.objects.filter(DRAWN).filter(Q(sample_rank__lt=0.5) | Q(sample_probability=1))
    names = sorted(reached.values_list("external_id", flat=True))
    review({name: None if random.random() < 0.02 else held[name] for name in names})


@pytest.mark.slow
def test_a_calibrated_agent_with_complaints_is_found_calibrated():
    live_traffic(9000)
    found = report()
    assert found["level"]["verdict"] == "calibrated"
    assert found["hold_rate"] == pytest.approx((0.6 + 0.8 + 0.95) / 3, abs=0.02)
    assert all(one["ci"][0] < one["mean_confidence"] < one["ci"][1] for one in found["bins"] if one["n"])


@pytest.mark.slow
@pytest.mark.parametrize("form", WRITERS)
def test_a_report_on_an_export_is_the_servers(form, tmp_path):
    live_traffic(1200)
    files = Files(tmp_path)
    offline = files.reports(files.write("".join(WRITERS[form](select(None, None))), f"all.{form}"))
    for class_name in (None, "a", "b"):
        assert offline["bot", class_name] == fresh_report(find_segment("bot", class_name))
    assert offline["bot", None]["sample"]["cannot_tell"]


def test_a_file_counts_one_claim_of_each_case_as_a_server_does(tmp_path):
    rows = "".join(f"{day},2026-01-{day:02},0.9,{day % 2},q{day % 3}\n" for day in range(28, 0, -1))
    files, flags = Files(tmp_path), ("--agent", "bot", "--map", "case_id=question")
    path = files.write(f"id,time,confidence,outcome,question\n{rows}", "retries.csv")
    files.load(path, *flags)
    assert files.reports(path, *flags)["bot", None] == report()
    assert report()["counts"]["repeats"] == 18
