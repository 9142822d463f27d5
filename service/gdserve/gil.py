"""Many short calls into NumPy starve the other threads: each takes the GIL back before a waiting one has woken."""

import time
from collections.abc import Iterable, Iterator

TURN_SECONDS = 0.005


class Turns:
    def __init__(self) -> None:
        self._due = time.monotonic() + TURN_SECONDS

    def make_way(self) -> None:
        if (now := time.monotonic()) >= self._due:
            time.sleep(5e-5)
            self._due = now + TURN_SECONDS

    def between[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            self.make_way()
            yield item
