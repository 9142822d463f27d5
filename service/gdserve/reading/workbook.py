"""Excel workbooks."""

import io
import zipfile
import zlib
from itertools import islice
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from gdcore.errors import listed, quoted
from gdcore.tables.table import fold_name
from gdserve.errors import Invalid
from gdserve.reading.cells import cell_text, from_python
from gdserve.reading.header import HEAD_ROWS, find_start, no_rows
from gdserve.reading.names import check_width, name_columns
from gdserve.reading.request import RawTable, Request
from gdserve.reading.source import Content, unreadable
from gdserve.reading.workbook_size import check_workbook

_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError)


def read_workbook(content: Content, request: Request) -> RawTable:
    rows = _rows(io.BytesIO(content), request)
    width = len(rows[0])
    check_width(width)
    start = find_start([[cell_text(cell) for cell in row] for row in rows[:HEAD_ROWS]], request)
    if not (data := rows[start.first_row :]):
        raise no_rows()
    naming = name_columns(start.header and list(map(str, start.header)), width, request)
    columns = (
        from_python(name, [row[at] for row in data], naming.types.get(name)) for at, name in enumerate(naming.names)
    )
    return naming.table(columns, len(data))


def _rows(file: IO[bytes], request: Request) -> list[list[Any]]:
    try:
        _check_archive(zipfile.ZipFile(file), request)
        file.seek(0)
        sheet = _chosen_sheet(CalamineWorkbook.from_filelike(file), request)
        request.found.update(format="xlsx", sheet=sheet.name)
        rows: list[list[Any]] = sheet.to_python(empty_as_none=True)
    except BaseException as error:
        # A panic in the Rust library arrives as a BaseException of a class that cannot be imported.
        if isinstance(error, _DAMAGE) or type(error).__name__ == "PanicException":
            raise unreadable("workbook", error) from None
        raise
    return rows


def _check_archive(archive: zipfile.ZipFile, request: Request) -> None:
    if not any(name.endswith("workbook.xml") for name in archive.namelist()):
        detail = "This zip file is not an xlsx workbook. Send the table itself, or save it as xlsx."
        raise Invalid("unsupported_format", detail)
    check_workbook(archive, request)


def _chosen_sheet(workbook: CalamineWorkbook, request: Request) -> Any:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if request.options.sheet is not None:
        names = [_named(request.options.sheet, [sheet.name for sheet in sheets])]
    else:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    loaded = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    filled = list(islice((sheet for sheet in loaded if sheet.height), 2))
    if len(filled) > 1:
        raise Invalid("sheet_required", f"Several sheets are filled. Set `sheet` to one of {listed(names)}.")
    if not filled:
        raise no_rows()
    return filled[0]


def _named(wanted: str, names: list[str]) -> str:
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    if name := (by_position | {fold_name(name): name for name in names}).get(fold_name(wanted)):
        return name
    raise Invalid("unknown_sheet", f"There is no sheet {quoted(wanted)}. The sheets are {listed(names)}.")
