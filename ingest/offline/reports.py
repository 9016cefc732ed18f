"""Builds the same reports as the server, from staged rows."""

from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from ingest.files.rows.repeats import history_of
from ingest.files.rows.stage import Stage
from ingest.schemas import ExportedClaim
from ingest.write import precedence
from ingest.write.precedence import Result
from monitor.core.times import to_microseconds
from monitor.reporting.build import build_report
from monitor.reporting.shape import Counts, Report
from monitor.reporting.words import DEFAULT_WORDS
from monitor.stats.series import Series, Stated, tiebreak

NO_TIME = -(2**63)


@dataclass
class ClassClaims:
    """One class's claims that have a confidence, as compact arrays. An unresolved outcome is NaN."""

    name: str
    statuses: Counter[str] = field(default_factory=Counter)
    words: set[tuple[str, float]] = field(default_factory=set)
    time: "array[int]" = field(default_factory=lambda: array("q"))
    tiebreak: "array[int]" = field(default_factory=lambda: array("q"))
    confidence: "array[float]" = field(default_factory=lambda: array("d"))
    outcome: "array[float]" = field(default_factory=lambda: array("d"))

    def add(self, claim: ExportedClaim, result: Result | None) -> None:
        status = precedence.status_of([result] if result else [], claim.excluded, claim.abstained)
        self.statuses[status] += 1
        if claim.confidence is None:
            return
        confidence = (
            DEFAULT_WORDS[claim.confidence] if isinstance(claim.confidence, str) else claim.confidence
        )
        if claim.stated_word:
            self.words.add((claim.stated_word, confidence))
        if status not in ("excluded", "abstained"):
            self.time.append(to_microseconds(claim.claimed_at) if claim.claimed_at else NO_TIME)
            self.tiebreak.append(tiebreak(claim.id or ""))
            self.confidence.append(confidence)
            self.outcome.append(np.nan if result is None or result.value is None else result.value)


def build_reports(stage: Stage, bins: str) -> list[Report]:
    """Build each agent's aggregate report and then one for each of its classes, in order of name."""
    reports = []
    for agent, claims in groupby(_claims(stage), lambda pair: pair[0].agent or ""):
        classes: dict[str, ClassClaims] = {}
        for claim, result in claims:
            if claim.segment_class not in classes:
                classes[claim.segment_class] = ClassClaims(claim.segment_class)
            classes[claim.segment_class].add(claim, result)
        names = sorted(classes)
        # Undated claims go last, as on a server. The clock is not used, so the output is repeatable.
        latest = max(max(each.time, default=NO_TIME) for each in classes.values())
        untimed = 0 if latest == NO_TIME else latest + 1
        reports.append(_report(agent, None, [classes[name] for name in names], untimed, bins))
        reports += [_report(agent, name, [classes[name]], untimed, bins) for name in names]
    return reports


def _claims(stage: Stage) -> Iterator[tuple[ExportedClaim, Result | None]]:
    for entries in stage.by_id():
        records = [entry.draft.validated() for entry in entries]
        if claim := next((each for each in records if isinstance(each, ExportedClaim)), None):
            yield claim, precedence.effective(history_of(records))


def _report(
    agent: str, class_name: str | None, classes: list[ClassClaims], untimed: int, bins: str
) -> Report:
    time, tiebreaks, confidence, outcome = (
        np.concatenate([np.asarray(getattr(each, name)) for each in classes])
        for name in ("time", "tiebreak", "confidence", "outcome")
    )
    time[time == NO_TIME] = untimed
    scored = ~np.isnan(outcome)
    codes = np.repeat(np.arange(len(classes)), [len(each.time) for each in classes])
    series = Series.ordered(
        time[scored],
        tiebreaks[scored],
        confidence[scored],
        outcome[scored],
        codes[scored] if class_name is None else None,
        [each.name for each in classes],
    )
    stated = Stated.ordered(time, tiebreaks, confidence) if len(classes) == 1 else None
    words = {number: word for word, number in sorted(set().union(*(each.words for each in classes)))}
    return build_report(agent, class_name, _counts(classes), series, words, bins, stated)


def _counts(classes: list[ClassClaims]) -> Counts:
    found = sum((each.statuses for each in classes), Counter[str]())
    return Counts(
        claims=found.total(),
        resolved=found["resolved"],
        pending=found["pending"],
        unchecked=found["unchecked"],
        abstained=found["abstained"],
        excluded=found["excluded"],
        volunteered=found["volunteered"],
        repeats=found["repeat"],
    )
