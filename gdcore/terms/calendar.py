"""The parts of a date as arithmetic on its days since 1970, which every export can do."""

from collections.abc import Callable

from gdcore.terms.expressions import Call, Cell, apply

_DAYS_BEFORE_1970 = 719_468  # from the first of March in the year 0, so that a leap day ends its year
_ROUNDING = 1e-7  # hours. Days in a float64 can fall just short of a whole hour.


def _hours(days: Cell) -> Call:
    return apply("floor", days * 24 + _ROUNDING) + 24 * _DAYS_BEFORE_1970


def _quarter_days(days: Cell) -> Call:
    """With the leap days put back that centuries skip, so that every year has 1,461 of them."""
    quarters = _hours(days) // 24 * 4 + 3
    return quarters + (quarters // 146_097 * 3 + 3) // 4 * 4


PARTS: dict[str, Callable[[Cell], Call]] = {
    "hour": lambda days: _hours(days) % 24,
    "weekday": lambda days: (_hours(days) // 24 + 2) % 7 + 1,  # Monday is 1
    "month": lambda days: (_quarter_days(days) % 1461 // 4 * 5 + 308) // 153 % 12 + 1,
    "year": lambda days: (_quarter_days(days) + 237) // 1461,
}
