"""Estimates confidence from agreement between samples. The caller samples, so any model works."""

import asyncio
import unicodedata
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

Answer = TypeVar("Answer")

SAMPLES = 5
BAND = (0.4, 0.9)
WEIGHT = 0.5


@dataclass(frozen=True)
class Blend:
    """A blended confidence and its inputs. `consistency` is None if no samples were drawn."""

    confidence: float
    verbal: float
    consistency: float | None = None

    @property
    def signals(self) -> dict[str, float]:
        """Return the inputs as a claim's `signals`, so that the dashboard can compare them."""
        sampled = {} if self.consistency is None else {"consistency": self.consistency}
        return {"verbal": self.verbal} | sampled


def _normalise_text(answer: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(answer)).casefold().split()).rstrip(". ")


def consistency(
    samples: Iterable[Answer], *, normalise: Callable[[Answer], Hashable] = _normalise_text
) -> float:
    """Return the share of samples that agree with the most common answer.

    By default, case, spacing and a final full stop make no difference. None is a sample that gave
    no answer: it counts in the total and agrees with nothing.
    """
    return _agreement(list(samples), None, normalise)


def blend(
    verbal: float,
    sample: Callable[[], Answer],
    *,
    answer: Answer | None = None,
    samples: int = SAMPLES,
    band: tuple[float, float] = BAND,
    weight: float = WEIGHT,
    normalise: Callable[[Answer], Hashable] = _normalise_text,
) -> Blend:
    """Mix stated confidence with consistency, drawing samples only when `verbal` is inside `band`.

    `weight` is consistency's share. Given the drafted `answer`, samples count only if they agree
    with it, since samples that agree on a different answer do not support the draft.
    """
    if not _should_sample(verbal, samples, band, weight):
        return Blend(verbal, verbal)
    return _weighted_blend(verbal, _agreement([sample() for _ in range(samples)], answer, normalise), weight)


async def blend_async(
    verbal: float,
    sample: Callable[[], Awaitable[Answer]],
    *,
    answer: Answer | None = None,
    samples: int = SAMPLES,
    band: tuple[float, float] = BAND,
    weight: float = WEIGHT,
    normalise: Callable[[Answer], Hashable] = _normalise_text,
) -> Blend:
    """Like `blend`, but draw all the samples concurrently."""
    if not _should_sample(verbal, samples, band, weight):
        return Blend(verbal, verbal)
    drawn = await asyncio.gather(*(sample() for _ in range(samples)))
    return _weighted_blend(verbal, _agreement(drawn, answer, normalise), weight)


def _agreement(
    samples: list[Answer], answer: Answer | None, normalise: Callable[[Answer], Hashable]
) -> float:
    if not samples:
        raise ValueError("Consistency needs at least one sample.")
    votes = Counter(normalise(sample) for sample in samples if sample is not None)
    agreeing = max(votes.values(), default=0) if answer is None else votes[normalise(answer)]
    return agreeing / len(samples)


def _should_sample(verbal: float, samples: int, band: tuple[float, float], weight: float) -> bool:
    """Validate the options, and return whether `verbal` is inside `band`."""
    low, high = band
    for name, value in (("verbal", verbal), ("weight", weight), ("band", low), ("band", high)):
        if not 0 <= value <= 1:
            raise ValueError(f"{name} must lie between 0 and 1, not {value}.")
    if low > high:
        raise ValueError(f"band must be (low, high), not {band}.")
    if samples < 2:
        raise ValueError("samples must be 2 or more: one always agrees with itself.")
    return low <= verbal <= high


def _weighted_blend(verbal: float, agreement: float, weight: float) -> Blend:
    return Blend(round((1 - weight) * verbal + weight * agreement, 9), verbal, agreement)
