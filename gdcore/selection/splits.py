"""Which rows are held out. Classes keep their shares, groups stay together, and time runs forwards."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gdcore.kernels.types import Floats
from gdcore.matrix.layout import Indices

Parts = tuple[Indices, Indices]  # the rows to learn from, and those held out


@dataclass(frozen=True)
class Splitter:
    targets: Floats
    classes: int
    seed: int
    groups: Any = None  # a number for each row, by which groups are also ordered
    times: Floats | None = None

    def within(self, rows: Indices) -> Splitter:
        groups, times = (None if part is None else part[rows] for part in (self.groups, self.times))
        return replace(self, targets=self.targets[rows], groups=groups, times=times)

    def _dealt(self) -> tuple[Indices, Indices, Indices]:
        """The groups at random, one class after another; the class of each of those; and the group of each row."""
        firsts = of_rows = np.arange(len(self.targets))
        if self.groups is not None:
            _, firsts, of_rows = np.unique(self.groups, return_index=True, return_inverse=True)
        order = np.random.RandomState(self.seed).permutation(len(firsts))
        classes = self.targets[firsts[order]].astype(np.int16) if self.classes else np.zeros(len(order), np.int16)
        by_class = classes.argsort(kind="stable")
        return order[by_class], classes[by_class].astype(np.intp), of_rows

    def holdout(self, fraction: float) -> Parts:
        """Except by time, every class keeps something to train on."""
        if self.times is not None:
            return _parts(self._later(1 - fraction))
        order, classes, of_rows = self._dealt()
        sizes, is_held = np.bincount(of_rows), np.zeros(len(order), bool)
        for groups in np.split(order, np.bincount(classes).cumsum()[:-1]):
            ends = sizes[groups].cumsum()
            is_held[groups[:-1][(ends - sizes[groups] / 2 < round(fraction * sizes[groups].sum()))[:-1]]] = True
        return _parts(is_held[of_rows])

    def folds(self, count: int) -> Folds:
        if self.times is not None:
            periods = sum(self._later(fold / (count + 1)).astype(np.intp) for fold in range(1, count + 1))
            return Folds(np.unique(periods, return_inverse=True)[1] - 1, forwards=True)
        order, _, of_rows = self._dealt()
        assigned = np.empty(len(order), np.intp)
        assigned[order] = np.arange(len(order)) % count
        return Folds(assigned[of_rows])

    def _later(self, share: float) -> Any:
        """Than about that share of the rows. Rows of one moment stay together."""
        assert self.times is not None
        moments, counts = np.unique(self.times, return_counts=True)
        last = np.argmin(abs(counts.cumsum()[: max(1, len(counts) - 1)] - share * len(self.times)))
        return self.times > moments[last]


@dataclass(frozen=True)
class Folds:
    assigned: Indices  # the fold in which each row is held out; −1 for none
    forwards: bool = False  # each learns only from the rows of those before

    def __len__(self) -> int:
        return int(self.assigned.max()) + 1

    def __getitem__(self, fold: int) -> Parts:
        if fold >= len(self):
            raise IndexError(fold)
        kept = self.assigned < fold if self.forwards else self.assigned != fold
        return np.flatnonzero(kept), np.flatnonzero(self.assigned == fold)

    @classmethod
    def single(cls, parts: Parts) -> Folds:
        assigned = np.full(sum(map(len, parts)), -1)
        assigned[parts[1]] = 0
        return cls(assigned)


def _parts(is_held: Any) -> Parts:
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)
