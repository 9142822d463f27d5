"""Whether columns give the target away: several as a sum, or one by any function that keeps order."""

from collections.abc import Iterator

import numpy as np

from gdcore.errors import Notice, listed, quoted
from gdcore.kernels.types import Floats
from gdcore.matrix.blocks import entries
from gdcore.matrix.design import Design
from gdcore.objective.objective import Objective

SAMPLE_ROWS = 2_000
FEWEST_ROWS = 20
MOST_SUMMED = 200  # columns


def leak_notices(design: Design) -> list[Notice]:
    if design.rows < FEWEST_ROWS:
        return []
    message = (
        "{} alone gives the target away. If it is made from the target, or will not be known at the time of "
        "prediction, exclude it: the held-out figures are then too good."
    )
    names = list(_leaks(design.sample(SAMPLE_ROWS)))[:5]
    return [Notice(code="target_leak", message=message.format(quoted(name)), column=name) for name in names]


def exact_fit_notice(columns: list[str]) -> Notice:
    message = (
        f"The target follows exactly from {listed(columns)}. If these will not be known at the time of "
        "prediction, exclude them."
    )
    return Notice(code="exact_fit", message=message, column=columns[0] if len(columns) == 1 else None)


def sum_notices(objective: Objective) -> list[Notice]:
    """Behind a link, the fit itself cannot show that the target is a sum of some columns."""
    design, layout = objective.design, objective.design.layout
    if design.classes or objective.family.link.name == "identity" or layout.bias > min(MOST_SUMMED, design.rows / 5):
        return []
    rows = design.sample(SAMPLE_ROWS).whole
    x, y = rows.numbers - rows.numbers.mean(axis=0, dtype=float), objective.loss.in_own_units(rows.targets)
    x, y = x / (np.linalg.norm(x, axis=0) + 1e-300), y - y.mean()
    shares = np.linalg.lstsq(x, y)[0]
    if not np.linalg.norm(x @ shares - y) < 1e-6 * np.linalg.norm(y):
        return []
    return [exact_fit_notice(layout.names_by_size(np.pad(abs(shares), (0, layout.width - layout.bias)), 1e-6))]


def _leaks(rows: Design) -> Iterator[str]:
    layout, y = rows.layout, rows.whole.targets
    if y.min() == y.max():
        return
    for slot, x in enumerate(rows.whole.numbers.T):
        if _follows(x, y, bool(rows.classes)):
            yield layout.names[layout.owners[slot]]
    numbers, slots, _ = entries(rows.whole)
    for span, own in layout.levels.items():
        chosen = (slots >= own.start) & (slots <= own.stop)
        if _determines(slots[chosen], y[numbers[chosen]], bool(rows.classes)):
            yield layout.spans[span].name


def _follows(x: Floats, y: Floats, of_classes: bool) -> bool:
    if x.min() == x.max():
        return False
    in_order = y[np.lexsort((y, x))]
    if of_classes:  # each class has a stretch of x to itself, but for a slip or two
        changes, classes = np.count_nonzero(np.diff(in_order)), len(np.unique(y))
        return bool(changes < classes + len(y) // 200 and classes < len(y) / 5 and _purity(x, y) > 0.99)
    correlation = np.corrcoef(x, y)[0, 1]
    keeps_order = (np.diff(in_order) >= 0).all() or (np.diff(y[np.lexsort((-y, x))]) <= 0).all()
    return bool(correlation**2 > 0.999 or (keeps_order and correlation**2 > 0.5))


def _purity(x: Floats, y: Floats) -> float:
    """How far the commonest class of each value of x goes from the commonest of all towards getting every row right."""
    values, classes = np.unique(x, return_inverse=True)[1], np.unique(y, return_inverse=True)[1]
    counts = np.zeros((values.max() + 1, classes.max() + 1))
    np.add.at(counts, (values, classes), 1)
    return float(1 - (len(y) - counts.max(axis=1).sum()) / (len(y) - counts.sum(axis=0).max()))


def _determines(levels: np.typing.NDArray[np.intp], y: Floats, of_classes: bool) -> bool:
    _, levels, counts = np.unique(levels, return_inverse=True, return_counts=True)
    if not 1 < len(counts) <= len(y) / 5:
        return False
    if of_classes:
        return _purity(levels.astype(float), y) > 0.99
    means = (np.bincount(levels, y) / counts)[levels]
    return _follows(means, y, False) and len(counts) > 2
