"""Retention, `calibsite erase` and DELETE /claims."""

import json
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils import timezone

from ingest.housekeeping import retention
from ingest.loading import uploads
from ingest.policies import change_policy
from monitor.calls.review import review
from monitor.claims import rollup_repair
from monitor.claims.segments import find_segment
from monitor.db.backups import back_up
from monitor.models.calls import Call, Finding, Flag
from monitor.models.ledger import Claim, Load
from monitor.models.uploads import Upload
from tests.support.records import add_claims, add_outcomes, refresh_all
from tests.support.timeline import MILD, alerts

pytestmark = pytest.mark.django_db

NOW = timezone.now()
OLD = NOW - timedelta(days=40)


def claim(number, at=OLD, word="hush"):
    return {
        "agent": "bot",
        "id": f"c{number}",
        "confidence": 0.9,
        "claimed_at": (at + timedelta(seconds=number)).isoformat(),
        "text": f"{word} " * (1 + number % 7 * 40),
        "url": f"https://example.com/{word}",
        "verification_reason": word,
        "excluded": word if number == 3 else None,
        "views": {"main": f"{word} a", "b": f"{word} {'A' if number % 3 else 'b'}"},
        "candidates": [f"{word} b", f"{word} a"][: 1 + number % 2],
        "tags": {"model": "kept"},
        "outcome": number % 4 > 0,
        "truth": f"{word} {'a' if number % 4 else 'c'}",
        "reason": word,
    }


def call(number, at=OLD):
    said = {"goal": "Hush: it is $45.", "transcript": "BOT: Hush, it is $987."}
    return {"agent": "bot", "id": f"call{number}", "called_at": at.isoformat(), **said}


def where_text_is():
    models = apps.get_app_config("monitor").get_models()
    rows = {each.__name__: str(list(each._base_manager.values())).lower() for each in models}
    return [name for name, text in rows.items() if "hush" in text or "$987" in text]


def keep_for(days, agent=None, class_name=None):
    change_policy(agent, class_name, {"retain_text_days": days}, "test")


def erased():
    return set(Claim.objects.filter(erased__isnull=False).values_list("external_id", flat=True))


def test_retention_takes_all_the_text_and_no_figure(api, signed_in):
    def figures():
        refresh_all()
        asked = ["report?", *(f"breakdown?by={by}&" for by in ("views", "candidates", "tag:model"))]
        answers = [api.get(f"/api/v1/{each}agent=bot").json() for each in asked]
        return [
            {k: v for k, v in each.items() if k not in ("most_missing", "computed_at")} for each in answers
        ]

    member = signed_in("member")
    api.post("/api/v1/claims", [claim(number) for number in range(40)])
    api.post("/api/v1/calls", call(1))
    api.post("/api/v1/calls", call(2) | {"completion_confidence": 0.9})
    add_outcomes([{"id": "waits", "outcome": True, "reason": "hush"}], now=OLD)
    review(Flag.objects.first(), Finding.INVENTED, "test", NOW)
    uploads.save(SimpleUploadedFile("hush.csv", b"hush"), "test", OLD)
    path, before = Upload.objects.get().path, figures()
    assert set(where_text_is()) == {"AuditEntry", "Call", "Claim", "Flag", "Outcome", "Upload"}

    keep_for(30)
    retention.sweep(NOW)
    assert (where_text_is(), path.exists()) == ([], False)
    assert figures() == before
    [listed] = api.get("/api/v1/claims?id=c3").json()["results"]
    assert (listed["status"], listed["tags"], listed["views"], listed["truth"]) == (
        "excluded",
        {"model": "kept"},
        {},
        None,
    )
    pages = [
        f"/claims/{Claim.objects.first().pk}",
        f"/calls/{Call.objects.first().pk}",
        "/calls/review?agent=bot",
    ]
    assert ["erased" in member.get(page).text for page in pages] == [True, True, False]
    assert "Second view" in member.get("/why?agent=bot").text


def test_each_claim_goes_when_its_own_policy_says():
    add_claims([claim(0), claim(1, NOW - timedelta(days=20)), claim(2) | {"class": "legal"}])
    keep_for(30)
    keep_for(0, "bot", "legal")
    retention.sweep(NOW)
    assert erased() == {"c0"}
    add_claims([claim(4)])  # old, though it has only just come
    retention.sweep(NOW)
    assert erased() == {"c0", "c4"}
    keep_for(10)
    retention.sweep(NOW)
    assert erased() == {"c0", "c1", "c4"}
    add_claims([claim(5, NOW)])
    for days, is_erased in ((9, False), (11, True)):
        retention.sweep(NOW + timedelta(days=days))
        assert ("c5" in erased()) == is_erased


@pytest.mark.parametrize("flags", [["--text-only"], []])
def test_sending_it_again_brings_no_text_back(api, command, tmp_path, flags):
    rows, waiting = [claim(0), claim(3)], {"agent": "bot", "id": "waits", "outcome": True, "truth": "hush"}
    (file := tmp_path / "claims.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def send():
        bodies = {"claims": rows, "calls": call(1), "outcomes": waiting}
        assert all(api.post(f"/api/v1/{route}", body).status_code < 300 for route, body in bodies.items())

    send()
    assert (
        command("erase", "--agent", "bot", "--id", "c0", "c3", "call1", "waits", "--yes", *flags).returncode
        == 0
    )
    assert (where_text_is(), Claim.objects.count()) == ([], 2 * len(flags))
    send()
    add_outcomes([{"id": "c0", "outcome": True, "checked_at": NOW, "reason": "hush"}])
    assert command("load", file).returncode == 0
    assert where_text_is() == []
    assert sorted(Claim.objects.values_list("status", "outcome")) == [("excluded", 1), ("resolved", 1)]


def test_deleted_claims_leave_the_figures_the_roll_ups_and_their_alert(with_key, api):
    add_claims([{"id": f"ok{n}", "confidence": 0.9, "outcome": True} for n in range(120)], class_="other")
    add_claims([{"id": at, **row} for at, row in enumerate(MILD)])
    refresh_all()
    ids = "&".join(f"id={each}" for each in [*range(15, 30), "ok1"])
    answers = [with_key("manage").delete(f"/api/v1/claims?agent=bot&{ids}").json() for _ in range(2)]
    assert [each["deleted"] for each in answers] == [16, 0]
    refresh_all()
    assert api.get("/api/v1/report?agent=bot").json()["counts"]["claims"] == 134
    assert alerts(segment__class_name="default") == [("inversion", "warning", "retracted")]
    assert rollup_repair.agrees_with_claims(find_segment("bot", "other").pk)


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("agent=bot", 400),
        ("agent=bot&id=", 400),
        ("id=c0", 400),
        ("agent=bot&id=c0&id=typo", 404),
        ("agent=bot&id=c0&text_only=", 400),
    ],
)
def test_a_vague_or_mistaken_request_erases_nothing(with_key, query, status):
    add_claims([claim(0)])
    assert with_key("manage").delete(f"/api/v1/claims?{query}").status_code == status
    assert Claim.objects.get().text


def test_other_versions_are_named_and_an_erasure_outlives_its_import(command, tmp_path):
    (file := tmp_path / "bot.csv").write_text("id,v,confidence,text\np1,v1,0.9,hush\np1,v2,0.8,hush\n")
    add_claims([{"confidence": 0.5}])
    command("load", file, "--map", "version=v")
    erase = ("erase", "--agent", "bot", "--text-only", "--yes", "--id")
    assert "still have their text: p1@v2" in command(*erase, "p1").stderr
    assert command(*erase, "p1@v2").stderr == ""
    command("agent", "delete-import", Load.objects.get().pk, "--yes")
    command("load", file, "--map", "version=v")
    assert (Claim.objects.count(), where_text_is()) == (3, [])


def test_a_script_must_confirm(command):
    add_claims([claim(0)])
    assert "add --yes" in command("erase", "--agent", "bot", "--id", "c0").stderr
    assert Claim.objects.get().text


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_the_text_leaves_the_database_file_and_a_later_backup(tmp_path):
    rows = [claim(number, *((OLD, "hush") if number % 2 else (NOW, "stays"))) for number in range(600)]
    for start in range(0, len(rows), 50):
        # Rows that grow are moved between pages, which leaves copies.
        add_claims(rows[start : start + 50])
        add_outcomes(
            [
                {"id": row["id"], "outcome": 1, "checked_at": NOW, "truth": row["text"][:900]}
                for row in rows[start : start + 50]
            ]
        )
    keep_for(30)
    retention.sweep(NOW)
    # Django's test cases refuse a database alias that is not in the settings.
    with patch.object(BaseDatabaseWrapper, "ensure_connection", lambda db: db.connection or db.connect()):
        back_up(tmp_path / "backup")
    files = [tmp_path / "backup"]
    if connection.vendor == "sqlite":
        files += Path(name := connection.settings_dict["NAME"]).parent.glob(f"{Path(name).name}*")
    stored = b"".join(each.read_bytes() for each in files)
    assert (b"hush" in stored, b"stays" in stored) == (False, True)
