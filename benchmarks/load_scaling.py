"""Loads a synthetic file and one ten times its size, and compares their time and peak memory.

    python -m benchmarks.load_scaling [ROWS]

The file is a dated log with no ids. Each load runs as its own process into a new SQLite database.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SMALL_ROWS = 100_000
GROWTH = 10
MAX_MEMORY_RATIO = 1.5
MAX_TIME_RATIO = 12
# ru_maxrss is in bytes on macOS, and in kilobytes elsewhere.
RSS_PER_MEGABYTE = 1024**2 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def write_claims(path: Path, rows: int) -> None:
    chance = random.Random(0)
    with path.open("w") as file:
        file.write("agent,class,timestamp,confidence,outcome\n")
        for row in range(rows):
            confidence = chance.uniform(0.5, 1)
            held = chance.random() < confidence
            file.write(
                f"agent-{row % 20},class-{row // 20 % 10},{1_700_000_000 + row},{confidence:.6f},{held}\n"
            )


def measure(rows: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "claims.csv"
        write_claims(path, rows)
        env = {name: value for name, value in os.environ.items() if not name.startswith("CALIBSITE_")}
        env["CALIBSITE_DATA_DIR"] = folder
        command = [sys.executable, "-m", "calibsite"]
        subprocess.run([*command, "migrate"], env=env, check=True, capture_output=True)
        started = time.perf_counter()
        with subprocess.Popen(
            [*command, "load", str(path)], env=env, stdout=subprocess.PIPE, text=True
        ) as load:
            output = load.stdout.read() if load.stdout else ""
            usage = os.wait4(load.pid, 0)[2]
        if f" {rows:,} new" not in output:
            raise RuntimeError(f"The load did not store every row: {output}")
        return Cost(
            time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / RSS_PER_MEGABYTE
        )


def main(rows: int = SMALL_ROWS) -> int:
    small, large = measure(rows), measure(rows * GROWTH)
    for count, cost in ((rows, small), (rows * GROWTH, large)):
        print(
            f"{count:,} rows: {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} s of CPU, {cost.megabytes:.0f} MB"
        )
    seconds, cpu_seconds, memory = (big / little for big, little in zip(large, small, strict=True))
    print(f"Memory: {memory:.2f} times (at most {MAX_MEMORY_RATIO})")
    print(f"Time: {seconds:.1f} times (at most {MAX_TIME_RATIO}); CPU time: {cpu_seconds:.1f} times")
    return int(memory > MAX_MEMORY_RATIO or seconds > MAX_TIME_RATIO)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:2])))
