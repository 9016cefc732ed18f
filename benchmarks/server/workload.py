"""Synthetic claims, and an HTTP client whose own cost is too small to affect the timings."""

import http.client
import json
import time
from collections import deque
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from random import Random
from typing import Any

import httpx

AGENTS, CLASSES = 40, 5
CONFIDENCES = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99)
START = datetime.now(UTC) - timedelta(days=60)

Row = dict[str, Any]

_numbers = count()
_random = Random(0)


def claims(n: int, agent: str, classes: int = CLASSES, continuous: bool = False) -> list[Row]:
    """Return a calibrated agent's next claims, with their outcomes, a second apart."""
    rows = []
    for number in islice(_numbers, n):
        confidence = round(_random.betavariate(5, 2), 9) if continuous else _random.choice(CONFIDENCES)
        rows.append(
            {
                "agent": agent,
                "class": f"class-{number % classes}",
                "id": f"{_random.getrandbits(128):032x}",  # random, as the client makes them
                "confidence": confidence,
                "outcome": _random.random() < confidence,
                "claimed_at": (START + timedelta(seconds=number)).isoformat(),
                "tags": {"model": "v2"},
            }
        )
    return rows


def next_number() -> int:
    return next(_numbers)


def continue_from(number: int) -> None:
    """Start at claim `number`, so that another process makes later times and other ids than those stored."""
    deque(islice(_numbers, number), maxlen=0)
    _random.seed(number)


def fleet(n: int, batch: int) -> Iterator[list[Row]]:
    """Yield `n` claims spread evenly over the 200 segments, one agent to a batch."""
    return (claims(batch, f"agent-{index % AGENTS}") for index in range(n // batch))


class Connection:
    def __init__(self, port: int, **headers: str) -> None:
        self._http, self._headers = http.client.HTTPConnection("127.0.0.1", port, timeout=120), headers

    def request(self, path: str, body: Any = None) -> bytes:
        content = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        self._http.request("GET" if body is None else "POST", path, content, self._headers)
        response = self._http.getresponse()
        text = response.read()
        if response.status not in (200, 201):
            raise RuntimeError(f"{path} answered {response.status}: {text[:200]!r}")
        return text

    def post(self, rows: Any) -> bytes:
        return self.request("/api/v1/claims", rows)


def connect(site: Any) -> Connection:
    return Connection(site.port, Authorization=f"Bearer {site.key}")


def sign_in(site: Any) -> Connection:
    cookie = httpx.get(site.sign_in_link, trust_env=False).cookies["calibsite_session"]
    return Connection(site.port, Cookie=f"calibsite_session={cookie}")


def timed(work: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started
