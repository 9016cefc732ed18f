"""Writes files, and reads and loads them with the command line's own flags."""

import io
import json
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple

import openpyxl
import pytest

from ingest.export.parquet import write_parquet
from ingest.export.selection import select
from ingest.files.intake import read_files
from ingest.files.options import add_file_arguments, options_from
from ingest.files.source import open_sources
from ingest.loading.load import plan_load, store
from ingest.offline.reports import build_reports
from monitor.core.errors import BadInput


class Read(NamedTuple):
    claims: list
    summary: str

    def column(self, name):
        return [getattr(claim, name) for claim in self.claims]


class Files:
    """Writes and reads files in a folder. A method given text or bytes first saves them as claims.csv."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, content, name="claims.csv"):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, file, *flags):
        names, options = self._arguments(file, flags)
        with open_sources(names) as sources:
            intake = read_files(sources, options)
            claims = [entry.draft.validated() for batch in intake.stage.batches(1000) for entry in batch]
            return Read(claims, "\n".join(line for each in intake.readers for line in each.summary.lines()))

    def reports(self, file, *flags, bins="standard"):
        names, options = self._arguments(file, flags)
        with open_sources(names) as sources:
            intake = read_files(sources, options)
            return {(each["agent"], each["class"]): each for each in build_reports(intake.stage, bins)}

    def load(self, file, *flags, allow_copy=False, **more):
        names, options = self._arguments(file, flags)
        options = replace(options, allow_copy=allow_copy)
        with open_sources(names) as sources:
            plan = plan_load(sources, options, **more)
            loaded = store(plan, "test", rejects_path=self.folder / "rejects.csv", **more)
        return "\n".join(loaded.lines())

    def refusal(self, file, *flags, by=None):
        with pytest.raises(BadInput) as refused:
            (by or self.read)(file, *flags)
        return str(refused.value)

    def _arguments(self, file, flags):
        parser = ArgumentParser()
        add_file_arguments(parser)
        path = file if isinstance(file, Path) else self.write(file)
        args = parser.parse_args([str(path), *map(str, flags)])
        return args.files, options_from(args)


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book)


def saved(book):
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def exported_parquet():
    write_parquet(select(None, None), content := io.BytesIO())
    return content.getvalue()


def scores(report):
    """Returns the claims scored, the hold rate, Brier and AUROC, rounded."""
    found = [report["hold_rate"], *(report["scores"][name]["value"] for name in ("brier", "auroc"))]
    return report["counts"]["resolved"], *(each and round(each, 3) for each in found)


def table(**columns):
    """Returns CSV with these columns."""
    return "".join(",".join(map(str, row)) + "\n" for row in [columns, *zip(*columns.values(), strict=True)])


def sheet(rows, seed=0, notes=(), confidences=(0.6, 0.8, 0.9)):
    """Returns the first rows of an endless sheet with no id column. `notes` are the rows that have one."""
    chance, lines = Random(seed), ["ticket,confidence,outcome,note\n"]
    for at in range(rows):
        confidence = chance.choice(confidences)
        lines.append(f"T-{at},{confidence},{chance.random() < confidence},{'checked' * (at in notes)}\n")
    return "".join(lines)
