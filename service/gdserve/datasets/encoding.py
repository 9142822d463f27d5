"""How a table's columns become a design matrix. One encoding, stored with the model, serves training and scoring."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from gdcore.design import Indices, Layout
from gdcore.kernels.types import Codes, Floats
from gdcore.options import Label
from gdcore.parallel import in_order
from gdserve.datasets.levels import as_category, find_level, places_of, recoded
from gdserve.datasets.table import Column
from gdserve.memory import large_array
from gdserve.reading import Expected
from gdserve.schemas.options import MissingPolicy
from gdserve.schemas.reading import ColumnType, Reading

_STRETCH_CELLS = 2**17


class NumberFeature(BaseModel, frozen=True):
    name: str
    type: Literal["number", "date"]
    fill: float
    plausible: tuple[float, float] | None = None  # a value outside is more likely a change of unit than a new extreme

    @property
    def read_as(self) -> ColumnType:
        return self.type


class CategoryFeature(BaseModel, frozen=True):
    """Its codes: the levels, one for the pooled levels if any, one for empty cells if training had any, and unseen."""

    name: str
    type: Literal["category"] = "category"
    read_as: ColumnType
    levels: list[str]
    pooled: list[str]
    has_missing: bool

    @property
    def unseen_code(self) -> int:
        return len(self.levels) + bool(self.pooled) + self.has_missing

    @property
    def missing_code(self) -> int:
        return self.unseen_code - self.has_missing

    @cached_property
    def _places(self) -> dict[str, int]:
        return dict.fromkeys(places_of(self.pooled), len(self.levels)) | places_of(self.levels)

    def code_of(self, level: str) -> int:
        return find_level(level, self._places, self.unseen_code)

    def codes(self, column: Column) -> Codes:
        column = as_category(column)
        return recoded(column.values, list(map(self.code_of, column.levels)), self.missing_code)


Feature = NumberFeature | CategoryFeature


class Encoding(BaseModel, frozen=True):
    features: list[Feature]
    target: str
    target_type: ColumnType
    classes: list[Label] | None
    missing: MissingPolicy
    file_columns: list[str]
    reading: Reading

    @cached_property
    def layout(self) -> Layout:
        levels = [feature.unseen_code if feature.type == "category" else 0 for feature in self.features]
        return Layout([feature.name for feature in self.features], levels)

    @cached_property
    def weight_slots(self) -> dict[str, int]:
        """The slot of each weight that has a name, in the order of the columns."""
        return dict(self.named_slots())

    def named_slots(self) -> list[tuple[str, int]]:
        numbers, categories, named = iter(range(self.layout.bias)), iter(self.layout.categories), []
        for feature in self.features:
            if feature.type == "category":
                levels = enumerate(feature.levels[1:], next(categories).start + 1)
                named += [(f"{feature.name}={level}", slot) for slot, level in levels]
            else:
                named.append((feature.name, next(numbers)))
        return named

    @cached_property
    def expected(self) -> Expected:
        types = {feature.name: feature.read_as for feature in self.features}
        texts = (feature for feature in self.features if feature.type == "category" and feature.read_as == "category")
        levels = {feature.name: frozenset((*feature.levels, *feature.pooled)) for feature in texts}
        return Expected(types, self.file_columns, self.reading, self.target, levels)

    @cached_property
    def expected_with_target(self) -> Expected:
        classes = {self.target: frozenset(map(str, self.classes or ()))} if self.target_type == "category" else {}
        types = self.expected.types | {self.target: self.target_type}
        return replace(self.expected, types=types, levels=self.expected.levels | classes)

    @cached_property
    def _fills(self) -> Floats:
        return np.array([feature.fill for feature in self.features if feature.type != "category"])

    def encode(self, columns: Sequence[Column], count: int, rows: Indices | None = None) -> tuple[Floats, Codes]:
        """`columns` match the features. Takes `rows` of them, or all `count`."""
        layout, count = self.layout, count if rows is None else len(rows)
        numbers = large_array((count, layout.bias), np.float64)
        sources = [columns[position].values for position in layout.number_columns]
        size = max(256, _STRETCH_CELLS // (layout.bias + 1))

        def fill_stretch(start: int) -> None:
            taken: Any = slice(start, start + size) if rows is None else rows[start : start + size]
            by_column = np.array([values[taken] for values in sources])
            np.copyto(by_column, self._fills[:, None], where=np.isnan(by_column))
            numbers[start : start + size] = by_column.T

        if sources and count:
            list(in_order(fill_stretch, range(0, count, size)))
        codes = large_array((count, len(layout.categories)), np.int32)
        for place, position in enumerate(layout.category_columns):
            feature = self.features[position]
            assert feature.type == "category"
            codes[:, place] = feature.codes(columns[position])[slice(None) if rows is None else rows]
        return numbers, codes
