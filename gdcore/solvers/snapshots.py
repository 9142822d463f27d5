"""Which epochs keep their weights: up to 100, evenly spread, however long the run turns out to be."""

from gdcore.kernels.types import Floats

MOST = 100
MOST_WEIGHTS = 2**23  # in all, so that a very large model keeps fewer epochs


def stride(epochs_run: int, weights: int) -> int:
    """Every so-manyth epoch of a run is kept, and the last. It only ever doubles, so none is needed back."""
    most = min(MOST, max(3, MOST_WEIGHTS // weights))
    if epochs_run <= most:
        return 1
    return 1 << (-(-epochs_run // (most - 1)) - 1).bit_length()


class Snapshots:
    def __init__(self, first_epoch: int) -> None:
        self.first_epoch = first_epoch
        self.stride = 1
        self._kept: dict[int, Floats] = {}
        self._last: dict[int, Floats] = {}

    def add(self, epoch: int, weights: Floats) -> None:
        if (every := stride(epoch - self.first_epoch + 1, weights.size)) != self.stride:
            self.stride = every
            self._kept = {kept: held for kept, held in self._kept.items() if self._is_kept(kept)}
        if (epoch - self.first_epoch) % every == 0:
            self._kept[epoch] = weights
        self._last = {epoch: weights}

    def _is_kept(self, epoch: int) -> bool:
        return (epoch - self.first_epoch) % self.stride == 0

    def take(self) -> dict[int, Floats]:
        """Those kept since the last call, and the latest."""
        taken, self._kept, self._last = self._kept | self._last, {}, {}
        return taken
