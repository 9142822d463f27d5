"""Makes the lines of a CSV file regular enough for Arrow, or says which one is at fault."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import pyarrow as pa

from gdcore.errors import quoted
from gdserve.errors import Invalid
from gdserve.reading.dialect import LONGEST_LINE, ONE_COLUMN, split
from gdserve.reading.header import extent, is_note, tell_of_notes
from gdserve.reading.request import Request
from gdserve.reading.source import spooled
from gdserve.reading.totals import TOTAL_LABEL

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


@dataclass
class Repairer:
    shape: Shape
    request: Request
    comments: dict[int, tuple[str, int]] = field(default_factory=dict)  # by piece: the first, and how many

    def repaired(self, body: Any, rows_above: int = 0, piece: int = -1) -> Any:
        """The same rows, each with `shape.width` cells and plain quoting."""
        self.comments.pop(piece, None)
        rows = self._regular_rows(split(_lines(body), self.shape.delimiter), rows_above, piece, len(body))
        return pa.py_buffer(spooled(iter(lambda: self._written(islice(rows, 64)), b"")))

    def tell_of_comments(self) -> None:
        if self.comments:
            count = sum(count for _, count in self.comments.values())
            tell_of_notes(
                "comment_skipped", "of comment within", [min(self.comments.items())[1][0]], self.request, count
            )

    def _written(self, rows: Iterator[list[str]]) -> bytes:
        writer = csv.writer(text := io.StringIO(newline=""), delimiter=self.shape.delimiter)
        for row in rows:
            writer.writerow(row)
        return text.getvalue().encode()

    def _regular_rows(self, rows: Iterator[list[str]], number: int, piece: int, size: int) -> Iterator[list[str]]:
        shape, spare = self.shape, max(size, LONGEST_LINE)  # cells to add, so that padding stays in proportion
        for row in rows:
            if len(row) != shape.width:
                row = [cell.strip() for cell in row]
                if shape.width > 1 and len(row) < 2 and not any(row):
                    continue
                if row and row[0].startswith("#") and len(row) < shape.required:
                    first, count = self.comments.get(piece, (row[0], 0))
                    self.comments[piece] = first, count + 1
                    continue
                if (spare := spare - shape.width + len(row)) < 0:
                    raise ragged_row(row, number + 1, shape)
                row = _fitted(row, number + 1, shape)
                self.request.check_cells(number, shape.width)
            number += 1
            yield row


def _lines(body: Any) -> Iterator[str]:
    text = io.TextIOWrapper(pa.BufferReader(body), encoding="utf-8", newline="")
    while line := text.readline(LONGEST_LINE):
        if len(line) == LONGEST_LINE:
            raise csv.Error("row too long")
        yield line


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
