"""Weka's ARFF: declared attributes, and then rows as in CSV, or sparse ones such as {0 1.5, 3 red}."""

import re
from collections.abc import Iterator

from gdcore.errors import quoted
from gdcore.tables.arrow import to_strings
from gdserve.errors import Invalid
from gdserve.reading.batches import Batch, RawTable, Wanted
from gdserve.reading.header import HEAD_ROWS
from gdserve.reading.names import name_columns
from gdserve.reading.plain import Plain
from gdserve.reading.request import Request, no_rows
from gdserve.reading.source import Content, stretches

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
_CELL = re.compile(rf"\s*(?:(\d+)\s+(?=[^\s,]))?({_QUOTED}|[^,]*?)\s*(?:,|$)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def read_arff(text: Content, request: Request) -> RawTable:
    if not (data := re.search(rb"(?im)^[ \t]*@data\s", text)):
        raise no_rows()
    if not (attributes := _ATTRIBUTE.findall(text[: data.start()].decode())):
        raise Invalid("not_a_table", "The ARFF file has no @attribute line.")
    naming = name_columns([_unquoted(name) for name, _ in attributes], len(attributes), request)
    # What a sparse row leaves out is 0, or a nominal attribute's first value.
    absent = [_cells(kind.strip("{} \r"))[0][1] if kind.startswith("{") else "0" for _, kind in attributes]
    if not request.expected:
        nominal = (name for name, (_, kind) in zip(naming.names, attributes, strict=True) if kind.startswith("{"))
        for name in nominal:
            naming.types.setdefault(name, "category")
    if order := re.search(r"(?im)^date\s+.?(dd|MM)\W(dd|MM)\W", "\n".join(kind for _, kind in attributes)):
        request.found["day_first"] = order[1] == "dd"
    request.found |= {"format": "arff", "default_target": naming.names[-1]}

    def row(line: str, number: int) -> list[str]:
        cells = _cells(line.strip("{}"), is_sparse := line.startswith("{"))
        given = {int(index or -1): cell for index, cell in cells if index or cell}
        if is_sparse and all(0 <= index < len(absent) for index in given):
            return [given.get(index, cell) for index, cell in enumerate(absent)]
        if is_sparse or len(cells) != len(absent):
            detail = f"Row {number} ({quoted(line)}) does not fit the {len(absent)} attributes."
            raise Invalid("ragged_row", detail, row=number)
        return [cell for _, cell in cells]

    def batches(wanted: Wanted) -> Iterator[Batch]:
        plain, done = None, 0
        for part in stretches(text, data.end(), len(text)):
            lines = [line for one in text[part].splitlines() if (line := one.decode().strip()) and line[0] != "%"]
            request.check_cells(done + len(lines), len(absent))
            rows = zip(*(row(line, number) for number, line in enumerate(lines, done + 1)), strict=True)
            columns = {name: own for name, own in zip(naming.names, rows, strict=False) if name in wanted}
            if lines:
                plain = plain or Plain({name: own[:HEAD_ROWS] for name, own in columns.items()}, wanted, request)
                cells, done = (
                    {name: plain.cells(name, to_strings(own)) for name, own in columns.items()},
                    done + len(lines),
                )
                yield Batch(cells, len(lines), part.stop / len(text))

    request.found["delimiter"] = ","  # so that a point is the decimal mark
    return RawTable(naming, batches)


def _cells(line: str, is_sparse: bool = False) -> list[tuple[str, str]]:
    """Each with its index, if it has one."""
    found = _CELL.findall(line)[: None if line.endswith(",") or not line else -1]
    return [(index, _unquoted(cell if is_sparse or not index else f"{index} {cell}")) for index, cell in found]


def _unquoted(cell: str) -> str:
    if len(cell) < 2 or cell[0] not in "'\"":
        return "" if cell == "?" else cell
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell[1:-1])
