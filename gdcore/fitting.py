"""`gdcore.fit`: arrays in, weights out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gdcore import rules, snapshots
from gdcore.arrays import ArrayEncoder, ArraySource, as_column, as_matrix, as_values, check_names, column_names, finite
from gdcore.errors import Notice
from gdcore.kernels.types import Block, Floats
from gdcore.model import Model
from gdcore.objective import Objective
from gdcore.options import Label, Options
from gdcore.parallel import computing
from gdcore.state import Metrics, State
from gdcore.study import Study, Trial
from gdcore.summary import Summary, summarize
from gdcore.targets import check_row_weights, known_target, learn_target


@dataclass(frozen=True, repr=False)
class Fit:
    weights: Floats  # (weights,), or (weights, classes) for more than two classes
    bias: Any
    classes: list[Label] | None
    metrics: Metrics
    history: list[dict[str, Any]]  # `epoch` and the metrics of each
    options: Options  # as resolved
    stop_reason: str
    notices: list[Notice]
    trials: list[Trial]
    _model: Model
    _encoder: ArrayEncoder
    _state: State
    _objective: Objective
    _snapshots: dict[int, Floats]
    _names: list[Any] | None  # of a data frame's columns

    def __repr__(self) -> str:
        return f"Fit({self.options.family}, {self.metrics}, notices={[notice.code for notice in self.notices]})"

    def _block(self, X: ArrayLike) -> Block:
        check_names(X, self._names)
        return finite(self._encoder.block(as_matrix(X, len(self._encoder.layout.names))))

    def predict(self, X: ArrayLike, threshold: float | None = None) -> NDArray[Any]:
        predictions: Any = self._model.predictions(self._model.scores(self._block(X)), threshold)
        return np.asarray(predictions if self.classes is None else np.array(self.classes)[predictions])

    def probabilities(self, X: ArrayLike) -> Floats | None:
        return self._model.probabilities(self._model.scores(self._block(X)))

    def explain(self, X: ArrayLike) -> tuple[Any, Floats]:
        """The base value, and each column's contribution to each row's score."""
        base, parts = self._model.contributions(self._block(X))
        return (base, parts) if len(base) > 1 else (float(base[0]), parts[:, :, 0])

    def evaluate(self, X: ArrayLike, y: ArrayLike, threshold: float | None = None) -> dict[str, Any]:
        block = self._block(X)
        target = known_target(as_values(as_column(y, "y", len(block.numbers))), self.options.family, self.classes)
        return self._model.evaluate(self._encoder.block(np.asarray(X), target.numbers), threshold)

    def snapshots(self) -> dict[int, tuple[Floats, Any]]:
        """The weights and bias of up to 100 evenly spread epochs."""
        models = {
            epoch: Model.of(self._encoder.layout, self._state, weights) for epoch, weights in self._snapshots.items()
        }
        return {epoch: (model.weights, model.bias) for epoch, model in models.items()}

    def summary(self) -> Summary:
        """Reads the training arrays again, so they must be unchanged."""
        with computing():
            return summarize(self._objective, self._state, self._model.table)


def fit(
    X: ArrayLike,
    y: ArrayLike,
    *,
    categorical: Sequence[int] = (),
    row_weights: ArrayLike | None = None,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    warm_start: Fit | None = None,
    **given: Any,
) -> Fit:
    """Trains a linear model. `categorical` lists columns by position; the other options are those of `Options`.

    Raises `TrainingError`, or its subclass `Diverged`, where the data or the options allow no model.
    """
    options, parent = Options(**given), warm_start._state if warm_start else None
    if warm_start and parent:
        check_names(X, warm_start._names)
        options = rules.continued(options, parent, len(as_matrix(X)))
    if validation:
        check_names(validation[0], column_names(X))
    source = _source(X, y, options, categorical, row_weights, validation, warm_start)
    options = options.but(family=source.target.family)
    with computing():
        study = Study(source, options, parent)
        study.check()
        history, kept = _run(study)
        model, state = study.finish()
    assert state.last
    assert state.stop_reason
    return Fit(
        weights=model.weights,
        bias=model.bias,
        classes=source.target.classes,
        metrics=state.last.metrics,
        history=history,
        options=state.options,
        stop_reason=state.stop_reason,
        notices=state.notices,
        trials=study.progress.trials,
        _model=model,
        _encoder=study.encoder,
        _state=state,
        _objective=study.training.objective,
        _snapshots=kept,
        _names=column_names(X),
    )


def _run(study: Study[ArrayEncoder]) -> tuple[list[dict[str, Any]], dict[int, Floats]]:
    history: list[dict[str, Any]] = []
    kept = snapshots.Snapshots(study.first_epoch)
    while not study.done:
        if epoch := study.step():
            history.append({"epoch": epoch.number, **epoch.metrics})
            kept.add(epoch.number, epoch.weights)
    return history, kept.take()


def _source(
    X: ArrayLike,
    y: ArrayLike,
    options: Options,
    categorical: Sequence[int],
    row_weights: ArrayLike | None,
    validation: tuple[ArrayLike, ArrayLike] | None,
    parent: Fit | None,
) -> ArraySource:
    matrix = as_matrix(X, len(parent._encoder.layout.names) if parent else None)
    column, weights = as_column(y, "y", len(matrix)), None
    if row_weights is not None:
        weights = as_column(row_weights, "row_weights", len(matrix)).astype(float)
        check_row_weights(weights, "row_weights")
        if not weights.all():
            matrix, column, weights = matrix[weights > 0], column[weights > 0], weights[weights > 0]
    values = as_values(column)
    target = known_target(values, options.family, parent.classes) if parent else learn_target(values, options)
    held = None
    if validation:
        rows = as_matrix(validation[0], matrix.shape[1])
        held = (
            rows,
            known_target(as_values(as_column(validation[1], "y", len(rows))), target.family, target.classes).numbers,
        )
    return ArraySource(matrix, target, weights, categorical, held, parent._encoder if parent else None)
