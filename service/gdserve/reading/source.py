"""From an upload to its content: unpacked, and as UTF-8 where it is text."""

import codecs
import gzip
import mmap
import re
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import chardetng_py
import pyarrow as pa

from gdcore.errors import listed, quoted
from gdcore.tables.arrow import as_one_string
from gdserve.errors import Invalid, Problem
from gdserve.reading.request import Request

Content = bytes | mmap.mmap
CHUNK_BYTES = 2**20
STRETCH_BYTES = 3 * 2**20

_MARKS = {"utf-32": rb"\xff\xfe\0\0|\0\0\xfe\xff", "utf-16": rb"\xff\xfe|\xfe\xff"}
# The web's names for these mean Microsoft's larger sets.
_CODECS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "cp950", "GBK": "gb18030", "windows-874": "cp874"}
_LINE_END = re.compile(rb"\r\n?|\n")
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]")
_LONE_POUND = re.compile(rb"(?<![A-Za-z\x80-\xff])\xa3(?![A-Za-z\x80-\xff])")  # the detector would take it for Ł
_NO_TABLE = re.compile(r"(?i)/$|(^|/)(__MACOSX/|\.|thumbs\.db)")
_NOTES = re.compile(r"(?i)(^|/)(read_?me|licen[cs]e)[^/]*$|\.(md|pdf|names|docx?|html?)$")


def content_of(source: Content | Path) -> Content:
    if not isinstance(source, Path):
        return source
    with source.open("rb") as file:
        return _mapped(file)


def unpacked(source: Content | Path, request: Request) -> Content:
    request.check_size(len(content := content_of(source)))
    if content[:2] == b"\x1f\x8b":
        request.found["compression"] = "gzip"
        with damage_to("gzip file"):
            return spooled(read_in_chunks(gzip.open(stream(content)), request))
    return content


def only_member(archive: zipfile.ZipFile, request: Request) -> Content:
    files = [name for name in archive.namelist() if not _NO_TABLE.search(name)]
    if len(tables := [name for name in files if not _NOTES.search(name)] or files) != 1:
        raise Invalid("unsupported_format", f"A zip file must hold one table. This holds {listed(tables) or 'none'}.")
    if len(files) > 1:
        request.notify("files_skipped", f"Of the files in the zip file, only {quoted(tables[0])} was read.")
    if archive.getinfo(tables[0]).flag_bits & 1:
        raise Invalid("unsupported_format", "The zip file has a password. Send it without one.")
    request.found["compression"] = "zip"
    return spooled(read_in_chunks(archive.open(tables[0]), request))


def read_in_chunks(file: Any, request: Request) -> Iterator[bytes]:
    while chunk := file.read(CHUNK_BYTES):
        request.check_size(file.tell())
        yield chunk


def stream(content: Content) -> Any:
    return pa.BufferReader(pa.py_buffer(content))


def line_end(content: Content, at: int) -> int:
    return found.end() if (found := _LINE_END.search(content, at)) else len(content)


def stretches(content: Content, start: int, end: int, columns: int = 1) -> Iterator[slice]:
    """Of whole lines. They grow with the columns, since each column of each has a cost."""
    while start < end:
        yield slice(start, start := min(end, line_end(content, start + STRETCH_BYTES * (1 + columns // 512))))


def as_utf8(content: Content, request: Request) -> Content:
    """UTF-8 is parsed where it lies, so that a large file is never copied."""
    marked = next((name for name, mark in _MARKS.items() if re.match(mark, content)), None)
    if not (encoding := request.options.encoding or marked) and is_utf8(as_one_string(content)):
        request.found["encoding"] = "utf-8"
        return content
    encoding = request.found["encoding"] = encoding or _detected(content, request)
    try:
        chunks = (content[start : start + CHUNK_BYTES] for start in range(0, len(content), CHUNK_BYTES))
        return spooled(text.encode() for text in codecs.iterdecode(chunks, encoding))
    except UnicodeError as error:
        cause = getattr(error, "reason", error)
        raise Invalid("wrong_encoding", f"The file is not {encoding}: {cause}. Set `encoding`.") from None


def is_utf8(strings: Any) -> bool:
    try:
        strings.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _detected(content: Content, request: Request) -> str:
    """A few rows to predict show too little, so they are taken to be written as the training file was."""
    if (encoding := request.trained("encoding") or "utf").startswith("utf"):
        start = found.start() if (found := _BEYOND_ASCII.search(content)) else 0
        sample = _LONE_POUND.sub(b"\x80", content[max(0, start - 99) : start + 2**16]).rstrip(bytes(range(64, 256)))
        encoding = _CODECS.get(name := chardetng_py.detect(sample, allow_utf8=True), name)
    encoding = codecs.lookup(encoding).name
    request.notify("encoding_guessed", f"The file was read as {encoding}. If its text looks wrong, set `encoding`.")
    return encoding


@contextmanager
def damage_to(form: str) -> Iterator[None]:
    """Libraries fail on a damaged file in every way, Rust's with a panic that is no Exception."""
    try:
        yield
    except BaseException as error:
        is_the_systems = isinstance(error, MemoryError) or getattr(error, "errno", None)  # such as a full disk
        if is_the_systems or isinstance(error, Problem | KeyboardInterrupt | SystemExit | GeneratorExit):
            raise
        cause = " ".join(str(error).split())[:200]
        raise Invalid("unreadable_file", f"The {form} is damaged or cut short ({cause}). Save it again.") from None


def spooled(chunks: Iterable[bytes]) -> Content:
    with tempfile.SpooledTemporaryFile(most := 8 * CHUNK_BYTES) as file:
        for chunk in chunks:
            file.write(chunk)
        is_large = file.tell() > most
        file.seek(0)
        return _mapped(file) if is_large else file.read()


def _mapped(file: IO[bytes]) -> Content:
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.seek(0, 2) else b""
