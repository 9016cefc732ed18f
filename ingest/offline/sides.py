"""Reads a file as one side of a comparison."""

from array import array
from dataclasses import dataclass, field, replace

import numpy as np

from ingest.files.columns import names
from ingest.files.formats.detect import open_table
from ingest.files.options import Options
from ingest.files.phrasing import list_names
from ingest.files.rows.reader import KIND_KEY
from ingest.files.rows.stage import Stage
from ingest.files.source import Source
from ingest.offline import reports
from ingest.offline.reports import ClassClaims
from ingest.schemas import ExportedClaim
from monitor.core.errors import BadInput
from monitor.reporting.comparison import Label, NamedSide
from monitor.stats.pairing import Side, pairing_keys


def taking_case_id(source: Source, options: Options) -> Options:
    """Return `options`, with a column named case_id taken as the case unless they say otherwise."""
    if "case_id" in options.mapping:
        return options
    columns = open_table(source, options).columns
    # A JSON Lines export needs no mapping, and takes none.
    if KIND_KEY in columns or not (found := names.candidates("case_id", columns)):
        return options
    return replace(options, mapping={**options.mapping, "case_id": found[0]})


@dataclass
class _Class:
    """One class's claims, with each one's place among the file's ids, and its two pairing keys."""

    claims: ClassClaims
    keys: "array[int]" = field(default_factory=lambda: array("q"))


def read_side(name: str, stage: Stage) -> NamedSide:
    """Return the staged claims as a side. Its labels can be read for as long as `stage` is open."""
    classes: dict[str, _Class] = {}
    agents: set[str] = set()
    versions: set[str] = set()
    ids: list[str] = []
    for claim, history in reports.staged_claims(stage):
        class_name = claim.segment_class
        if class_name not in classes:
            classes[class_name] = _Class(ClassClaims(class_name))
        classes[class_name].claims.add(claim, history)
        classes[class_name].keys.extend((len(ids), *pairing_keys(class_name, claim.case_id, claim.id or "")))
        agents.add(claim.agent or "")
        versions.add(claim.version or "")
        ids.append(claim.id or "")
    if not ids:
        raise BadInput(f"{name} has outcomes, but no claims to compare.")
    if len(agents) > 1:
        raise BadInput(
            f"{name} holds several agents ({list_names(sorted(agents))}), but a file is one side. "
            "Split it, or take them as one with --agent."
        )
    if len(versions) > 1:
        found = list_names([version or "none" for version in sorted(versions)])
        raise BadInput(f"{name} holds several versions ({found}), but a file is one side. Split it.")
    (agent,) = agents

    def label(row: int) -> Label:
        records = (entry.draft.validated() for entry in stage.with_id((agent, ids[row])))
        claim = next(each for each in records if isinstance(each, ExportedClaim))
        return Label(ids[row], claim.case_id, claim.text or "")

    return NamedSide(name, _side(list(classes.values())), lambda rows: {row: label(row) for row in rows})


def _side(classes: list[_Class]) -> Side:
    untimed = max(max(each.claims.columns[0]) for each in classes) + 1
    by_class = [each.claims.rows(untimed) for each in classes]
    rows = np.concatenate(by_class)
    row, case_key, id_key = np.concatenate([each.keys for each in classes]).reshape(-1, 3).T
    status = rows["status"]
    side = Side(
        case_key=case_key,
        id_key=id_key,
        classes=np.repeat(np.arange(len(classes)), [len(each) for each in by_class]),
        confidence=rows["confidence"],
        outcome=np.where(status == reports.RESOLVED, rows["outcome"], np.nan),
        abstained=status == reports.ABSTAINED,
        weight=np.concatenate([reports.weigh(each) for each in by_class]),
        row=row,
        class_names=[each.claims.name for each in classes],
        repeats=int((rows["repeat"] & (status != reports.EXCLUDED)).sum()),
    )
    outside_sample = (rows["regime"] > 0) & np.isin(status, [reports.PENDING, reports.VOLUNTEERED])
    counts = ~(rows["repeat"] | (status == reports.EXCLUDED) | outside_sample)
    order = np.lexsort((rows["tiebreak"], rows["time"]))
    return side[order[counts[order]]]
