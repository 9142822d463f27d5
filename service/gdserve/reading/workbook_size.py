"""How much memory a workbook would take. The library holds a whole sheet, and cannot be stopped half way."""

import re
import zipfile
from collections.abc import Iterator

import numpy as np

from gdserve.errors import TooLarge
from gdserve.reading.request import TEXT_BYTES, Request
from gdserve.reading.source import CHUNK_BYTES

MOST_CELLS = 10_000_000

_FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]{0,200}?\br=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>]{0,200}(?<!/)>""")
_CELL_WITHOUT_PLACE = re.compile(rb"[<:]c(?:>|\s(?![^<>]{0,200}\br=)[^<>]{0,200}>)")
_ROW = re.compile(rb"""<(?:\w{1,20}:)?row\b(?:[^<>]{0,200}?\br=["'](\d{1,10}))?""")
_SHARED_TEXT = re.compile(rb"<(?:\w{1,20}:)?si[\s/>]")
_USE_OF_SHARED_TEXT = re.compile(rb"""(?s)t=["']s["'].{0,300}?v>\s*(\d{1,10})""")


def check_workbook(archive: zipfile.ZipFile, request: Request) -> None:
    request.check_size(unpacked := sum(member.file_size for member in archive.infolist()))
    _check(unpacked, TEXT_BYTES, "bytes once unpacked")
    for member in archive.infolist():
        rows, columns = _span(_chunks(archive, member))
        request.check_cells(rows, columns)
        _check(rows * columns, MOST_CELLS, "cells on a sheet, up to the furthest that is filled")
    _check(_repeated_text(archive), TEXT_BYTES, "bytes of text")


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


def _span(chunks: Iterator[bytes]) -> tuple[int, int]:
    """The rows and columns up to the furthest filled cell. A cell that names no place follows the one before."""
    rows, columns = 0, {b""}
    last_row = run = longest_run = 0
    for chunk in chunks:
        if cells := _FILLED_CELL.findall(chunk):
            letters, numbers = zip(*cells, strict=True)
            rows, columns = max(rows, *map(int, set(numbers))), columns.union(letters)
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
