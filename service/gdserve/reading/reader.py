"""The one way from bytes to a table: unpack, take a format's batches of cells, leave out layout, type the columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gdcore.errors import Notice, grouped
from gdcore.tables.table import Table
from gdserve import limits
from gdserve.reading.batches import RawTable, joined
from gdserve.reading.cells import Cells
from gdserve.reading.column_types import ColumnTyper
from gdserve.reading.formats.detection import read_content
from gdserve.reading.formats.json_tables import read_json_value
from gdserve.reading.kept import Kept, kept_of_file, kept_of_table
from gdserve.reading.layout import data_rows
from gdserve.reading.request import Expected, Request, no_rows
from gdserve.reading.source import Content, unpacked
from gdserve.reading.sparse import as_expected, refuse_other_forms
from gdserve.reading.typed_rows import LONGEST, parsed_rows, typed_rows
from gdserve.schemas.reading import Reading, ReadOptions

_JSON_VALUE = Reading(format="json", header=True)
_JSON_TEXT = Reading(format="json", header=True, encoding="utf-8")


@dataclass(frozen=True)
class Read:
    table: Table
    reading: Reading
    notices: list[Notice]
    kept: dict[str, Kept] = field(default_factory=dict)


def read_file(
    source: Content | Path,
    options: ReadOptions,
    expected: Expected | None = None,
    max_bytes: int = limits.UPLOAD_BYTES,
    keep: Sequence[str] = (),
) -> Read:
    """A table in any form, which is told from its content. `max_bytes` also holds once it is unpacked."""
    if expected and isinstance(source, bytes) and len(source) <= min(LONGEST, max_bytes):
        table = _is_default(options, expected, keep) and typed_rows(parsed_rows(source), expected)
        if table:
            return Read(table, _JSON_TEXT, [])
    request = Request(options, expected, max_bytes, keep)
    found = read_content(unpacked(source, request), request)
    if isinstance(found, Table):
        return _with_reading(as_expected(found, expected) if expected else found, kept_of_table(found, keep), request)
    return _with_reading(*_table(found, request), request)


def read_json(value: object, options: ReadOptions, expected: Expected | None = None, keep: Sequence[str] = ()) -> Read:
    """A table in JSON that is already parsed."""
    if expected and _is_default(options, expected, keep) and (table := typed_rows(value, expected)):
        return Read(table, _JSON_VALUE, [])
    refuse_other_forms(expected)
    request = Request(options, expected, keep=keep, found={"format": "json"})
    return _with_reading(*_table(read_json_value(value, request), request), request)


def _is_default(options: ReadOptions, expected: Expected, keep: Sequence[str]) -> bool:
    return not (keep or options.model_fields_set or expected.reading.missing_values or expected.sparse_width)


def _table(raw: RawTable, request: Request) -> tuple[Table, dict[str, Kept]]:
    names, types, labels = raw.naming
    columns, rows = joined(
        raw.batches, {name: types.get(name) for name in names if raw.has_layout or request.needs(name)}
    )
    keep = data_rows(columns, rows, labels, request) if raw.has_layout and rows else None
    columns = {name: columns[name].only(keep) for name in (types if request.expected else names) if rows}
    if not request.expected:
        _drop_padding(columns, labels, request)
    if not columns or not (rows := rows if keep is None else int(keep.sum())):
        raise no_rows()

    def as_text(name: str) -> Cells:
        return joined(raw.batches, {name: "category"})[0][name].only(keep)

    typed = ColumnTyper(request, rows, as_text, keep).type_all(columns, types)
    table = Table(tuple(replace(one, unnamed=True) if labels.get(one.name) == "" else one for one in typed), rows)
    return table, kept_of_file(raw, request.keep, keep) if request.keep else {}


def _drop_padding(columns: dict[str, Cells], labels: dict[str, str], request: Request) -> None:
    """The empty columns that only stray separators made."""
    is_last = request.found["format"] == "csv" and not labels
    for name, cells in reversed([*columns.items()]):
        if (is_last or labels.get(name) == "") and not cells.fault and not cells.filled.any():
            del columns[name]
        else:
            is_last = False


def _with_reading(table: Table, kept: dict[str, Kept], request: Request) -> Read:
    found, options = request.found, request.options
    given = {name: way for name in ("decimal", "day_first") if (way := getattr(options, name)) is not None}
    if not found["header"] and not request.expected:
        found.setdefault("default_target", table.columns[-1].name)
    return Read(table, Reading(**found | given, missing_values=request.missing_values), grouped(request.notices), kept)
