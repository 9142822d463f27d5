"""Makes the lines of a CSV file regular enough for Arrow, or says which one is at fault."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from service.datasets.reading.dialect import ONE_COLUMN, split
from service.datasets.reading.header import extent, is_note, tell_of_notes
from service.datasets.reading.request import Request
from service.datasets.reading.totals import TOTAL_LABEL
from service.errors import Invalid, quoted

_FOOT_BYTES = 2**18


@dataclass(frozen=True)
class Shape:
    delimiter: str
    width: int
    required: int  # cells that a row must have; the others come from separators at the ends of lines


def without_foot(body: Any, shape: Shape, request: Request) -> Any:
    """The Arrow buffer without the blank lines, bare separators and notes at its end."""
    lines = body[max(0, len(body) - _FOOT_BYTES) :].to_pybytes().splitlines(keepends=True)
    end, notes = len(body), []
    for line in reversed(lines[1:]):
        text = line.decode().strip(" \r\n")
        is_row = shape.delimiter in text or shape.width == 1
        if is_row and not text.strip(shape.delimiter + " "):
            request.empty_rows += 1
        elif text and shape.required > 1 and _is_foot_note(text, shape):
            notes.append(text)
        elif text:
            break
        end -= len(line)
    if notes:
        tell_of_notes("footer_skipped", "below", notes[::-1], request)
    return body[:end]


def _is_foot_note(line: str, shape: Shape) -> bool:
    cells = next(split([line], shape.delimiter))
    may_end_a_cell = '"' in line and not (line.startswith('"') and line.count('"') % 2 == 0)
    return len(cells) < shape.required and is_note(cells) and not may_end_a_cell


def mended(body: Any, shape: Shape, request: Request) -> Any:
    """The same rows, each with `shape.width` cells and plain quoting."""
    lines = io.TextIOWrapper(pa.BufferReader(body), encoding="utf-8", newline="")
    regular = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="")
    writer = csv.writer(regular, delimiter=shape.delimiter)
    for row in _regular_rows(split(lines, shape.delimiter), shape, request):
        writer.writerow(row)
    return pa.py_buffer(regular.detach().getvalue())


def _regular_rows(rows: Iterator[list[str]], shape: Shape, request: Request) -> Iterator[list[str]]:
    number, comments = 0, []
    for row in rows:
        if len(row) != shape.width:
            row = [cell.strip() for cell in row]
            if shape.width > 1 and len(row) < 2 and not any(row):
                continue
            if row and row[0].startswith("#") and len(row) < shape.required:
                comments.append(row[0])
                continue
            row = _fitted(row, number + 1, shape)
            request.check_cells(number, shape.width)
        number += 1
        yield row
    if comments:
        tell_of_notes("comment_skipped", "of comment within", comments, request)


def _fitted(row: list[str], number: int, shape: Shape) -> list[str]:
    """A short row is refused, since any of its cells may be the one that was lost."""
    may_be_short = not any(row) or TOTAL_LABEL.search(row[0])
    if extent(row) > shape.width or (len(row) < shape.required and not may_be_short):
        raise ragged_row(row, number, shape)
    return row[: shape.width] + [""] * (shape.width - len(row))


def ragged_row(row: list[str], number: int, shape: Shape) -> Invalid:
    if any("\n" in cell or "\r" in cell for cell in row):
        return unclosed_quote(number)
    delimiter = "," if shape.delimiter == ONE_COLUMN else shape.delimiter
    detail = (
        f"Row {number} ({quoted(delimiter.join(row))}) has {len(row)} cells, but the table has "
        f"{shape.required} columns. Give it one cell for each, with quotes around any that holds "
        f"{delimiter!r}, or set `delimiter`."
    )
    return Invalid("ragged_row", detail, row=number)


def unclosed_quote(number: int) -> Invalid:
    detail = f'Row {number} opens a quote that swallows the lines after it. Close it, and write "" for a quote.'
    return Invalid("unclosed_quote", detail, row=number)
