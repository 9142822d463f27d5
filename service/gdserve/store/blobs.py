"""Large values that never change, in a folder or in S3."""

import io
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import obstore
import pyarrow as pa
import sqlalchemy as sa
from obstore.store import LocalStore, S3Store

from gdserve import telemetry
from gdserve.errors import CannotStart
from gdserve.store.database import Database
from gdserve.store.records import new_id
from gdserve.store.tables import dataset_parts, loose_blobs

ABANDONED_AFTER = 24 * 3600  # seconds after which another process's unfinished blob is deleted


def open_store(url: str) -> LocalStore | S3Store:
    """S3's address and credentials come from the usual AWS_ variables."""
    if url.startswith("s3://"):
        retries: Any = {"max_retries": 2, "retry_timeout": timedelta(seconds=3)}
        # `timeout` is for a whole request, however large its body. `read_timeout` is for a silence.
        client: Any = {"connect_timeout": "3s", "timeout": "1d", "read_timeout": "30s", "allow_http": True}
        return S3Store.from_url(url, retry_config=retries, client_options=client)
    if "://" in url and not url.startswith("file://"):
        raise CannotStart("STORAGE_URL must be s3://bucket/prefix, or a folder.")
    return LocalStore(Path(url2pathname(urlsplit(url).path) if "://" in url else url).resolve(), mkdir=True)


class _LocalFile(io.BufferedWriter):
    """The disk starts on each large piece at once, so that little is left for the sync."""

    def write(self, data: Any) -> int:
        size = super().write(data)
        if size > 2**20 and hasattr(os, "posix_fadvise"):
            os.posix_fadvise(self.fileno(), self.tell() - size, size, os.POSIX_FADV_DONTNEED)
        return size


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Blobs:
    def __init__(self, database: Database, url: str, cache_bytes: int) -> None:
        self._database, self._cache_bytes = database, cache_bytes
        self._store = open_store(url)
        self._folder = self._store.prefix if isinstance(self._store, LocalStore) else None
        self.url = str(self._folder or url)
        self._cache = None if self._folder else Path(tempfile.mkdtemp())
        self._cache_lock = threading.Lock()

    @contextmanager
    def provisional(self, write: Callable[[IO[bytes]], None]) -> Iterator[str]:
        """Stores a blob. It is deleted if the block fails, and otherwise by a later sweep unless `keep` is called."""
        key = new_id("blob")
        with self._database.write(durable=False) as connection:
            connection.execute(loose_blobs.insert(), {"id": key, "blob": key, "due": time.time() + ABANDONED_AFTER})
        try:
            self._write(key, write)
            yield key
        except BaseException:
            try:
                self.discard(key)
            except Exception as error:  # the sweep comes back to it. Unlike the writer's, this error has its cause.
                telemetry.log_cause("storage", error)
            raise

    def _write(self, key: str, write: Callable[[IO[bytes]], None]) -> None:
        file: Any
        if not self._folder:
            with obstore.open_writer(self._store, key, buffer_size=2**23, max_concurrency=2) as file:
                return write(file)
        with _LocalFile(io.FileIO(self._folder / key, "x")) as file:  # no record leads to it until it is whole
            write(file)
        _sync(self._folder / key)
        return _sync(self._folder)

    def keep(self, connection: sa.Connection, key: str) -> None:
        connection.execute(loose_blobs.delete().where(loose_blobs.c.id == key))

    def release(self, connection: sa.Connection, keys: list[str]) -> None:
        connection.execute(loose_blobs.insert(), [{"id": new_id("blob"), "blob": key, "due": 0} for key in keys])

    def discard(self, key: str) -> None:
        self._delete_loose(loose_blobs.c.id == key)

    def sweep(self, until: float) -> None:
        self._delete_loose(loose_blobs.c.due <= until)

    def _delete_loose(self, condition: sa.ColumnElement[bool]) -> None:
        held = sa.exists().where(dataset_parts.c.blob == loose_blobs.c.blob).label("held")
        with self._database.read() as connection:
            rows = connection.execute(sa.select(loose_blobs, held).where(condition)).all()
        for row in rows:
            if not row.held:
                self._delete(row.blob)
            with self._database.write(durable=False) as connection:
                self.keep(connection, row.id)

    def _delete(self, key: str) -> None:
        with suppress(FileNotFoundError):
            self._store.delete(key)
        if self._cache:
            (self._cache / key).unlink(missing_ok=True)

    def mapped(self, key: str) -> pa.Buffer:
        """The blob's bytes, paged in as they are read. They stay readable if the file is deleted."""
        if self._folder:
            return pa.memory_map(str(self._folder / key)).read_buffer()
        assert self._cache
        with self._cache_lock, suppress(FileNotFoundError):
            os.utime(self._cache / key)
            return pa.memory_map(str(self._cache / key)).read_buffer()
        return self._download(key, self._cache)

    def _download(self, key: str, cache: Path) -> pa.Buffer:
        with tempfile.NamedTemporaryFile() as file:
            file.writelines(self._store.get(key).stream(min_chunk_size=2**22))
            file.flush()
            with self._cache_lock:
                with suppress(FileExistsError):
                    os.link(file.name, cache / key)
                self._trim(cache)
            return pa.memory_map(file.name).read_buffer()

    def _trim(self, cache: Path) -> None:
        files = sorted(((path.stat(), path) for path in cache.iterdir()), key=lambda entry: -entry[0].st_mtime)
        room = self._cache_bytes
        for status, path in files:
            if (room := room - status.st_size) < 0:
                path.unlink()

    def check(self) -> None:
        self._store.list_with_delimiter("none")
