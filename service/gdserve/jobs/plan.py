"""From a request to a model selection. Submission makes one to learn the terms and refuse what it can."""

import weakref
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from gdcore import limits
from gdcore.errors import Notice, grouped
from gdcore.matrix.design import Design
from gdcore.options import TEXTBOOK, Options
from gdcore.selection.additive.pairs import MOST_PAIRS
from gdcore.selection.rows import FOLDS
from gdcore.selection.selection import Checkpoint, ModelSelection
from gdcore.solvers.state import State
from gdcore.solvers.warm_start import continued_options
from gdcore.tables.table import Table
from gdcore.tables.words import word_count
from gdcore.terms.source import Known, Source
from gdcore.terms.text import Text
from gdserve.datasets.catalog import Loaded
from gdserve.datasets.encoding import Encoding
from gdserve.datasets.source import encoding_of, known_source, new_source
from gdserve.errors import Invalid
from gdserve.memory import LARGEST_IN_MEMORY, NEGLIGIBLE
from gdserve.models.registry import Stored
from gdserve.schemas.options import Hyperparameters, JobOptions

_DATA_OPTIONS = [name for name in Hyperparameters.model_fields if name not in Options.model_fields]
_OF_THE_TERMS = "target", "features", "exclude", "categorical", "exposure_column", "offset_column", "baselines"
GATE_SHARE = 0.2
BYTES_A_WORD = 60  # of a text: its entries in the design, and in the copies for folds
CHOICE_WORK = 50  # plain fits, for choosing terms or following a path
SMALL_WORK = 5e8  # cells read, about a second's worth


def continued(request: JobOptions, parent: Stored, table: Table) -> JobOptions:
    """The request of a warm start, with all that it takes over from its model."""
    before = parent.model.hyperparameters
    for name in _OF_THE_TERMS:
        if getattr(request, name) not in (None, getattr(before, name)):
            raise Invalid("conflicting_options", f"A warm start keeps the model's columns. Leave {name} out.")
    inherited = {name: getattr(before, name) for name in (*_OF_THE_TERMS, "missing")}
    optional = ("weight_column", "group_column", "time_column")
    inherited |= {name: getattr(before, name) for name in optional if getattr(before, name) in table.names}
    core = continued_options(Options(**request.given()), parent.state, table.rows)
    if request.validation_dataset_id:
        core = core.but(validation_fraction=request.validation_fraction)
    own = request.model_dump(exclude_unset=True, exclude={"dataset_id", *Options.model_fields})
    return JobOptions(**inherited | own | core.given() | {"warm_start": parent.model.id})


def gated(request: JobOptions) -> JobOptions:
    """With validation rows, where the name is to move only to a better model."""
    if request.promote == "always":
        return request
    if request.name is None:
        raise Invalid("conflicting_options", "promote decides whether a name moves. Give name too.", option="promote")
    has_rows = request.validation_fraction or request.validation_dataset_id
    return request if has_rows else request.but(validation_fraction=GATE_SHARE)


class Plan:
    def __init__(
        self,
        request: JobOptions,
        data: Loaded,
        validation: Loaded | None,
        encoding: Encoding | None = None,
        parent: State | None = None,
        checkpoint: Checkpoint | None = None,
        distribute: Callable[[Design], Design] | None = None,
    ) -> None:
        """`encoding` is that of the model that a warm start goes on from, or else the one that submission learnt."""
        self.request, self.data, self.validation = request, data, validation
        self._rows = data.table.rows + (validation.table.rows if validation else 0)
        # By a weak reference, since a cycle would keep the tables in memory until a collection.
        held_out = partial(Plan._validation_source, weakref.proxy(self)) if validation else None
        if parent and encoding:
            self.source = known_source(data.table, request, encoding, held_out)
        else:
            self.source = new_source(data, request, held_out)
        self._options = self.source.resolved(Options(**request.given()))
        if not parent and any(column.values.ndim == 2 for column in self.source.roles.features):
            # Standardized, a column with one entry would be as free of the ridge as the commonest.
            self._options = Options(**{"standardize": False} | self._options.given())
        encoder = encoding.encoder if encoding else None
        self.selection = ModelSelection(self.source, self._options, parent, checkpoint, encoder, distribute)
        self._encoder = encoder or self.selection.encoder
        self._encoding = encoding or encoding_of(data, request, self.source, self._encoder)

    @property
    def encoding(self) -> Encoding:
        """With the selection's terms, which may change at its first step."""
        if self._encoder is not self.selection.encoder:
            self._encoder, self._encoding = self.selection.encoder, self._encoding.of(self.selection.encoder)
        return self._encoding

    def _validation_source(self, _known: Known) -> Source:
        assert self.validation
        table, weight = self.validation.table, self.source.roles.weight
        weight_column = weight.name if weight and weight.name in table.names else None
        options = self.request.but(weight_column=weight_column, group_column=None, time_column=None)
        try:
            return known_source(table, self.source.resolved(options), self.encoding)
        except Invalid as problem:
            raise Invalid(problem.code, f"In the validation dataset: {problem.detail}", **problem.members) from None

    def notices(self) -> list[Notice]:
        return grouped([*self.data.dataset.notices, *self.source.notices(self.selection.encoder)])

    def hyperparameters(self) -> dict[str, Any]:
        """As far as they are resolved by now."""
        options, roles = self.selection.options, self.source.roles
        parts = {"target": roles.target, "weight_column": roles.weight, "group_column": self.source.group}
        data = {name: getattr(self.request, name) for name in _DATA_OPTIONS}
        if options.formula not in (None, self.request.formula):  # the chosen formula takes their place
            data |= {"features": None, "categorical": None}
        return options.model_dump() | data | {name: column.name for name, column in parts.items() if column}

    def memory(self) -> int:
        """Bytes, generously: the design matrix, a few values a row, and the solver's matrices and vectors."""
        layout, copies = (
            self.selection.encoder.layout,
            2 if self._options.search or self._options.folds or self.source.group else 1,
        )
        design = min(self._rows * self._bytes_a_row(), 2 * LARGEST_IN_MEMORY) * copies
        by_row = self._rows * (40 + 16 * (self.source.outputs > 1)) + min(self._rows, 2**17) * 32 * self.source.outputs
        side = min(layout.width * self.source.outputs, limits.DECOMPOSED_WEIGHTS)
        return (
            design + by_row + BYTES_A_WORD * self._words + 8 * (10 * side**2 + 150 * layout.width * self.source.outputs)
        )

    @cached_property
    def _words(self) -> int:
        """In the cells of the columns that are read as text, or that `formula=auto` may read so."""
        names, formula = (
            {one.name for one in self.selection.encoder.terms if isinstance(one, Text)},
            self.source.roles.formula,
        )
        names.update(self.source.text_columns if formula and formula.is_auto else ())
        count = sum(word_count(column) for column in self.source.roles.columns if column.name in names)
        return count * self._rows // self.data.table.rows

    def _bytes_a_row(self) -> int:
        """Of the design. `formula=auto` may give each column a curve, and add its pairs."""
        terms, formula = self.selection.encoder.terms, self.source.roles.formula
        cells = sum(term.span.size if term.span.kind == "dense" else 1.5 * (term.entry_count or 50) for term in terms)
        return int(8 * cells) + (24 * len(terms) + 48 * MOST_PAIRS if formula and formula.is_auto else 0)

    def is_small(self) -> bool:
        return self._work <= SMALL_WORK

    def is_tiny(self) -> bool:
        return self._work <= SMALL_WORK / 20 and self.memory() <= NEGLIGIBLE

    @cached_property
    def _work(self) -> float:
        options, work = self._options, 0.0
        an_epoch = 10_000 + self._rows * (len(self.selection.encoder.layout.spans) + 8) * self.source.outputs
        an_epoch += 2 * self._words * self.source.outputs
        for combination in options.combinations():
            trial = options.trial(combination)
            usual = 300 if trial.implied_method in TEXTBOOK else 20
            work += an_epoch * (usual if trial.epochs == "auto" or usual == 20 else trial.epochs)
        work *= CHOICE_WORK if self.source.chooses or options.l1 == "auto" else 1
        return work * (options.folds or (FOLDS if options.search else 1))
