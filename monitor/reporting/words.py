"""Confidence stated in words."""

from collections.abc import Mapping
from types import MappingProxyType

DEFAULT_WORDS: Mapping[str, float] = MappingProxyType({"low": 0.3, "medium": 0.6, "high": 0.9})
