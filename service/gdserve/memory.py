"""Keeps work within the memory that the process may use."""

import math
import mmap
import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import DTypeLike, NDArray

import gdcore.memory
from gdserve.errors import TooLarge, Unavailable

LARGEST_IN_MEMORY = 256 * 2**20
NEGLIGIBLE = 16 * 2**20
BYTES_A_ROW = 24  # of the temporaries of a pass over one column
BYTES_A_TEXT = 128  # beside its characters


class NoRoom(Unavailable):
    def __init__(self) -> None:
        super().__init__("memory_busy", "Other work holds the memory that this needs. Try again.")


def _available() -> int:
    sizes = [psutil.virtual_memory().total]
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            sizes.append(int(Path(limit).read_text()))
    return min(sizes)


class MemoryBudget:
    def __init__(self, total: int | None) -> None:
        self.total = total or int(0.6 * _available())
        self.negligible = min(NEGLIGIBLE, self.total // 16)
        self.held, self.lock = 0, threading.Lock()
        self.waiting = 0  # requests, for which jobs make way
        self.on_release: Callable[[], object] = bool  # of much of it

    def check(self, size: int, what: str) -> None:
        if size > self.total:
            detail = f"{what} needs about {size:,} bytes of memory, and this server allows {self.total:,}."
            raise TooLarge(
                "too_large_for_memory", f"{detail} Make it smaller, or raise MEMORY_BYTES.", limit=self.total
            )


class Reservation:
    """One piece of work's part of the budget. It never waits: who runs the work decides how to."""

    def __init__(self, budget: MemoryBudget, is_urgent: bool = False) -> None:
        self.budget, self.needs, self.arrays, self._held = budget, dict[str, int](), 0, 0
        self._is_urgent = is_urgent

    @property
    def needed(self) -> int:
        return sum(self.needs.values())

    def take(self, size: int) -> bool:
        """So much in all, if that fits beside the others. Small work always does."""
        budget, more = self.budget, min(size, self.budget.total) - self._held
        if more <= 0 or size <= budget.negligible:
            return True
        # An ordinary request then finds room beside any job, and need not interrupt it.
        room = budget.total * 9 // 8 if self._is_urgent else budget.total * (not budget.waiting)
        with budget.lock:
            if fits := budget.held + more <= room:
                budget.held, self._held = budget.held + more, self._held + more
            return fits

    def release(self) -> None:
        with self.budget.lock:
            self.budget.held, self._held, freed = self.budget.held - self._held, 0, self._held
        if freed > self.budget.total // 8:
            self.budget.on_release()

    def run[Result](self, work: Callable[[], Result]) -> Result:
        """`work` says what it needs as it learns that, by `reserve`."""
        self.needs, self.arrays, token = {}, 0, _current.set(self)
        try:
            return work()
        finally:
            _current.reset(token)


_current: ContextVar[Reservation | None] = ContextVar("reservation", default=None)


def reserve(**needs: int) -> None:
    """Bytes, by what they are for. Raises `NoRoom` where others hold them for now."""
    if reservation := _current.get():
        reservation.needs |= needs
        reservation.budget.check(needed := reservation.needed, "This request")
        if not reservation.take(needed + reservation.arrays):
            raise NoRoom


gdcore.memory.listeners.append(reserve)


def part_of_budget(share: float, most: int) -> int:
    return min(most, int(share * reservation.budget.total)) if (reservation := _current.get()) else most


def _fits_in_memory(size: int) -> bool:
    if not (reservation := _current.get()):
        return True
    arrays = reservation.arrays + size
    if fits := arrays <= reservation.budget.total // 4 and reservation.take(reservation.needed + arrays):
        reservation.arrays = arrays
    return fits


def large_array(shape: tuple[int, ...], dtype: DTypeLike, of: int = 1) -> NDArray[Any]:
    """One of `of` such arrays. If they are large together, it is a scratch file that the system pages in and out."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < 2**20 or (size * of <= LARGEST_IN_MEMORY and _fits_in_memory(size)):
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
