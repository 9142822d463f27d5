"""`gdcore.fit`: a table in, weights out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gdcore.errors import Notice, TrainingError, grouped
from gdcore.inference.summary import Inference, summarize
from gdcore.inputs import ArrayInput, FrameInput, is_frame
from gdcore.kernels.types import Block, Floats
from gdcore.matrix.threads import computing
from gdcore.model import LinearModel
from gdcore.objective.intervals import intervals
from gdcore.objective.metrics import Metrics
from gdcore.options import Label, MissingPolicy, Options, TableOptions
from gdcore.selection.cross_validation import Candidate
from gdcore.selection.selection import ModelSelection
from gdcore.solvers.snapshots import Snapshots
from gdcore.solvers.state import State
from gdcore.solvers.warm_start import continued_options
from gdcore.tables.table import Table
from gdcore.terms.drift import Distribution, drift
from gdcore.terms.roles import Roles
from gdcore.terms.source import Known, Source, refuse_empty_cells

_OF_COLUMNS = [name for name in TableOptions.model_fields if name not in Options.model_fields]
_BY_SLOT = ("standard_errors", "p_values", "margins")


@dataclass(repr=False, eq=False)
class Fit:
    weights: Floats  # (weights,), or (weights, classes) for more than two classes
    bias: Any
    classes: list[Label] | None
    metrics: Metrics
    history: list[dict[str, Any]]  # `epoch` and the metrics of each
    options: Options  # as resolved
    stop_reason: str
    trials: list[Candidate]
    _model: LinearModel
    _input: ArrayInput | FrameInput
    _missing: MissingPolicy
    _state: State
    _snapshots: dict[int, Floats]
    _notices: list[Notice]
    _selection: ModelSelection | None  # with the training rows, for what is computed on first use

    def __repr__(self) -> str:
        return f"Fit({self.options.family}, {self.metrics}, notices={[notice.code for notice in self.notices]})"

    def __getstate__(self) -> dict[str, Any]:
        return {
            "_judged": self._judged,
            "_summary": self._summary,
            "terms": self.terms,
            "_distributions": self._distributions,
            **vars(self),
            "_selection": None,
        }

    @cached_property
    def _judged(self) -> tuple[dict[str, Any] | None, list[Notice]]:
        assert self._selection
        with computing():
            return _judged(self._selection)

    @property
    def held_out(self) -> dict[str, Any] | None:
        """As in a model's JSON. Its first use, or that of `notices`, reads the training arrays again."""
        return self._judged[0]

    @property
    def notices(self) -> list[Notice]:
        return grouped([*self._notices, *self._judged[1]])

    def _judged_state(self) -> State:
        assert self._judged  # which measures the curvature and the errors
        return self._state

    @property
    def weight_names(self) -> list[str]:
        return list(self._model.encoder.weight_names)

    @property
    def columns(self) -> list[dict[str, Any]] | None:
        """Of a frame, as in a model's JSON: each column's fill, or what its empty, rare and unseen levels add."""
        return self._model.columns() if isinstance(self._input, FrameInput) else None

    @cached_property
    def terms(self) -> list[dict[str, Any]]:
        """As in a model's JSON. Its first use reads the training arrays again."""
        assert self._selection
        return self._selection.terms(self._model)

    @property
    def term_names(self) -> list[str]:
        """What the contributions of `explain` belong to."""
        return list(self._model.encoder.layout.names)

    @property
    def summary_names(self) -> list[str | None]:
        """What the figures of `summary` belong to. None stands for a baseline, or for rare, empty or unseen levels."""
        encoder = self._model.encoder
        names = dict(zip(encoder.weight_slots.tolist(), encoder.weight_names, strict=True))
        names[encoder.layout.bias] = "(bias)"
        return [names.get(slot) for slot in encoder.layout.dense_order.tolist()]

    @property
    def _known(self) -> Known:
        return Known(self._model.encoder, self._model.loss, self.classes)

    def _block(self, X: Any) -> Block:
        return self._encoded(self._input.table(X, self._model.encoder))

    def _encoded(self, table: Table) -> Block:
        if self._missing == "error":
            refuse_empty_cells(table.columns)
        return _finite(self._model.encoder.encode(table.columns, table.rows))

    def scores(self, X: Any) -> Floats:
        """x·w + b of each row; with more than two classes, a line of one for each class."""
        scores = self._model.scores(self._block(X))
        return scores if scores.shape[1] > 1 else scores[:, 0]

    def predict(self, X: Any, threshold: float | None = None) -> NDArray[Any]:
        predictions: Any = self._model.predictions(self._model.scores(self._block(X)), threshold)
        return np.asarray(predictions if self.classes is None else np.array(self.classes)[predictions])

    def probabilities(self, X: Any) -> Floats | None:
        return self._model.probabilities(self._model.scores(self._block(X)))

    def intervals(self, X: Any, share: float = 0.9) -> Floats:
        """A low and a high end for each row, which hold that share of new targets."""
        bounds = replace(self._model, errors=self._judged_state().errors).error_bounds(share)
        return intervals(self._model.loss, bounds, self._model.scores(self._block(X)))

    def explain(self, X: Any) -> tuple[Any, Floats]:
        """The base value, and each term's contribution to each row's score."""
        table = self._input.table(X, self._model.encoder)
        base, parts = self._model.contributions(self._encoded(table), table.columns)
        return (base, parts) if len(base) > 1 else (float(base[0]), parts[:, :, 0])

    def evaluate(
        self,
        X: Any,
        y: ArrayLike | None = None,
        threshold: float | None = None,
        row_weights: ArrayLike | None = None,
        curves: bool = False,
    ) -> dict[str, Any]:
        """Rows are weighted by `row_weights`, or by the model's `weight_column` where X has it."""
        roles = self._input.roles(X, y, self._model.encoder, row_weights)
        missing: MissingPolicy = "error" if self._missing == "error" else "impute"
        rows = Source(roles, self.options, missing, self._known).encode(self._model.encoder)
        _finite(rows.whole)
        return self._model.evaluate(rows, threshold, curves)

    @cached_property
    def _distributions(self) -> list[Distribution]:
        assert self._selection
        return self._selection.distributions() or []

    def drift(self, X: Any) -> list[dict[str, Any]]:
        """How far each column is from the training rows', the worst first. Its first use reads those again."""
        return drift(self._model.encoder, self._distributions, self._input.table(X, self._model.encoder).columns)

    def snapshots(self) -> dict[int, tuple[Floats, Any]]:
        """The weights and bias of up to 100 evenly spread epochs."""
        encoder = self._model.encoder
        models = {epoch: LinearModel.of(encoder, self._state, weights) for epoch, weights in self._snapshots.items()}
        return {epoch: (model.weights, model.bias) for epoch, model in models.items()}

    def summary(self) -> Inference:
        """The first call reads the training arrays again, so they must be unchanged."""
        return self._summary

    @cached_property
    def _summary(self) -> Inference:
        assert self._selection
        with computing():
            selection = self._selection
            objective, groups = selection.training.solver.objective, selection.rows.of_trained(selection.source.groups)
            found = summarize(objective, self._state, self._model.table, groups)
        order = self._model.encoder.layout.dense_order
        return replace(found, **{name: getattr(found, name)[:, order] for name in _BY_SLOT})


def fit(
    X: Any,
    y: ArrayLike | None = None,
    *,
    categorical: Sequence[int | str] | None = None,
    row_weights: ArrayLike | None = None,
    validation: Any = None,
    warm_start: Fit | None = None,
    **given: Any,
) -> Fit:
    """Trains a linear model on an array, a sparse matrix, a pandas or Polars frame, or an Arrow table.

    `y` holds the target, or names a column of a frame. `validation` is a pair of the two, or a frame with its target.
    The other options are those of `TableOptions`.
    Raises `TrainingError`, or its subclass `Diverged`, where the data or the options allow no model.
    """
    of_columns = {name: value for name in _OF_COLUMNS if (value := given.pop(name, None)) is not None}
    options, y = Options(**given), of_columns.pop("target", None) if y is None else y
    missing = TableOptions(missing=of_columns["missing"]).missing if "missing" in of_columns else None
    if warm_start:
        if refused := of_columns.keys() - {"missing"}:
            raise TrainingError(
                "conflicting_options", f"A warm start keeps the model's columns. Leave {min(refused)} out."
            )
        reader, known, missing = warm_start._input, warm_start._known, missing or warm_start._missing
        roles = reader.roles(X, y, known.encoder, row_weights)
        options = continued_options(options, warm_start._judged_state(), len(roles.target.numbers))
    else:
        known, (reader, roles) = (
            None,
            _read(X, y, row_weights, [] if categorical is None else categorical, of_columns, options),
        )
    parent = replace(warm_start._judged_state(), distributions=warm_start._distributions) if warm_start else None
    missing = missing or "impute"

    def validation_source(known: Known) -> Source:
        rows, target = validation if isinstance(validation, tuple | list) else (validation, None)
        source = Source(reader.roles(rows, target, known.encoder), options, missing, known)
        _finite(source.encode(known.encoder).whole)
        return source

    source = Source(roles, options, missing, known, None if validation is None else validation_source)
    with computing():
        selection = ModelSelection(source, options, parent)
        selection.check()
        if source.chooses:
            selection.step()
        notices = [*(() if warm_start else reader.notices), *source.notices(selection.encoder)]
        history, snapshots = _run(selection)
        judged = _judged(selection) if options.threshold == "f1" else None
        model, state = selection.finish()
    assert state.last
    assert state.stop_reason
    result = Fit(
        weights=model.weights,
        bias=model.bias,
        classes=source.target.classes,
        metrics=state.last.metrics,
        history=history,
        options=state.options,
        stop_reason=state.stop_reason,
        trials=selection.trials.tried if selection.trials else [],
        _model=model,
        _input=reader,
        _missing=missing,
        _state=state,
        _snapshots=snapshots,
        _notices=[*notices, *state.notices],
        _selection=selection,
    )
    if judged:
        result._judged = judged
    return result


def _judged(selection: ModelSelection) -> tuple[dict[str, Any] | None, list[Notice]]:
    while not selection.done:
        selection.step()
    return selection.judged()


def _read(
    X: Any, y: Any, row_weights: Any, categorical: Sequence[Any], of_columns: dict[str, Any], options: Options
) -> tuple[ArrayInput | FrameInput, Roles]:
    if "target" in of_columns:
        raise TrainingError("conflicting_options", "Give y or target, not both.")
    categorical = [categorical] if isinstance(categorical, str) else categorical
    if is_frame(X) or options.formula:
        of_formula = {"formula": options.formula, "fit_bias": options.fit_bias}
        return FrameInput.learn(X, y, row_weights, categorical, of_columns | of_formula)
    for name in of_columns:
        raise TrainingError("conflicting_options", f"{name} is for a frame, and X is an array without names.")
    return ArrayInput.learn(X, y, row_weights, categorical)


def _run(selection: ModelSelection) -> tuple[list[dict[str, Any]], dict[int, Floats]]:
    history: list[dict[str, Any]] = []
    snapshots = Snapshots(selection.first_epoch)
    while not selection.trained:
        if epoch := selection.step():
            history.append({"epoch": epoch.epoch, **epoch.metrics})
            snapshots.add(epoch.epoch, epoch.weights)
    return history, snapshots.take()


def _finite(block: Block) -> Block:
    if not (np.isfinite(block.numbers).all() and np.isfinite(block.values).all()):
        raise TrainingError("not_finite", "X holds nan or infinity.")
    return block
