"""Whether alerts and decisions stay prompt while a large fleet writes. `python -m benchmarks.fleet --help`.

Every class gets one synthetic claim, with its outcome, in each round. Meanwhile `decide` is asked about
classes at random, and some get an inversion, which a webhook must hear of. A webhook has no digest.
"""

import json
import sys
import tempfile
import time
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

from benchmarks.server.run import TIMEOUT_SECONDS, Run
from benchmarks.server.scoreboard import Scoreboard
from benchmarks.server.workload import CONFIDENCES, Connection, Row, connect, sign_in, timed
from tests.support.receivers import HttpReceiver
from tests.support.services import wait_for

# Web processes in each set-up: as `calibsite serve` has by default, and as Compose has.
SET_UPS = {"sqlite": 1, "postgres": 2}
ROUND_SECONDS = 20
WRITERS, DECISIONS_A_SECOND, PLANT_EVERY = 8, 10, 10
ALERT_SECONDS = 10
# A decision is stale at two minutes, so a step of the search must be longer.
STEP_SECONDS, STEP_GROWTH = 150, 1.5
KEPT_UP = 0.95

Name = tuple[str, str]

_random = Random(0)


@dataclass
class Seen:
    """What one spell of load showed. An alert that never came has an infinite delay."""

    rate: float = 0.0
    reasons: Counter[str] = field(default_factory=Counter)
    lags: list[float] = field(default_factory=list)
    delays: list[float] = field(default_factory=list)

    def __str__(self) -> str:
        return (
            f"{self.rate:.0f} writes a second; {self.reasons['stale']} of {self.reasons.total():,} decisions "
            f"stale; lag {median(self.lags):.1f} s, at most {max(self.lags):.1f} s; {len(self.delays)} "
            f"alerts in {median(self.delays):.1f} s, at most {max(self.delays):.1f} s"
        )


class Webhook(HttpReceiver):  # type: ignore[misc]
    """Notes when it first hears of each class's inversion."""

    def __init__(self) -> None:
        super().__init__()
        self.heard: dict[Name, float] = {}

    def check(self, payload: Any, request: Any) -> None:
        data = payload["data"]
        if data.get("kind") == "inversion" and data["severity"] != "notice":
            self.heard.setdefault((data["agent"], data["class"]), time.monotonic())


class Fleet:
    def __init__(
        self, stack: Any, webhook: Webhook, agents: int, classes: int, version: str | None = None
    ) -> None:
        self.stack, self.site, self.webhook = stack, stack.site, webhook
        self.version = version
        self.names = [(f"agent-{number % agents}", f"class-{number // agents}") for number in range(classes)]
        self._sound = _random.sample(self.names, classes)

    def give_history(self, outcomes: int) -> None:
        """Give each class enough claims for a threshold, so that its budget and its gate are watched."""
        self.site.run("policy", "set", "max_error=25%", "gate_trusts_self_reports=true")
        start, connection = datetime.now(UTC) - timedelta(days=1), connect(self.site)
        times = [(start + timedelta(days=1) * number / outcomes).isoformat() for number in range(outcomes)]
        rows = (self._claim(name) | {"claimed_at": at} for name in self.names for at in times)
        while batch := list(islice(rows, 1_000)):
            connection.post(batch)
        waiting = "SELECT COUNT(*) FROM monitor_segment WHERE stale_since IS NOT NULL"
        wait_for(lambda: not self.stack.query(waiting), "the first checks", TIMEOUT_SECONDS, 1)
        self.site.run("channel", "add", "webhook", self.webhook.url)

    def load(self, rate: float, seconds: float) -> Seen:
        seen, planted = Seen(), dict[Name, float]()

        def write(connection: Connection, number: int) -> None:
            connection.post(self._claim(self.names[number % len(self.names)]))

        def decide(connection: Connection, _: int) -> None:
            case = self._case(_random.choice(self.names), 0.99)
            seen.reasons[json.loads(connection.request("/api/v1/decide", case))["reason"]] += 1

        def read_lag(connection: Connection, _: int) -> None:
            seen.lags.append(self.site.api.get("/readyz").json()["lag_seconds"])

        def plant(connection: Connection, _: int) -> None:
            name = self._sound.pop()
            planted[name] = time.monotonic()
            connection.post([self._claim(name, *each) for each in [(0.6, 0.9), (0.95, 0.2)] * 50])

        with ThreadPoolExecutor(4) as pool:
            paces = [
                (write, rate, WRITERS),
                (decide, DECISIONS_A_SECOND, 1),
                (read_lag, 0.5, 1),
                (plant, 1 / PLANT_EVERY, 1),
            ]
            sent = [pool.submit(self._repeat, *each, seconds) for each in paces]
            seen.rate, *_ = [each.result() / seconds for each in sent]
        deadline = time.monotonic() + 3 * ALERT_SECONDS
        wait_for(lambda: planted.keys() <= self.webhook.heard.keys() or time.monotonic() > deadline)
        seen.delays = [self.webhook.heard.get(name, float("inf")) - at for name, at in planted.items()]
        return seen

    def _repeat(
        self, act: Callable[[Connection, int], None], rate: float, clients: int, seconds: float
    ) -> int:
        """Act on a fixed schedule, catching up after any delay. Returns how many times it did."""
        started, numbers = time.monotonic(), count()

        def client(_: int) -> int:
            connection, done = connect(self.site), 0
            while (due := ((number := next(numbers)) + 0.5) / rate) < seconds > time.monotonic() - started:
                if (wait := started + due - time.monotonic()) > 1:
                    connection = connect(self.site)  # the server closes an idle one
                time.sleep(max(wait, 0))
                act(connection, number)
                done += 1
            return done

        with ThreadPoolExecutor(clients) as pool:
            return sum(pool.map(client, range(clients)))

    def _claim(self, name: Name, confidence: float | None = None, chance: float | None = None) -> Row:
        confidence = confidence or _random.choice(CONFIDENCES)
        held = _random.random() < (chance or confidence)
        return self._case(name, confidence) | {"id": f"{_random.getrandbits(128):032x}", "outcome": held}

    def _case(self, name: Name, confidence: float) -> Row:
        case: Row = {"agent": name[0], "class": name[1], "confidence": confidence}
        return case | {"version": self.version} if self.version else case


def find_limit(fleet: Fleet, rate: float, steps: int, board: Scoreboard) -> None:
    """Raise the rate until the server cannot take it, the checks fall behind, or an alert is late."""
    for _ in range(steps):
        seen = fleet.load(rate := rate * STEP_GROWTH, STEP_SECONDS)
        faults = {
            "the writes": seen.rate < KEPT_UP * rate,
            "the checks": seen.reasons["stale"] > 0,
            "an alert": max(seen.delays) > ALERT_SECONDS,
        }
        late = [what for what, is_late in faults.items() if is_late]
        board.note(
            f"{rate:.0f} a second", f"{' and '.join(late) + ' fell behind' if late else 'held'}; {seen}"
        )
        if late:
            return


def main() -> int:
    parser = ArgumentParser(prog="python -m benchmarks.fleet")
    parser.add_argument(
        "--setup", choices=SET_UPS, action="append", help="postgres has Redis and two workers; default: both"
    )
    parser.add_argument("--classes", type=int, default=2_000)
    parser.add_argument("--agents", type=int, default=100)
    parser.add_argument("--history", type=int, default=200, help="outcomes that each class starts with")
    parser.add_argument("--version", help="name this version in every claim and decision")
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument(
        "--rate", type=float, help=f"writes a second; default: each class once in {ROUND_SECONDS} s"
    )
    parser.add_argument(
        "--find-limit",
        type=int,
        nargs="?",
        const=8,
        default=0,
        metavar="STEPS",
        help=f"then raise the rate by half every {STEP_SECONDS} s, until it no longer holds",
    )
    args, board = parser.parse_args(), Scoreboard()
    rate = args.rate or args.classes / ROUND_SECONDS
    for set_up in args.setup or SET_UPS:
        print(
            f"\n{args.classes:,} classes of {args.agents:,} agents for {args.seconds} s, on {set_up}:",
            flush=True,
        )
        with tempfile.TemporaryDirectory() as folder, Webhook() as webhook:
            run = Run(Path(folder), set_up == "postgres", SET_UPS[set_up], False, board)
            with run.start("fleet") as stack:
                fleet, started = (
                    Fleet(stack, webhook, args.agents, args.classes, args.version),
                    time.monotonic(),
                )
                fleet.give_history(args.history)
                board.note("History stored and checked", f"{time.monotonic() - started:.0f} s")
                person = sign_in(stack.site)
                board.note("The overview", f"{median(timed(person.request, '/') for _ in range(5)):.2f} s")
                seen = fleet.load(rate, args.seconds)
                board.at_least("Share of the writes taken in time", seen.rate / rate, KEPT_UP, str(seen))
                board.at_most("Stale decisions", seen.reasons["stale"], 0, str(dict(seen.reasons)))
                board.at_most(
                    "Slowest alert, in seconds",
                    max(seen.delays),
                    ALERT_SECONDS,
                    "from its post to the webhook",
                )
                find_limit(fleet, rate, args.find_limit, board)
    return board.missed


if __name__ == "__main__":
    sys.exit(main())
