"""A category: a weight for each level but the first."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from gdcore.errors import Notice, TrainingError, counted, listed, quoted, suggestion
from gdcore.kernels.types import Codes, Floats
from gdcore.matrix.design import are_counts
from gdcore.matrix.layout import Span
from gdcore.options import Label
from gdcore.tables.levels import any_case_words, as_category, code_table, find_level, in_natural_order, places_of
from gdcore.tables.table import NO_LEVEL, Column, ColumnType
from gdcore.tables.text import level_text
from gdcore.terms.expressions import Expression, Lookup, apply
from gdcore.terms.term import Axis, Columns, Entries, Input, TrainingRows
from gdcore.terms.text import advice_on_words

RARE_ROWS = 5  # a level with fewer rows than this, and less than RARE_SHARE of them, is pooled
RARE_SHARE = 0.01
DRAWN_LEVELS = 31  # the commonest


class Category(Input, frozen=True):
    """Its codes: the levels, one for the pooled levels if any, one for empty cells if training had any, and unseen."""

    kind: str = "category"
    levels: list[str]
    pooled: list[str]
    has_missing: bool
    from_numbers: bool
    has_baseline: bool = True
    strength: float | None = None  # of the prior that shrinks its levels

    @classmethod
    def suits(cls, column: Column) -> bool:
        return column.type == "category"

    @classmethod
    def learn(cls, column: Column, rows: TrainingRows) -> Self:
        counts = np.bincount(rows.of(column) + 1, rows.weights, len(column.levels) + 1)
        # Of weights that are not counts, the lightest is one row, so that their unit does not matter.
        counts = counts / (1 if rows.weights is None or are_counts(rows.weights) else rows.weights.min())
        rare = (counts[1:] > 0) & (counts[1:] < min(RARE_ROWS, RARE_SHARE * counts.sum()) - 1e-9)
        rare &= rows.pools and np.count_nonzero(rare) > 1
        levels, pooled = (
            in_natural_order([column.levels[code] for code in np.flatnonzero(chosen).tolist()])
            for chosen in ((counts[1:] > 0) & ~rare, rare)
        )
        has_missing = bool(counts[0])
        return cls(
            name=column.name, levels=levels, pooled=pooled, has_missing=has_missing, from_numbers=column.from_numbers
        )

    @property
    def read_as(self) -> ColumnType:
        return "number" if self.from_numbers else "category"

    @property
    def known_texts(self) -> frozenset[str] | None:
        # Through a generator, so that other threads run meanwhile.
        return None if self.from_numbers else frozenset(text for part in (self.levels, self.pooled) for text in part)

    @cached_property
    def unseen_code(self) -> int:
        return len(self.levels) + bool(self.pooled) + self.has_missing

    @property
    def missing_code(self) -> int:
        return self.unseen_code - self.has_missing

    @cached_property
    def any_case(self) -> tuple[str, ...]:
        return any_case_words(self.levels + self.pooled)

    @cached_property
    def _places(self) -> dict[str, int]:
        places = places_of(self.levels + self.pooled, self.any_case)
        if self.from_numbers:  # a stored model may name a float32 by all its digits
            places = {level_text(float(text)): place for text, place in places.items() if len(text) > 9} | places
        return places

    def code_of(self, level: str) -> int:
        place = find_level(level, self._places, self.any_case, -1)
        return self.unseen_code if place < 0 else min(place, len(self.levels))

    def codes(self, column: Column) -> Codes:
        column = as_category(column)
        return np.asarray(code_table(list(map(self.code_of, column.levels)), self.missing_code)[column.values])

    @property
    def span(self) -> Span:
        prior = None if self.strength is None else np.full((self.unseen_code + 1, 1), self.strength)
        return Span(self.title, self.unseen_code + 1, "levels", [0] * self.has_baseline, prior=prior)

    @property
    def slot_names(self) -> Sequence[str | None]:
        """Also of the pooled levels and the empty cells, whose weights a model's `columns` otherwise show."""
        named: list[str | None] = [f"{self.name}={label}" for label in self.tick_labels]
        return [None] * self.has_baseline + named[self.has_baseline :] + [None]

    @property
    def weight_names(self) -> Sequence[str | None]:
        return [*self.slot_names[: len(self.levels)], *[None] * (self.unseen_code + 1 - len(self.levels))]

    def column(self, columns: Columns) -> Column:
        return columns[self.name]

    def values(self, columns: Columns) -> Codes:
        return self.codes(self.column(columns))

    def encode_values(self, values: Sequence[Any]) -> Entries:
        return Entries(values[0][:, None])

    def axis(self, values: Codes) -> Axis:
        counts = np.bincount(values, minlength=self.unseen_code)[: self.unseen_code]
        codes, labels = np.sort(np.argsort(-counts, kind="stable")[:DRAWN_LEVELS]), self.tick_labels
        return Axis(self.name, "category", [labels[code] for code in codes.tolist()], codes)

    def without_baseline(self) -> Self:
        return self.but(has_baseline=False)

    def with_baseline(self, level: Label | None) -> Self:
        if level is None:
            return self
        labels, text = (
            self.tick_labels[: len(self.levels)],
            str(level) if isinstance(level, str | bool) else level_text(level),
        )
        if (code := labels.index(text) if text in labels else self.code_of(text)) >= len(labels):
            message = f"baselines names {quoted(text)} for {quoted(self.name)}, whose levels are {listed(labels)}."
            raise TrainingError("unknown_level", message + suggestion(text, labels), self.name)
        return self.but(levels=[self.levels[code], *self.levels[:code], *self.levels[code + 1 :]])

    def extended(self, columns: Columns) -> tuple[Self, slice]:
        column = as_category(self.column(columns))
        in_use = (column.levels[code] for code in np.unique(column.values[column.values >= 0]).tolist())
        # Where the pooled levels or the empty cells are the baseline, no level can go before them.
        new = [level for level in in_use if self.code_of(level) == self.unseen_code] if self.levels else []
        put_in = slice(len(self.levels), len(self.levels) + len(new))
        return self.but(levels=[*self.levels, *in_natural_order(new)]) if new else self, put_in

    def expression(self, weights: Floats) -> Expression:
        return Lookup(self, weights)

    def describe(self, weights: list[Any]) -> dict[str, Any]:
        return {
            "name": self.name,
            "type": "category",
            "baseline": self.levels[0] if self.levels and self.has_baseline else None,
            "pooled": dict.fromkeys(self.pooled, weights[len(self.levels)]),
            "missing_weight": weights[self.missing_code],
            "unseen_weight": weights[self.unseen_code],
        }

    @property
    def tick_labels(self) -> list[str]:
        return [*self.levels, *["(rare)"] * bool(self.pooled), *["(empty)"] * self.has_missing]

    def positions(self, column: Column) -> Floats:
        return self.codes(column).astype(float)

    def column_at(self, positions: Floats) -> Column:
        levels = (*self.levels, *self.pooled[:1])
        return Column(self.name, "category", code_table(range(len(levels)))[positions.round().astype(int)], levels)

    def _empty_cell_notices(self, column: Column) -> list[Notice]:
        stand_in = "a level of their own" if self.has_missing else "the column's average effect"
        return self._filled_notices(column, stand_in)

    def training_notices(self, column: Column, fit_bias: bool) -> list[Notice]:
        notices = self._empty_cell_notices(column)
        if not fit_bias:
            message = (
                f"The first level of {quoted(self.name)} has no weight, and there is no bias, so its rows get no "
                "constant. Unless that is meant, leave fit_bias true."
            )
            notices.append(Notice(code="baseline_fixed", message=message, column=self.name))
        if self.pooled:
            advice = advice_on_words(column) or "To keep them apart, name the column in features"
            message = (
                f"{len(self.pooled):,} very rare levels of {quoted(self.name)} share one weight: "
                f"{listed(self.pooled, 5)}. {advice}."
            )
            notices.append(Notice(code="levels_pooled", message=message, column=self.name))
        return notices

    def notices(self, column: Column) -> list[Notice]:
        is_known = column.type == "category" and all(level in self._places for level in column.levels)
        if is_known and NO_LEVEL not in column.values:
            return []
        return self._empty_cell_notices(column) + self.unseen_notices(column)

    def unseen_notices(self, column: Column) -> list[Notice]:
        notices, column = list[Notice](), as_category(column)
        is_unseen = np.fromiter((self.code_of(level) == self.unseen_code for level in column.levels), bool)
        if not is_unseen.any():
            return notices
        counts = np.bincount(column.values + 1, minlength=len(column.levels) + 1)[1:] * is_unseen
        if counts.any():
            message = (
                f"{quoted(self.name)} has {counted(int(counts.sum()), 'row')} with a level new to the model: "
                f"{listed([column.levels[code] for code in np.flatnonzero(counts)], 5)}. "
                "These get the column's average effect."
            )
            notices.append(Notice(code="unseen_level", message=message, column=self.name))
        return notices


def cell_number(categories: Sequence[Category]) -> Expression:
    """A row's place in the grid of these categories' codes."""
    parts, stride = [], 1
    for category in reversed(categories):
        parts.append(category.expression(np.arange(category.unseen_code + 1.0)[:, None] * stride))
        stride *= category.unseen_code + 1
    return apply("+", *parts)
