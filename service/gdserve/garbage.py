"""A full collection of garbage stops every thread while it walks all objects. So it is done between large work."""

import ctypes
import gc
import sys
import threading
import time
from contextlib import suppress

import pyarrow as pa

from gdserve.memory import MemoryBudget

PAUSE_SECONDS, SETTLING_SECONDS, OVERDUE_SECONDS = 2, 0.2, 60
YOUNG_COLLECTIONS = 10  # between full ones, as Python has it


def collect_between_work(memory: MemoryBudget, has_kernels: threading.Event) -> None:
    released = threading.Event()
    memory.on_release = released.set
    gc.freeze()
    gc.set_threshold(*gc.get_threshold()[:2], 2**30)
    gc.enable()
    threading.Thread(target=_keep_collecting, args=(memory, released, has_kernels), name="garbage", daemon=True).start()


def _settle() -> None:
    """Waits a while for a mostly idle process, since the long reply of what has just ended holds the GIL too."""
    for _ in range(round(PAUSE_SECONDS / SETTLING_SECONDS)):
        before = time.process_time()
        time.sleep(SETTLING_SECONDS)
        if time.process_time() - before < SETTLING_SECONDS / 2:
            return


def _keep_collecting(memory: MemoryBudget, released: threading.Event, has_kernels: threading.Event) -> None:
    def loaded() -> int:
        return len(sys.modules) + has_kernels.is_set()

    collected, frozen = time.monotonic(), len(sys.modules)
    while True:
        is_due = released.wait(PAUSE_SECONDS) or gc.get_count()[2] > YOUNG_COLLECTIONS or frozen < loaded()
        _settle()
        released.clear()
        if is_due and (not memory.held or time.monotonic() - collected > OVERDUE_SECONDS):
            gc.collect()
            collected = time.monotonic()
            if not memory.held and frozen < (frozen := loaded()):
                gc.freeze()  # what a library or a kernel brings stays, and need never be walked again
            time.sleep(SETTLING_SECONDS / 4)  # for the requests that it has held up
        pa.default_memory_pool().release_unused()
        with suppress(AttributeError, OSError, TypeError):  # glibc keeps what each thread has freed
            ctypes.CDLL(None).malloc_trim(0)
