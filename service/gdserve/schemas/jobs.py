from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field, JsonValue

from gdcore.errors import Notice
from gdcore.options import Label
from gdcore.solvers.state import StopReason
from gdserve.schemas.common import CreatedAt, Filename, Page, Reply
from gdserve.schemas.models import Classes, Model, Weight
from gdserve.schemas.options import Hyperparameters

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[Status, ...] = ("queued", "running")


class Progress(Reply):
    epochs_run: int = Field(0, description="By this job.")
    loss: float | None = Field(None, description="At the end of the last epoch.")
    fits_done: int | None = Field(None, description="Of a search.")
    fits: int | None = Field(None, description="A search's trials times its folds.")


class JobError(Notice, frozen=True):
    learning_rate: float | None = Field(None, description="With the code `diverged`: a rate that works.")


class Trial(Reply):
    options: dict[str, Label] = Field(description="This combination of the search.")
    status: Literal["pending", "succeeded", "diverged"] = Field(description="`pending` until every fold is done.")
    validation_loss: float | None = Field(description="The mean over the folds' held-out rows.")
    metrics: dict[str, float | None] = Field(description="The means of all held-out metrics.")
    best: bool = Field(description="Whether this one was refitted.")


class Comparison(Reply):
    """A new model and the holder of its name, on the same rows. The lower figure is the better."""

    metric: Literal["loss", "rmse", "error_rate"] = Field(description="`loss`, unless their families differ.")
    rows: int = Field(description="The validation rows, less those that the holder was trained on.")
    model: float | None = Field(description="The new model's figure; null where it is too large to hold.")
    holder: float | None = Field(description="The holder's.")
    holder_id: str = Field(description="The model that had the name.")


class Job(Reply):
    id: str = Field(description="Starts with `job_`.")
    status: Status = Field(description="A long job goes back to `queued` while it makes way for small ones.")
    dataset_id: str = Field(description="The dataset that it trains on.")
    filename: Filename
    created_at: CreatedAt
    started_at: datetime | None = Field(description="When it first ran.")
    finished_at: datetime | None = Field(description="When it ended.")
    options: dict[str, JsonValue] = Field(
        description="As they were given, but for `webhook_url`: they run the job again."
    )
    hyperparameters: Hyperparameters = Field(description="What was really used: each `auto` resolved but `method`.")
    progress: Progress = Field(description="At most a second old.")
    stop_reason: StopReason | None = Field(description="`converged` means at the optimum.")
    notices: list[Notice] = Field(description="What the caller should know about the data and the fit.")
    error: JobError | None = Field(description="Why it failed.")
    trials: list[Trial] | None = Field(description="Of a search, or of `l1=auto`.")
    metadata: dict[str, JsonValue] | None = Field(description="The caller's own labels.")
    promoted: bool | None = Field(
        description="Whether its model got the `name`. Null without one, and until it succeeds."
    )
    comparison: Comparison | None = Field(description="With `promote=if_better`, where the name had a holder.")
    model: Model | None = Field(description="Null until the job succeeds, and once the model is deleted.")


class TrainedJob(Job, json_schema_serialization_defaults_required=False):
    """A job, and with `predictions=true` the predictions for the rows sent."""

    predictions: list[Label] | None = Field(None, description="A number or a class for each row.")
    probabilities: list[list[float]] | None = Field(None, description="For each row, in the order of `classes`.")
    classes: Classes = None


class JobPage(Page[Job]):
    pass


class EpochMetrics(BaseModel):
    """The weights at the end of an epoch, judged on all training rows."""

    epoch: int = Field(description="From 0; a warm start goes on counting.")
    loss: float = Field(description="The mean, without the penalty.")
    accuracy: float | None = Field(None, description="For classes.")
    r2: float | None = Field(None, description="For numbers.")
    rmse: float | None = Field(None, description="For numbers.")
    validation_loss: float | None = Field(None, description="Where rows are held out.")
    validation_accuracy: float | None = Field(None, description="Where rows are held out.")
    validation_r2: float | None = Field(None, description="Where rows are held out.")
    validation_rmse: float | None = Field(None, description="Where rows are held out.")
    weights: dict[str, Weight] | None = Field(None, description="With `weights=true`, for up to 100 epochs.")
    bias: Weight | None = Field(None, description="With `weights=true`, for up to 100 epochs.")


class MetricsPage(Page[EpochMetrics]):
    pass
