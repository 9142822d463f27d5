"""Work on blocks in threads, with a way for the caller to interrupt it."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property
from itertools import islice, pairwise
from typing import Any

import numpy as np
from threadpoolctl import OpenBLASController, ThreadpoolController

TASK_ITEMS = 7  # at most. Each task costs two switches between threads.

_listeners: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("listeners", default=())


def check_interrupts() -> None:
    """Called between kernels, many times a second."""
    for listener in _listeners.get():
        listener()


@contextmanager
def on_interrupt_check(listener: Callable[[], None]) -> Iterator[None]:
    """Calls `listener` on this thread while it trains. It may raise, to stop the training."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


@cache
def core_count() -> int:
    """Within the process's affinity and its container's quota."""
    import joblib  # slow to import

    return int(joblib.cpu_count())


def thread_count() -> int:
    return int(os.environ.get("GDCORE_THREADS") or core_count())


@cache
def pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), thread_name_prefix="gdcore")


if hasattr(os, "register_at_fork"):  # a child has none of the threads
    os.register_at_fork(after_in_child=pool.cache_clear)


def in_order[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], a_task: int = TASK_ITEMS
) -> Iterator[Result]:
    """Results in the order of `items`, so that their sum has the same bits at any number of threads."""
    if len(items) > 1:
        return _from_threads(function, items, a_task)
    check_interrupts()
    return map(function, items)


def _from_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], a_task: int
) -> Iterator[Result]:
    """Few tasks are queued at a time, so that jobs take turns and results do not pile up."""
    threads = thread_count()
    count = min(len(items), threads * math.ceil(len(items) / (threads * a_task)))
    bounds = pairwise(len(items) * task // count for task in range(count + 1))
    work = (map(function, items[start:stop]) for start, stop in bounds)
    own = next(work) if count <= threads else ()  # in a short pass, waking one thread less counts
    tasks = (pool().submit(list, task) for task in work)
    pending = deque(islice(tasks, 2 * threads))
    check_interrupts()
    yield from own
    while pending:
        while not (pending[0].done() or wait([pending[0]], timeout=0.1).done):
            check_interrupts()
        pending.extend(islice(tasks, 1))
        check_interrupts()
        yield from pending.popleft().result()


class _SerialBlas:
    """BLAS on one thread while anyone trains: its own threads would change the bits, and spin when idle."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._before: list[tuple[Any, int]] = []

    @cached_property
    def _libraries(self) -> Any:
        return ThreadpoolController().select(user_api="blas").lib_controllers

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = [(library, count) for library in self._libraries if (count := library.num_threads) > 1]
                _set_threads([(library, 1) for library, _ in self._before])
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                _set_threads(self._before)


def _set_threads(counts: list[tuple[Any, int]]) -> None:
    """threadpoolctl heeds only the thread that set a limit, and the last fit to end may be on any."""
    for library, count in counts:
        library.set_num_threads(count)
        OpenBLASController.clear_controlling_thread()


_serial_blas = _SerialBlas()


@contextmanager
def computing() -> Iterator[None]:
    """The setting for all training. Overflow is no surprise here: it is looked for in the results."""
    with _serial_blas, np.errstate(over="ignore", invalid="ignore"):
        yield
