"""A term is the one thing that knows how columns become weights. A new kind is one subclass of `Term`."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, SerializeAsAny

from gdcore.errors import Notice, counted, quoted
from gdcore.kernels.types import Floats
from gdcore.matrix.layout import Indices, Span
from gdcore.tables.table import Column, ColumnType
from gdcore.terms.expressions import Expression

Columns = Mapping[str, Column]
KINDS: dict[str, type[Term]] = {}


class TrainingRows(NamedTuple):
    """The rows of a column from which a term may learn."""

    positions: Indices | None = None  # None for all
    weights: Floats | None = None  # of those rows
    pools: bool = False  # whether rare levels share a weight

    def of(self, column: Column) -> Any:
        return column.values if self.positions is None else column.values[self.positions]


class Entries(NamedTuple):
    """A term's part of the sparse block, where all rows have equally many entries: a line for each row."""

    slots: NDArray[Any]  # counted within the term
    values: Floats | None = None  # None where all are 1

    def matrix(self, size: int) -> Any:
        from scipy import sparse

        values = np.ones(self.slots.size) if self.values is None else self.values.ravel()
        starts = (
            np.arange(len(self.slots) + 1, dtype=np.int32 if self.slots.size < 2**31 else np.int64)
            * self.slots.shape[1]
        )
        return sparse.csr_array((values, self.slots.ravel(), starts), (len(self.slots), size))


class Axis(NamedTuple):
    """Where a term is drawn along one of its variables."""

    name: str
    type: ColumnType
    values: list[Any]  # as shown
    points: NDArray[Any]  # as `values` of the variable would give them


class Term(BaseModel, frozen=True):
    """Its fields hold what it learnt, and are stored with the model."""

    kind: str  # under which it is stored, so it never changes
    name: str
    label: str | None = None  # how a formula writes it, where that differs

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        if not (kind := cls.model_fields["kind"]).is_required():
            KINDS[kind.default] = cls

    @classmethod
    def suits(cls, _column: Column, /) -> bool:
        """Whether a column becomes this term by default. Among kinds that suit it, the last one defined wins."""
        return False

    @classmethod
    def learn(cls, column: Column, rows: TrainingRows, /) -> Self:
        raise NotImplementedError

    def but(self, **changes: Any) -> Self:
        return type(self)(**{name: getattr(self, name) for name in type(self).model_fields} | changes)

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def variables(self) -> Sequence[Term]:
        """The numbers and categories that it is a function of."""
        return [self]

    @property
    def inputs(self) -> Sequence[Input]:
        """Through which it reads its columns."""
        return [one for variable in self.variables for one in variable.inputs]

    def values(self, columns: Columns, /) -> NDArray[Any]:
        """Of a variable: its number or its code in each row."""
        raise NotImplementedError

    def axis(self, values: NDArray[Any], /) -> Axis:
        """Of a variable, given its values in some training rows."""
        raise NotImplementedError

    @property
    def span(self) -> Span:
        """How many slots it has, in which block, and under what penalty."""
        raise NotImplementedError

    @property
    def weight_names(self) -> Sequence[str | None]:
        """For each slot. None keeps it out of a model's `weights`."""
        raise NotImplementedError

    @property
    def named_slots(self) -> Sequence[int] | Indices:
        return [slot for slot, name in enumerate(self.weight_names) if name is not None]

    @property
    def fills(self) -> Sequence[float]:
        """For each dense slot: what stands in where `encode` gives NaN."""
        return [float("nan")] * self.span.size

    @property
    def needs_ridge(self) -> bool:
        """Whether most of its weights have only a few rows each, and no prior."""
        return False

    @property
    def entry_count(self) -> int | None:
        """Of each row in the sparse block. None where it varies."""
        return 1

    def encode(self, columns: Columns, /) -> Any:
        """All rows. For the dense block, an array; for the sparse one, `Entries` or a SciPy matrix in CSR form."""
        return self.encode_values([variable.values(columns) for variable in self.variables])

    def encode_values(self, values: Sequence[Any], /) -> Any:
        """The same from the values of its variables."""
        raise NotImplementedError

    def sparse_matrix(self, columns: Columns) -> Any:
        encoded = self.encode(columns)
        return encoded.matrix(self.span.size) if isinstance(encoded, Entries) else encoded

    def without_baseline(self) -> Self:
        """As it is named under a penalty, where its first level has a weight too."""
        return self

    def extended(self, _columns: Columns, /) -> tuple[Self, slice]:
        """With slots for the new levels of further rows, and where those were put in."""
        return self, slice(0, 0)

    def expression(self, weights: Floats, /) -> Expression:
        """Its part of the score. `weights` has a line for each slot and a column for each output."""
        raise NotImplementedError


class Input(Term, frozen=True):
    """A term on one column, which also says how that column is read. Other terms are built on these."""

    @property
    def inputs(self) -> Sequence[Input]:
        return [self]

    @property
    def read_as(self) -> ColumnType:
        raise NotImplementedError

    @property
    def known_texts(self) -> frozenset[str] | None:
        """The levels, of a column that is read as text."""
        return None

    def training_notices(self, _column: Column, _fit_bias: bool, /) -> list[Notice]:
        return []

    def notices(self, _column: Column, /) -> list[Notice]:
        """About the cells of further rows."""
        return []

    def describe(self, weights: list[Any], /) -> dict[str, Any]:
        """Its entry in a model's `columns`, given the weights of its slots."""
        raise NotImplementedError

    @property
    def tick_labels(self) -> list[str]:
        """On a plot's axis, levels lie at 0, 1, 2 and so on. Numbers have no labels, and lie at their values."""
        return []

    def positions(self, column: Column, /) -> Floats:
        """Where the cells lie on that axis."""
        raise NotImplementedError

    def column_at(self, positions: Floats, /) -> Column:
        raise NotImplementedError

    def _filled_notices(self, column: Column, stand_in: str) -> list[Notice]:
        count = int(np.count_nonzero(column.missing))
        return [_filled_notice(self.name, count, stand_in)] if count else []


@lru_cache(maxsize=1024)  # a caller with empty cells meets the same ones in request after request
def _filled_notice(name: str, count: int, stand_in: str) -> Notice:
    message = f"{quoted(name)} has {counted(count, 'empty cell')}. Empty cells get {stand_in}."
    return Notice(code="missing_filled", message=message, column=name, columns=[name])


def default_term(column: Column, rows: TrainingRows) -> Term:
    return next(kind for kind in reversed(KINDS.values()) if kind.suits(column)).learn(column, rows)


def _of_its_kind(stored: Any) -> Any:
    return KINDS[stored["kind"]].model_validate(stored) if isinstance(stored, dict) else stored


AnyTerm = Annotated[SerializeAsAny[Term], BeforeValidator(_of_its_kind)]
