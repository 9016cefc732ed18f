"""Turns staged rows into what the database would give the statistics: each class's claims, as numbers."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ingest.files.rows.stage import EXCLUDED, REPEAT, Stage
from monitor.core.values import DEFAULT_CLASS
from monitor.reporting.words import DEFAULT_WORDS
from monitor.stats.sampling import find_repeats
from monitor.stats.series import tiebreak

NO_TIME = -(2**63)
# Agents are read from the stage in groups of about this many claims, or alone if they have more.
CLAIMS_AT_ONCE = 1_000_000
STAGED = (
    *("number", "is_claim", "is_repeat", "agent", "class", "version", "case_id", "claimed_at", "confidence"),
    *("stated", "word", "action", "score", "status", "repeat", "sample_probability", "sample_rank"),
    "sample_regime",
)
_REPEAT = pl.col("repeat").fill_null(False) & pl.col("case_id").is_not_null()
# Each field of a row: its type, and how the staged columns give it. A missing number is NaN.
FIELDS = {
    "number": ("i8", pl.col("number")),
    "time": ("i8", pl.col("claimed_at").fill_null(NO_TIME)),
    "tiebreak": ("i4", pl.lit(0)),
    "confidence": (
        "f8",
        pl.col("confidence").fill_null(
            pl.col("stated").replace_strict(dict(DEFAULT_WORDS), default=None, return_dtype=pl.Float64)
        ),
    ),
    "outcome": ("f8", pl.col("score")),
    "status": ("i1", pl.col("status")),
    "probability": ("f8", pl.col("sample_probability").fill_null(1)),
    "regime": ("i4", pl.col("sample_regime").fill_null(1) * pl.col("sample_rank").is_not_null()),
    "drawn": ("?", (pl.col("sample_rank") < 1).fill_null(False) & ~_REPEAT),
    "repeat": ("?", _REPEAT),
    "case": ("u8", pl.struct("version", "case_id").hash() * pl.col("case_id").is_not_null()),  # 0 for none
}
ROW = np.dtype([(name, kind) for name, (kind, _) in FIELDS.items()])
Rows = NDArray[np.void]


@dataclass
class ClassClaims:
    name: str
    rows: Rows = field(default_factory=lambda: np.empty(0, ROW))  # in the order of the file
    words: set[tuple[str, float]] = field(default_factory=set)
    actions: Counter[str] = field(default_factory=Counter)


def read_records(stage: Stage, by_version: bool) -> Iterator[tuple[str, str, list[ClassClaims]]]:
    """Yield each agent, or each of its versions, with its classes, all in order of name. "" is no version."""
    for agents in _agent_groups(stage):
        classes = _read_classes(stage, agents, by_version)
        records = {
            record: [classes[key] for key in keys]
            for record, keys in groupby(sorted(classes), lambda key: key[:2])
        }
        for record in records.values():
            _date_undated(record)
        _break_ties(stage, list(records.values()))
        for each in classes.values():
            _mark_repeats(each.rows)
        yield from ((agent, version, record) for (agent, version), record in records.items())


def _agent_groups(stage: Stage) -> Iterator[list[str]]:
    sizes: Counter[str] = Counter()
    for frame in stage.frames(["agent"]):
        sizes.update(dict(frame["agent"].value_counts().iter_rows()))
    group, size = [], 0
    for agent in sorted(sizes):
        group.append(agent)
        if (size := size + sizes[agent]) >= CLAIMS_AT_ONCE:
            yield group
            group, size = [], 0
    if group:
        yield group


def _read_classes(
    stage: Stage, agents: list[str], by_version: bool
) -> dict[tuple[str, str, str], ClassClaims]:
    key = {
        "agent": pl.col("agent"),
        "record": pl.col("version").fill_null("") if by_version else pl.lit(""),
        "class": pl.col("class").fill_null(DEFAULT_CLASS),
    }
    parts, words = defaultdict(list), defaultdict(set)
    actions: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for frame in stage.frames(STAGED):
        claims = frame.filter("is_claim", ~pl.col("is_repeat"), pl.col("agent").is_in(agents)).with_columns(
            **key, **{name: value for name, (_, value) in FIELDS.items()}, word=pl.coalesce("word", "stated")
        )
        rows = np.empty(claims.height, ROW)
        for name in FIELDS:
            rows[name] = claims[name].to_numpy()
        places = claims.with_row_index().group_by(*key).agg("index")
        for names, own in zip(places.drop("index").iter_rows(), places["index"], strict=True):
            parts[names].append(rows[own.to_numpy()])
        for *found, word, number in (
            claims.select(*key, "word", "confidence").drop_nulls().unique().iter_rows()
        ):
            words[tuple(found)].add((word.lower(), number))
        for *found, action, n in claims.drop_nulls("action").group_by(*key, "action").len().iter_rows():
            actions[tuple(found)][action] += n
    return {
        each: ClassClaims(each[2], np.concatenate(parts.pop(each)), words[each], actions[each])
        for each in list(parts)
    }


def _date_undated(record: list[ClassClaims]) -> None:
    """Undated claims go last, as on a server. The clock is not used, so the output is repeatable."""
    latest = max(each.rows["time"].max() for each in record)
    for each in record:
        each.rows["time"][each.rows["time"] == NO_TIME] = 0 if latest == NO_TIME else latest + 1


def _break_ties(stage: Stage, records: list[list[ClassClaims]]) -> None:
    """Give the claims that share a time the hash that orders them. The others are spared its cost."""
    tied = []
    for record in records:
        times, numbers = (np.concatenate([each.rows[name] for each in record]) for name in ("time", "number"))
        tied.append(numbers[pl.Series(times).is_duplicated().to_numpy()])
    if not sum(map(len, tied)):
        return
    classes = [each for record in records for each in record]
    is_tied = np.zeros(stage.last_number + 1, bool)
    is_tied[np.concatenate(tied)] = True
    hashes = np.zeros(len(is_tied), np.int32)
    for frame in stage.frames(["number", "id"]):
        wanted = frame.filter(is_tied[frame["number"].to_numpy()])
        hashes[wanted["number"].to_numpy()] = list(map(tiebreak, wanted["id"].to_list()))
    for each in classes:
        each.rows["tiebreak"] = hashes[each.rows["number"]]


def _mark_repeats(rows: Rows) -> None:
    attempts = np.flatnonzero((rows["case"] != 0) & (rows["status"] != EXCLUDED) & ~rows["repeat"])
    frame = pl.DataFrame(
        {"place": attempts} | {name: rows[name][attempts] for name in ("case", "time", "tiebreak")}
    )
    cases = frame.filter(pl.col("case").is_duplicated()).sort("time", "tiebreak").group_by("case")
    for _, places, times in cases.agg("place", "time").iter_rows():
        repeats = np.array(places)[find_repeats(times, [False] * len(times))]
        # An abstention keeps its status.
        rows["status"][repeats] = np.maximum(rows["status"][repeats], REPEAT)
        rows["drawn"][repeats], rows["repeat"][repeats] = False, True
