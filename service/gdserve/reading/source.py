"""From an upload to its content: unpacked, and as UTF-8 where it is text."""

import codecs
import gzip
import mmap
import re
import tempfile
import zlib
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa

from gdserve.errors import Invalid
from gdserve.reading.request import Request

Content = bytes | mmap.mmap
CHUNK_BYTES = 2**20

# Among all that it knows, the detector takes short Western files for Baltic or Korean ones.
# Of equals the first wins: the fewer byte sequences an encoding allows, the more a fit says.
_UNICODE, _LEGACY = ["utf_16", "utf_32"], ["gb2312", "cp1252", "gb18030"]
_WHOLE_CHARACTERS = re.compile(rb"(?s)(?:.{4})*...[\0-/]")  # in any of those


def unpacked(source: bytes | Path, request: Request) -> Content:
    if isinstance(source, Path):
        with source.open("rb") as file:
            content = _mapped(file)
    else:
        content = source
    request.check_size(len(content))
    return _gunzipped(content, request) if content[:2] == b"\x1f\x8b" else content


def stream(content: Content) -> IO[bytes]:
    reader: IO[bytes] = pa.BufferReader(pa.py_buffer(content))
    return reader


def as_utf8(content: Content, request: Request) -> Content:
    """UTF-8 is parsed where it lies, so that a large file is never copied."""
    encoding = request.options.encoding or ("utf-8" if _is_utf8(content) else _detected(content, request))
    request.found["encoding"] = encoding
    if encoding == "utf-8" and not request.options.encoding:
        return content
    try:
        return spooled(text.encode() for text in codecs.iterdecode(_chunks(content), encoding))
    except UnicodeError as error:
        raise Invalid(
            "wrong_encoding", f"The file is not {encoding}: {getattr(error, 'reason', error)}. Correct `encoding`."
        ) from None


def spooled(chunks: Iterable[bytes]) -> Content:
    """The chunks joined, in a scratch file unless they are small."""
    start, rest = bytearray(), iter(chunks)
    for chunk in rest:
        start += chunk
        if len(start) > 8 * CHUNK_BYTES:
            with tempfile.TemporaryFile() as file:
                file.write(start)
                file.writelines(rest)
                return _mapped(file)
    return bytes(start)


def unreadable(form: str, error: BaseException) -> Invalid:
    cause = " ".join(str(error).split())[:200]
    return Invalid("unreadable_file", f"The {form} is damaged or cut short ({cause}). Save and send it again.")


def _mapped(file: IO[bytes]) -> Content:
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.seek(0, 2) else b""


def _gunzipped(content: Content, request: Request) -> Content:
    request.found["compression"] = "gzip"
    try:
        return spooled(_gunzipped_chunks(content, request))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise unreadable("gzip file", error) from None


def _gunzipped_chunks(content: Content, request: Request) -> Iterator[bytes]:
    with gzip.open(stream(content)) as packed:
        while chunk := packed.read(CHUNK_BYTES):
            request.check_size(packed.tell())
            yield chunk


def _chunks(content: Content) -> Iterator[bytes]:
    return (content[start : start + CHUNK_BYTES] for start in range(0, len(content), CHUNK_BYTES))


def _is_utf8(content: Content) -> bool:
    offsets = pa.py_buffer(array("q", [0, len(content)]))
    try:
        pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(content)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _sample(content: Content) -> bytes:
    """The library holds several copies of what it is given, so it gets the first chunk that is not ASCII."""
    chunk = next(chunk for chunk in _chunks(content) if not chunk.isascii())
    return whole[0] if len(chunk) == CHUNK_BYTES and (whole := _WHOLE_CHARACTERS.match(chunk)) else chunk


def _detected(content: Content, request: Request) -> str:
    import charset_normalizer

    trained = request.trained("encoding")
    candidates = _UNICODE + ([trained] if trained and not trained.startswith("utf") else _LEGACY)
    ranks = {name: rank for rank, name in enumerate(candidates)}
    matches = charset_normalizer.from_bytes(_sample(content), cp_isolation=candidates, threshold=1.0)
    best = min(matches, key=lambda match: (match.chaos, ranks.get(match.encoding, 0)), default=None)
    if best is None:
        detail = "The file is not a table in a known form or encoding. If it is text, set `encoding`."
        raise Invalid("unknown_encoding", detail)
    encoding = codecs.lookup(best.encoding).name
    if not best.bom:
        message = f"The file is not UTF-8, and was read as {encoding}. If its text looks wrong, set `encoding`."
        request.notify("encoding_guessed", message)
    return encoding
