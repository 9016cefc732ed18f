"""Confidence stated in words."""

from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from monitor.stats.arrays import Floats
from monitor.stats.table import billionths

DEFAULT_WORDS: Mapping[str, float] = MappingProxyType({"low": 0.3, "medium": 0.6, "high": 0.9})


def words_for(confidence: Floats, words: Mapping[float, str]) -> list[str]:
    """Return the words for these confidences, lowest first, or none unless every confidence has one."""
    if not words:
        return []
    by_key = {int(billionths(value)): word for value, word in words.items()}
    keys = np.unique(billionths(confidence))
    if len(keys) > len(by_key) or not by_key.keys() >= set(keys.tolist()):
        return []
    return [by_key[key][:1].upper() + by_key[key][1:] for key in keys.tolist()]
