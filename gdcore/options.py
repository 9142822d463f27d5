"""The options of a fit, declared once. The API's schema builds on this model."""

import itertools
import math
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError, WithJsonSchema, model_validator

from gdcore import limits
from gdcore.errors import TrainingError, listed, quoted
from gdcore.formulas.syntax import parse
from gdcore.objective.families import FAMILIES, PROPORTIONS
from gdcore.objective.family import Loss
from gdcore.objective.links import LOG, LOG1P, Link


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it should be a number, not true or false")
    return value


def _known_family(name: str) -> str:
    if name not in FAMILIES:
        raise ValueError(f"it should be one of {listed(list(FAMILIES))}")
    return name


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


_NUMERIC = BeforeValidator(_not_boolean)
Auto = Literal["auto"]
Positive = Annotated[float, Field(gt=0, le=limits.MAGNITUDE, allow_inf_nan=False), _NUMERIC]
NonNegative = Annotated[float, Field(ge=0, le=limits.MAGNITUDE, allow_inf_nan=False), _NUMERIC]
Fraction = Annotated[float, Field(gt=0, lt=1), _NUMERIC]
Count = Annotated[int, Field(ge=1, le=2**31 - 1), _NUMERIC]
Label = bool | int | float | str

Finite = Annotated[float, Field(ge=-limits.MAGNITUDE, le=limits.MAGNITUDE, allow_inf_nan=False), _NUMERIC]
Weight = Finite | list[Finite]

FamilyName = Annotated[str, AfterValidator(_known_family), WithJsonSchema({"type": "string", "enum": list(FAMILIES)})]
MissingPolicy = Literal["impute", "drop", "error"]
Method = Literal["auto", "batch", "stochastic", "minibatch", "exact"]
Optimizer = Literal["plain", "momentum", "nesterov", "adagrad", "rmsprop", "adadelta", "adam"]
Schedule = Literal["auto", "constant", "inverse_time", "exponential", "cosine", "plateau", "settle"]

TEXTBOOK = ("batch", "stochastic", "minibatch")
DESCENT_OPTIONS = ("learning_rate", "batch_size", "order", "optimizer", "momentum", "schedule")
SEARCHABLE = (
    "l1",
    "l2",
    "method",
    "epochs",
    "tolerance",
    "init",
    "standardize",
    "fit_bias",
    *DESCENT_OPTIONS,
)


class StartingWeights(BaseModel, frozen=True, extra="forbid"):
    """In the units of the columns, as a model shows them. With more than two classes, each is a list by class."""

    weights: Annotated[dict[str, Weight] | list[Weight], BeforeValidator(_plain)] = Field(
        {}, description="By name, 0 where none is given; or all of them, in order."
    )
    bias: Annotated[Weight, BeforeValidator(_plain)] = Field(0.0, description="The bias.")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and (unknown := [key for key in given if key not in cls.model_fields]):
            raise ValueError(f"it should have the keys weights and bias, not {listed(unknown)}")
        return given


class Options(BaseModel, frozen=True, extra="forbid"):
    """An option that is null counts as not given."""

    formula: str | None = Field(
        None,
        min_length=1,
        description="The terms in R's notation, in place of `features` and `categorical`. `auto` chooses curves, "
        "shrunk levels, date parts, words and pairs. By default the model is linear in the columns.",
        examples=["auto", "price ~ s(area) + log(lot) + zone * age"],
    )
    family: Auto | FamilyName = Field(
        "auto", description="The loss. `auto` is `logistic` for text, booleans or two values, else `linear`."
    )
    method: Method = Field(
        "auto",
        description="`auto` goes to the optimum with nothing to tune. `batch`, `stochastic` and `minibatch` are "
        "textbook descent, and a descent option implies one of them. `exact` is least squares by SVD.",
    )
    epochs: Annotated[int, Field(ge=1, le=limits.EPOCHS), _NUMERIC] | Auto = Field(
        "auto",
        description="How many epochs textbook descent runs; a ceiling for the method `auto`. "
        f"`auto` runs until the loss no longer improves, {limits.AUTO_EPOCHS:,} at most.",
    )
    learning_rate: Positive | Auto | None = Field(
        None,
        description="The step size of textbook descent. By default `auto`: from the data's curvature. Steps are taken "
        "on scaled columns: to follow a worked example, set `standardize=false`.",
    )
    batch_size: Count | None = Field(None, description="Rows a step, for `minibatch`. By default 32.")
    order: Literal["shuffle", "given", "sample"] | None = Field(
        None,
        description="The order of rows. By default `shuffle`, anew each epoch. `sample` draws with replacement.",
    )
    optimizer: Optimizer | None = Field(None, description="The update rule, as in `torch.optim`. By default `plain`.")
    momentum: Annotated[float, Field(ge=0, lt=1), _NUMERIC] | None = Field(
        None, description="The constant of the optimizers `momentum` and `nesterov`. By default 0.9."
    )
    schedule: Schedule | None = Field(
        None,
        description="How the rate changes by epoch. By default `auto`: `constant` where a rate is given, "
        "else whatever converges.",
    )
    tolerance: NonNegative | None = Field(
        None, description="Stop when the mean loss changes by less than this from one epoch to the next."
    )
    init: Literal["zeros", "normal", "mean"] | StartingWeights = Field(
        "zeros",
        description="The first weights: a rule, or the weights themselves. `mean` is zeros, with the bias that "
        "predicts the target's mean.",
        examples=[{"weights": {"x": 0.5}, "bias": 1}],
    )
    seed: Annotated[int, Field(ge=0, lt=2**32), _NUMERIC] = Field(
        0, description="Fixes the first weights, the order of rows, and which rows are held out."
    )
    standardize: bool = Field(
        True,
        description="Train number columns at mean 0 and variance 1. Weights come back in the columns' units.",
    )
    fit_bias: bool = Field(True, description="Whether the model has a bias.")
    l1: NonNegative | Auto = Field(
        0.0,
        description="Adds `l1·Σ|w|`, on the weights as trained. `auto` keeps the best along a cross-validated path.",
    )
    l2: NonNegative | Auto = Field(
        "auto",
        description="Adds `l2/2·Σw²`, on the weights as trained. `auto` is 0 where the rows determine the weights "
        "well. Else the method `auto` bounds what has no finite optimum, or shrinks where held-out rows clearly gain.",
    )
    huber_delta: Positive | None = Field(
        None,
        description="Where the `huber` loss turns linear. By default 1.345 robust deviations of the residuals.",
    )
    quantile: Fraction | None = Field(None, description="For the family `quantile`. By default 0.5.")
    theta: Positive | None = Field(
        None, description="For `negative_binomial`, whose variance is `μ + μ²/theta`. By default it is estimated."
    )
    tweedie_power: Annotated[float, Field(gt=1, lt=2), _NUMERIC] | None = Field(
        None, description="For `tweedie`, whose variance grows as the mean to this power. By default 1.5."
    )
    proportions: bool | None = Field(
        None,
        description="For `logistic`: whether the target is a share of the trials in `weight_column`, and no class. "
        "By default it is, where it holds fractions from 0 to 1.",
    )
    positive_class: Label | None = Field(
        None, description="Which of two classes the score is for. By default the second in sorted order."
    )
    threshold: Annotated[float, Field(ge=0, le=1), _NUMERIC] | Literal["f1"] | None = Field(
        None,
        description="The probability from which the model predicts the positive class of two, unless a request gives "
        "another. `f1` chooses the one with the best F1 on held-out rows.",
    )
    class_weight: Literal["balanced"] | dict[Annotated[str, BeforeValidator(str)], Positive] | None = Field(
        None,
        description="A weight for each class, 1 where none is given; `balanced` gives all classes equal totals.",
    )
    validation_fraction: Fraction | None = Field(
        None, description="The share of rows to hold out, stratified for classes, and report on each epoch."
    )
    patience: Count | None = Field(
        None,
        description="Stop after so many epochs without a lower validation loss, and keep the best weights.",
    )
    search: dict[str, list[Label]] | None = Field(
        None,
        description="Values to try for each option. Every combination is cross-validated, and the best is refitted.",
        examples=[{"l2": [0.01, 0.1]}],
    )
    folds: Annotated[int, Field(ge=2, le=limits.FOLDS), _NUMERIC] | None = Field(
        None, description="Cross-validates in so many folds, for `held_out` and for `search`, which takes 5 by default."
    )
    standard_errors: Literal["auto", "classical", "robust"] = Field(
        "auto",
        description="Of the summary. `classical` is as R's `glm`, and `robust` is HC1. `auto` is classical, but "
        "quasi-Poisson for overdispersed counts, and robust with `group_column` or for `logistic` with "
        "fractional weights.",
    )
    weight_kind: Literal["precision", "frequency"] = Field(
        "precision", description="How standard errors count row weights: as R does, or as repeats of the row."
    )
    time_limit: Positive | None = Field(None, description="Seconds of training, after which the model stands as it is.")

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None or name not in cls.model_fields}

    def given(self) -> dict[str, Any]:
        """What the caller set, among the options of this class."""
        return {name: getattr(self, name) for name in Options.model_fields if name in self.model_fields_set}

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @property
    def implied_method(self) -> Method:
        if "method" in self.model_fields_set:
            return self.method
        if self.batch_size is not None:
            return "minibatch"
        if self.order is not None:
            return "stochastic"
        tuned = any(getattr(self, name) not in (None, "auto") for name in DESCENT_OPTIONS)
        return "batch" if tuned or self.learning_rate or self.schedule else "auto"

    @property
    def loss(self) -> Loss:
        """Once the family is chosen."""
        family = PROPORTIONS if self.proportions and self.family == PROPORTIONS.name else FAMILIES[self.family]
        return Loss(family, (family.option and getattr(self, family.option)) or 0.0, scale=self.scale)

    @property
    def scale(self) -> Link | None:
        """Of a target such as `log(y)`."""
        return {"log": LOG, "log1p": LOG1P}.get(parse(self.formula).scale or "") if self.formula else None

    @property
    def chooses_ridge(self) -> bool:
        return self.l2 == "auto" and self.implied_method == "auto" and not self.l1

    @property
    def runs_to_the_optimum(self) -> bool:
        """Once the family is chosen: whether the result does not depend on the way there."""
        may_stop = self.epochs != "auto" or self.patience or self.tolerance or self.time_limit
        return self.implied_method == "auto" and not may_stop and self.loss.family.convex

    def combinations(self) -> list[dict[str, Label]]:
        """The trials of the search, or one empty combination where there is no search."""
        grid = self.search or {}
        for name, values in grid.items():
            if name not in SEARCHABLE:
                raise TrainingError("invalid_option", f"search cannot vary {quoted(name)}, only {listed(SEARCHABLE)}.")
            if not values:
                raise TrainingError("invalid_option", f"search lists no values for {name}.")
            if name in self.model_fields_set:
                raise TrainingError("conflicting_options", f"{name} is both set and searched. Leave one out.")
        if (count := math.prod(map(len, grid.values()))) > limits.TRIALS:
            raise TrainingError("search_too_large", f"search has {count:,} combinations; the limit is {limits.TRIALS}.")
        return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]

    def trial(self, combination: dict[str, Label]) -> Options:
        given = {name: value for name, value in self.given().items() if name not in ("search", "folds")}
        try:
            return Options(**given, **combination)
        except ValidationError as error:
            fault = error.errors()[0]
            message = f"search cannot try {fault['loc'][0]}={str(fault['input'])[:60]}. {fault['msg']}."
            raise TrainingError("invalid_option", message) from None


class TableOptions(Options, frozen=True):
    """With the options that name columns."""

    target: str | None = Field(
        None, description="The column to predict. By default `y` of `X`/`y`, or the last column of a nameless table."
    )
    features: list[str] | None = Field(
        None, min_length=1, description="The columns to use, with all their levels. By default every useful column."
    )
    exclude: list[str] | None = Field(None, description="Columns not to use.")
    categorical: list[str] | None = Field(None, description="Number columns to treat as categories.")
    missing: MissingPolicy = Field(
        "impute", description="Empty cells: fill in the mean or a level of their own, `drop` the row, or `error`."
    )
    weight_column: str | None = Field(None, description="A column that holds each row's weight.")
    group_column: str | None = Field(
        None,
        description="Rows that share its value stay on one side of every split, and standard errors are "
        "clustered by it.",
    )
    time_column: str | None = Field(
        None, description="Dates or numbers. Held-out rows are always later than those that were learnt from."
    )
    exposure_column: str | None = Field(
        None, description="Such as the years insured. Its logarithm is added to each row's score, in prediction too."
    )
    offset_column: str | None = Field(None, description="It is added to each row's score, in prediction too.")
    baselines: dict[str, Label] | None = Field(
        None, description="For each category named, the level that has no weight.", examples=[{"plan": "basic"}]
    )
