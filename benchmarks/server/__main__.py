"""`python -m benchmarks.server [single|scaled]`. Takes about ten minutes for each."""

import sys
import tempfile
from pathlib import Path

from benchmarks.server import measures
from benchmarks.server.scoreboard import Scoreboard
from tests.system.stack import running


def main() -> int:
    board = Scoreboard()
    for set_up in sys.argv[1:] or ["single", "scaled"]:
        print(f"\n{set_up}:", flush=True)
        with (
            tempfile.TemporaryDirectory() as folder,
            running(Path(folder), scaled=set_up == "scaled", durable=True) as stack,
        ):
            for measure in measures.IN_ORDER:
                measure(stack, board)
    return board.missed


sys.exit(main())
