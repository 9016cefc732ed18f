"""A report from sums against one from the claims, within the limits in docs/reference/methods.md."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from monitor.claims import reports, rollups
from monitor.claims.segments import class_ids, find_segment
from monitor.decisions.track_record import read_track_record
from monitor.models.ledger import DRAWN, Claim, Segment
from tests.support.records import add_claims, add_outcomes
from tests.support.sampling import seeded_draws, start_sampling
from tests.support.selective import complained_about

pytestmark = pytest.mark.django_db

N = 6_000
START = datetime(2025, 1, 1, tzinfo=UTC)
NOW = START + timedelta(days=400)
rng = np.random.default_rng


def rows_of(confidence, outcome, days=90, **columns):
    times = [START + timedelta(days=days * i / len(confidence)) for i in range(len(confidence))]
    columns |= {"confidence": confidence.round(9).tolist(), "outcome": (outcome * 1.0).tolist()}
    return [
        dict(zip([*columns, "claimed_at"], row, strict=True))
        for row in zip(*columns.values(), times, strict=True)
    ]


def drifting_in_two_classes():
    stated = rng(1).beta(5, 2, N)
    chance = stated - np.linspace(0, 0.2, N)
    add_claims(rows_of(stated, rng(2).random(N) < chance, **{"class": ["a", "b"] * (N // 2)}), now=NOW)


def classifier_within_a_day():
    stated = 1 - 10 ** -rng(3).uniform(0.3, 7, N)
    add_claims(rows_of(stated, rng(4).random(N) < 1 - (1 - stated) ** 0.4, days=1), now=NOW)


def inverted_with_partial_outcomes():
    stated = rng(5).uniform(0.4, 1, N)
    add_claims(rows_of(stated, np.clip(1.3 - stated + rng(6).normal(0, 0.3, N), 0, 1).round(6)), now=NOW)


def sampled():
    start_sampling(sample_rate=0.4, review_below=0.6)
    stated = rng(7).beta(5, 2, N)
    rows = rows_of(stated, rng(8).random(N) < stated - 0.1, id=list(map(str, range(N))))
    outcomes = {row["id"]: row.pop("outcome") for row in rows}
    with seeded_draws():
        add_claims(rows, now=NOW)
    reached = Claim.objects.filter(DRAWN, sample_rank__lt=0.8).values_list("external_id", flat=True)
    add_outcomes(
        [{"id": name, "outcome": outcomes[name] if int(name) % 20 else None} for name in reached], now=NOW
    )


def known_only_by_complaints():
    stated = rng(9).beta(5, 1.5, N)
    add_claims(complained_about(rows_of(stated, rng(10).random(N) < stated)), now=NOW)


def both_ways(monkeypatch, segment, compute):
    for pk in class_ids(segment):
        rollups.catch_up(pk)
    exact = compute()
    with monkeypatch.context() as patched:
        patched.setattr(reports, "EXACT_CLAIMS", 0)
        return exact, compute()


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, one in items for key, leaf in leaves(one, (*path, name)).items()}


def error_allowed(path):
    """Anything not listed must be exact."""
    if path[0] == "scores" and (path[2] == "ci" or path[1] in ("auroc", "mcb", "dsc")):
        return 0.002 if path[2] == "ci" else 0.0002
    return 0.0005 if path[:2] == ("trend", "line") else 1e-9


@pytest.mark.parametrize(
    ("history", "verdicts"),
    [
        (drifting_in_two_classes, ("rising", "overconfident", False)),
        (classifier_within_a_day, ("rising", "overconfident", False)),
        (inverted_with_partial_outcomes, ("inverted", "overconfident", False)),
        (sampled, ("rising", "overconfident", False)),
        (known_only_by_complaints, ("inverted", "calibrated", True)),
    ],
)
def test_sums_give_the_report_of_the_claims(history, verdicts, monkeypatch):
    history()
    segment = find_segment("bot")
    exact, summed = both_ways(monkeypatch, segment, lambda: reports.compute_report(segment, now=NOW)[0])
    assert (summed["ordering"]["verdict"], summed["level"]["verdict"], summed["selective"]) == verdicts

    stated = list(Claim.objects.values_list("confidence", flat=True))
    fits = [
        np.interp(stated, *np.array([list(point.values()) for point in each.pop("corp")]).T)
        for each in (exact, summed)
    ]
    assert np.abs(fits[0] - fits[1]).mean() < 0.005
    for each in (exact, summed):
        each.get("checking", {}).pop(
            "summary", None
        )  # its counts take in the whole of the first and last day
        line = each["trend"]["line"]
        line["start"], line["end"] = line["start"][:10], line["end"][:10]
    expected = {
        path: pytest.approx(value, abs=error_allowed(path)) if isinstance(value, float) else value
        for path, value in leaves(exact).items()
    }
    assert leaves(summed) == expected


def test_a_track_record_from_sums_starts_at_each_class_s_restart(monkeypatch):
    drifting_in_two_classes()
    segment, restart = find_segment("bot"), START + timedelta(days=40, hours=5, minutes=7)
    Segment.objects.filter(class_name="a").update(restarted_at=restart)
    exact, summed = both_ways(
        monkeypatch, segment, lambda: read_track_record(segment, reports.compute_report(segment)[1])
    )
    assert summed == exact
    assert sum(summed.n) == N - Claim.objects.filter(segment__class_name="a", claimed_at__lt=restart).count()
