"""Timing, and the lines of a Markdown table."""

import math
import os
import statistics
import threading
import time
from contextlib import suppress

import psutil

SEED = int(os.environ.get("BENCH_SEED", "0"))


def best(work, seconds=1.5, at_least=3):
    """The least time of several calls, and the last result. The pause lets a peer's idle threads stop spinning."""
    time.sleep(0.15)
    times, deadline = [], time.perf_counter() + seconds
    while len(times) < at_least or time.perf_counter() < deadline:
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
        if sum(times) > 8:
            break
    return min(times), result


def in_turns(*works, rounds=4):
    """The least time of each. They take turns, since a shared machine's speed drifts by the second."""
    least, deadline = [math.inf] * len(works), time.perf_counter() + 8
    for _ in range(rounds):
        least = [min(before, best(work, 0.2, 1)[0]) for before, work in zip(least, works, strict=True)]
        if time.perf_counter() > deadline:
            break
    return least


def median(work, repeats):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return statistics.median(times), result


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{float(f'{seconds * 1e3:.3g}'):g} ms"


def heading(*names):
    print(f"\n| {' | '.join(names)} |\n|{' --- |' * len(names)}", flush=True)


def line(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def comparisons():
    heading("Work", "gdserve", "Peer", "Ratio", "Goal")


def goal(wanted, is_met):
    return f"{wanted}" if is_met else f"{wanted}: **short**"


def compare(work, ours, peer, theirs, wanted, show=duration, higher_is_better=False):
    ratio = ours / theirs if higher_is_better else theirs / ours
    line(work, show(ours), f"{peer}: {show(theirs)}", f"{ratio:.2f}×", goal(f"{wanted:g}×", ratio >= wanted))
    return ratio


def geometric_mean(work, ratios, wanted):
    mean = math.prod(ratios) ** (1 / len(ratios))
    line(work, "", "", f"{mean:.2f}×", goal(f"{wanted:g}×", mean >= wanted))


def megabytes(size):
    return f"{size / 1e6:,.0f} MB"


class PeakMemory:
    """Of a process while the block runs: all that is resident, and the anonymous part, which cannot be paged out."""

    def __init__(self, pid):
        self._process, self.resident, self.anonymous = psutil.Process(pid), 0, 0

    def __enter__(self):
        self._done = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def _watch(self):
        with suppress(psutil.Error):
            while not self._done.wait(0.02):
                memory = self._process.memory_info()
                self.resident = max(self.resident, memory.rss)
                self.anonymous = max(self.anonymous, memory.rss - memory.shared)

    def __exit__(self, *_):
        self._done.set()
