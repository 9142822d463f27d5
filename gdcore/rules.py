"""Which options go together, and the defaults that depend on other options."""

from collections.abc import Iterator

from gdcore.errors import TrainingError
from gdcore.families import FAMILIES
from gdcore.options import DESCENT_OPTIONS, TEXTBOOK, Options
from gdcore.state import State

FEW_ROWS = 0.1  # of those that a model has learnt from
# What a warm start takes over: what the weights mean, which it cannot change, and how they were trained.
_FIXED = ("family", "standardize", "fit_bias", "positive_class", "init")
_OBJECTIVE = ("l1", "l2", "huber_delta", "quantile", "class_weight", "seed")


def check(options: Options, validates: bool) -> None:
    """Refuses an option that would have no effect. The family is already chosen."""
    for conflict in _conflicts(options, validates):
        raise TrainingError("conflicting_options", conflict)


def _conflicts(options: Options, validates: bool) -> Iterator[str]:
    if options.search == {}:
        yield 'search is empty. List values to try, such as {"l2": [0.01, 0.1]}.'
    if options.folds and not options.search:
        yield "folds is for search, which is not given."
    if options.patience and not validates:
        yield "patience watches held-out rows. Give validation_fraction or a validation dataset."
    for combination in options.combinations():
        trial = options.trial(combination) if combination else options
        yield from _family_conflicts(trial)
        yield from _method_conflicts(trial)


def _family_conflicts(options: Options) -> Iterator[str]:
    family = options.family
    for name, owner in (("huber_delta", "huber"), ("quantile", "quantile")):
        if getattr(options, name) is not None and family != owner:
            yield f"{name} is for the family {owner}, and this family is {family}. Set family={owner}."
    for name in ("positive_class", "class_weight"):
        if getattr(options, name) is not None and not FAMILIES[family].classifies:
            yield f"{name} is for classes, and the family {family} predicts a number."
    if options.method == "exact" and family != "linear":
        yield f"The method exact is least squares, and this family is {family}. Use method=auto, or family=linear."


def _method_conflicts(options: Options) -> Iterator[str]:
    method = options.implied_method
    if method not in TEXTBOOK:
        for name in DESCENT_OPTIONS:
            if getattr(options, name) not in (None, "auto"):
                yield f"{name} is for textbook descent, not the method {method}. Leave it out, or use method=batch."
    if options.batch_size is not None and method != "minibatch" and (method, options.batch_size) != ("stochastic", 1):
        yield f"batch_size is for the method minibatch, not {method}."
    if method == "batch" and options.order not in (None, "given"):
        yield "The method batch takes all rows in each step, so order has no effect. Use stochastic or minibatch."
    if options.momentum is not None and options.optimizer not in ("momentum", "nesterov"):
        yield "momentum is the constant of two optimizers. Set optimizer=momentum or optimizer=nesterov."
    if method == "exact":
        idle = {
            "epochs": (1, "auto"),
            "tolerance": (None,),
            "patience": (None,),
            "init": ("zeros",),
            "l1": (0,),
        }
        for name, harmless in idle.items():
            if getattr(options, name) not in harmless:
                yield f"The method exact is one least-squares solve, which cannot use {name}. Use method=auto."


def with_defaults(options: Options) -> Options:
    """Fills what needs no look at the data, and leaves null what does not apply."""
    method, family = options.implied_method, FAMILIES[options.family]
    filled: dict[str, object] = dict.fromkeys(DESCENT_OPTIONS) | {"method": method}
    if options.family == "quantile":
        filled["quantile"] = options.quantile or 0.5
    if method != "auto" and options.l2 == "auto":
        filled["l2"] = 0.0
    if method not in TEXTBOOK:
        return options.but(**filled)
    optimizer, rate = options.optimizer or "plain", options.learning_rate or "auto"
    steady = method == "batch" and optimizer in ("plain", "momentum", "nesterov") and not family.kinked
    schedule = "constant" if rate != "auto" or steady else "plateau"
    filled |= {
        "learning_rate": rate,
        "optimizer": optimizer,
        "schedule": schedule if options.schedule in (None, "auto") else options.schedule,
        "order": None if method == "batch" else options.order or "shuffle",
        "batch_size": options.batch_size or 32 if method == "minibatch" else None,
    }
    if optimizer in ("momentum", "nesterov"):
        filled["momentum"] = 0.9 if options.momentum is None else options.momentum
    # From a zero bias, gamma's curvature is the target itself and falls to 1: no one rate suits both.
    if options.family == "gamma" and rate == "auto" and "init" not in options.model_fields_set:
        filled["init"] = "mean"
    return options.but(**filled)


def continued(options: Options, parent: State, rows: int) -> Options:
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
