"""Which pairs of variables `formula=auto` tries, and in which order."""

import itertools
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from gdcore.formulas.syntax import Node, call
from gdcore.selection.additive.backfitting import Backfit
from gdcore.selection.additive.screening import Screen
from gdcore.terms.building import Builder
from gdcore.terms.smooth import are_rare

FEWEST_PAIRS, MOST_PAIRS, PAIRS_A_ROUND, MOST_FAILURES = 6, 30, 10, 20
PAIR_ROWS = 6_000_000  # pairs times rows: a pair takes 48 bytes a row
MOST_CURVES_BY_LEVEL, ROWS_A_CURVE = 2_500, 5
MOST_OUTPUTS = 20
NEGLIGIBLE = 1e-4
RARE_EVIDENCE = 6.0


class Pairs:
    def __init__(self, values: dict[Node, Any], builder: Builder, deadline: float) -> None:
        """`values` are those of each variable in the sample."""
        self._variables, self._builder, self._deadline = list(values), builder, deadline
        self._screen = Screen(list(values.values()))
        self._most = int(np.clip(PAIR_ROWS // builder.row_count, FEWEST_PAIRS, MOST_PAIRS))
        variables = builder.variables
        levels = [variables.variable(node).span.size * variables.is_category(node) for node in values]
        self._usual, self._rare = list[tuple[int, int]](), list[tuple[int, int]]()
        for pair in itertools.combinations(range(len(values)), 2):
            sizes = [levels[at] for at in pair]
            if all(sizes) or max(sizes) <= min(MOST_CURVES_BY_LEVEL, builder.row_count // ROWS_A_CURVE):
                (self._rare if are_rare(sizes, builder.row_count) else self._usual).append(pair)

    def _term(self, pair: tuple[int, int]) -> Node:
        """The finer axis goes first, which keeps the bands narrow."""
        return call("s", *(self._variables[at] for at in sorted(pair, key=lambda at: -self._screen.sizes[at])))

    def _can_go_on(self, fit: Backfit) -> bool:
        return (
            time.monotonic() < self._deadline and fit.scores.shape[1] <= MOST_OUTPUTS and fit.unexplained > NEGLIGIBLE
        )

    def promising(self, fit: Backfit) -> Iterator[Node]:
        """Ranked anew after each round of additions to `fit`. It ends once many in a row were turned down."""
        untried, singles = self._usual, len(fit.parts)
        for goal in (*range(PAIRS_A_ROUND, self._most, PAIRS_A_ROUND), self._most):
            untried, failures = self._screen.ranked(untried, fit.residuals), 0
            while (added := len(fit.parts) - singles) < goal:
                if not untried or failures == MOST_FAILURES or not self._can_go_on(fit):
                    return
                yield self._term(untried.pop(0))
                failures = 0 if len(fit.parts) - singles > added else failures + 1

    def rare_levels(self, fit: Backfit) -> list[Node]:
        """The best few or none. Rare levels take most of what their pairs could show, so one that does suffices."""
        nodes = list(map(self._term, self._screen.ranked(self._rare, fit.residuals)[: 4 * PAIRS_A_ROUND]))
        found = {
            node: fit.try_term(self._builder.standalone(node))[1].evidence for node in nodes if self._can_go_on(fit)
        }
        best = sorted(found, key=lambda node: -round(found[node], 1))[:PAIRS_A_ROUND]
        return best if best and found[best[0]] > RARE_EVIDENCE else []
