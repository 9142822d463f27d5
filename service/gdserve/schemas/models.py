from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue

from gdcore.errors import Notice
from gdcore.inference.held_out import Method
from gdcore.inference.summary import Kind
from gdcore.options import FamilyName, Label
from gdcore.tables.table import ColumnType
from gdserve.schemas.common import CreatedAt, Filename, Page, Reply
from gdserve.schemas.options import Hyperparameters

# With more than two classes, a list in the order of `classes`.
Weight = float | list[float]
Figure = float | list[float | None] | None
ModelId = Annotated[str, Field(description="The model's id, also where it was called by a name.")]
Classes = Annotated[
    list[Label] | None, Field(description="Sorted, but for `positive_class`. With two, the score is for the second.")
]


class NumberColumn(Reply):
    name: str = Field(description="As in the training file.")
    type: Literal["number", "date"] = Field(description="A date counts as days since 1970-01-01.")
    fill: float = Field(description="Stands in for an empty cell: the mean in training.")


class CategoryColumn(Reply):
    name: str = Field(description="As in the training file.")
    type: Literal["category"] = Field(description="Each level adds the weight named `column=level`.")
    baseline: str | None = Field(
        description="The level that adds nothing; null under a penalty, or where the pooled levels are that."
    )
    pooled: dict[str, Weight] = Field(description="The very rare levels, with the weight that they share.")
    missing_weight: Weight = Field(description="What an empty cell adds.")
    unseen_weight: Weight = Field(description="What any other level adds: the column's average effect.")


class TextColumn(Reply):
    name: str = Field(description="As in the training file.")
    type: Literal["text"] = Field(description="Its words have the weights named `text(column)=word`.")


class SparseColumns(Reply):
    name: str = Field(description="Of the first: `c` and its index in a LIBSVM file.")
    type: Literal["sparse"] = Field(description="Number columns that are read as one matrix.")
    width: int = Field(description="How many there are.")


class TermAxis(Reply):
    name: str = Field(description="A variable of the term.")
    type: ColumnType = Field(description="A date counts as days since 1970-01-01.")
    values: list[float] | list[str] = Field(description="Rising numbers, or the commonest levels or weightiest words.")


class Term(Reply):
    """A part of the score."""

    name: str = Field(description="As a formula writes it, and as `explain` names its contribution.")
    columns: list[str] = Field(description="The columns that it reads.")
    importance: float = Field(description="The mean size of its contribution to the score of a training row.")
    axes: list[TermAxis] = Field(description="One or two, or none where the term cannot be drawn.")
    effects: list[Any] | None = Field(
        description="Its contribution at each place of the axes: a list for each axis, and one more by class."
    )


class HeldOut(Reply):
    """How the model does on rows that its weights did not see."""

    method: Method = Field(description="How rows were held out.")
    rows: int = Field(description="How many were judged: all that were held out, or a sample of a large table.")
    metrics: dict[str, float | None] = Field(description="The single figures of `evaluate`.")
    baseline: dict[str, float | None] = Field(description="The same for a model of the bias alone.")


class Model(Reply):
    """Fitted weights, and all that scoring a row needs."""

    id: str = Field(description="Starts with `mdl_`.")
    created_at: CreatedAt
    name: str | None = Field(None, description="The name that was pointed at this model last.")
    names: list[str] = Field([], description="All names that point at this model.")
    job_id: str = Field(description="The job that made it, which may have been deleted.")
    dataset_id: str = Field(description="The dataset it was trained on, which may have been deleted.")
    filename: Filename = None
    family: FamilyName = Field(description="The loss, and how a score becomes a prediction.")
    target: str = Field(description="The column that it predicts.")
    classes: Classes
    columns: list[
        Annotated[NumberColumn | CategoryColumn | TextColumn | SparseColumns, Field(discriminator="type")]
    ] = Field(description="The columns that it reads, in order.")
    weights: dict[str, Weight] = Field(
        description="In the units of the uploaded columns. With more than two classes, each is a list by class. "
        "In a list, a model of over 1,000 has none, and the notice `weights_left_out`."
    )
    bias: Weight = Field(description="The score is `x·weights + bias`.")
    terms: list[Term] | None = Field(None, description="The most important first. Null for a model from 0.1.0.")
    metrics: dict[str, float | None] = Field(description="On the training rows, which flatters the model.")
    held_out: HeldOut | None = Field(
        None, description="Null for textbook descent that holds nothing out, and for tables too small to judge."
    )
    hyperparameters: Hyperparameters = Field(description="As in its job.")
    notices: list[Notice] = Field(description="As in its job.")
    metadata: dict[str, JsonValue] | None = Field(description="As in its job.")


class ModelPage(Page[Model]):
    pass


class Predictions(Reply, json_schema_serialization_defaults_required=False):
    """One prediction for each row, in order."""

    model_id: ModelId
    predictions: list[Label] = Field(description="A number or a class for each row.")
    probabilities: list[list[float]] | None = Field(description="A list for each row, in the order of `classes`.")
    classes: Classes
    notices: list[Notice] = Field(description="Empty cells, unseen levels, and rows that were left out.")
    kept: dict[str, list[JsonValue]] | None = Field(None, description="With `keep`: the cells of each such column.")
    intervals: list[list[float]] | None = Field(None, description="With `interval`: `[low, high]` for each row.")
    scores: list[Weight] | None = Field(None, description="With `explain`: each row's score.")
    base_value: Weight | None = Field(None, description="With `explain`: the score of an average training row.")
    contributions: list[dict[str, Weight]] | None = Field(
        None, description="With `explain`: by row and term. With the base value they add up to the score."
    )


class AtThreshold(Reply):
    """If the positive class were predicted from this probability on. Null where the rows lack a class."""

    threshold: float = Field(description="The probability.")
    precision: float = Field(description="The share of the predicted positives that are positive.")
    recall: float | None = Field(description="The share of the positives that are predicted so.")
    false_positive_rate: float | None = Field(description="The share of the negatives that are predicted positive.")
    lift: float | None = Field(description="The precision, over the share of positives among all rows.")
    f1: float = Field(description="The harmonic mean of precision and recall.")
    accuracy: float = Field(description="The share of all rows that are right.")


class CalibrationGroup(Reply):
    predicted: float = Field(
        description="The mean prediction; of classes, the probability of the positive or likeliest."
    )
    actual: float = Field(description="The mean target; of classes, the share of the rows that have that class.")
    rows: float = Field(description="How many, or their total weight.")


class Curves(Reply):
    thresholds: list[AtThreshold] | None = Field(description="Rising. Null unless there are two classes.")
    calibration: list[CalibrationGroup] = Field(description="Up to ten groups of rows, by rising prediction.")


class ColumnDrift(Reply):
    name: str = Field(description="A column that the model reads.")
    psi: float = Field(description="The population stability index. Under 0.1 is stable, and over 0.25 a large shift.")
    missing: float = Field(description="The share of empty cells.")
    training_missing: float = Field(description="The same in the training rows.")
    unseen: float = Field(description="The share of cells with a level that is new to the model.")


class Drift(Reply):
    """A table against a model's training rows."""

    model_id: ModelId
    rows: int = Field(description="Of the table.")
    columns: list[ColumnDrift] = Field(description="The worst first.")
    notices: list[Notice] = Field(description="Unseen levels, rows that were left out, and too few rows.")


class Evaluation(Reply):
    model_id: ModelId
    rows: int = Field(description="How many rows were judged.")
    classes: Classes
    metrics: dict[str, float | list[list[int]] | None] = Field(
        description="`loss`, and `r2`, `rmse` and `mae`, or `accuracy`, `auc`, `precision`, `recall`, `f1` and "
        "`confusion_matrix` (a line for each actual class). Null where the rows leave one undefined."
    )
    curves: Curves | None = Field(None, description="With `curves=true`.")
    notices: list[Notice] = Field(description="Empty cells, unseen levels, and rows that were left out.")


class Estimate(Reply):
    """With more than two classes, each field is a list by class, relative to the first."""

    estimate: Weight = Field(description="The weight.")
    standard_error: Figure = Field(description="Null where it would be invalid.")
    p_value: Figure = Field(description="Two-sided, against a weight of 0.")
    interval: list[float] | list[list[float] | None] | None = Field(description="The 95% Wald interval.")


class Summary(Reply):
    model_id: ModelId
    weights: dict[str, Estimate] = Field(description="By the weight's name.")
    bias: Estimate = Field(description="The bias.")
    reason: str | None = Field(description="Why standard errors are null, where they are.")
    standard_errors: Kind | None = Field(None, description="Their kind, where there are any.")
    rows: float | None = Field(None, description="The training rows; with `weight_kind=frequency`, their total weight.")
    deviance: float | None = Field(None, description="Twice the total loss.")
    null_deviance: float | None = Field(None, description="The deviance of the bias alone.")
    aic: float | None = Field(None, description="Akaike's criterion, as R counts it.")
    residual_degrees_of_freedom: float | None = Field(None, description="Rows less independent weights.")
    r_squared: float | None = Field(None, description="For the family `linear`.")
    residual_sd: float | None = Field(None, description="For the family `linear`.")
    dispersion: float | None = Field(None, description="Pearson's estimate, for `gamma`, `tweedie` and quasi-Poisson.")
    theta: float | None = Field(None, description="For `negative_binomial`, whose variance is `μ + μ²/theta`.")
