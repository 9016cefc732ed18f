"""Two stories from production, replayed over HTTP on real claims by o3, with a sample and without.

The claims were graded by the Moore Accuracy Lab. The degradation and the complaints are synthetic.
"""

import csv
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from tests.support.server import Site
from tests.support.shared import shared_path

pytestmark = pytest.mark.slow

DAYS, HEALTHY_DAYS, CLAIMS_A_DAY, BUDGET = 12, 3, 400, 0.1


def o3_claims():
    for path in sorted(shared_path("data/llm-confidence").glob("llm-confidence-correct.*.csv")):
        with path.open(newline="") as file:
            for row in csv.DictReader(file):
                if row["llm"].startswith("o3") and row["stated_confidence"]:
                    yield float(row["stated_confidence"]), row["correct"].upper() == "TRUE"


@dataclass
class Story:
    """One agent. Its escalations are all reviewed, and so is its sample if it has one."""

    site: Site
    name: str
    pool: list
    degrades: bool
    samples: bool
    random: Random = field(default_factory=lambda: Random(0))
    truth: dict = field(default_factory=dict)
    answered_by_day: list = field(default_factory=list)

    def claims(self, count, day):
        made_at = datetime.now(UTC) - timedelta(days=DAYS - day)
        for number, (confidence, held) in enumerate(self.random.choices(self.pool, k=count)):
            claim_id = f"{day}-{number}"
            is_spoiled = self.degrades and day >= HEALTHY_DAYS and self.random.random() < 1 / 3
            self.truth[claim_id] = held and not is_spoiled
            at = (made_at + timedelta(seconds=number)).isoformat()
            yield {"agent": self.name, "id": claim_id, "confidence": confidence, "claimed_at": at}

    def begin(self):
        self.site.post("claims", [one | {"outcome": self.truth[one["id"]]} for one in self.claims(1_000, -1)])
        # The days pass in seconds, so a daily number would be used up at once. This is the same rate.
        sampling = [f"sample_rate={50 / CLAIMS_A_DAY}"] * self.samples
        self.site.run("policy", "set", "--agent", self.name, f"max_error={BUDGET}", *sampling)

    def play(self, day):
        threshold = self.decide()["threshold"] or 2
        claims = list(self.claims(CLAIMS_A_DAY, day))
        answered = {one["id"] for one in claims if one["confidence"] >= threshold}
        self.answered_by_day.append(len(answered))
        self.site.post(
            "claims", [one | {"action": "answer" if one["id"] in answered else "escalate"} for one in claims]
        )
        checked = {one["id"] for one in claims} - answered
        if self.samples:
            checked |= {one["id"] for one in self.site.every("sample", agent=self.name)}
        if not self.degrades:
            checked |= {
                one for one in sorted(answered) if not self.truth[one] and self.random.random() < 0.25
            }
        if checked:
            outcomes = [
                {"agent": self.name, "id": one, "outcome": self.truth[one]} for one in sorted(checked)
            ]
            self.site.post("outcomes", outcomes)

    def decide(self):
        return self.site.post("decide", {"agent": self.name, "confidence": 1.0})

    def warnings(self):
        """Every warning that it ever had."""
        alerts = self.site.every("alerts", agent=self.name)
        return [one for one in alerts if one["severity"] != "notice"]


@pytest.fixture(scope="module")
def stories(tmp_path_factory):
    pool = list(o3_claims())
    with Site(tmp_path_factory.mktemp("stories")) as site:
        site.serve()
        site.key = site.create_key("--scopes", "claims,outcomes,read", "--scorer")
        cast = {
            (degrades, samples): Story(site, f"o3-{degrades}-{samples}", pool, degrades, samples)
            for degrades in (True, False)
            for samples in (True, False)
        }
        for story in cast.values():
            story.begin()
        for day in range(DAYS):
            site.settle()
            for story in cast.values():
                story.play(day)
        site.settle()
        yield cast


@pytest.mark.parametrize("samples", [True, False])
def test_an_agent_that_degrades_stops_answering(stories, samples):
    story = stories[True, samples]
    assert story.answered_by_day[0] > 100
    assert story.decide()["action"] == "escalate"
    assert story.answered_by_day[-4:] == [0] * 4
    assert story.warnings()


def test_with_a_sample_a_healthy_agent_keeps_answering_whatever_its_users_report(stories):
    story = stories[False, True]
    assert (story.warnings(), story.decide()["action"]) == ([], "answer")
    assert min(story.answered_by_day) > 100


def test_without_a_sample_complaints_raise_only_warnings_that_say_so(stories):
    warnings = stories[False, False].warnings()
    assert {(one["severity"], one["selective"]) for one in warnings} == {("warning", True)}
