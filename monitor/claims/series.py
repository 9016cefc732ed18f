"""Reads scored claims into the arrays that the statistics take."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from django.db.models import QuerySet
from django.db.models.functions import Coalesce
from numpy.typing import NDArray

from monitor.db import storage
from monitor.models.ledger import DRAWN, Claim
from monitor.stats.arrays import Ints
from monitor.stats.series import Series

STATED = np.dtype([("claimed_at", "i8"), ("tiebreak", "i4"), ("confidence", "f8")])
SCORED = np.dtype([*STATED.descr, ("outcome", "f8"), ("segment_id", "i4")])
SAMPLED = np.dtype([*SCORED.descr, ("probability", "f8"), ("regime", "i4")])


def has_sample(segment_ids: Collection[int]) -> bool:
    """Whether any claim of these classes was ever drawn for review."""
    return Claim.objects.filter(DRAWN, segment__in=segment_ids).exists()


def row_type(segment_ids: Collection[int]) -> np.dtype[np.void]:
    """Return the columns to read for scored claims. Without a sample, the index alone holds them all."""
    return SAMPLED if has_sample(segment_ids) else SCORED


def read_rows(
    claims: QuerySet[Claim], dtype: np.dtype[np.void], limit: int | None = None
) -> NDArray[np.void]:
    computed = {"probability": Coalesce("sample_probability", 1.0), "regime": Coalesce("sample_regime", 0)}
    columns = [computed.get(name, name) for name in dtype.names or ()]
    return storage.read_array(claims.values_list(*columns)[:limit], dtype)


def as_series(rows: Any, classes: Ints | None = None, class_names: Sequence[str] = ()) -> Series:
    weight, regime = (1 / rows["probability"], rows["regime"]) if rows.dtype == SAMPLED else (None, None)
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
