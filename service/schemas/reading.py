from typing import Literal

from pydantic import BaseModel, Field

ColumnType = Literal["number", "category", "date"]


class ReadOptions(BaseModel, frozen=True, extra="forbid"):
    """Overrides of what is detected about a file."""

    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    header: bool | None = None
    encoding: str | None = None
    day_first: bool | None = None
    sheet: str | None = None
    missing_values: list[str] = Field(default_factory=list)
    types: dict[str, ColumnType] = Field(default_factory=dict)


class Reading(BaseModel, frozen=True):
    """How a file was read."""

    format: Literal["csv", "json", "jsonl", "parquet", "xlsx"]
    header: bool = Field(description="Whether the table came with names for its columns.")
    default_target: str | None = Field(
        None, description="`y` of an `X`/`y` table; the last column of any other table without names."
    )
