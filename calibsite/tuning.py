"""Tunes a process with many threads."""

import ctypes
import gc
import os
import platform
import sys

# A process at this level gets a third as much of a contested core as one at 0.
BACKGROUND_NICENESS = 5
# From glibc's malloc.h.
M_ARENA_MAX = -8


def tune_process() -> None:
    """Set the thread switch interval and how memory is reused. Call it once the code is loaded."""
    # After each query a thread waits this long for the GIL if another is computing. The default is 5 ms.
    sys.setswitchinterval(0.0005)
    # A batch makes thousands of objects and no cycles, so collecting after every 700 is wasted.
    gc.freeze()
    gc.set_threshold(20_000)
    # glibc keeps what a thread frees for that thread, so each would go on holding a large batch's 50 MB.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def let_requests_go_first() -> None:
    """Lower this process's priority. Checks that wait merge into fewer, and requests that wait do not."""
    if sys.platform != "win32":
        os.nice(BACKGROUND_NICENESS)
