"""Short ways to call the reader, and to write a table in its binary forms."""

import io
import json
import math
from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gdserve.errors import Problem
from gdserve.reading import Expected, read_file
from gdserve.schemas.reading import ReadOptions


def read(content, expected=None, **options):
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    body = content.encode() if isinstance(content, str) else content
    return read_file(body, ReadOptions(**options), expected)


def cells(content, expected=None, **options):
    return as_lists(read(content, expected, **options).table)


def column_of(*texts, **options):
    """What these cells become in a column of a tab-separated file."""
    lines = [f"{row}\t{text}\n" for row, text in enumerate(texts)]
    return cells("row\tx\n" + "".join(lines), **options)["x"]


def as_lists(table):
    return {column.name: _as_list(column) for column in table.columns}


def _as_list(column):
    if column.type == "category":
        return [column.levels[code] if code >= 0 else None for code in column.values]
    return [None if math.isnan(value) else value for value in column.values.tolist()]


def refusal(content, expected=None, **options):
    with pytest.raises(Problem) as caught:
        read(content, expected, **options)
    return caught.value


def notice_codes(content, expected=None, **options):
    return [notice.code for notice in read(content, expected, **options).notices]


def trained_on(content, *needed, target=None, **options):
    training = read(content, **options)
    types = {column.name: column.type for column in training.table.columns}
    return Expected({name: types[name] for name in needed or types}, list(types), training.reading, target)


def days(year, month, day):
    return (date(year, month, day) - date(1970, 1, 1)).days


def xlsx(*sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for number, rows in enumerate(sheets, 1):
        sheet = workbook.create_sheet(f"Part {number}")
        for row in rows:
            sheet.append(row)
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def parquet(columns, **settings):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **settings)
    return file.getvalue()
