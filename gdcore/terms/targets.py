"""From a column of values to a family, its classes, and the numbers that the loss takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdcore import limits
from gdcore.errors import RowError, TrainingError, listed, quoted
from gdcore.kernels.types import Floats
from gdcore.matrix.layout import Indices
from gdcore.objective.family import Family
from gdcore.objective.links import Link
from gdcore.options import Label, Options
from gdcore.tables.levels import BOOLEAN_LEVELS, code_table
from gdcore.tables.markers import is_missing_marker
from gdcore.tables.table import Column

_SET_FAMILY = "Set family to logistic, linear or poisson."


@dataclass(frozen=True)
class Values:
    """A target as it came: numbers, or positions in `labels`, which are sorted and all in use. NaN is missing."""

    name: str
    numbers: Floats
    labels: Sequence[Label] | None = None

    @classmethod
    def of_column(cls, column: Column) -> Values:
        if column.type != "category":
            return cls(column.name, column.values)
        for level in filter(is_missing_marker, column.levels):
            message = (
                f"The target {quoted(column.name)} holds {quoted(level)}, which may be a class or a missing value. "
                f"If it is missing, empty its cells or upload with missing_values={level}. If it is a class, rename it."
            )
            raise TrainingError("ambiguous_class", message, column.name)
        is_boolean = set(column.levels) <= set(BOOLEAN_LEVELS)
        labels = [level == "true" for level in column.levels] if is_boolean else column.levels
        return cls(column.name, np.where(column.missing, np.nan, column.values), labels)

    @classmethod
    def of_array(cls, name: str, y: NDArray[Any]) -> Values:
        if y.dtype.kind in "iuf":
            return cls(name, y.astype(float, copy=False))
        present = np.array([not _is_absent(value) for value in y]) if y.dtype == object else np.ones(len(y), bool)
        values, numbers = y[present], np.full(len(y), np.nan)
        if y.dtype == object and all(isinstance(value, Real | np.bool_) for value in values):
            values = np.array(values.tolist())
        elif y.dtype == object and not all(isinstance(value, str) for value in values):
            raise TrainingError("missing_target", f"{name} mixes text with other values.", name)
        if values.dtype.kind in "iuf":
            numbers[present] = values
            return cls(name, numbers)
        labels, numbers[present] = np.unique(values, return_inverse=True)
        return cls(name, numbers, labels.tolist())

    def take(self, rows: Indices | None) -> Values:
        """Of rows that all have a value."""
        numbers = self.numbers if rows is None else self.numbers[rows]
        if self.labels is None:
            return Values(self.name, numbers)
        in_use = np.bincount(codes := numbers.astype(np.intp), minlength=len(self.labels)) > 0
        labels = [self.labels[code] for code in np.flatnonzero(in_use).tolist()]
        return Values(self.name, code_table(in_use.cumsum() - 1)[codes].astype(float), labels)


def _is_absent(value: Any) -> bool:
    """None, NaN, or pandas' NA, which is neither equal nor unequal to itself."""
    return value is None or str(value == value) != "True"


@dataclass(frozen=True)
class Target:
    family: Family
    classes: list[Label] | None
    numbers: Floats  # a class is its position in `classes`


def _plain(number: float) -> Label:
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _distinct(numbers: Floats, most: int) -> Floats | None:
    """The sorted values, unless there are more than `most`. A sample usually spares the sort of all rows."""
    found = np.unique(numbers[:: max(1, len(numbers) // 1000)])
    if len(found) <= min(most, 4) and sum(np.count_nonzero(numbers == value) for value in found) == len(numbers):
        return found
    if len(found) <= most:
        found = np.unique(numbers)
    return found if len(found) <= most else None


def _labelled(values: Values) -> Values:
    if values.labels is not None:
        return values
    found = _distinct(values.numbers, limits.CLASSES)
    if found is None or (len(found) > 2 and (found % 1).any() and len(found) > len(values.numbers) / 5):
        message = f"{quoted(values.name)} holds measurements or over {limits.CLASSES:,} classes. Use family=linear."
        raise TrainingError("too_many_classes", message, values.name)
    in_place = (found == np.arange(len(found))).all()
    positions = values.numbers if in_place else found.searchsorted(values.numbers).astype(float)
    return Values(values.name, positions, [_plain(value) for value in found.tolist()])


def _key(label: Label) -> object:
    text = str(label).strip().casefold()
    try:
        return float(text) if text.strip("+-.0123456789e") == "" else text
    except ValueError:
        return text


def class_position(label: Label, classes: Sequence[Label], role: str) -> int:
    """Forgives the label's type and case, where only one class fits."""
    exact = [place for place, known in enumerate(classes) if str(known) == str(label)]
    near = exact or [place for place, known in enumerate(classes) if _key(known) == _key(label) or known == label]
    if len(near) != 1:
        raise TrainingError("unknown_class", f"{role} {quoted(label)} is not among the classes: {listed(classes)}.")
    return near[0]


def _auto_family(values: Values) -> str:
    found = None if values.labels is not None else _distinct(values.numbers, 20)
    if values.labels is not None or (found is not None and len(found) <= 2):
        return "logistic"
    if found is None or (found % 1).any() or len(values.numbers) < 5 * len(found):
        return "linear"
    if doubt := _as_codes(found) or _as_marked_codes(found, values.numbers):
        raise TrainingError("ambiguous_family", f"{quoted(values.name)} holds {doubt}", values.name)
    return "linear"


def _are_codes(found: Floats) -> bool:
    """Whether sorted whole numbers count up from 0 or 1, and skip fewer than they use."""
    return len(found) > 1 and found[0] in (0, 1) and found[-1] - found[0] + 1 < 2 * len(found)


def _as_codes(found: Floats) -> str | None:
    if not _are_codes(found):
        return None
    held = _numbers_text(found) if (np.diff(found) > 1).any() else f"{found[0]:g} to {found[-1]:g}"
    return f"the whole numbers {held}, which may be classes, ratings or counts. {_SET_FAMILY}"


def _as_marked_codes(found: Floats, numbers: Floats) -> str | None:
    """Codes, and in fewer rows up to three numbers apart from them, as surveys write an unknown answer."""
    runs = (found[(found >= 0) & (found <= last)] for last in found[::-1])
    codes = next(filter(_are_codes, runs), found[:0])
    marks = np.setdiff1d(found, codes)
    if not len(codes) or len(marks) > 3 or np.isin(numbers, marks).mean() >= 0.5:
        return None
    return (
        f"{_numbers_text(codes)}, and also {_numbers_text(marks)}, which may stand for a missing value. If so, empty "
        f"those cells, or upload with missing_values={_plain(float(marks[0]))}. Otherwise: {_SET_FAMILY}"
    )


def _numbers_text(numbers: Floats) -> str:
    return ", ".join(str(_plain(number)) for number in numbers.tolist())


def _family(values: Values, options: Options, has_weights: bool) -> Family:
    if options.family == "auto":
        name = "linear" if options.scale else "logistic" if options.proportions else _auto_family(values)
        options = options.but(family=name)
    elif options.family == "logistic" and options.proportions is None:
        options = options.but(proportions=_are_proportions(values, has_weights))
    return options.loss.family


def _are_proportions(values: Values, has_weights: bool) -> bool:
    """Without trials, a few values such as 0, 0.5 and 1 are classes."""
    numbers = values.numbers
    if values.labels is not None or numbers.min() < 0 or numbers.max() > 1:
        return False
    return _distinct(numbers, 2 if has_weights else max(2, min(20, len(numbers) // 5))) is None


def learn_target(values: Values, options: Options, has_weights: bool) -> Target:
    _check_size(values)
    family = _family(values, options, has_weights)
    if not family.link.classifies:
        target = known_target(values, family, None)
        if target.numbers.min() == target.numbers.max():
            message = f"{quoted(values.name)} is {target.numbers[0]:g} in every row, so there is nothing to learn."
            raise TrainingError("constant_target", message, values.name)
        return target
    values = _labelled(values)
    classes = list(values.labels or ())
    _check_classes(values, classes, family, options)
    if options.positive_class is not None and class_position(options.positive_class, classes, "positive_class") == 0:
        return Target(family, classes[::-1], 1 - values.numbers)
    return Target(family, classes, values.numbers)


def _check_classes(values: Values, classes: list[Label], family: Family, options: Options) -> None:
    name, count = quoted(values.name), len(classes)
    if count < 2:
        message = f"{name} has only one class, {quoted(classes[0])}. Training needs rows of two or more."
        raise TrainingError("one_class", message, values.name)
    if count > limits.CLASSES or count > max(20, len(values.numbers) / 2):
        message = f"{name} has {count:,} classes in {len(values.numbers):,} rows. The limit is {limits.CLASSES:,}"
        raise TrainingError("too_many_classes", f"{message}, and half the rows. Is it the right column?", values.name)
    if count > 2 and not family.several_classes:
        message = f"The family {family.name} is for two classes, and {name} has {count}. Use family=logistic."
        raise TrainingError("too_many_classes", message, values.name)
    if count > 2 and options.positive_class is not None:
        raise TrainingError("conflicting_options", f"positive_class is for two classes, and {name} has {count}.")


def known_target(values: Values, family: Family, classes: list[Label] | None) -> Target:
    """The target of further rows, for a model whose family and classes stand."""
    _check_size(values)
    if classes is not None:
        values = _labelled(values)
        places = [class_position(label, classes, f"In {quoted(values.name)},") for label in values.labels or ()]
        return Target(family, classes, np.array(places, float)[values.numbers.astype(np.intp)])
    numbers = values.numbers
    if values.labels is not None:
        if not all(isinstance(label, bool) for label in values.labels):
            held = listed(values.labels, 5)
            message = f"The family {family.name} predicts a number, and {quoted(values.name)} holds {held}."
            raise TrainingError("target_out_of_range", f"{message} For classes, use family=logistic.", values.name)
        numbers = np.array(values.labels, float)[numbers.astype(np.intp)]
    least, most, needed = family.targets
    if numbers.min() < least or numbers.max() > most:
        found = numbers.min() if numbers.min() < least else numbers.max()
        message = f"The family {family.name} needs {needed}, and {quoted(values.name)} holds {found:g}."
        raise TrainingError("target_out_of_range", message, values.name)
    return Target(family, None, numbers)


def on_scale(target: Target, name: str, scale: Link | None) -> Target:
    """As the left side of a formula such as `log(y) ~ x` asks."""
    if not scale or target.family.link.name != "identity":
        return target
    logarithm, least = (np.log, 0) if scale.name == "log" else (np.log1p, -1)
    if (is_invalid := target.numbers <= least).any():
        row = int(is_invalid.argmax())
        cause = f"is out of range for {quoted(f'{scale.name}({name})')}: {quoted(name)} is {target.numbers[row]:g}."
        raise RowError("target_out_of_range", row + 1, cause, name)
    return Target(target.family, None, logarithm(target.numbers))


def _check_size(values: Values) -> None:
    largest = max(-values.numbers.min(), values.numbers.max())
    if not largest <= limits.MAGNITUDE or 0 < largest < 1 / limits.MAGNITUDE:
        message = f"{quoted(values.name)} holds {largest:g}, which is not a number of a size from 1e-100 to 1e100."
        raise TrainingError("target_out_of_range", message, values.name)


def class_weights(
    options: Options, classes: list[Label], targets: Floats, row_weights: Floats | None
) -> dict[str, float]:
    """`class_weight` as a weight for every class."""
    factors = np.ones(len(classes))
    if options.class_weight == "balanced":
        totals = np.bincount(targets.astype(np.intp), row_weights, len(classes))
        np.divide(totals.mean(), totals, out=factors, where=totals > 0)
    elif options.class_weight:
        for label, factor in options.class_weight.items():
            factors[class_position(label, classes, "class_weight's")] = factor
    return dict(zip(map(str, classes), factors.tolist(), strict=True))


def check_row_weights(row_weights: Floats, name: str) -> None:
    bad = ~((row_weights >= 0) & (row_weights <= limits.MAGNITUDE))
    if bad.any():
        row = int(bad.argmax())
        found = "is empty" if np.isnan(row_weights[row]) else f"holds {row_weights[row]:g}"
        raise TrainingError("invalid_weight", f"{quoted(name)} {found} in row {row + 1}. A weight is 0 or more.", name)
    if not row_weights.max(initial=0) >= 1 / limits.MAGNITUDE:
        raise TrainingError("invalid_weight", f"{quoted(name)} gives no row any weight: all are zero.", name)
