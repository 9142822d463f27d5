"""The variables that `formula=auto` chooses its terms from."""

from collections.abc import Iterable, Iterator

import numpy as np

from gdcore.formulas.syntax import Node, call, column
from gdcore.terms import Category, Number, Term
from gdcore.terms.term import Columns

FEWEST_EMPTY = 10  # cells, for their emptiness to get a weight
_PERIODS = {"hour": 1, "weekday": 7, "month": 365}  # in days


def is_column(variable: Node) -> bool:
    return variable.kind == "column" or variable.calls("factor")


def variables_of(terms: Iterable[Term], columns: Columns) -> Iterator[Node]:
    """`terms` are those of a linear model. Beside their columns come emptiness, and the parts of dates that recur."""
    for term in terms:
        cell = column(term.name)
        if isinstance(term, Category):
            yield call("factor", cell) if term.from_numbers else cell
        elif isinstance(term, Number):
            yield cell
            empty, values = columns[term.name].missing, columns[term.name].values
            if np.count_nonzero(empty) >= FEWEST_EMPTY:
                yield call("is.na", cell)
            if term.type == "date" and not empty.all():
                days = np.ptp(values[~empty])
                yield from (call(part, cell) for part, period in _PERIODS.items() if days > 1.5 * period)
