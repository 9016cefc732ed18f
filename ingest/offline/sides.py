"""Reads a file as one side of a comparison."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import starmap

import numpy as np
import polars as pl

from ingest.files.columns import names
from ingest.files.formats.detect import open_table
from ingest.files.formats.frames import Data
from ingest.files.intake import Intake, read_tables
from ingest.files.options import Options
from ingest.files.phrasing import list_names
from ingest.files.progress import Progress, no_progress
from ingest.files.rows.stage import ABSTAINED, EXCLUDED, PENDING, RESOLVED, VOLUNTEERED, Stage
from ingest.files.source import Source
from ingest.offline import reports
from ingest.offline.claims import ClassClaims, read_records
from monitor.core.errors import BadInput
from monitor.core.values import DEFAULT_CLASS
from monitor.reporting.comparison import Label, NamedSide
from monitor.stats.arrays import Ints
from monitor.stats.comparison import MAX_MARGIN
from monitor.stats.pairing import Side, pairing_keys

MAX_ERROR = 0.05


def check_tolerances(margin: float, max_error: float) -> None:
    if not 0 <= margin <= MAX_MARGIN:
        raise BadInput(f"--margin is a share from 0 to {MAX_MARGIN}, such as 0.02 for 2 points.")
    if not 0 < max_error < 1:
        raise BadInput("--max-error is a share between 0 and 1, such as 0.05 for 5%.")


def read_with_cases(source: Source | Data, options: Options, progress: Progress = no_progress) -> Intake:
    """Read one side, with a column named case_id taken as the case unless the options say otherwise."""
    table = open_table(source, options)
    found = names.candidates("case_id", table.columns)
    # A JSON Lines export needs no mapping, and takes none.
    if found and "case_id" not in options.mapping and names.KIND_KEY not in table.columns:
        options = replace(options, mapping={**options.mapping, "case_id": found[0]})
    return read_tables([(source, table)], options, progress=progress)


def read_side(name: str, stage: Stage) -> NamedSide:
    records = list(read_records(stage, by_version=True))
    if not records:
        raise BadInput(f"{name} has outcomes, but no claims to compare.")
    if len(agents := sorted({agent for agent, _, _ in records})) > 1:
        raise BadInput(
            f"{name} holds several agents ({list_names(agents)}), but a file is one side. "
            "Split it, or take them as one with --agent."
        )
    if len(records) > 1:
        found = list_names([version or "none" for _, version, _ in records])
        raise BadInput(f"{name} holds several versions ({found}), but a file is one side. Split it.")

    def labels(numbers: Iterable[int]) -> dict[int, Label]:
        wanted = pl.col("number").is_in(list(map(int, numbers)))
        frames = stage.frames(["number", "id", "case_id", "text"])
        found = (row for frame in frames for row in frame.filter(wanted).iter_rows())
        return {number: Label(claim_id, case_id, text or "") for number, claim_id, case_id, text in found}

    return NamedSide(name, _side(stage, records[0][2]), labels)


def _pairing_keys(stage: Stage) -> Ints:
    """Return both keys of each entry, by its number."""
    keys = np.zeros((stage.last_number + 1, 2), np.int64)
    for frame in stage.frames(["number", "class", "case_id", "id"]):
        names = frame.select(pl.col("class").fill_null(DEFAULT_CLASS), "case_id", "id").iter_rows()
        keys[frame["number"].to_numpy()] = np.reshape(list(starmap(pairing_keys, names)), (-1, 2))
    return keys


def _side(stage: Stage, classes: list[ClassClaims]) -> Side:
    by_class = [each.rows for each in classes]
    rows = np.concatenate(by_class)
    case_key, id_key = _pairing_keys(stage)[rows["number"]].T
    status = rows["status"]
    side = Side(
        case_key=case_key,
        id_key=id_key,
        classes=np.repeat(np.arange(len(classes)), [len(each) for each in by_class]),
        confidence=rows["confidence"],
        outcome=np.where(status == RESOLVED, rows["outcome"], np.nan),
        abstained=status == ABSTAINED,
        weight=np.concatenate([reports.weigh(each) for each in by_class]),
        row=rows["number"],
        class_names=[each.name for each in classes],
        repeats=int((rows["repeat"] & (status != EXCLUDED)).sum()),
    )
    outside_sample = (rows["regime"] > 0) & np.isin(status, [PENDING, VOLUNTEERED])
    counts = ~(rows["repeat"] | (status == EXCLUDED) | outside_sample)
    order = np.lexsort((rows["tiebreak"], rows["time"]))
    return side[order[counts[order]]]
