"""A request's body, raw or multipart, received within its limit. A large file goes to disk as it arrives."""

import hashlib
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO, Self

from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from gdserve import limits
from gdserve.errors import Invalid, Malformed, TooLarge

IN_MEMORY_BYTES = 2**20


def _too_large(what: str, limit: int) -> TooLarge:
    return TooLarge("too_large", f"{what} is over the limit of {limit:,} bytes.", limit=limit)


class Upload:
    """The table of a request, and the fields that came with it."""

    def __init__(self, limit: int, fields: list[tuple[str, str]], digests: bool) -> None:
        self.fields, self.size, self.is_form, self.has_file = fields, 0, False, False
        self.filename = ""
        self.digest = hashlib.sha256() if digests else None
        self._limit, self._head = limit, bytearray()
        self._file: IO[bytes] | None = None
        self._is_closed = False

    def write(self, data: bytes | memoryview) -> None:
        self.size += len(data)
        if self.size > self._limit:
            raise _too_large("The upload", self._limit)
        if self.digest:
            self.digest.update(data)
        if self._file is None and self.size > IN_MEMORY_BYTES:
            self._file = tempfile.NamedTemporaryFile()  # noqa: SIM115 (`close` closes it)
            self._file.write(self._head)
        if self._file is None:
            self._head += data
        else:
            self._file.write(data)

    @property
    def source(self) -> bytes | Path:
        if self.is_form and not self.has_file:
            raise Invalid("file_required", "The form has no field named file. With curl: -F file=@table.csv")
        if self._file is None:
            return bytes(self._head)
        self._file.flush()
        return Path(self._file.name)

    @property
    def head(self) -> bytes:
        if self._file is None:
            return bytes(self._head[:256])
        self._file.flush()
        with Path(self._file.name).open("rb") as file:
            return file.read(256)

    @property
    def is_json_object(self) -> bool:
        return not self.is_form and self.head.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"{"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._file and not self._is_closed:  # deleting it waits for the disk, which the event loop must not
            self._is_closed = True
            threading.Thread(target=self._file.close).start()


class _Form:
    """Sends the part named `file` to the upload, and the others to its fields."""

    def __init__(self, upload: Upload, boundary: bytes) -> None:
        self._upload, self.ended, self._field_bytes = upload, False, 0
        self._header, self._value, self._name = bytearray(), bytearray(), ""
        self.parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._header.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_part_data": self._add_data,
                "on_part_end": self._end_part,
                "on_end": lambda: setattr(self, "ended", True),
            },
        )

    def _end_header(self) -> None:
        self._count(len(self._header) + len(self._value))
        if self._header.lower() == b"content-disposition":
            given = parse_options_header(bytes(self._value))[1]
            self._name, filename = (given.get(key, b"").decode(errors="replace") for key in (b"name", b"filename"))
            self._upload.filename = filename if self._name == "file" else self._upload.filename
        self._header, self._value = bytearray(), bytearray()

    def _add_data(self, data: bytes, start: int, end: int) -> None:
        if self._name == "file":
            self._upload.write(memoryview(data)[start:end])
        else:
            self._count(end - start)
            self._value += data[start:end]

    def _end_part(self) -> None:
        if self._name != "file":
            self._upload.fields.append((self._name, self._value.decode(errors="replace")))
        elif self._upload.has_file:
            raise Invalid("several_files", "The form has two files. Upload each, and join them with dataset_ids.")
        self._upload.has_file |= self._name == "file"
        self._value, self._name = bytearray(), ""

    def _count(self, size: int) -> None:
        self._field_bytes += size + 1
        if self._field_bytes > limits.OPTIONS_BYTES:
            raise _too_large("The form, apart from its field named file,", limits.OPTIONS_BYTES)


async def received(request: Request, limit: int) -> Upload:
    """The upload's fields start with the query's. Use it in a `with`."""
    query = request.query_params.multi_items() if request.scope["query_string"] else []
    headers = dict(reversed(request.scope["headers"]))  # far quicker than Starlette's
    upload = Upload(limit, query, b"idempotency-key" in headers)
    content_type = headers.get(b"content-type", b"").decode("latin-1")
    upload.is_form = content_type.lower().startswith("multipart/form-data")
    most = limit + upload.is_form * 2 * limits.OPTIONS_BYTES
    if int(headers.get(b"content-length", 0)) > most:
        raise _too_large("The upload", limit)
    try:
        if upload.is_form:
            await _receive_form(request, upload, content_type, most)
        else:
            await _pump(request, upload.write, most)
    except BaseException:
        upload.close()
        raise
    return upload


async def _receive_form(request: Request, upload: Upload, content_type: str, most: int) -> None:
    try:
        form = _Form(upload, parse_options_header(content_type)[1][b"boundary"])
        await _pump(request, form.parser.write, most)
    except FormParserError, KeyError:
        raise Malformed("malformed_form", "The body is not the multipart form that Content-Type announces.") from None
    if not form.ended:
        raise Malformed("malformed_form", "The multipart form is cut short. Send it again.")


async def _pump(request: Request, write: Callable[[bytes], object], most: int) -> None:
    """In batches, and off the event loop, unless it is all small."""
    batch: list[bytes] = []
    total, written, has_more = 0, 0, True
    while has_more:
        if (message := await request.receive())["type"] == "http.disconnect":
            raise ClientDisconnect
        batch.append(chunk := message.get("body", b""))
        has_more = message.get("more_body", False)
        if (total := total + len(chunk)) > most:
            raise _too_large("The upload", most)
        if total - written > 4 * IN_MEMORY_BYTES:
            await run_in_threadpool(_write_all, write, batch)
            batch, written = [], total
    if total > 2**16:
        await run_in_threadpool(_write_all, write, batch)
    else:
        _write_all(write, batch)


def _write_all(write: Callable[[bytes], object], chunks: list[bytes]) -> None:
    for chunk in chunks:
        write(chunk)
