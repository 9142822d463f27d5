"""Excel's and OpenDocument's workbooks."""

import io
import zipfile
from typing import Any

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from gdcore.errors import counted, listed, quoted
from gdcore.tables.table import fold_name
from gdserve.errors import Invalid
from gdserve.reading.batches import RawTable, in_memory
from gdserve.reading.cells import cell_text
from gdserve.reading.formats.workbook_xml import Findings, check_span, scan_ods, scan_xlsx
from gdserve.reading.header import HEAD_ROWS, find_start
from gdserve.reading.names import check_width, name_columns
from gdserve.reading.request import Request, no_rows
from gdserve.reading.source import Content, damage_to

_OTHER_DOCUMENTS = {
    "xl/workbook.bin": "a binary xlsb workbook",
    "word/document.xml": "a Word document",
    "Index/Document.iwa": "an Apple Numbers document",
}


class _Rows(list[list[Any]]):
    """Of a sheet. They are made and freed a few at a time, so that other threads run between."""

    def __init__(self, sheet: Any) -> None:
        self.extend(row for row in sheet.iter_rows(empty_as_none=True))
        del self[: -sheet.height]  # the empty ones at the top

    def __del__(self) -> None:
        while self:
            del self[-100:]


def format_of(archive: zipfile.ZipFile) -> str | None:
    names = archive.namelist()
    for part in _OTHER_DOCUMENTS.keys() & set(names):
        raise Invalid("unsupported_format", f"The file is {_OTHER_DOCUMENTS[part]}. Save its table as xlsx or CSV.")
    return "ods" if "content.xml" in names else "xlsx" if any(name.endswith("workbook.xml") for name in names) else None


def read_workbook(content: Content, request: Request) -> RawTable:
    file, form, findings = io.BytesIO(content), "xls", Findings({}, set())
    with damage_to("workbook"):
        if content[:2] == b"PK":
            if not (form := format_of(archive := zipfile.ZipFile(file)) or ""):
                raise Invalid("unsupported_format", "The file is packed twice. Send the inner one.")
            findings = (scan_ods if form == "ods" else scan_xlsx)(archive, request)
            file.seek(0)
        elif not any(content.find(name.encode("utf-16-le")) >= 0 for name in ("Workbook", "Book")):
            detail = (
                "The file is an Office document with a password, or one that is no workbook. Save it as xlsx or CSV."
            )
            raise Invalid("unsupported_format", detail)
        sheet = _chosen_sheet(CalamineWorkbook.from_filelike(file), form != "ods", request)
        check_span(sheet.height, sheet.width, request)
        rows, (top, left) = _Rows(sheet), sheet.start
        merged = findings.merged.get(sheet.name, []) if form == "ods" else sheet.merged_cell_ranges
    request.found.update(format=form, sheet=sheet.name)
    check_width(width := len(rows[0]))
    for (first, column), (last, _) in merged:  # only downwards: a title stays one cell
        for row in rows[first - top + 1 : last - top + 1] if first >= top and 0 <= column - left < width else ():
            row[column - left] = rows[first - top][column - left]
    header, first = find_start([[cell_text(cell) for cell in row] for row in rows[:HEAD_ROWS]], request)
    naming = name_columns(header, width, request)
    del rows[:first]
    for at, name in enumerate(naming.names if findings.unsaved else ()):
        if count := sum(
            row[at] is None and (number, left + at) in findings.unsaved for number, row in enumerate(rows, top + first)
        ):
            message = (
                f"{counted(count, 'cell')} of {quoted(name)} hold formulas without saved results, and count as empty. "
                "Open the workbook in a spreadsheet program and save it, which stores them."
            )
            request.notify("formulas_without_values", message, name)
    table = in_memory(naming, len(rows), lambda some: lambda at: [row[at] for row in rows[some]], request)
    return table._replace(has_layout=True)


def _chosen_sheet(workbook: CalamineWorkbook, knows_merged: bool, request: Request) -> Any:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if (wanted := request.options.sheet) is not None:
        known = {key: sheet.name for at, sheet in enumerate(sheets, 1) for key in (str(at), fold_name(sheet.name))}
        if not (name := (known | {fold_name(name): name for name in known.values()}).get(fold_name(wanted))):
            detail = f"There is no sheet {quoted(wanted)}. The sheets are {listed([sheet.name for sheet in sheets])}."
            raise Invalid("unknown_sheet", detail)
        names = [name]
    tables, notes = list[Any](), list[Any]()
    for sheet in (workbook.get_sheet_by_name(name, load_merged_cells=knows_merged) for name in names):
        is_prose = sheet.width == 1 and all(isinstance(cell, str) for (cell,) in sheet.to_python(nrows=HEAD_ROWS))
        (notes if is_prose else tables).extend([sheet] if sheet.height else [])
        if len(tables) > 1:
            break
    if len(filled := tables or notes) > 1:
        detail = f"Several sheets are filled. Set `sheet` to one of {listed(names)}."
        raise Invalid("sheet_required", detail, option="sheet", choices=names)
    if tables and notes:
        request.notify(
            "sheet_chosen", f"Only the sheet {quoted(tables[0].name)} holds a table. For another, set `sheet`."
        )
    if not filled:
        raise no_rows()
    return filled[0]
