from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, JsonValue
from pydantic_core import to_json

from gdcore.options import TableOptions
from gdserve import limits


def _not_an_id(name: str) -> str:
    if name.startswith("mdl_"):
        raise ValueError("only ids start with mdl_")
    return name


def _small(metadata: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if len(to_json(metadata)) > limits.METADATA_BYTES:
        raise ValueError(f"it may have up to {limits.METADATA_BYTES:,} bytes")
    return metadata


ModelName = Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=100), AfterValidator(_not_an_id)]


class Hyperparameters(TableOptions, frozen=True):
    """All that decides a model. An option that is null counts as not given."""

    validation_dataset_id: str | None = Field(None, description="A dataset to report on each epoch.")
    warm_start: str | None = Field(
        None, description="The id or name of a model to go on from, with its encoding, options and optimizer state."
    )


class JobOptions(Hyperparameters, frozen=True):
    name: ModelName | None = Field(None, description="A name to point at the model, if the job succeeds.")
    promote: Literal["always", "if_better"] = Field(
        "always",
        description="`if_better` moves the name only if the model is no worse than its holder on the same validation "
        "rows. Unless those are given, it holds out a fifth.",
    )
    metadata: Annotated[dict[str, JsonValue], AfterValidator(_small)] | None = Field(
        None, description="The caller's own labels, given back with the job and its model."
    )
    webhook_url: str | None = Field(None, max_length=2000, description="Is sent the job when it ends.")


class JobRequest(JobOptions, frozen=True):
    dataset_id: str = Field(description="The dataset to train on.")


class DriftOptions(BaseModel, frozen=True, extra="forbid"):
    pass


class ScoringOptions(BaseModel, frozen=True, extra="forbid"):
    threshold: float | None = Field(
        None,
        ge=0,
        le=1,
        description="The probability from which the positive class of two is predicted. By default the model's own.",
    )


class EvaluateOptions(ScoringOptions, frozen=True):
    curves: bool = Field(False, description="Add the figures at each threshold, and the calibration.")


class PredictOptions(ScoringOptions, frozen=True):
    keep: Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)] = Field(
        [], description="Columns, such as an id, to give back as they were sent; `*` for all."
    )
    explain: bool = Field(False, description="Add each term's contribution to each row's score.")
    interval: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="For a number target: add intervals that hold this share of new targets, such as 0.9.",
    )


class DatasetOptions(BaseModel, frozen=True, extra="forbid"):
    filename: str | None = Field(
        None, max_length=255, description="To know the dataset by. By default that of the file in the form."
    )


class TrainExtras(DatasetOptions, frozen=True):
    predictions: bool = Field(False, description="Add the predictions for the rows sent.")


class Naming(BaseModel, extra="forbid"):
    name: ModelName | None = Field(description="The name to point at this model; null takes its names away.")


class NewName(BaseModel, extra="forbid"):
    name: ModelName = Field(description="One that is not in use.")
