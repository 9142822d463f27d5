"""A full collection of garbage stops every thread while it walks all objects. So it is done between large work."""

import ctypes
import gc
import sys
import threading
import time
from contextlib import suppress

import pyarrow as pa

from gdserve.memory import MemoryBudget

PAUSE_SECONDS, OVERDUE_SECONDS = 2, 60
YOUNG_COLLECTIONS = 10  # between full ones, as Python has it


def collect_between_work(memory: MemoryBudget) -> None:
    released = threading.Event()
    memory.on_release = released.set
    gc.freeze()
    gc.set_threshold(*gc.get_threshold()[:2], 2**30)
    gc.enable()
    threading.Thread(target=_keep_collecting, args=(memory, released), name="garbage", daemon=True).start()


def _keep_collecting(memory: MemoryBudget, released: threading.Event) -> None:
    collected, modules = time.monotonic(), len(sys.modules)
    while True:
        is_due = released.wait(PAUSE_SECONDS) or gc.get_count()[2] > YOUNG_COLLECTIONS or modules < len(sys.modules)
        released.clear()
        if is_due and (not memory.held or time.monotonic() - collected > OVERDUE_SECONDS):
            gc.collect()
            collected = time.monotonic()
            if not memory.held and modules < (modules := len(sys.modules)):
                gc.freeze()  # what a library brings stays, and need never be walked again
        pa.default_memory_pool().release_unused()
        with suppress(AttributeError, OSError, TypeError):  # glibc keeps what each thread has freed
            ctypes.CDLL(None).malloc_trim(0)
