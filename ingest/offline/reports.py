"""Builds the same reports as the server, from staged rows."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingest.files.rows.repeats import history_of
from ingest.files.rows.stage import Stage
from ingest.schemas import Draw, ExportedClaim
from ingest.write import precedence
from ingest.write.precedence import Result
from monitor.core.times import to_microseconds
from monitor.reporting.build import build_report
from monitor.reporting.sample import Unscored
from monitor.reporting.shape import Counts, Report
from monitor.reporting.words import DEFAULT_WORDS
from monitor.stats.arrays import Floats
from monitor.stats.bins import STANDARD
from monitor.stats.rates import Rate
from monitor.stats.sampling import find_repeats
from monitor.stats.series import Series, Stated, tiebreak
from monitor.stats.weights import Selected, strata_of, stratum_scales

NO_TIME = -(2**63)
NO_DRAW = Draw(probability=1.0, rank=np.inf, regime=0)
# A status is stored as its place here. Those up to VOLUNTEERED can be evidence, once checked.
STATUSES = ("resolved", "unchecked", "pending", "volunteered", "repeat", "abstained", "excluded")
RESOLVED, UNCHECKED, PENDING, VOLUNTEERED, REPEAT, ABSTAINED, EXCLUDED = range(len(STATUSES))
ROW = np.dtype(
    [
        ("time", "i8"),
        ("tiebreak", "i4"),
        ("confidence", "f8"),
        ("outcome", "f8"),
        ("status", "i1"),
        ("probability", "f8"),
        ("regime", "i4"),
        ("drawn", "?"),
        ("repeat", "?"),
    ]
)
Rows = NDArray[np.void]


@dataclass
class ClassClaims:
    """One class's claims, as a compact array for each column of ROW. A missing number is NaN."""

    name: str
    words: set[tuple[str, float]] = field(default_factory=set)
    actions: Counter[str] = field(default_factory=Counter)
    # The row numbers of the claims of each version and case.
    cases: dict[tuple[str | None, str], list[int]] = field(default_factory=lambda: defaultdict(list))
    columns: "list[array[Any]]" = field(default_factory=lambda: [array(code) for code in "qiddbdibb"])

    def add(self, claim: ExportedClaim, history: Sequence[Result]) -> None:
        draw, is_repeat = claim.stored_draw, bool(claim.stored_repeat)
        status = precedence.status_of(history, claim.excluded, claim.abstained, is_repeat, draw and draw.rank)
        result, draw = precedence.effective(history), draw or NO_DRAW
        confidence = (
            DEFAULT_WORDS[claim.confidence] if isinstance(claim.confidence, str) else claim.confidence
        )
        if claim.stated_word and confidence is not None:
            self.words.add((claim.stated_word, confidence))
        if claim.action:
            self.actions[claim.action] += 1
        if claim.case_id and not (claim.excluded or is_repeat):
            self.cases[claim.version, claim.case_id].append(len(self.columns[0]))
        row = (
            to_microseconds(claim.claimed_at) if claim.claimed_at else NO_TIME,
            tiebreak(claim.id or ""),
            np.nan if confidence is None else confidence,
            np.nan if result is None or result.value is None else result.value,
            STATUSES.index(status),
            draw.probability,
            draw.regime,
            draw.rank < 1 and not is_repeat,
            is_repeat,
        )
        for column, value in zip(self.columns, row, strict=True):
            column.append(value)

    def rows(self, untimed: int) -> Rows:
        """Return the claims, with undated ones at the time `untimed`, and repeats of a case marked."""
        rows: Rows = np.rec.fromarrays(self.columns, dtype=ROW).view(np.ndarray)
        rows["time"][rows["time"] == NO_TIME] = untimed
        for numbers in (np.array(each) for each in self.cases.values() if len(each) > 1):
            attempts = numbers[np.lexsort((rows["tiebreak"][numbers], rows["time"][numbers]))]
            repeats = attempts[find_repeats(rows["time"][attempts].tolist(), [False] * len(attempts))]
            # An abstention keeps its status.
            rows["status"][repeats] = np.maximum(rows["status"][repeats], REPEAT)
            rows["drawn"][repeats], rows["repeat"][repeats] = False, True
        return rows


def build_reports(stage: Stage, bins: str, by_version: bool = False) -> list[Report]:
    """Build each agent's aggregate report and then one for each of its classes, in order of name.

    With `by_version`, each version has its own, after those of the claims that have none.
    """
    reports = []
    for agent, claims in groupby(staged_claims(stage), lambda pair: pair[0].agent or ""):
        versions: dict[str, dict[str, ClassClaims]] = defaultdict(dict)
        for claim, history in claims:
            by_name = versions[claim.version or "" if by_version else ""]
            if claim.segment_class not in by_name:
                by_name[claim.segment_class] = ClassClaims(claim.segment_class)
            by_name[claim.segment_class].add(claim, history)
        for version in sorted(versions):
            for report in _agent_reports(agent, versions[version], bins):
                if version:
                    report["version"] = version
                reports.append(report)
    return reports


def _agent_reports(agent: str, by_name: dict[str, ClassClaims], bins: str) -> Iterator[Report]:
    # Undated claims go last, as on a server. The clock is not used, so the output is repeatable.
    latest = max(max(each.columns[0]) for each in by_name.values())
    untimed = 0 if latest == NO_TIME else latest + 1
    classes = [(by_name[name], by_name[name].rows(untimed)) for name in sorted(by_name)]
    yield _report(agent, None, classes, bins)
    for each, rows in classes:
        yield _report(agent, each.name, [(each, rows)], bins)


def staged_claims(stage: Stage) -> Iterator[tuple[ExportedClaim, list[Result]]]:
    for entries in stage.by_id():
        records = [entry.draft.validated() for entry in entries]
        if claim := next((each for each in records if isinstance(each, ExportedClaim)), None):
            yield claim, history_of(records)


def _report(agent: str, class_name: str | None, classes: list[tuple[ClassClaims, Rows]], bins: str) -> Report:
    rows = np.concatenate([rows for _, rows in classes])
    weight = np.concatenate([weigh(rows) for _, rows in classes])
    codes = np.repeat(np.arange(len(classes)), [len(rows) for _, rows in classes])
    status, is_scored = rows["status"], rows["status"] == RESOLVED
    is_sampled = rows["regime"][is_scored].any()
    series = Series.ordered(
        rows["time"][is_scored],
        rows["tiebreak"][is_scored],
        rows["confidence"][is_scored],
        rows["outcome"][is_scored],
        codes[is_scored] if class_name is None else None,
        [each.name for each, _ in classes],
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
        actions=sum((each.actions for each, _ in classes), Counter[str]()),
    )
    is_missing = (status > RESOLVED) & (status <= VOLUNTEERED) & (rows["regime"] == 0)
    gone = rows[is_missing]
    missing = Series.ordered(
        gone["time"], gone["tiebreak"], gone["confidence"], gone["outcome"], codes[is_missing]
    )
    words = {number: word for word, number in sorted(set().union(*(each.words for each, _ in classes)))}
    return build_report(agent, class_name, _counts(rows), series, words, bins, stated, unscored, missing)


def weigh(rows: Rows) -> Floats:
    """Return the weights of one class's claims, from the totals that `monitor.claims.series` reads."""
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
