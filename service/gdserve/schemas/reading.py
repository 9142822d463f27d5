import codecs
from typing import Literal

from pydantic import BaseModel, Field, field_validator
from pydantic_core import from_json

from gdcore.tables.table import ColumnType

DecimalMark = Literal[".", ","]
Format = Literal["arff", "csv", "json", "jsonl", "libsvm", "ods", "parquet", "sas", "stata", "xls", "xlsx"]

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
# Python counts these as text codecs, but no file is saved in them, and punycode takes quadratic time.
_NOT_FOR_FILES = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined"}


class ReadOptions(BaseModel, frozen=True, extra="forbid"):
    """Overrides of what is detected about a file."""

    delimiter: str | None = Field(
        None,
        description="The character between the cells of a CSV file, or `tab`, `space`, `comma`, `semicolon` or `pipe`.",
    )
    decimal: DecimalMark | None = Field(
        None, description="The decimal mark of numbers written as text. The other mark groups thousands."
    )
    quote_char: Literal['"', "'", "none"] | None = Field(None, description="What encloses the cells of a CSV file.")
    header: bool | None = Field(None, description="Whether a CSV file or a sheet has a row of column names.")
    encoding: str | None = Field(None, description="The encoding of a text file, such as `cp1251` or `big5`.")
    day_first: bool | None = Field(None, description="Whether 01/02/2024 is the first of February.")
    sheet: str | None = Field(None, description="The sheet of a workbook: its name, or its position from 1.")
    missing_values: list[str] = Field(
        default_factory=list, description="More cells that count as missing in every column, such as `-999`."
    )
    types: dict[str, ColumnType] = Field(
        default_factory=dict,
        description="Types of columns, by name. As text: a JSON object, or `name:type`, repeated.",
    )

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        if given is None:
            return None
        delimiter = _DELIMITER_NAMES.get(given.lower(), given)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter.isalnum() or delimiter in '"\r\n\0':
            raise ValueError("give one ASCII character other than a letter, digit or quote, or `tab`")
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _text_codec(cls, given: str | None) -> str | None:
        if given is None:
            return None
        try:
            name = codecs.lookup(given).name
            if name not in _NOT_FOR_FILES:
                "a".encode(name)  # refuses the codecs that are not for text, such as zlib
                return name
        except LookupError, ValueError:
            pass
        raise ValueError("give the name of a text encoding, such as utf-8, cp1252 or gb18030")

    @field_validator("types", mode="before")
    @classmethod
    def _types_from_text(cls, given: object) -> object:
        items = [given] if isinstance(given, str) else given
        if not isinstance(items, list):
            return given
        return {name: kind for item in items for name, kind in _named_types(str(item)).items()}


def _named_types(item: str) -> dict[str, object]:
    if item.lstrip().startswith("{") and item.rstrip().endswith("}"):
        return dict(from_json(item))
    name, colon, kind = item.rpartition(":")
    if not colon:
        raise ValueError('write name:type, or a JSON object such as {"zip": "category"}')
    return {name: kind.strip()}


class Reading(BaseModel, frozen=True):
    """How a file was read."""

    format: Format = Field(description="The form of the table, found from its content.")
    compression: Literal["gzip", "zip"] | None = Field(None, description="How the file was packed, if it was.")
    encoding: str | None = Field(None, description="The encoding of a text file.")
    delimiter: str | None = Field(None, description="The separator of a CSV file with several columns.")
    sheet: str | None = Field(None, description="The sheet of a workbook.")
    header: bool = Field(description="Whether the table came with names for its columns.")
    decimal: DecimalMark | None = Field(None, description="The decimal mark, where it was given or shown.")
    thousands: bool = Field(False, description="Whether any number had its thousands grouped by the other mark.")
    day_first: bool | None = Field(
        None, description="Whether dates put the day before the month, where it was given or shown."
    )
    missing_values: list[str] = Field(
        default_factory=list, description="The cells that counted as missing, beside the usual markers."
    )
    units: dict[str, str] = Field(
        default_factory=dict, description="By column: the unit that its cells carry; `seconds` for times."
    )
    last_years: dict[str, int] = Field(
        default_factory=dict, description="By column: the last year that two digits stand for, if not 2068."
    )
    default_target: str | None = Field(
        None, description="`y` of an `X`/`y` table; the last column of ARFF, and of any other table without names."
    )
