from pydantic import BaseModel, Field, JsonValue

from gdcore.errors import Notice
from gdcore.tables.table import ColumnType
from gdserve import limits
from gdserve.schemas.common import CreatedAt, Filename, Page, Reply
from gdserve.schemas.options import DatasetOptions
from gdserve.schemas.reading import Reading


class ColumnProfile(Reply):
    name: str = Field(description="As in the file; `c1`, `c2`, … where it has none.")
    type: ColumnType = Field(description="As detected, or as given in `types`.")
    missing: int = Field(description="How many cells are empty.")
    min: float | str | None = Field(None, description="The smallest number or the first date.")
    max: float | str | None = Field(None, description="The largest number or the last date.")
    mean: float | None = Field(None, description="Of a number column.")
    width: int | None = Field(None, description="Of a sparse matrix: how many columns, from this one on, it has.")
    levels: int | None = Field(
        None, description="How many different values a category has. A join may lose count beyond 10,000."
    )
    commonest: dict[str, int] | None = Field(None, description="A category's five commonest values, with their rows.")


class Dataset(Reply):
    """A stored table."""

    id: str = Field(description="Starts with `ds_`.")
    created_at: CreatedAt
    filename: Filename = None
    rows: int = Field(description="The rows of data, without any that were left out.")
    columns: list[ColumnProfile] = Field(description="In the order of the file.")
    options: dict[str, JsonValue] | None = Field(
        None, description="The options for reading that were given. Null for a join, and for a dataset from 0.1.0."
    )
    reading: Reading = Field(description="How the file was read. For joined datasets, how the first was.")
    notices: list[Notice] = Field(description="What was left out or changed while reading.")


class DatasetPage(Page[Dataset]):
    pass


class Rows(Reply):
    """The first rows of a dataset, as they were read."""

    columns: list[str] = Field(description="Their names. A sparse matrix is left out.")
    rows: list[list[float | str | None]] = Field(description="A date is in ISO 8601, and an empty cell is null.")


class Renaming(BaseModel, extra="forbid"):
    filename: str = Field(min_length=1, max_length=255, description="What the dataset, its jobs and its models show.")


class Join(DatasetOptions, frozen=True):
    """Makes a dataset of other datasets' rows, without copying them."""

    dataset_ids: list[str] = Field(min_length=1, max_length=limits.JOINED_PARTS, description="In the order wanted.")
