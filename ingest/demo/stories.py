"""Generates the demo's synthetic claims. They are seeded, so each agent gets the same verdict every time."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from random import Random
from typing import Any

Row = dict[str, Any]

HISTORY = timedelta(days=150)
CONFIDENCES = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99)
SHARES = (4, 6, 10, 20, 15, 25, 15, 5)
TEAMS = ("billing", "delivery", "returns", "accounts", "security")
SERVICES = ("cart", "checkout", "search", "payments", "database", "cache")


def claims(now: datetime, count: int, noun: str) -> Iterator[Row]:
    """Yield claims with an id, a time and a text, spread evenly over `HISTORY`, oldest first."""
    for number in range(1, count + 1):
        yield {
            "id": f"{noun}-{number:04}",
            "claimed_at": now - HISTORY * (1 - number / count),
            "text": f"Synthetic {noun} {number}",
        }


def usual_confidence(random: Random) -> float:
    return random.choices(CONFIDENCES, SHARES)[0]


def choose_other(random: Random, answers: Sequence[str], taken: str) -> str:
    return random.choice([answer for answer in answers if answer != taken])


def calibrated(now: datetime) -> Iterator[Row]:
    """A support agent. Some of its claims cannot be scored, and its latest are still pending."""
    random = Random(1)
    for number, claim in enumerate(claims(now, 2400, "question"), 1):
        confidence = random.choices((*CONFIDENCES, 0.3), (3, 4, 6, 10, 10, 20, 22, 22, 3))[0]
        claim |= {"class": random.choice(["billing", "shipping"]), "confidence": confidence}
        held = random.random() < confidence
        if number % 40 == 0:
            yield claim | {"abstained": True, "confidence": None}
        elif number % 150 == 1:
            yield claim | {"outcome": True, "excluded": "smoke_test"}
        elif number % 70 == 3:
            yield claim | {"outcome": None, "reason": "The customer never replied."}
        elif number % 300 == 7:
            yield claim | {"outcome": False, "volunteered": True, "reason": "A customer complained."}
        elif number in (11, 12, 13):
            yield claim | {"class": "billing", "case_id": "retried-question", "outcome": held}
        else:
            yield claim if number > 2345 else claim | {"outcome": held}


def overconfident(now: datetime) -> Iterator[Row]:
    """A data agent. One dialect fails most, its charts have no check, and unsure claims often go unscored."""
    random = Random(2)
    for claim in claims(now, 1400, "query"):
        confidence, kind = usual_confidence(random), random.choices(["sql", "chart"], (3, 1))[0]
        tags = {
            "dialect": random.choice(["postgres", "mysql", "sqlite", "bigquery"]),
            "model": random.choice(["small", "large"]),
            "tables": random.randint(1, 4),
        }
        held = random.random() < confidence - (0.42 if tags["dialect"] == "bigquery" else 0.12)
        claim |= {"class": kind, "confidence": confidence, "tags": tags}
        if kind == "sql" and random.random() < 0.85:
            runs = random.random() < (0.97 if held else 0.5)
            claim |= {
                "verified": runs,
                "verification_reason": f"The dry run {'passed' if runs else 'failed'}.",
            }
        if random.random() < (0.97 if confidence >= 0.8 else 0.6):
            claim["history"] = [{"outcome": held, "self_reported": kind == "chart"}]
        yield claim


def flat(now: datetime) -> Iterator[Row]:
    """A router whose confidence predicts nothing, though a second view and two other signals do."""
    random = Random(3)
    for claim in claims(now, 1200, "ticket"):
        held, truth = random.random() < 0.7, random.choice(TEAMS)
        language = random.choices(["english", "german"], (3, 1))[0]
        keywords_right = random.random() < (0.9 if language == "english" else 0.55)
        views = {
            "model": truth if held else choose_other(random, TEAMS, truth),
            "keywords": truth if keywords_right else choose_other(random, TEAMS, truth),
        }
        signals = {
            "consistency": sum(random.random() < (0.8 if held else 0.55) for _ in range(5)) / 5,
            "retrieval": round(random.betavariate(5 if held else 3.2, 3), 2),
        }
        yield claim | {
            "text": f"{claim['text']} belongs to the {views['model']} team.",
            "class": "routing",
            "confidence": usual_confidence(random),
            "outcome": held,
            "truth": truth,
            "tags": {"language": language},
            "views": views,
            "signals": signals,
        }


def inverted(now: datetime) -> Iterator[Row]:
    """An incident agent that states words, is scored in thirds, and is most confident when it is wrong.

    Its judge repeats whatever it says, and "network" is never among its candidates.
    """
    random = Random(4)
    chance = {"Low": 0.55, "Medium": 0.35, "High": 0.2}
    ease = {"time": 1.3, "component": 1.0, "cause": 0.6}
    for claim in claims(now, 240, "incident"):
        word = random.choices(list(chance), (45, 22, 33))[0]
        parts = {part: random.random() < chance[word] * ease[part] for part in ease}
        candidates = random.sample(SERVICES, 4)
        answer = candidates[0]
        truth = answer if parts["component"] else choose_other(random, (*SERVICES, *["network"] * 3), answer)
        yield claim | {
            "text": f"{claim['text']} began in {answer}.",
            "class": "incident",
            "confidence": word,
            "outcome": round(sum(parts.values()) / len(parts), 2),
            "parts": parts,
            "truth": truth,
            "candidates": candidates,
            "views": {"agent": answer, "judge": answer if random.random() < 0.98 else candidates[1]},
        }


def small_top_bin(now: datetime) -> Iterator[Row]:
    """A coding agent whose few most confident claims failed: a suspected inversion, too small to confirm."""
    results = [(0.85, True)] * 27 + [(0.85, False)] * 3 + [(0.9, True)] * 24 + [(0.9, False)] * 3
    results += [(0.97, True)] + [(0.97, False)] * 3
    Random(5).shuffle(results)
    for claim, (confidence, held) in zip(claims(now, len(results), "change"), results, strict=True):
        yield claim | {"class": "bugfix", "confidence": confidence, "outcome": held}


def drifted(now: datetime) -> Iterator[Row]:
    """An agent that is calibrated until a new model version, which is as confident but right less often."""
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


def class_mix(now: datetime) -> Iterator[Row]:
    """An agent that is most confident on its harder class, so each class rises but the pooled curve falls."""
    random = Random(7)
    chances = {"lookup": {0.6: 0.78, 0.7: 0.86, 0.9: 0.96}, "reasoning": {0.7: 0.3, 0.9: 0.45, 0.95: 0.58}}
    shares = {"lookup": (4, 5, 1), "reasoning": (1, 5, 4)}
    for claim in claims(now, 900, "answer"):
        kind = random.choice(list(chances))
        confidence = random.choices(list(chances[kind]), shares[kind])[0]
        held = random.random() < chances[kind][confidence]
        yield claim | {"class": kind, "confidence": confidence, "outcome": held}


def trusted(now: datetime) -> Iterator[Row]:
    """A calibrated, confident and independently checked agent, which earns a threshold and an open gate."""
    random = Random(8)
    for claim in claims(now, 1200, "refund"):
        confidence = random.choices((0.6, 0.8, 0.9, 0.97, 0.99), (6, 8, 8, 28, 50))[0]
        yield claim | {"class": "refunds", "confidence": confidence, "outcome": random.random() < confidence}


def versioned(now: datetime) -> Iterator[Row]:
    """Three releases. v1 is retired, v2 is in production, and v3 is a canary that is worse on their eval."""
    random = Random(10)

    def confident() -> float:
        return random.choices((0.6, 0.8, 0.9, 0.97, 0.99), (6, 8, 8, 28, 50))[0]

    # Each case has a difficulty of its own, so versions mostly fail the same ones.
    cases = [(f"case-{number:03}", confident(), random.random()) for number in range(1, 401)]
    # The days ago that each began and ended, its live claims, and the share of its confidence that holds.
    for version, began, ended, live, skill in (
        ("v1", 60, 30, 200, 0.97),
        ("v2", 30, 0, 300, 1),
        ("v3", 4, 0, 40, 0.86),
    ):
        start, span = now - timedelta(days=began), timedelta(days=began - ended)
        shared = {"class": "answers", "version": version}
        for case, confidence, difficulty in cases:
            luck = random.random() if confidence < 0.9 and random.random() < 0.3 else difficulty
            yield shared | {
                "id": f"{version}-{case}",
                "case_id": case,
                "claimed_at": start,
                "text": f"Synthetic answer to eval {case}",
                "confidence": confidence,
                "outcome": luck < confidence * skill,
                "tags": {"source": "eval"},
            }
        for number in range(1, live + 1):
            confidence = confident()
            yield shared | {
                "id": f"{version}-ticket-{number:03}",
                "claimed_at": start + span * number / live,
                "text": f"Synthetic answer to ticket {number}",
                "confidence": confidence,
                "outcome": random.random() < confidence * skill,
                "tags": {"source": "live"},
            }


STORIES: dict[str, Callable[[datetime], Iterator[Row]]] = {
    "demo/calibrated": calibrated,
    "demo/overconfident": overconfident,
    "demo/flat": flat,
    "demo/inverted": inverted,
    "demo/small-top-bin": small_top_bin,
    "demo/drifted": drifted,
    "demo/class-mix": class_mix,
    "demo/trusted": trusted,
    "demo/versioned": versioned,
}
# A scorer that spells its ids with an underscore, so that its outcomes never find their claims.
STRAY_OUTCOMES: dict[str, list[Row]] = {
    "demo/overconfident": [{"id": f"query_{number}", "outcome": True} for number in (1398, 1399, 1400)],
}
