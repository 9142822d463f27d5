"""The options of a warm start."""

from gdcore.errors import TrainingError
from gdcore.options import TEXTBOOK, Options
from gdcore.solvers.state import State

FEW_ROWS = 0.1  # of those that a model has learnt from
# What a warm start takes over: what the weights mean, which it cannot change, and how they were trained.
_FIXED = ("family", "standardize", "fit_bias", "positive_class", "init")
_OBJECTIVE = ("l1", "l2", "huber_delta", "quantile", "class_weight", "seed")


def continued_options(options: Options, parent: State, rows: int) -> Options:
    """The options of a warm start on so many rows."""
    given, used = options.given(), parent.options
    for name in _FIXED:
        if str(given.get(name, "auto")) not in ("auto", str(getattr(used, name))):
            raise TrainingError("conflicting_options", f"A warm start keeps the model's {name}. Leave {name} out.")
    if options.search:
        raise TrainingError("conflicting_options", "A warm start goes on from the model, so it takes no search.")
    if given.get("method", "batch") not in TEXTBOOK:
        message = "A warm start is textbook descent: the optimum of the new rows alone would forget the old."
        raise TrainingError("conflicting_options", f"{message} Leave method out, or train on all the rows.")
    inherited = {name: getattr(used, name) for name in _OBJECTIVE} | _descent_to_inherit(options, parent, rows)
    given = {name: value for name, value in given.items() if (name, value) != ("l2", "auto")}
    return Options(**inherited | given | {name: getattr(used, name) for name in _FIXED})


def _descent_to_inherit(options: Options, parent: State, rows: int) -> dict[str, object]:
    method, requested = parent.options.method, parent.requested
    if method not in TEXTBOOK:
        return {"method": options.implied_method if options.batch_size else "stochastic", "epochs": 1}
    if "method" in options.model_fields_set or options.batch_size or (options.order and method == "batch"):
        method = options.implied_method
    # Many epochs on a few rows, or a step meant for the mean of many, would replace what was learnt.
    few = rows < FEW_ROWS * parent.rows_seen
    a_step = {"batch": parent.rows_seen, "minibatch": parent.options.batch_size or 32}.get(method, 1)
    names = ["optimizer", "schedule", "tolerance"] + ["learning_rate"] * (not few or rows >= a_step)
    names += ["order"] * (method != "batch") + ["batch_size"] * (method == "minibatch")
    names += ["momentum"] * (options.optimizer in (None, "momentum", "nesterov"))
    names += ["validation_fraction", "patience"] * (not few and requested.validation_fraction is not None)
    epochs = 1 if few or requested.epochs == "auto" else requested.epochs
    return {name: getattr(requested, name) for name in names} | {"method": method, "epochs": epochs}
