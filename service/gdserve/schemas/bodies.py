"""Request bodies that hold a table. They only describe: the reader checks tables itself, far quicker."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

from gdserve.schemas.options import JobOptions, TrainExtras
from gdserve.schemas.reading import ReadOptions

Cell = float | str | bool | None
File = Annotated[
    bytes,
    WithJsonSchema({"type": "string", "format": "binary"}),
    Field(description="CSV, a workbook, Parquet, JSON, JSON Lines, Stata, SAS, ARFF or LIBSVM; also as gzip or zip."),
]
_ROWS: Any = [
    {"hours": 1.5, "passed": "no"},
    {"hours": 4, "passed": "yes"},
    {"hours": 5, "passed": "no"},
    {"hours": 7, "passed": "yes"},
]
_TRAIN_EXAMPLE: Any = {"examples": [{"data": {"rows": _ROWS}, "target": "passed"}]}


class JsonTable(BaseModel, extra="allow"):
    """A table: `rows` of objects, `columns` with `rows` of lists, or `X` and `y`.

    One object of cells is one row. A bare list of rows is taken too.
    """

    rows: list[dict[str, Cell] | list[Cell]] | None = Field(None, description="Objects, or lists beside `columns`.")
    columns: list[str] | None = Field(None, description="The names of the cells in `rows`.")
    X: list[list[Cell]] | None = Field(None, description="Rows without names; the columns are `c1`, `c2`, ….")
    y: list[Cell] | None = Field(None, description="The target of each row of `X`.")


class DatasetBody(JsonTable):
    """A table in JSON, or the datasets to join."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"rows": _ROWS}]})
    dataset_ids: list[str] | None = Field(None, description="Makes a dataset of these datasets' rows, without a copy.")


class ScoringBody(JsonTable):
    """A table in JSON, or a stored dataset."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"rows": [{"hours": 2}, {"hours": 6}]}]})
    dataset_id: str | None = Field(None, description="In place of a table.")


class TableForm(BaseModel):
    """A table as a file. The query's options may also be fields of this form."""

    file: File


class TrainBody(JobOptions, ReadOptions, TrainExtras, frozen=True, json_schema_extra=_TRAIN_EXAMPLE):
    """A table in JSON, and the options of its job."""

    data: JsonTable | list[dict[str, Cell] | list[Cell]] | str = Field(
        description="The table, in any JSON form, or CSV in a string."
    )


class TrainForm(JobOptions, ReadOptions, TrainExtras, frozen=True):
    """A file, and the options of its job. Repeat a field for a list; write a map as JSON."""

    file: File
