"""Short ways to call the reader, and to write a table in its binary forms."""

import io
import json
import math
from datetime import date

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt

from gdcore.errors import TrainingError
from gdcore.tables.table import Table
from gdserve.errors import Invalid, Problem
from gdserve.reading import Expected, read_file
from gdserve.schemas.reading import ReadOptions


def read(content, expected=None, **options):
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    body = content.encode() if isinstance(content, str) else content
    return read_file(body, ReadOptions(**options), expected)


def cells(content, expected=None, **options):
    return as_lists(used(content, expected, **options))


def used(content, expected=None, **options):
    """The table, for a job that asks for every column."""
    table = read(content, expected, **options).table
    try:
        return Table(tuple(column.checked() for column in table.columns), table.rows)
    except TrainingError as error:
        raise Invalid.of(error) from None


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
        used(content, expected, **options)
    return caught.value


def notice_codes(content, expected=None, **options):
    return [notice.code for notice in read(content, expected, **options).notices]


def trained_on(content, *needed, target=None, **options):
    training = read(content, **options)
    types = {column.name: column.type for column in training.table.columns}
    return Expected({name: types[name] for name in needed or types}, list(types), training.reading, target)


def days(year, month, day):
    return (date(year, month, day) - date(1970, 1, 1)).days


def xlsx(*sheets, merged=()):
    """`merged` are the first and last row and the first and last column of ranges, from 0."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for number, rows in enumerate(sheets, 1):
        sheet = workbook.create_sheet(f"Part {number}")
        for row in rows:
            sheet.append(row)
    for top, bottom, left, right in merged:
        sheet.merge_cells(start_row=top + 1, end_row=bottom + 1, start_column=left + 1, end_column=right + 1)
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def xls(rows, merged=()):
    sheet = (workbook := xlwt.Workbook()).add_sheet("Part 1", cell_overwrite_ok=True)
    for number, row in enumerate(rows):
        for position, cell in enumerate(row):
            sheet.write(
                number,
                position,
                cell,
                xlwt.easyxf(num_format_str="yyyy-mm-dd" if isinstance(cell, date) else "General"),
            )
    for span in merged:
        sheet.merge(*span)
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def ods(rows, merged=()):
    with pd.ExcelWriter(file := io.BytesIO(), engine="odf") as writer:
        pd.DataFrame(rows, dtype=object).to_excel(writer, header=False, index=False)
        written = writer.book.spreadsheet.lastChild.childNodes
        for top, bottom, left, _ in merged:
            written[top].childNodes[left].setAttribute("numberrowsspanned", bottom - top + 1)
    return file.getvalue()


def parquet(columns, **settings):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **settings)
    return file.getvalue()
