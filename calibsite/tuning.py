"""Tunes the interpreter for a process with many threads."""

import gc
import sys


def tune_process() -> None:
    """Set the thread switch interval and the garbage collector. Call it once the code is loaded."""
    # After each query a thread waits this long for the GIL if another is computing. The default is 5 ms.
    sys.setswitchinterval(0.0005)
    # A batch makes thousands of objects and no cycles, so collecting after every 700 is wasted.
    gc.freeze()
    gc.set_threshold(20_000)
