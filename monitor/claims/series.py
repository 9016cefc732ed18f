"""Reads scored claims into the arrays that the statistics take, each with its weight in the sample."""

from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
from django.db.models import Case, QuerySet, When
from django.db.models.functions import Coalesce
from numpy.typing import NDArray

from monitor.claims import cells
from monitor.claims.cells import Cells
from monitor.claims.query import ClaimFilter
from monitor.claims.totals import Totals
from monitor.core.times import from_microseconds
from monitor.db import storage
from monitor.db.compiled import compiled
from monitor.models.ledger import DRAWN, REVIEWABLE, Claim, Status
from monitor.stats.arrays import Floats, Ints
from monitor.stats.bins import STANDARD
from monitor.stats.series import Series
from monitor.stats.weights import Selected, strata_of, stratum_scales

STATED = np.dtype([("claimed_at", "i8"), ("tiebreak", "i4"), ("confidence", "f8")])
SCORED = np.dtype([*STATED.descr, ("outcome", "f8"), ("segment_id", "i4")])
SAMPLED = np.dtype([*SCORED.descr, ("probability", "f8"), ("regime", "i4")])
# What `weigh` needs.
STRATUM = np.dtype([("confidence", "f8"), ("segment_id", "i4"), ("probability", "f8"), ("regime", "i4")])

# A claim's standard bin. Stored confidences are rounded as the edges are, so floats compare exactly.
STANDARD_BIN = Case(
    *(When(confidence__lt=edge, then=index) for index, edge in enumerate(STANDARD.edges[1:-1])),
    default=len(STANDARD) - 1,
)
SELECTED = Case(
    When(sample_probability=None, then=Selected.WITHOUT_A_DRAW.value),
    When(sample_probability=1, then=Selected.ALWAYS.value),
    default=Selected.BY_CHANCE.value,
)
PROBABILITY = Coalesce("sample_probability", 1.0)

# The `stratum_scales` of each class that has a sample, by segment id.
Scales = Mapping[int, Floats]


def has_sample(segment_ids: Collection[int]) -> bool:
    """Whether any claim of these classes was ever drawn for review."""
    return bool(select_first_drawn(list(segment_ids)))


@compiled
def select_first_drawn(segment_ids: list[int]) -> QuerySet[Claim, tuple[int]]:
    # In the order of the index, or PostgreSQL may hope to come across one sooner in the table.
    drawn = Claim.objects.filter(DRAWN, segment__in=segment_ids).order_by("segment_id", "received_at")
    return drawn.values_list("segment")[:1]


def row_type(segment_ids: Collection[int]) -> np.dtype[np.void]:
    """Return the columns to read for scored claims. Without a sample, the index alone holds them all."""
    return SAMPLED if has_sample(segment_ids) else SCORED


def read_rows(
    claims: QuerySet[Claim], dtype: np.dtype[np.void], limit: int | None = None
) -> NDArray[np.void]:
    return storage.read_array(claims.values_list(*columns_of(dtype))[:limit], dtype)


def columns_of(dtype: np.dtype[np.void]) -> list[Any]:
    computed = {"probability": PROBABILITY, "regime": Coalesce("sample_regime", 0)}
    return [computed.get(name, name) for name in dtype.names or ()]


def read_scales(segment_ids: Collection[int], period: ClaimFilter, version: str | None = None) -> Scales:
    """Read how far to scale the reviews of each sampled class, to stand for its claims of a period.

    Claims made after a class's newest outcome are left out: their reviews are not yet due, or have stopped.
    Tags are ignored, so that a claim weighs the same in every slice.
    """
    if not has_sample(segment_ids):
        return {}
    dates, scales = ClaimFilter.model_construct(since=period.since, until=period.until), {}
    for pk in filter(lambda pk: has_sample([pk]), segment_ids):
        scored = dates.apply(Claim.objects.filter(segment=pk, status=Status.RESOLVED))
        scored = scored if version is None else scored.filter(version=version)
        if newest := scored.order_by("-claimed_at").values_list("claimed_at", flat=True).first():
            totals, until = Totals("time"), newest + timedelta(microseconds=1)
            totals.add_classes([pk], version, dates.model_copy(update={"until": until}))
            scales[pk] = _scales_of(totals.by_time)
    return scales


def weigh(rows: Any, scales: Scales) -> Floats:
    """Return how many claims each row stands for. One that arrived without a draw stands for itself."""
    if "probability" not in rows.dtype.names:
        return np.ones(len(rows))
    weight: Floats = 1 / rows["probability"]
    for segment_id, by_stratum in scales.items():
        drawn = (rows["segment_id"] == segment_id) & (rows["regime"] > 0)
        weight[drawn] *= by_stratum[strata_of(rows["confidence"][drawn], rows["probability"][drawn])]
    return weight


def as_series(
    rows: Any, classes: Ints | None = None, class_names: Sequence[str] = (), scales: Scales | None = None
) -> Series:
    """Order `rows` into a series. Without `scales`, they stand for the claims made since the oldest."""
    weight = regime = None
    if rows.dtype == SAMPLED and rows["regime"].any():
        if scales is None:
            period = ClaimFilter.model_construct(since=from_microseconds(int(rows["claimed_at"].min())))
            scales = read_scales(np.unique(rows["segment_id"]).tolist(), period)
        weight, regime = weigh(rows, scales), rows["regime"]
    return Series.ordered(
        rows["claimed_at"],
        rows["tiebreak"],
        rows["confidence"],
        rows["outcome"],
        classes,
        class_names,
        weight,
        regime,
    )


def _scales_of(found: Cells) -> Floats:
    subject = found[cells.has_status(found, *REVIEWABLE) & (found["selected"] > 0)]
    reached, totals = cells.was_reviewed(subject), np.zeros((len(Selected), len(STANDARD), 4))
    sums = [subject["n"], subject["probability"], subject["n"] * reached, subject["weight"] * reached]
    np.add.at(totals, (subject["selected"], cells.standard_bins(subject)), np.column_stack(sums))
    # So that the order of the additions cannot tip a sum over a limit.
    return stratum_scales(totals.round(9))
