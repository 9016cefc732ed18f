"""Checks that the time to audit a call grows linearly, for several kinds of transcript up to 1 MB."""

import json
import time
from collections.abc import Callable

from monitor.core.limits import MEGABYTE
from monitor.wording.audit import audit_call
from monitor.wording.card import card_of
from monitor.wording.transcripts import read_turns

GOAL = "The copay is $45, and the visit is on Tuesday the 15th at 2 p.m."
GROWTH = 8
# Linear time gives 8, and quadratic 64.
MAX_RATIO = 12

# Each makes the nth piece of a synthetic transcript.
SHAPES: dict[str, Callable[[int], str]] = {
    "a conversation": lambda n: (
        f"Hello, I think your copay is forty-five dollars, and parking is ${n} at half past two.\n"
        f"USER: Could I come on Friday instead? Last time it took {n} minutes, and I paid by card.\nBOT: "
    ),
    "one endless sentence": lambda n: f"and maybe it is ${n} but it is {n} days on the fifteenth ",
    "a turn for every word": lambda n: "the\nBOT: ",
    "only number words": lambda n: "one thousand and twenty ",
    "only digits": lambda n: "1234567890",
    "spaces and marks": lambda n: " \n,. [0",
}


def seconds_for(piece: Callable[[int], str], size: int) -> float:
    pieces, length = ["BOT: "], 0
    while length < size:
        pieces.append(piece(len(pieces)))
        length += len(pieces[-1])
    transcript = "".join(pieces)
    started = time.process_time()
    json.dumps(card_of(audit_call(GOAL, read_turns(transcript))))
    return time.process_time() - started


def main() -> int:
    print(f"{'Transcript':24}{'128 kB':>9}{'1 MB':>9}{'Ratio':>7}")
    ratios = []
    for name, piece in SHAPES.items():
        small = min(seconds_for(piece, MEGABYTE // GROWTH) for _ in range(2))
        large = seconds_for(piece, MEGABYTE)
        ratios.append(large / small)
        print(f"{name:24}{small:8.2f}s{large:8.2f}s{ratios[-1]:7.1f}", flush=True)
    print(f"Target: {GROWTH} times the text takes at most {MAX_RATIO} times as long.")
    return int(max(ratios) > MAX_RATIO)


if __name__ == "__main__":
    raise SystemExit(main())
