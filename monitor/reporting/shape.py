"""The report as JSON. These types are also its OpenAPI schema.

Times are ISO 8601 in UTC. A `ci` is a 95% interval, [low, high]. A gap is confidence minus hold rate, so
a positive one is overconfidence. What cannot be computed is null, never NaN or zero.
"""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from monitor.stats.level import LevelVerdict as LevelVerdict
from monitor.stats.ordering import OrderingVerdict as OrderingVerdict
from monitor.stats.trend import TrendUnit as TrendUnit

DriftKind = Literal["shift", "drop", "trend"]
DriftVerdict = Literal["worse", "better", "stable", "insufficient", "pooled"]


class Counts(TypedDict):
    """Claims by status. Each has exactly one, and only the resolved are scored.

    `sampled` is no status: it counts the claims drawn for review. For a key that may not learn the draw, it
    counts only those that have been reviewed.
    """

    claims: int
    resolved: int
    pending: int
    unchecked: int
    abstained: int
    excluded: int
    volunteered: NotRequired[int]
    repeats: NotRequired[int]
    sampled: NotRequired[int]


class Bin(TypedDict):
    """A range of confidence that includes `low`. `label` is the range, or the word that its claims used.

    In a sample, `held` is weighted so that `held` / `n` is the hold rate, and the interval is that of
    `n_effective` equally weighted outcomes.
    """

    low: float
    high: float
    label: str
    n: int
    n_effective: NotRequired[float]
    held: float
    mean_confidence: float | None
    hold_rate: float | None
    ci: list[float] | None
    inverted: bool


class Score(TypedDict):
    """A score, or the `reason` that it is null. ECE and MCB are biased upward, and have no interval."""

    value: float | None
    ci: list[float] | None
    reason: str | None


class EceScore(Score):
    """ECE. `if_calibrated` is what a calibrated agent would score, on average, on the same claims."""

    if_calibrated: float | None


class Scores(TypedDict):
    brier: Score
    ece: EceScore
    auroc: Score
    mcb: Score
    dsc: Score
    unc: Score


class Group(TypedDict):
    """One side of a contrast. `label` follows "stated at": "0.95 or more", "Medium or High"."""

    low: float
    high: float
    label: str
    n: int
    n_effective: NotRequired[float]
    held: float
    hold_rate: float
    ci: list[float]


class Contrast(TypedDict):
    """Two adjacent runs of standard bins, where the higher confidence held less often."""

    lower: Group
    higher: Group


class Ordering(TypedDict):
    """Does higher confidence hold more often? `gap` is the contrast's lower rate minus its higher."""

    verdict: OrderingVerdict
    p: float | None
    p_within_class: float | None
    gap: float | None
    ci: list[float] | None
    contrast: Contrast | None


class Level(TypedDict):
    """Is confidence right on average? `uneven_class` is the class that makes the verdict `uneven`.

    With some outcomes but no verdict, `more_outcomes` is about how many more would bring one.
    """

    verdict: LevelVerdict
    gap: float | None
    ci: list[float] | None
    uneven_class: NotRequired[str]
    more_outcomes: NotRequired[int]


class Stretch(TypedDict):
    """The gap over a run of claims."""

    n: int
    gap: float
    ci: list[float]


class ConfidenceShift(TypedDict):
    """The latest stated confidences against those before: their Kolmogorov-Smirnov distance."""

    shifted: bool
    distance: float
    limit: float
    n_recent: int
    n_before: int
    mean_recent: float
    mean_before: float


class Drift(TypedDict):
    """Has the gap moved away from zero (`worse`) or toward it (`better`)? Not judged on `pooled` classes.

    A `shift` is sudden and in all claims. A `drop` is in those stated at `min_confidence` or more, and
    `before` and `since` are of them alone. A `trend` is slow: its `onset` is the middle of the claims tested.
    """

    verdict: DriftVerdict
    kind: NotRequired[DriftKind]
    min_confidence: NotRequired[float]
    summary: str
    evidence: float | None
    onset: str | None
    before: Stretch | None
    since: Stretch | None
    confidence_shift: ConfidenceShift | None


class LiveInversion(TypedDict):
    """The live detector's evidence after the last `n` outcomes. 20 or more is an inversion."""

    evidence: float
    n: int


class CorpPoint(TypedDict):
    """A corner of the isotonic fit; join the corners with straight lines."""

    confidence: float
    hold_rate: float


class Period(TypedDict):
    """A calendar period in UTC. One with no outcomes has n 0 and nulls."""

    start: str
    label: str
    n: int
    mean_confidence: float | None
    hold_rate: float | None
    gap: float | None
    ci: list[float] | None


class TrendLine(TypedDict):
    """The least-squares line of the gap from the first claim to the last. `ci` is for its `change`."""

    start: str
    end: str
    gap_at_start: float
    gap_at_end: float
    change: float
    ci: list[float]


class Trend(TypedDict):
    """The gap over time. It has no unit and no periods while all claims share one time."""

    unit: TrendUnit | None
    periods: list[Period]
    line: TrendLine | None


class HistogramBar(TypedDict):
    """The `n` scored claims in a range of confidence and, in a sample, how many claims they stand for."""

    low: float
    high: float
    n: int
    stands_for: NotRequired[int]


class HoldRate(TypedDict):
    n: int
    n_effective: NotRequired[float]
    hold_rate: float | None
    ci: list[float] | None


class CannotTell(TypedDict):
    """The `n` drawn claims that a reviewer could not judge, and the hold rate if all held or all failed."""

    n: int
    if_held: HoldRate
    if_failed: HoldRate


class Sample(TypedDict):
    """The review sample. `reviewed` counts the drawn claims that were reached, with or without a result.

    The scored claims together stand for `stands_for` claims, and are worth `n_effective` equal outcomes.
    """

    reviewed: int
    stands_for: int
    n_effective: float
    cannot_tell: CannotTell | None


class Actions(TypedDict):
    """What was done with all the claims, checked or not."""

    answer: int
    escalate: int
    abstain: int
    not_recorded: int


class Checking(TypedDict):
    """Which verdicts missing outcomes could explain. `summary` gives the uneven shares that were checked."""

    ordering: bool
    level: bool
    summary: str


_Subject = TypedDict("_Subject", {"agent": str, "class": str | None})


class Report(_Subject):
    """The figures and verdicts of an agent or class. `words` gives the number for each confidence word.

    With a `sample`, every estimate is weighted. `volunteered` is the hold rate of the outcomes that do not
    count, which is no evidence. These two and `actions` are left out where there are none.

    `selective` is true where missing outcomes could explain a fault in the ordering or the level. `checking`
    then says why. With no `version`, it pools all of the agent's versions.
    """

    version: NotRequired[str]
    counts: Counts
    sample: NotRequired[Sample]
    volunteered: NotRequired[HoldRate]
    actions: NotRequired[Actions]
    mean_confidence: float | None
    hold_rate: float | None
    hold_rate_ci: list[float] | None
    bins: list[Bin]
    scores: Scores
    ordering: Ordering
    level: Level
    selective: NotRequired[bool]
    checking: NotRequired[Checking]
    drift: Drift
    live_inversion: LiveInversion | None
    corp: list[CorpPoint]
    trend: Trend
    histogram: list[HistogramBar]
    words: dict[str, float]
    headline: str
    summary: str
