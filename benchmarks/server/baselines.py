"""What batch ingest is compared with. Runs beside the server, on its database, and prints seconds as JSON."""

import json
import os
import sys
from datetime import datetime
from typing import Any

import django
from django.apps import apps
from django.db import connection, transaction
from django.utils import timezone
from rest_framework import serializers

from benchmarks.server.workload import Row, continue_from, fleet, timed
from monitor.core.times import to_microseconds
from monitor.stats.series import tiebreak


def stored_form(batch: list[Row]) -> tuple[list[Row], list[Row]]:
    """Return the claim and outcome rows that the server would write, with the times left as text."""
    segments = apps.get_model("monitor.Segment").objects.filter(agent__name=batch[0]["agent"])
    by_class = {segment.class_name: segment for segment in segments}
    blank_claim, blank_outcome = _defaults("monitor.Claim"), _defaults("monitor.Outcome")
    claims, outcomes = [], []
    for row in batch:
        segment, outcome = by_class[row["class"]], float(row["outcome"])
        shared = {
            "agent_id": segment.agent_id,
            "external_id": row["id"],
            "received_at": timezone.now().isoformat(),
            "independent": False,
        }
        claims.append(
            blank_claim
            | shared
            | {"segment_id": segment.pk, "tiebreak": tiebreak(row["id"])}
            | {name: row[name] for name in ("claimed_at", "confidence", "tags")}
            | {"status": "resolved", "outcome": outcome}
        )
        sender = {"sent_by": "key first key (cs_00000000…)"}
        outcomes.append(blank_outcome | shared | sender | {"waiting": False, "value": outcome})
    return claims, outcomes


def _defaults(label: str) -> Row:
    """Return the columns that may not be left out, with the values that the model gives them."""
    required = [field for field in apps.get_model(label)._meta.concrete_fields if not field.null]
    return {field.attname: value for field in required if (value := field.get_default()) is not None}


def bare_driver(claims: list[Row], outcomes: list[Row]) -> float:
    """Time only the insert and the commit, with no parsing, validation or look-up."""

    def raw(name: str, value: Any) -> Any:
        if name.endswith("_at"):
            return to_microseconds(datetime.fromisoformat(value))
        return json.dumps(value) if name == "tags" else value

    tables = {
        f"monitor_{table} ({', '.join(rows[0])})": [[raw(*item) for item in row.items()] for row in rows]
        for table, rows in [("claim", claims), ("outcome", outcomes)]
    }
    cursor = connection.connection.cursor()

    def insert() -> None:
        cursor.execute("BEGIN" if connection.vendor == "postgresql" else "BEGIN IMMEDIATE")
        for table, rows in tables.items():
            if connection.vendor == "postgresql":
                with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)
            else:
                cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        cursor.execute("COMMIT")

    return timed(insert)


def model_serializer(claims: list[Row], outcomes: list[Row]) -> float:
    """Time a ModelSerializer at its best: no HTTP, no check for repeats, and no query for each row."""

    def save(label: str, rows: list[Row]) -> None:
        model = apps.get_model(label)
        declared: dict[str, Any] = {
            name: serializers.DateTimeField() for name in rows[0] if name.endswith("_at")
        }
        declared |= {
            name: serializers.IntegerField() for name in ("agent_id", "segment_id") if name in rows[0]
        }
        fields = [name for name, value in rows[0].items() if value != ""]
        declared["Meta"] = type("Meta", (), {"model": model, "fields": fields, "validators": []})
        checked = type("Baseline", (serializers.ModelSerializer,), declared)(data=rows, many=True)
        checked.is_valid(raise_exception=True)
        model.objects.bulk_create(model(**row) for row in checked.validated_data)

    with transaction.atomic():
        return timed(save, "monitor.Claim", claims) + timed(save, "monitor.Outcome", outcomes)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "calibsite.settings"
    django.setup()
    first, size = map(int, sys.argv[1:])
    continue_from(first)
    seconds = {
        "serializer": sum(model_serializer(*stored_form(batch)) for batch in fleet(size // 4, 1000)) * 4,
        # Last, so that it is closest in time to the server's run.
        "bare": sum(bare_driver(*stored_form(batch)) for batch in fleet(size, 1000)),
    }
    print(json.dumps(seconds))
