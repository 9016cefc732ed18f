"""Writes today's format: `python -m tests.formats.make NAME`. Every row in it is synthetic."""

import json
import lzma
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from tests.support.otlp import evaluation, span, traces
from tests.support.server import Site
from tests.support.shared import CASES
from tests.support.stored import Format, answers_of
from tests.support.tallies import tallied

EVERY_FIELD = {
    "agent": "équipe/bot",
    "id": "full",
    "confidence": "85%",
    "claimed_at": "2026-03-04T09:30:00.25Z",
    "text": 'A synthetic claim, with "quotes"\nand a second line',
    "url": "https://example.com/work/1",
    "tags": {"model": "v2", "commands": 3, "fast": True},
    "verified": False,
    "verification_reason": "does not parse",
    "candidates": ["x", "y"],
    "views": {"the first": "x", "b": "y"},
    "signals": {"verbal": 0.9},
    "outcome": True,
}
CORRECTION = {
    "outcome": 0.5,
    "checked_at": "2026-03-05",
    "parts": {"a": 1, "b": 0},
    "truth": "y",
    "reason": "half",
}
SECOND_PROJECT = "projects: {staging: {policy: {retain_text_days: 36500}, groups: {team: member}}}"
TRACED = "projects: {default: {opentelemetry: {confidence: final_result.confidence}}}"
IN_THE_SHELL = """
from django.utils import timezone
from monitor.accounts.keys import digest
from monitor.claims.segments import find_segment
from monitor.decisions.overrides import set_override
from monitor.models.access import ApiKey

ApiKey.objects.filter(name="first key").update(digest=digest({key!r}), prefix={key!r}[:11])
set_override(find_segment("steady"), dict(max_error=0.1), "owner", timezone.now())
"""


def fill(site, form):
    # Neither channel can send: there is no mail server, and no agent of that name.
    site.run("channel", "add", "email", "ops@example.com")
    site.run("channel", "add", "webhook", "http://127.0.0.1/hook", "--agent", "absent")
    site.run("user", "invite", "member@example.com")
    site.run("load", CASES / "triage-70.csv")
    (site.folder / "config.yml").write_text(SECOND_PROJECT)
    site.run("config", "apply", "config.yml")
    site.run("user", "role", "member@example.com", "admin", "--project", "staging")
    site.run("load", CASES / "triage-70.csv", "--project", "staging")
    site.serve()
    upload_a_ledger(site)
    (site.folder / "config.yml").write_text(TRACED)
    site.run("config", "apply", "config.yml")
    traced = span(1, {"final_result": '{"confidence": 0.8}'}, events=[evaluation(1)])
    site.api.post("/v1/traces", json=traces(traced, span(2, {}, events=[evaluation(0)]))).raise_for_status()
    others = [
        {"id": "pending"},
        {"id": "unchecked", "outcome": None},
        {"id": "pin", "excluded": "invariant_pin"},
    ]
    others.append({"id": "declined", "abstained": True, "confidence": None})
    site.post("claims", [EVERY_FIELD, *({"agent": "équipe/bot", "confidence": 0.5} | row for row in others)])
    site.post("outcomes", [{"agent": "équipe/bot", "id": name} | CORRECTION for name in ("full", "waiting")])
    site.post("claims", [EVERY_FIELD | {"id": name} for name in ("erased", "deleted")])
    site.run("erase", "--agent", "équipe/bot", "--id", "erased", "--text-only", "--yes")
    site.run("erase", "--agent", "équipe/bot", "--id", "deleted", "--yes")
    site.post("calls", {"agent": "voice", "id": 1, "goal": "It is $45.", "transcript": "BOT: It is $50."})
    with site.client(site.create_key("--scorer")) as scorer:
        steady = [row | {"agent": "steady"} for row in tallied((0.6, 20, 30), (0.95, 130, 130))]
        scorer.post("/api/v1/claims", json=steady).raise_for_status()
        site.run("policy", "set", "--agent", "sampled", "sample_rate=0.5")
        sampled = [
            {"agent": "sampled", "id": number, "confidence": 0.9, "case_id": number // 2, "action": "answer"}
            for number in range(60)
        ]
        scorer.post("/api/v1/claims", json=sampled).raise_for_status()
        checks = [
            {"agent": "sampled", "id": n, "outcome": n % 5 > 0, "volunteered": n < 10} for n in range(50)
        ]
        scorer.post("/api/v1/outcomes", json=checks).raise_for_status()
        site.run("policy", "set", "--agent", "versioned", "new_version=inherit")
        for version, tallies in [("v1", (0.95, 80, 80)), ("v2", (0.95, 9, 10))]:
            rows = [row | {"agent": "versioned", "version": version} for row in tallied(tallies)]
            scorer.post("/api/v1/claims", json=rows).raise_for_status()
            site.settle()
        breach = [row | {"agent": "steady"} for row in tallied((0.95, 10, 30))]
        scorer.post("/api/v1/claims", json=breach).raise_for_status()
    site.settle()
    site.run("alert", "comment", site.get("alerts", agent="triage")["results"][0]["id"], "Looking into it")
    shell = [sys.executable, "manage.py", "shell", "-v0", "-c", IN_THE_SHELL.format(key=form.key)]
    subprocess.run(shell, env=site.env, check=True)
    site.api.headers["Authorization"] = f"Bearer {form.key}"
    site.settle()


def upload_a_ledger(site):
    with httpx.Client(base_url=site.url, follow_redirects=True, trust_env=False) as browser:
        browser.get(site.sign_in_link)
        browser.get("/upload")
        token = {"csrfmiddlewaretoken": browser.cookies["calibsite_csrf"]}
        file = ("ledger.jsonl", (CASES / "ledger-57.jsonl").read_bytes())
        browser.post("/upload", data=token, files={"file": file}).raise_for_status()


def main(form):
    if form.database.exists():
        sys.exit(f"{form.database} exists, and a released format is never rewritten.")
    with tempfile.TemporaryDirectory() as folder, Site(folder) as site:
        fill(site, form)
        form.answers.write_bytes(lzma.compress(json.dumps(answers_of(site)).encode()))
        site.run("backup", "backup")
        form.database.write_bytes(lzma.compress(Path(folder, "backup").read_bytes()))


if __name__ == "__main__":
    main(Format(sys.argv[1]))
