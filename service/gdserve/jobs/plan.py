"""From a request to a study. Submission does this to refuse what it can, and each run does it again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gdcore import limits, rules
from gdcore.design import Design
from gdcore.options import TEXTBOOK, Options
from gdcore.state import State
from gdcore.study import Progress, Study
from gdserve.datasets.catalog import Loaded
from gdserve.datasets.encoding import Encoding
from gdserve.datasets.source import TableSource
from gdserve.datasets.table import Table
from gdserve.errors import Invalid
from gdserve.memory import LARGEST_IN_MEMORY
from gdserve.models.registry import Stored
from gdserve.schemas.options import Hyperparameters, JobOptions

_DATA_OPTIONS = [name for name in Hyperparameters.model_fields if name not in Options.model_fields]
SMALL_WORK = 5e8  # cells read, about a second's worth


@dataclass(frozen=True)
class Parent:
    encoding: Encoding
    state: State


def continued(request: JobOptions, parent: Stored, table: Table) -> JobOptions:
    """The request of a warm start, with all that it takes over from its model."""
    before = parent.model.hyperparameters
    for name in ("target", "features", "exclude", "categorical"):
        if getattr(request, name) not in (None, getattr(before, name)):
            raise Invalid("conflicting_options", f"A warm start keeps the model's columns. Leave {name} out.")
    inherited = {name: getattr(before, name) for name in ("target", "features", "exclude", "categorical", "missing")}
    inherited["weight_column"] = before.weight_column if before.weight_column in table.names else None
    core = rules.continued(Options(**request.given()), parent.state, table.rows)
    if request.validation_dataset_id:
        core = core.but(validation_fraction=request.validation_fraction)
    own = request.model_dump(exclude_unset=True, exclude={"dataset_id", *Options.model_fields})
    return JobOptions(**inherited | own | core.given() | {"warm_start": parent.model.id})


class Plan:
    def __init__(
        self,
        request: JobOptions,
        data: Loaded,
        validation: Loaded | None,
        parent: Parent | None,
        progress: Progress | None = None,
        spread: Callable[[Design], Design] | None = None,
    ) -> None:
        self.request, self._rows = request, data.table.rows + (validation.table.rows if validation else 0)
        self.source = TableSource(data, request, validation, parent.encoding if parent else None)
        self._options = Options(**request.given()).but(family=self.source.target.family)
        self.study = Study(self.source, self._options, parent.state if parent else None, progress, spread)

    def check(self) -> None:
        self.study.check()
        self.source.check(self.study.encoder)

    def hyperparameters(self) -> dict[str, Any]:
        """As far as they are resolved by now."""
        state = None if self.study.searching else self.study.progress.training
        options = (
            state.options if state else self._options if self._options.search else rules.with_defaults(self._options)
        )
        data = {name: getattr(self.request, name) for name in _DATA_OPTIONS}
        return options.model_dump() | data | {"target": self.source.roles.target.name}

    @property
    def _outputs(self) -> int:
        classes = len(self.source.target.classes or ())
        return classes if classes > 2 else 1

    def memory(self) -> int:
        """Bytes, generously: the design matrix, a few values a row, and the solver's matrices and vectors."""
        layout, copies = self.study.encoder.layout, 2 if self._options.search else 1
        design = min(8 * self._rows * len(layout.names), 2 * LARGEST_IN_MEMORY) * copies
        by_row = self._rows * (40 + 16 * (self._outputs > 1)) + min(self._rows, 2**17) * 32 * self._outputs
        side = min(layout.width * self._outputs, limits.DECOMPOSED_WEIGHTS)
        return design + by_row + 8 * (10 * side**2 + 150 * layout.width * self._outputs)

    def is_small(self) -> bool:
        options, work = self._options, 0.0
        an_epoch = 10_000 + self._rows * (len(self.study.encoder.layout.names) + 8) * self._outputs
        for combination in options.combinations():
            trial = options.trial(combination)
            usual = 300 if trial.implied_method in TEXTBOOK else 20
            work += an_epoch * (usual if trial.epochs == "auto" or usual == 20 else trial.epochs)
        return work * ((options.folds or 5) if options.search else 1) <= SMALL_WORK
