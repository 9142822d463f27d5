"""What the workbook library does not tell: the memory that a sheet would take, and formulas without results."""

import re
import zipfile
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from gdserve.errors import TooLarge
from gdserve.memory import reserve
from gdserve.reading.batches import TEXT_BYTES
from gdserve.reading.request import Request
from gdserve.reading.source import CHUNK_BYTES

MOST_CELLS = 10_000_000
BYTES_A_CELL = 80  # in the library, and again as a Python object

Place = tuple[int, int]  # row and column, from 0

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_UNSAVED = re.compile(rb"""<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>""")
_FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]{0,200}?\br=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>]{0,200}(?<!/)>""")
_CELL_WITHOUT_PLACE = re.compile(rb"[<:]c(?:>|\s(?![^<>]{0,200}\br=)[^<>]{0,200}>)")
_ROW = re.compile(rb"""<(?:\w{1,20}:)?row\b(?:[^<>]{0,200}?\br=["'](\d{1,10}))?""")
_SHARED_TEXT = re.compile(rb"<(?:\w{1,20}:)?si[\s/>]")
_USE_OF_SHARED_TEXT = re.compile(rb"""(?s)t=["']s["'].{0,300}?v>\s*(\d{1,10})""")


class Findings(NamedTuple):
    merged: dict[str, list[tuple[Place, Place]]]  # by sheet, where the library does not know them
    unsaved: set[Place]


def scan_xlsx(archive: zipfile.ZipFile, request: Request) -> Findings:
    _check_unpacked(archive, request)
    unsaved: set[Place] = set()
    for member in archive.infolist():
        check_span(*_span(_chunks(archive, member), unsaved), request)
    _check(_repeated_text(archive), TEXT_BYTES, "bytes of text")
    return Findings({}, unsaved)


def scan_ods(archive: zipfile.ZipFile, request: Request) -> Findings:
    """Equal rows and cells are written once, with their count."""
    _check_unpacked(archive, request)
    findings, merged, row, width, text = Findings({}, set()), list[tuple[Place, Place]](), 0, 0, 0
    for _, element in ElementTree.iterparse(archive.open("content.xml")):
        if element.tag == f"{_TABLE}table":
            findings.merged[element.get(f"{_TABLE}name", "")], merged, row, width = merged, [], 0, 0
        elif element.tag == f"{_TABLE}table-row":
            rows, column = int(element.get(f"{_TABLE}number-rows-repeated", 1)), 0
            for cell in element:
                if (span := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                    merged.append(((row, column), (row + span - 1, column)))
                column += (count := int(cell.get(f"{_TABLE}number-columns-repeated", 1)))
                if len(cell) or any(key.endswith("value-type") for key in cell.attrib):
                    check_span(row + rows, width := max(width, column), request)
                    _check(text := text + rows * count * sum(map(len, cell.itertext())), TEXT_BYTES, "bytes of text")
            row += rows
            element.clear()
    return findings


def check_span(rows: int, columns: int, request: Request) -> None:
    request.check_cells(rows, columns)
    _check(rows * columns, MOST_CELLS, "cells on a sheet, up to the furthest that is filled")
    if rows * columns:
        reserve(cells=BYTES_A_CELL * rows * columns)


def _check_unpacked(archive: zipfile.ZipFile, request: Request) -> None:
    request.check_size(unpacked := sum(member.file_size for member in archive.infolist()))
    _check(unpacked, TEXT_BYTES, "bytes once unpacked")
    reserve(texts=unpacked)


def _check(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise TooLarge("too_large", f"A workbook may have {limit:,} {what}. Save it as CSV.", limit=limit)


def _chunks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """They overlap, so that each tag is whole in one."""
    with archive.open(member) as part:
        overlap = b""
        while chunk := part.read(CHUNK_BYTES):
            yield overlap + chunk
            overlap = chunk[-512:]


def _span(chunks: Iterator[bytes], unsaved: set[Place]) -> tuple[int, int]:
    """The rows and columns up to the furthest filled cell. A cell that names no place follows the one before."""
    rows, columns = 0, {b""}
    last_row = run = longest_run = 0
    for chunk in chunks:
        if cells := _FILLED_CELL.findall(chunk):
            letters, numbers = zip(*cells, strict=True)
            rows, columns = max(rows, *map(int, set(numbers))), columns.union(letters)
        if b"<f" in chunk:
            unsaved.update((int(row) - 1, _column_number(letters) - 1) for letters, row in _UNSAVED.findall(chunk))
        places = _ROW.findall(chunk)
        last_row = max([last_row, *map(int, filter(None, places))]) + places.count(b"")
        if _CELL_WITHOUT_PLACE.search(chunk):
            runs = [len(_CELL_WITHOUT_PLACE.findall(row)) for row in _ROW.split(chunk)[::2]]
            runs[0] += run
            rows, run, longest_run = max(rows, last_row), runs[-1], max(longest_run, *runs)
    return rows, max(map(_column_number, columns)) + longest_run


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _repeated_text(archive: zipfile.ZipFile) -> int:
    """The file holds a text once, but the library copies it for each cell that has it."""
    shared = next(
        (archive.read(name) for name in archive.namelist() if name.lower().endswith("sharedstrings.xml")), b""
    )
    starts = np.fromiter((text.start() for text in _SHARED_TEXT.finditer(shared)), np.int64)
    lengths = np.diff(starts, append=len(shared))
    if lengths.max(initial=0) * MOST_CELLS <= TEXT_BYTES:
        return 0
    chunks = (chunk for member in archive.infolist() for chunk in _chunks(archive, member))
    uses = (list(map(int, _USE_OF_SHARED_TEXT.findall(chunk))) for chunk in chunks)
    return sum(int(lengths.take(places, mode="clip").sum()) for places in uses if places)
