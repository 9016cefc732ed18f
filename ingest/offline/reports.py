"""Builds the same reports as the server, from staged rows."""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from ingest.files.intake import Intake
from ingest.files.phrasing import printable
from ingest.files.rows.stage import (
    ABSTAINED,
    EXCLUDED,
    PENDING,
    REPEAT,
    RESOLVED,
    STATUSES,
    UNCHECKED,
    VOLUNTEERED,
    Stage,
)
from ingest.files.summary import list_versions
from ingest.offline.claims import NO_TIME, ClassClaims, Rows, read_records
from monitor.core.errors import BadInput
from monitor.core.values import shown
from monitor.reporting.build import build_report
from monitor.reporting.sample import Unscored
from monitor.reporting.shape import Counts, Report
from monitor.stats.arrays import Floats
from monitor.stats.bins import STANDARD
from monitor.stats.rates import Rate
from monitor.stats.series import Series, Stated
from monitor.stats.weights import Selected, strata_of, stratum_scales

# NumPy works outside the interpreter's lock. Each thread holds a report's arrays, so there are few.
THREADS = min(os.cpu_count() or 1, 4)


def build_reports(stage: Stage, bins: str, by_version: bool = False) -> list[Report]:
    """Build each agent's aggregate report and then one for each of its classes, in order of name.

    With `by_version`, each version has its own, after those of the claims that have none.
    """
    reports = []
    with ThreadPoolExecutor(THREADS) as pool:
        for agent, version, classes in read_records(stage, by_version):
            parts = pool.map(partial(_report, agent, bins=bins), [[each] for each in classes])
            whole = _report(agent, classes, bins) if len(classes) > 1 else None
            own = list(parts)
            own.insert(0, whole or own[0] | {"class": None})
            reports += [each | {"version": version} for each in own] if version else own
    if not reports:
        raise BadInput("There are outcomes here, but no claims to judge.")
    return reports


def version_notes(intake: Intake, by_version: bool) -> list[str]:
    if by_version and not intake.versions:
        raise BadInput("No row has a version. Name its column with --map version=COLUMN.")
    return [
        printable(
            f"The figures of {shown(agent)} pool its versions ({list_versions(versions)}"
            f"{', and claims with none' if agent in intake.unversioned else ''}), "
            "and may hold for none of them. --by-version reports each apart."
        )
        for agent, versions in intake.versions.items()
        if (len(versions) > 1 or agent in intake.unversioned) and not by_version
    ]


def _report(agent: str, classes: list[ClassClaims], bins: str) -> Report:
    """Report on one class, or on the aggregate of several."""
    class_name = classes[0].name if len(classes) == 1 else None
    rows = np.concatenate([each.rows for each in classes])
    weight = np.concatenate([weigh(each.rows) for each in classes])
    codes = np.repeat(np.arange(len(classes)), [len(each.rows) for each in classes])
    status, is_scored = rows["status"], rows["status"] == RESOLVED
    is_sampled = rows["regime"][is_scored].any()
    series = Series.ordered(
        rows["time"][is_scored],
        rows["tiebreak"][is_scored],
        rows["confidence"][is_scored],
        rows["outcome"][is_scored],
        codes[is_scored] if class_name is None else None,
        [each.name for each in classes],
        weight[is_scored] if is_sampled else None,
        rows["regime"][is_scored] if is_sampled else None,
    )
    reviewable = (rows[name][status <= VOLUNTEERED] for name in ("time", "tiebreak", "confidence"))
    stated = Stated.ordered(*reviewable) if len(classes) == 1 else None
    volunteered = rows["outcome"][status == VOLUNTEERED]
    unscored = Unscored(
        cannot_tell=Series(rows["time"], rows["confidence"], rows["outcome"], weight=weight)[
            (status == UNCHECKED) & rows["drawn"]
        ],
        volunteered=Rate.of_values(volunteered) if len(volunteered) else None,
        actions=sum((each.actions for each in classes), Counter[str]()),
    )
    is_missing = (status > RESOLVED) & (status <= VOLUNTEERED) & (rows["regime"] == 0)
    gone = rows[is_missing]
    missing = Series.ordered(
        gone["time"], gone["tiebreak"], gone["confidence"], gone["outcome"], codes[is_missing]
    )
    words = {number: word for word, number in sorted(set().union(*(each.words for each in classes)))}
    return build_report(agent, class_name, _counts(rows), series, words, bins, stated, unscored, missing)


def weigh(rows: Rows) -> Floats:
    """Return the weights of one class's claims, from the totals that `monitor.claims.series` reads."""
    if not rows["regime"].any():
        return np.ones(len(rows))
    newest = rows["time"][rows["status"] == RESOLVED].max(initial=NO_TIME)
    subject = (rows["regime"] > 0) & (rows["status"] <= VOLUNTEERED)
    probability, is_due = rows["probability"][subject], rows["time"][subject] <= newest
    strata, reached = (
        strata_of(rows["confidence"][subject], probability),
        rows["status"][subject] <= UNCHECKED,
    )
    totals = np.zeros((len(Selected), len(STANDARD), 4))
    sums = np.column_stack([np.ones(len(probability)), probability, reached, reached / probability])
    np.add.at(totals, strata, sums * is_due[:, None])
    weight = np.ones(len(rows))
    weight[subject] = 1 / probability * stratum_scales(totals)[strata]
    return weight


def _counts(rows: Rows) -> Counts:
    found = np.bincount(rows["status"], minlength=len(STATUSES)).tolist()
    return Counts(
        claims=len(rows),
        resolved=found[RESOLVED],
        pending=found[PENDING],
        unchecked=found[UNCHECKED],
        abstained=found[ABSTAINED],
        excluded=found[EXCLUDED],
        volunteered=found[VOLUNTEERED],
        repeats=found[REPEAT],
        sampled=int(rows["drawn"].sum()),
    )
