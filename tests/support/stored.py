"""Databases as each released format wrote them. Never regenerate one: add the next beside it."""

import lzma
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass
from json import loads

from tests.support.shared import ROOT

FOLDER = ROOT / "tests" / "formats"


@dataclass(frozen=True)
class Format:
    name: str
    # Opens only this synthetic database.
    key: str = "cs_" + "0" * 48

    @property
    def database(self):
        return FOLDER / f"{self.name}.sqlite3.xz"

    @property
    def answers(self):
        """What the release that wrote it said about it."""
        return FOLDER / f"{self.name}.answers.json.xz"

    def unpack(self, target):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(lzma.decompress(self.database.read_bytes()))
        return target


OLD_FORMATS = [Format("1"), Format("2")]


def answers_of(site):
    """What is stored, as users can see it."""
    reports = [
        site.get("report", agent=each["agent"], class_=each["class"]) for each in site.every("segments")
    ]
    alerts = site.every("alerts", agent="triage")
    return {
        "export": [loads(line) for line in site.run("export", "--format", "jsonl").stdout.splitlines()],
        "claims": site.every("claims"),
        "reports": [
            {name: report[name] for name in ("agent", "class", "counts", "bins")} for report in reports
        ],
        "alerts": [{name: alert[name] for name in ("id", "kind", "opened_at")} for alert in alerts],
    }


def tables_of(file, apps=("monitor",)):
    """Every row of these apps' tables, with JSON parsed, since its spacing and key order may change."""

    def value(stored):
        if isinstance(stored, str) and stored.startswith(("{", "[")):
            with suppress(ValueError):
                return loads(stored)
        return stored

    with closing(sqlite3.connect(file)) as database:
        database.row_factory = sqlite3.Row
        names = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
        return {
            name: [
                {column: value(stored) for column, stored in dict(row).items()}
                for row in database.execute(f"SELECT * FROM {name} ORDER BY 1")
            ]
            for (name,) in names.fetchall()
            if name.startswith(apps) and name != "monitor_heartbeat"
        }
