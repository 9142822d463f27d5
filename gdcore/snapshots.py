"""Which epochs keep their weights: up to 100, evenly spread, however long the run turns out to be."""

from gdcore.kernels.types import Floats

MOST = 100


def stride(epochs_run: int) -> int:
    """Every so-manyth epoch of a run is kept, and the last. It only ever doubles, so none is needed back."""
    if epochs_run <= MOST:
        return 1
    return 1 << (-(-epochs_run // (MOST - 1)) - 1).bit_length()


class Snapshots:
    def __init__(self) -> None:
        self._kept: dict[int, Floats] = {}
        self._last: dict[int, Floats] = {}
        self._count = 0

    def add(self, epoch: int, weights: Floats) -> None:
        every = stride(self._count + 1)
        if every > stride(self._count):
            self._kept = dict(list(self._kept.items())[::2])
        if self._count % every == 0:
            self._kept[epoch] = weights
        self._last, self._count = {epoch: weights}, self._count + 1

    def all(self) -> dict[int, Floats]:
        return self._kept | self._last
