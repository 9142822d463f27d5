"""CSV and its relatives. Arrow parses stretches of the file side by side, and Python those that are irregular."""

import codecs
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, zip_longest
from operator import length_hint
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv

from gdcore.errors import quoted
from gdcore.matrix.threads import in_order
from gdcore.tables.arrow import floats, to_strings
from gdcore.tables.text import trimmed
from gdserve.errors import Invalid
from gdserve.memory import reserve
from gdserve.reading.batches import Batch, RawTable, Wanted
from gdserve.reading.cells import Cells
from gdserve.reading.formats.dialect import LONGEST_LINE, ONE_COLUMN, lines_of
from gdserve.reading.formats.sniffing import sniff
from gdserve.reading.header import HEAD_ROWS, Row, extent, find_start, is_note, unnamed_width
from gdserve.reading.layout import TOTAL_LABEL
from gdserve.reading.names import check_width, name_columns
from gdserve.reading.plain import Plain
from gdserve.reading.request import Request
from gdserve.reading.source import Content, line_end, stretches

_FOOT_BYTES = 2**18


def read_delimited(content: Content, request: Request) -> RawTable:
    file = _File(content, request)
    return RawTable(file.naming, file.batches, has_layout=True)


class _File:
    def __init__(self, content: Content, request: Request) -> None:
        self.content, self.request, self.comments = content, request, dict[tuple[int, int], str]()
        start = len(codecs.BOM_UTF8) * (content[:3] == codecs.BOM_UTF8)
        lines = lines_of(content[start : start + LONGEST_LINE], 4 * HEAD_ROWS)  # more than rows, for line breaks
        lines = lines[:-1] if len(content) > start + LONGEST_LINE and len(lines) > 1 else lines
        dialect = self.dialect = sniff(content, start, lines, request)
        request.found.update(format="csv", delimiter=None if dialect.delimiter == ONE_COLUMN else dialect.delimiter)
        head, ends, rest = [], [0], iter(lines)
        for row in islice(dialect.split(rest) if dialect.line_breaks else self._rows(lines), HEAD_ROWS):
            head.append(list(map(trimmed, row)))
            ends.append(len(lines) - length_hint(rest) if dialect.line_breaks else len(head))
        check_width(max(map(extent, head), default=0))
        header, first = find_start(head, request)
        self.sample = [row for row in head[first:] if any(row) or len(row) > 1]
        header = header and _aligned(header, self.sample, dialect.delimiter in " \t" or '"' in lines[0])
        self.width, self.required = self._shape(header)  # the other cells come from separators at the ends of lines
        self.naming = name_columns(header and header[: self.width], self.width, request)
        self.start = start + len("".join(lines[: ends[first]]).encode())
        self.end = self._without_foot()
        # Arrow neither joins runs of spaces, nor sees a quote behind one, nor keeps a needless backslash.
        self.suits_arrow = not (dialect.delimiter == " " or dialect.escapes or dialect.stray_quotes) and not any(
            f"{dialect.delimiter} {dialect.quote}" in line for line in lines
        )

    def _shape(self, header: Row | None) -> tuple[int, int]:
        usual = Counter(map(len, self.sample)).most_common(1)[0][0] if self.sample else 1
        if header is None:
            filled = max((extent(row) for row in self.sample if len(row) == usual), default=1)
            return (width := unnamed_width(usual, filled, self.request)), min(filled, width)
        for number, row in enumerate(self.sample, 1):
            if len(header) < extent(row):
                raise self._ragged(row, number, extent(header))
        return max(extent(header), usual, *map(extent, self.sample)), extent(header)

    def _without_foot(self) -> int:
        """The end of the rows, before blank lines, bare separators and notes."""
        end, notes, delimiter = len(self.content), [], self.dialect.delimiter
        for line in reversed(self.content[max(self.start, end - _FOOT_BYTES) :].splitlines(keepends=True)[1:]):
            text = line.decode().strip(" \r\n")
            if (delimiter in text or self.width == 1) and not text.strip(delimiter + " "):
                self.request.empty_rows += 1
            elif text:
                cells = next(self.dialect.split([text]))
                may_end_a_cell = '"' in text and not (text.startswith('"') and text.count('"') % 2 == 0)
                if len(cells) >= self.required or not is_note(cells) or may_end_a_cell:
                    break
                notes.append(text)
            end -= len(line)
        self.request.left_out("footer_skipped", "below the table", notes[::-1])
        return end

    def _parts(self) -> Iterator[tuple[slice, bool]]:
        """Stretches of whole rows, and whether their quotes are in order."""
        content, dialect, start = self.content, self.dialect, self.start
        quote = dialect.quote.encode()
        while start < self.end:
            end = checked = next(stretches(content, start, self.end, self.width)).stop
            is_closed = not (dialect.may_be_open and dialect.has_quote(content, slice(start, end))) or dialect.fits(
                content[start:end], dialect.line_breaks, False
            )
            while (
                dialect.line_breaks
                and not is_closed
                and (at := content.find(quote, end, self.end)) >= 0
                and at < checked + LONGEST_LINE
            ):
                is_closed = dialect.fits(
                    quote + content[end : (end := min(line_end(content, at), self.end))], True, False
                )
            if end - start > LONGEST_LINE and _has_longer_line(content, start, end):
                raise Invalid("row_too_long", f"A row of the CSV file is longer than {LONGEST_LINE:,} bytes.")
            yield slice(start, start := end), is_closed

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        heads = zip(self.naming.names, zip_longest(*self.sample, fillvalue=""), strict=False)
        plain, rows = Plain({name: head for name, head in heads if name in wanted}, wanted, self.request), 0
        parts = list(self._parts())
        reserve(stretches=4 * sum(part.stop - part.start for part, _ in parts[:3]))
        for (part, is_closed), batch in zip(
            parts, in_order(partial(self._by_arrow, wanted, plain), parts, a_task=1), strict=True
        ):
            batch = batch or self._by_python(wanted, plain, part, is_closed, rows)
            if batch.rows:
                rows += batch.rows
                yield batch._replace(share=(part.stop - self.start) / (self.end - self.start))
        self.request.left_out("comment_skipped", "of comment within the table", list(self.comments.values()))

    def _by_arrow(self, wanted: Wanted, plain: Plain, place: tuple[slice, bool]) -> Batch | None:
        text, names = pa.py_buffer(self.content)[place[0]], list(wanted)
        for numbers in (plain.numbers, {}) if self.suits_arrow and place[1] and names else ():
            with suppress(pa.ArrowInvalid):
                arrays = self._parse(text, names, numbers, plain)
                values = {name: floats(arrays[name]) for name in names if name in numbers}
                if doubtful := [name for name, own in values.items() if plain.may_be_codes(name, own)]:
                    arrays |= self._parse(text, doubtful, (), plain)
                columns = {
                    name: Cells(values[name], mark=plain.mark) if own.type == pa.float64() else plain.cells(name, own)
                    for name, own in arrays.items()
                }
                return Batch(columns, len(arrays[names[0]]))
        return None

    def _parse(self, text: Any, names: list[str], numbers: Collection[str], plain: Plain) -> dict[str, Any]:
        # Arrow gets positions for names, so that nothing depends on how it treats odd characters.
        keys, dialect = {name: str(position) for position, name in enumerate(self.naming.names)}, self.dialect
        table = arrow_csv.read_csv(
            pa.BufferReader(text),
            arrow_csv.ReadOptions(column_names=list(keys.values()), block_size=len(text) + 1, use_threads=False),
            # In a single column, a blank line is an empty cell.
            arrow_csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=self.width > 1,
            ),
            arrow_csv.ConvertOptions(
                include_columns=[keys[name] for name in names],
                column_types={keys[name]: pa.float64() if name in numbers else pa.string() for name in names},
                null_values=list(plain.gaps),
                decimal_point=plain.mark,
                check_utf8=False,
            ),
        )
        arrays = (column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks) for column in table)
        return dict(zip(names, arrays, strict=True))

    def _by_python(self, wanted: Wanted, plain: Plain, part: slice, is_closed: bool, above: int) -> Batch:
        rows, spare = list[Row](), LONGEST_LINE  # cells to add, so that padding stays in proportion
        for at, row in enumerate(self._rows(lines_of(self.content[part]))):
            if len(row) != self.width:
                is_open, row = len(row) == 1 and row[0].endswith("\n"), [cell.strip() for cell in row]
                if self.width > 1 and len(row) < 2 and not any(row):
                    continue
                if row and row[0].startswith("#") and len(row) < self.required:
                    self.comments[part.start, at] = row[0]
                    continue
                # Any cell of a short row may be the one that was lost.
                is_short = len(row) < self.required and any(row) and not TOTAL_LABEL.search(row[0])
                if is_open or is_short or extent(row) > self.width or (spare := spare - self.width + len(row)) < 0:
                    raise self._ragged([*row, *"\n" * is_open], above + len(rows) + 1, self.required)
                row = row[: self.width] + [""] * (self.width - len(row))
                self.request.check_cells(above + len(rows), self.width)
            rows.append(row)
        if not is_closed and self.dialect.line_breaks:
            raise self._ragged(["\n"], above + len(rows), self.required)
        columns = zip(self.naming.names, zip(*rows, strict=True), strict=False)
        return Batch({name: plain.cells(name, to_strings(own)) for name, own in columns if name in wanted}, len(rows))

    def _rows(self, lines: list[str]) -> Iterator[Row]:
        """Where no cell has a line break, a line with an open quote comes as one cell, with its end."""
        if not (dialect := self.dialect).may_be_open or dialect.line_breaks:
            return dialect.split(lines)
        unquoted = replace(dialect, quote="")
        return (
            next((unquoted if flaw else dialect).split([line]), [])
            if dialect.stray_quotes or not flaw
            else [line + "\n"]
            for line, flaw in zip(lines, dialect.flawed(lines), strict=True)
        )

    def _ragged(self, row: Row, number: int, columns: int) -> Invalid:
        if any("\n" in cell or "\r" in cell for cell in row):
            detail = (
                f"Row {number} opens a quote that swallows the lines after it. Close it, or set `quote_char`: "
                'to none if quotes are text here, or to " if cells run over several lines.'
            )
            return Invalid("unclosed_quote", detail, row=number)
        delimiter = self.dialect.delimiter.replace(ONE_COLUMN, ",")
        detail = (
            f"Row {number} ({quoted(delimiter.join(row))}) has {len(row)} cells, but the table has {columns} columns. "
            f"Give it one cell for each, with quotes around any that holds {delimiter!r}, or set `delimiter`."
        )
        return Invalid("ragged_row", detail, row=number)


def _has_longer_line(content: Content, start: int, end: int) -> bool:
    while end - start > LONGEST_LINE:
        last = content.rfind(b"\n", start, start + LONGEST_LINE + 1)
        if (start := 1 + (last if last >= 0 else content.rfind(b"\r", start, start + LONGEST_LINE + 1))) == 0:
            return True
    return False


def _aligned(header: Row, sample: list[Row], is_as_from_r: bool) -> Row:
    """NumPy writes its header as a comment, and R writes no name above the row names."""
    if header[0] == "#" and sample and len(header) == len(sample[0]) + 1:
        return header[1:]
    if len(sample) > 2 and all(len(row) == len(header) + 1 for row in sample) and any(row[-1] for row in sample):
        firsts = [row[0] for row in sample]
        if firsts == [str(at + 1) for at in range(len(sample))] or (is_as_from_r and len(set(firsts)) == len(sample)):
            return ["", *header]
    uncommented = [header[0].removeprefix("# "), *header[1:]]
    return uncommented if all(map(str.isidentifier, uncommented)) else header
