"""Which options go together, and the defaults that depend on other options."""

from collections.abc import Iterator

import numpy as np

from gdcore.errors import TrainingError
from gdcore.objective.families import FAMILIES
from gdcore.objective.links import Link
from gdcore.options import DESCENT_OPTIONS, TEXTBOOK, Options, StartingWeights


def check(options: Options, validates: bool) -> None:
    """Refuses an option that would have no effect. The family is already chosen."""
    for conflict in _conflicts(options, validates):
        raise TrainingError("conflicting_options", conflict)


def check_threshold(link: Link, outputs: int) -> None:
    if link.name != "logit" or outputs > 1:
        raise TrainingError(
            "conflicting_options", "threshold is for models that give the probabilities of two classes."
        )


def _conflicts(options: Options, validates: bool) -> Iterator[str]:
    if options.search == {}:
        yield 'search is empty. List values to try, such as {"l2": [0.01, 0.1]}.'
    if (options.l1 == "auto" and options.search) or "auto" in (options.search or {}).get("l1", ()):
        yield "l1=auto is a search of its own. List values of l1 in search, or leave search out."
    if options.patience and not validates:
        yield "patience watches held-out rows. Give validation_fraction or a validation dataset."
    for combination in options.combinations():
        trial = options.trial(combination) if combination else options
        yield from _family_conflicts(trial)
        yield from _method_conflicts(trial)


def _family_conflicts(options: Options) -> Iterator[str]:
    name, family = options.family, options.loss.family
    for owner in FAMILIES.values():
        if owner.option not in (None, family.option) and getattr(options, str(owner.option)) is not None:
            yield f"{owner.option} is for the family {owner.name}, and this family is {name}. Set family={owner.name}."
    for option in ("positive_class", "class_weight"):
        if getattr(options, option) is not None and not family.link.classifies:
            yield f"{option} is for classes, and the family {name} predicts a number."
    if options.proportions is not None and name != "logistic":
        yield f"proportions is for the family logistic, and this family is {name}."
    if options.scale and family.link.name != "identity":
        yield f"The family {name} has a scale of its own. Leave {options.scale.name}() out of the formula's left side."
    if options.method == "exact" and not family.quadratic:
        yield f"The method exact is least squares, and this family is {name}. Use method=auto, or family=linear."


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
    if isinstance(options.init, StartingWeights) and not options.fit_bias and np.any(options.init.bias):
        yield "init gives a bias, and fit_bias is false."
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
    if family.option:
        filled[family.option] = getattr(options, family.option) or family.default_constant
    if method != "auto" and options.l2 == "auto":
        filled["l2"] = 0.0
    if method not in TEXTBOOK:
        return options.but(**filled)
    optimizer, rate = options.optimizer or "plain", options.learning_rate or "auto"
    steady = method == "batch" and optimizer in ("plain", "momentum", "nesterov") and not family.kinked
    schedule = "constant" if rate != "auto" or steady else "plateau" if method == "batch" else "settle"
    filled |= {
        "learning_rate": rate,
        "optimizer": optimizer,
        "schedule": schedule if options.schedule in (None, "auto") else options.schedule,
        "order": None if method == "batch" else options.order or "shuffle",
        "batch_size": options.batch_size or 32 if method == "minibatch" else None,
    }
    if optimizer in ("momentum", "nesterov"):
        filled["momentum"] = 0.9 if options.momentum is None else options.momentum
    # Steps of a bounded length cannot suit both the way to a distant bias and the weights.
    bounded_steps = optimizer in ("adagrad", "rmsprop", "adadelta", "adam") or family.bounded_slope
    if (family.starts_at_mean or bounded_steps) and rate == "auto" and "init" not in options.model_fields_set:
        filled["init"] = "mean"
    return options.but(**filled)
