"""The scored claims of a report, at the detail that each of its parts needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.stats.series import Series


@dataclass(frozen=True, eq=False)
class Views:
    """For a few claims, each view is the claims themselves. For many, all but `latest` are `Sums`.

    Attributes:
        by_confidence: Keeps confidences and outcomes apart, for the curve and the scores.
        by_class: Keeps classes, standard bins and outcomes apart, for the verdicts.
        by_time: Keeps hours or days apart, for the trend.
        latest: At least the claims that the detectors read, one by one. They read no pooled classes.
        read_checking: Returns the scored claims, and those that somebody chose not to check, of all classes
            or of the one with the given code.
    """

    by_confidence: Series
    by_class: Series
    by_time: Series
    latest: Series
    read_checking: Callable[[int | None], tuple[Series, Series]]

    @classmethod
    def of(cls, series: Series, missing: Series | None = None) -> Self:
        def read_checking(code: int | None) -> tuple[Series, Series]:
            if code is None or missing is None:
                return series, missing or series[:0]
            return series[np.asarray(series.classes == code)], missing[np.asarray(missing.classes == code)]

        return cls(series, series, series, series, read_checking)
