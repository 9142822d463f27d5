"""Keeps work within the memory that the process may use."""

import ctypes
import math
import mmap
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import DTypeLike, NDArray

from gdserve.errors import TooLarge

LARGEST_IN_MEMORY = 256 * 2**20
NEGLIGIBLE = 16 * 2**20


def large_array(shape: tuple[int, ...], dtype: DTypeLike, of: int = 1) -> NDArray[Any]:
    """One of `of` such arrays. If they are large together, it is a scratch file that the system pages in and out."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size * of <= LARGEST_IN_MEMORY or size < 2**20:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):  # a full disk is then an error here, and not a crash later
            os.posix_fallocate(file.fileno(), 0, size)
        file.truncate(size)
        mapped = mmap.mmap(file.fileno(), size)
    with suppress(AttributeError, OSError):  # on Linux, this fills it in far fewer page faults
        mapped.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(mapped, dtype).reshape(shape)


def looked_up(table: NDArray[Any], codes: NDArray[Any], out: NDArray[Any] | None = None) -> NDArray[Any]:
    """`table[codes]` without a long temporary, written to `out`, or else over `codes` unless those are read-only."""
    if out is None:
        out = codes if codes.flags.writeable else large_array(codes.shape, table.dtype, of=32)
    for start in range(0, len(codes), step := 2**16):
        out[start : start + step] = table.take(codes[start : start + step])
    return out


def give_back_freed_memory() -> None:
    """glibc keeps what each thread has freed, so that the process would seem to grow with every burst of work."""
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


def _available() -> int:
    sizes = [psutil.virtual_memory().total]
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            sizes.append(int(Path(limit).read_text()))
    return min(sizes)


class MemoryBudget:
    def __init__(self, total: int | None) -> None:
        self.total = total or int(0.6 * _available())
        self._held = 0
        self._changed = threading.Condition()

    def check(self, size: int, what: str) -> None:
        if size > self.total:
            detail = f"{what} needs about {size:,} bytes of memory, and this server allows {self.total:,}."
            raise TooLarge(
                "too_large_for_memory", f"{detail} Make it smaller, or raise MEMORY_BYTES.", limit=self.total
            )

    @contextmanager
    def holding(self, size: int, while_waiting: Callable[[], object] = bool) -> Iterator[None]:
        """Waits until `size` fits beside the others. Small work never waits."""
        size = min(size, self.total) if size > min(NEGLIGIBLE, self.total // 16) else 0
        while not self._take(size):
            while_waiting()
        try:
            yield
        finally:
            with self._changed:
                self._held -= size
                self._changed.notify_all()

    def _take(self, size: int) -> bool:
        with self._changed:
            fits = self._changed.wait_for(lambda: self._held + size <= self.total, timeout=0.25)
            self._held += size * fits
            return fits
