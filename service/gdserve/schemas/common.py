from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Filename = Annotated[str | None, Field(description="Of the dataset: as uploaded, or as the option `filename` gave it.")]
CreatedAt = Annotated[datetime, Field(description="When it was made.")]


class Reply(BaseModel):
    """Every field of a reply is always there, if only as null."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Page[Item](Reply):
    items: list[Item] = Field(description="One page of the list.")
    has_more: bool = Field(description="Whether `after` set to the last item gives more.")


class ProblemDetails(BaseModel, extra="allow"):
    """An RFC 9457 problem."""

    type: str = Field("about:blank", description="Always `about:blank`: `code` tells problems apart.")
    title: str = Field(description="The name of the status.")
    status: int = Field(description="The HTTP status.")
    code: str = Field(description="Stable, for programs.", examples=["unknown_column"])
    detail: str = Field(description="The cause and what to do, for people.")
    column: str | None = Field(None, description="The column that is meant, where there is one.")
    row: int | None = Field(None, description="The row that is meant, counted from 1 below the header.")
    option: str | None = Field(None, description="The option that is meant, where there is one.")
    choices: list[str] | None = Field(None, description="With the code `sheet_required`: the sheets.")
    job_id: str | None = Field(None, description="The job that failed.")
    learning_rate: float | None = Field(None, description="With the code `diverged`: a rate that works.")


class Health(Reply):
    status: str = Field(description="`ok`.")
