"""What a column is, where the caller has not said: useless, an identifier, the id of a group of rows, or a code."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from gdcore.errors import Notice, quoted
from gdcore.kernels.types import Floats
from gdcore.matrix.design import are_counts
from gdcore.tables.levels import as_category
from gdcore.tables.table import Column
from gdcore.terms.term import TrainingRows
from gdcore.terms.text import advice_on_words

_OWNERS = "account|case|client|customer|employee|loan|member|order|passenger|patient|person|record|row|student|user"
_IDENTIFIER_NAME = re.compile(
    rf"(?i:^(id|uid|uuid|key|index|idx|no\.?|nr\.?|#|row[ ._]?(names?|num(ber)?)?|unnamed: ?\d+|__index_level_\d+__"
    rf"|({_OWNERS}|item)id)$|[ ._-]id$|^id[ ._-])|[a-z]I[dD]$"
)
_NUMBERED = r"[ ._-]?(id|no\.?|nr\.?|nbr|num|number|key)"
_OWNER_NAME = re.compile(rf"(?i)^(({_OWNERS}|subject|participant|household)({_NUMBERED})?|id|uid|uuid)$")
_THINGS = (
    "store|shop|outlet|branch|site|school|department|dept|district|region|county|product|item|sku|category|station"
)
_CODE_NAME = re.compile(
    rf"(?i:^({_THINGS})({_NUMBERED})?$|^({_OWNERS}){_NUMBERED}$"
    r"|(^|[ ._-])(id|zip|zipcode|postcode|postal|fips|sku)$|(^|(?<!of)[ ._-])code$)|[a-z](I[dD]|Code|Zip)$"
)
_QUANTITY = re.compile(r"(?![\da-fA-F]+$)(?=.{1,24}$)\W{0,2}\d.*")
FEWEST_COUNTED = 30  # rows; in fewer, 1, 2, 3 and so on is as likely the x of an example
FEWEST_GROUPS = 20


class Outcome:
    """The target of some rows as numbers whose means can be compared: itself, or whether a row is in a class."""

    def __init__(self, targets: Floats, classes: int, rows: TrainingRows, counts: Callable[[], Floats]) -> None:
        """`counts` gives how many observations each row is."""
        self.classes, self.rows, self._targets, self._counts = classes, rows, targets, counts

    @cached_property
    def weights(self) -> Floats:
        return self._counts()

    @cached_property
    def lines(self) -> Floats:
        lines = self._targets[None]
        if self.classes > 2:
            commonest = np.argsort(-np.bincount(self._targets.astype(np.intp), self.weights), kind="stable")[:5]
            lines = (lines == commonest[:, None]).astype(float)
        return np.asarray(lines - np.average(lines, axis=1, weights=self.weights)[:, None])

    @cached_property
    def ranked(self) -> Outcome:
        """Which a few extreme targets cannot sway."""
        if self.classes:
            return self
        places = np.unique(self._targets, return_inverse=True)[1]
        counts = np.bincount(places, self.weights)
        return Outcome((counts.cumsum() - counts / 2)[places], 0, self.rows, lambda: self.weights)

    @cached_property
    def total_square(self) -> float:
        return float((self.lines**2 @ self.weights).sum())

    def by_level(self, category: Column) -> tuple[Floats, Floats, np.typing.NDArray[np.intp]]:
        """The rows and the mean outcome of each level in use, and its code. Empty cells come first."""
        codes = self.rows.of(category) + 1
        counts = np.bincount(codes, self.weights)
        in_use = np.flatnonzero(counts)
        sums = np.array([np.bincount(codes, line * self.weights)[in_use] for line in self.lines])
        return np.asarray(counts[in_use]), sums / counts[in_use], in_use - 1

    def unexplained(self, counts: Floats, means: Floats) -> float:
        """The variance within levels, as a share of the whole."""
        rows, within = counts.sum(), self.total_square - float((means**2 @ counts).sum())
        return float(max(within, 0) / max(rows - len(counts), 1) / (self.total_square / (rows - 1) or np.inf))


def _left_out(column: Column, code: str, why: str, advice: str = "") -> Notice:
    advice = advice or advice_on_words(column) or "To use it, name it in features"
    message = f"{quoted(column.name)} was left out: {why}. {advice}."
    return Notice(code=code, message=message, column=column.name)


def _is_whole(column: Column) -> bool:
    return column.type == "number" and not (column.values[:16] % 1 > 0).any() and not (column.values % 1 > 0).any()


def counter_notice(column: Column) -> Notice | None:
    """For a column that holds each number from 0 or 1 on once, in any order."""
    values, rows = column.values, len(column.values)
    if rows < FEWEST_COUNTED or not _is_whole(column) or values.min() not in (0, 1) or np.ptp(values) != rows - 1:
        return None
    return _left_out(column, "identifier", "it numbers the rows") if len(np.unique(values)) == rows else None


def group_notice(column: Column, columns: Sequence[Column], outcome: Outcome, time: Column | None) -> Notice | None:
    """For an id within which the target hardly varies: a model would learn it by heart, and held-out rows not tell."""
    if column is time or not (column.type == "category" or _is_whole(column)):
        return None
    is_owner = bool(_OWNER_NAME.search(column.name))
    if len((category := as_category(column)).levels) < FEWEST_GROUPS:
        return None
    counts, means, codes = outcome.by_level(category)
    rows, has_many_empty = counts.sum(), codes[0] < 0 and counts[0] > 0.1 * counts.sum()
    if len(counts) < FEWEST_GROUPS or rows - len(counts) < max(10, rows / 10) or has_many_empty:
        return None
    if outcome.unexplained(counts, means) > (0.75 if is_owner else 0.1 if outcome.classes else 0.005):
        return None
    if not (is_owner or _acts_as_owner(column, [other for other in columns if other is not column], outcome)):
        return None
    why = f"the target varies little within each of its {len(counts):,} values, as within one customer's records. " + (
        "The standard errors are clustered by it"
        if time
        else "Rows that share a value were kept together when rows were held out"
    )
    return _left_out(column, "group_identifier", why)


def _acts_as_owner(column: Column, others: Sequence[Column], outcome: Outcome) -> bool:
    """One owner's records repeat other cells too. The rows of a city or a store do not, however strong its effect."""
    if outcome.classes and _IDENTIFIER_NAME.search(column.name):
        return True
    if column.type != "category" and not as_code(column, outcome):
        return False
    category, rows = as_category(column), outcome.rows

    def repeats(other: Column) -> bool:
        cells = Outcome(np.nan_to_num(rows.of(other).astype(float)), 0, rows, lambda: outcome.weights)
        return cells.ranked.unexplained(*cells.ranked.by_level(category)[:2]) < 0.25

    return 2 * sum(map(repeats, others)) >= len(others)


def reason_to_leave_out(column: Column, rows: TrainingRows, fit_bias: bool) -> Notice | None:
    if column.fault and column.missing.all():
        code = "identifier" if column.fault.code == "too_much_text" else "unusable_column"
        return Notice(code=code, message=f"Left out: {column.fault.error(column.name)}", column=column.name)
    if (
        column.fault
        and column.type != "category"
        and not _numbers_rows(column, rows.of(column)[~column.take(rows.positions).missing])
    ):
        return None  # so that its fault is raised
    values = rows.of(column)
    count = len(values) if rows.weights is None or not are_counts(rows.weights) else int(rows.weights.sum())
    if column.type == "category":
        counts = np.bincount(values + 1)
        distinct = np.count_nonzero(counts[1:])
        if np.count_nonzero(counts) == 1:
            return _left_out(column, "constant_column", "it is the same in every row")
        # Weights may count rows, but a column that differs in every one of many rows is an id either way.
        is_unique = distinct >= 0.9 * len(values) and (distinct >= 20 or (count == len(values) and count >= 5))
        if is_unique or (distinct > count / 2 and distinct >= 20):
            if example := _unknown_spelling(column):
                why = f"its cells are mostly digits, but {quoted(example)} is no number, date or time that is known"
                return _left_out(column, "unknown_spelling", why, "To use it, write it as a plain number")
            return _left_out(column, "identifier", f"it has {distinct:,} different values in {len(values):,} rows")
        return None
    if np.fmin.reduce(values[:16]) < np.fmax.reduce(values[:16]) or np.fmin.reduce(values) < np.fmax.reduce(values):
        return _left_out(column, "identifier", "it numbers the rows") if _numbers_rows(column, values) else None
    if np.isnan(only := np.fmin.reduce(values)):
        return _left_out(column, "constant_column", "it is empty")
    return _left_out(column, "constant_column", "it has only one value") if fit_bias or only == 0 else None


def _unknown_spelling(column: Column) -> str | None:
    """A cell such as 5'11" or 2021-W05, where most are like it."""
    sample = column.levels[:: len(column.levels) // 100 + 1]
    like = [text for text in sample if _QUANTITY.fullmatch(text) and 3 * sum(map(str.isdigit, text)) >= len(text)]
    return like[0] if 2 * len(like) > len(sample) and not _IDENTIFIER_NAME.search(column.name) else None


def _numbers_rows(column: Column, values: Floats) -> bool:
    if column.type != "number" or not (column.unnamed or _IDENTIFIER_NAME.search(column.name)):
        return False
    return not (values % 1 > 0).any() and len(np.unique(values)) >= 0.95 * len(values)


def as_code(column: Column, outcome: Outcome) -> tuple[Column, Notice] | None:
    """Whole numbers as levels, where the name says that they are codes, or the target does."""
    if not _is_whole(column) or len((category := as_category(column)).levels) < 3:
        return None
    if _CODE_NAME.search(column.name):
        why = "its name says that it holds codes"
    elif _acts_as_code(category, outcome.ranked):
        why = "its values tell of the target one by one, and their size does not"
    else:
        return None
    message = f"{quoted(column.name)} was used as a category, since {why}. To use it as a number, name it in features."
    return category, Notice(code="codes_as_category", message=message, column=column.name)


def _acts_as_code(category: Column, outcome: Outcome) -> bool:
    """Its levels clearly predict held-out rows, and neither a trend nor a smooth curve would do as well."""
    counts, means, codes = outcome.by_level(category)
    counts, means, levels, rows = counts[codes >= 0], means[:, codes >= 0], int((codes >= 0).sum()), counts.sum()
    if levels < 4 or levels > rows / 3 or not outcome.total_square:
        return False
    means = means - np.average(means, axis=1, weights=counts)[:, None]
    between = float((means**2 @ counts).sum())
    noise = max(outcome.total_square - between, 0) / (rows - levels)
    signal = between - (levels - 1) * noise
    # The share of the signal that is left once each level's mean is shrunk as far as its noise demands.
    gain = signal**2 / (between or np.inf) / outcome.total_square
    if signal < 6 * noise * np.sqrt(2 * levels) or gain < (0.001 if levels >= 20 else 0.1):
        return False
    values = np.array([float(category.levels[code]) for code in codes[codes >= 0]])
    if values[counts.argmax()] == 0 and counts.max() > max(rows / 2, 10 * rows / levels):  # an amount, and mostly none
        return False
    trend = max(_along(axis, counts, means) for axis in (values, counts.cumsum() - counts / 2))
    pairs = 1 / (1 / counts[1:] + 1 / counts[:-1])
    roughness = (float((np.diff(means) ** 2 @ pairs).sum()) - (levels - 1) * noise) / (2 * pairs.sum())
    return bool(trend < 0.5 * signal and roughness > 0.4 * signal / rows)


def _along(axis: Floats, counts: Floats, means: Floats) -> float:
    """The sum of squares that a straight line explains."""
    axis = axis - np.average(axis, weights=counts)
    return float(((means @ (axis * counts)) ** 2).sum() / (axis**2 @ counts))
