"""The demo's claims. All are synthetic, and seeded so that each story comes out the same every time."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from random import Random
from typing import Any

Row = dict[str, Any]

HISTORY = timedelta(days=150)
CONFIDENCES = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99)
SHARES = (4, 6, 10, 20, 15, 25, 15, 5)


def claims(now: datetime, count: int, noun: str) -> Iterator[Row]:
    """Evenly spread over the last months, oldest first."""
    for number in range(1, count + 1):
        yield {
            "id": f"{noun}-{number:04}",
            "claimed_at": now - HISTORY * (1 - number / count),
            "text": f"Synthetic {noun} {number}",
        }


def usual_confidence(random: Random) -> float:
    return random.choices(CONFIDENCES, SHARES)[0]


def calibrated(now: datetime) -> Iterator[Row]:
    random = Random(1)
    for claim in claims(now, 2400, "question"):
        confidence = random.choices((*CONFIDENCES, 0.3), (3, 4, 6, 10, 10, 20, 22, 22, 3))[0]
        topic = random.choice(["billing", "shipping"])
        yield claim | {"class": topic, "confidence": confidence, "outcome": random.random() < confidence}


def overconfident(now: datetime) -> Iterator[Row]:
    random = Random(2)
    for claim in claims(now, 1200, "query"):
        confidence = usual_confidence(random)
        yield claim | {
            "class": "sql",
            "confidence": confidence,
            "outcome": random.random() < confidence - 0.2,
        }


def flat(now: datetime) -> Iterator[Row]:
    random = Random(3)
    for claim in claims(now, 1200, "ticket"):
        yield claim | {
            "class": "routing",
            "confidence": usual_confidence(random),
            "outcome": random.random() < 0.7,
        }


def inverted(now: datetime) -> Iterator[Row]:
    """An incident agent that speaks in words, is scored in thirds, and is surest when it is wrong."""
    random = Random(4)
    chance = {"Low": 0.55, "Medium": 0.35, "High": 0.2}
    for claim in claims(now, 240, "incident"):
        word = random.choices(list(chance), (45, 22, 33))[0]
        parts = {part: random.random() < chance[word] for part in ("time", "component", "cause")}
        score = round(sum(parts.values()) / len(parts), 2)
        yield claim | {"class": "incident", "confidence": word, "outcome": score, "parts": parts}


def small_top_bin(now: datetime) -> Iterator[Row]:
    """A coding agent whose few surest claims failed: worth a look, but too few to confirm."""
    results = [(0.85, True)] * 27 + [(0.85, False)] * 3 + [(0.9, True)] * 24 + [(0.9, False)] * 3
    results += [(0.97, True)] + [(0.97, False)] * 3
    Random(5).shuffle(results)
    for claim, (confidence, held) in zip(claims(now, len(results), "change"), results, strict=True):
        yield claim | {"class": "bugfix", "confidence": confidence, "outcome": held}


def drifted(now: datetime) -> Iterator[Row]:
    """Calibrated until a new model version, which is as sure as the old one and right less often."""
    random = Random(6)
    for claim in claims(now, 1600, "document"):
        upgraded = claim["claimed_at"] > now - HISTORY / 5
        confidence = usual_confidence(random)
        yield claim | {
            "class": "extraction",
            "confidence": confidence,
            "outcome": random.random() < confidence - 0.22 * upgraded,
            "tags": {"model": "v2" if upgraded else "v1"},
        }


STORIES: dict[str, Callable[[datetime], Iterator[Row]]] = {
    "demo/calibrated": calibrated,
    "demo/overconfident": overconfident,
    "demo/flat": flat,
    "demo/inverted": inverted,
    "demo/small-top-bin": small_top_bin,
    "demo/drifted": drifted,
}
