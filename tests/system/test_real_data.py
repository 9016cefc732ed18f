"""An end-to-end run on 72,185 real claims by eleven LLMs (Moore Accuracy Lab, MIT licence)."""

import re

import httpx
import pytest

from tests.support.services import wait_for
from tests.support.shared import shared_path
from tests.system.stack import running

MAPS = ["agent=llm", "class=qset", "id=qset+question_id", "confidence=stated_confidence", "outcome=correct"]
INVERTED = ("claude-sonnet-4-20250514", "halu_eval_qa")
# n, mean confidence, hold rate, Brier, ECE over ten equal bins, AUROC
FIGURES = {
    ("o3-2025-04-16", None): (6459, 0.7215, 0.7665, 0.0920, 0.0552, 0.8658),
    ("gemini-2.5-flash", None): (6644, 0.8553, 0.7557, 0.1312, 0.1159, 0.7677),
    ("Meta-Llama-3.1-70B-Instruct", "sciq_test"): (1000, 0.9466, 0.9530, 0.0455, 0.0068, 0.6290),
    INVERTED: (2000, 0.9569, 0.5000, 0.4665, 0.4698, 0.5926),
}


@pytest.fixture(scope="module", params=["single", "scaled"])
def stack(request, tmp_path_factory):
    with running(tmp_path_factory.mktemp("site"), scaled=request.param == "scaled") as started:
        yield started


@pytest.fixture(scope="module")
def site(stack):
    files = sorted(shared_path("data/llm-confidence").glob("llm-confidence-correct.*.csv"))
    stack.site.run("load", *files, *(f"--map={each}" for each in MAPS))
    return stack.site.settle(seconds=240)


def test_the_api_gives_the_known_figures(site):
    segments = site.every("segments")
    assert (len(segments), sum(each["counts"]["claims"] for each in segments)) == (55, 72_185)
    assert [(each["agent"], each["class"]) for each in segments if each["ordering"] == "inverted"] == [
        INVERTED
    ]
    assert site.get("report", agent="o3-2025-04-16")["ordering"]["verdict"] == "rising"
    assert site.get("report", agent="gemini-2.5-flash")["ordering"]["verdict"] == "class_mix"
    for (agent, class_name), figures in FIGURES.items():
        report = site.get("report", agent=agent, class_=class_name, bins=10)
        scores = [report["scores"][name]["value"] for name in ("brier", "ece", "auroc")]
        found = (report["counts"]["resolved"], report["mean_confidence"], report["hold_rate"], *scores)
        assert found == pytest.approx(figures, abs=5.1e-5)


def test_the_pages_show_the_known_figures(site):
    with httpx.Client(base_url=site.url, follow_redirects=True, trust_env=False, timeout=60) as browser:
        overview = browser.get(site.sign_in_link).text
        page = browser.get("/agent", params=dict(zip(["agent", "class"], INVERTED, strict=True))).text
    assert re.search(r"claude-[\w-]+|o3-[\d-]+|gemini-[\w.-]+", overview)[0] == INVERTED[0]
    assert all(figure in page for figure in ("616", "267", "0.593"))


def test_the_one_inverted_segment_reaches_email_and_slack_once_each(site, stack):
    wait_for(lambda: stack.mails() and stack.posts(), "the messages")
    wait_for(lambda: "calibsite_deliveries_pending 0.0" in site.api.get("/metrics").text, "the outbox")
    warnings = [each for each in site.every("alerts", state="open") if each["severity"] != "notice"]
    assert [(each["agent"], each["class"], each["kind"]) for each in warnings] == [(*INVERTED, "inversion")]
    (mail,), (post,) = stack.mails(), stack.posts()
    assert "inver" in mail["Subject"].lower()
    for text in (mail.get_body(["plain"]).get_content(), mail.get_body(["html"]).get_content(), str(post)):
        assert all(fact in text for fact in (*INVERTED, "616", "267", site.url))
