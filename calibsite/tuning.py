"""Tunes the interpreter and the allocator for a long-lived process with many threads."""

import ctypes
import gc
import platform
import sys
import threading
import time

from monitor.core.limits import MEGABYTE

# From glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
TRIM_SECONDS = 2


def tune_process() -> None:
    """Set the thread switch interval, the garbage collector and malloc. Call it before any thread starts."""
    # After each query a thread waits this long for the GIL if another is computing. The default is 5 ms.
    sys.setswitchinterval(0.0005)
    # A batch makes thousands of objects and no cycles, so collecting after every 700 is wasted.
    gc.freeze()
    gc.set_threshold(20_000)
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each thread keeps as much memory as its largest job ever used.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_ARENA_MAX, 1)
        libc.mallopt(M_MMAP_THRESHOLD, 2 * MEGABYTE)
        libc.mallopt(M_TRIM_THRESHOLD, 32 * MEGABYTE)
        threading.Thread(target=_return_free_memory, args=(libc,), name="trim", daemon=True).start()


def _return_free_memory(libc: ctypes.CDLL) -> None:
    """Return free memory to the system. By itself, glibc returns only the top of its heap."""
    while True:
        time.sleep(TRIM_SECONDS)
        libc.malloc_trim(0)
