"""`python -m benchmarks.server`. See `--help` to run a part of it."""

import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path

from benchmarks.server import history, measures, release, slow_reads
from benchmarks.server.run import Run
from benchmarks.server.scoreboard import Scoreboard

PARTS = {
    "history": history.measure,
    "million": measures.measure,
    "release": release.measure,
    "slow-reads": slow_reads.measure,
}
# Web processes in each set-up: as `calibsite serve` has by default, and as Compose has.
SET_UPS = {"sqlite": 1, "postgres": 2}


def main() -> int:
    parser = ArgumentParser(prog="python -m benchmarks.server")
    parser.add_argument("--only", choices=PARTS, action="append", help="default: all")
    parser.add_argument(
        "--setup", choices=SET_UPS, action="append", help="postgres has Redis and two workers; default: both"
    )
    parser.add_argument("--processes", type=int, help="web processes; default: 1 on SQLite, 2 on PostgreSQL")
    parser.add_argument("--quick", action="store_true", help="make all but `million` much smaller")
    parser.add_argument("--claims", type=int, default=Run.longest_history, help="in the larger `history`")
    args, board = parser.parse_args(), Scoreboard()
    for set_up in args.setup or SET_UPS:
        processes = args.processes or SET_UPS[set_up]
        for part in args.only or PARTS:
            print(f"\n{part}, on {set_up} with --processes {processes}:", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                PARTS[part](
                    Run(Path(folder), set_up == "postgres", processes, args.quick, board, args.claims)
                )
    return board.missed


sys.exit(main())
