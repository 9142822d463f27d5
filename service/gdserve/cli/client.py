"""Talks to a server, shows progress on stderr, and turns each failure into a message and an exit code."""

import io
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import httpx
import typer
from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from gdserve.cli import report

REFUSED, UNREACHABLE, INTERRUPTED = 1, 3, 130  # 2 is for a wrong command line
_LOOK = {"prefer": "wait=0.25"}


class Failure(Exception):
    def __init__(self, message: str, exit_code: int = REFUSED) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class _Counted:
    """A file that tells how much of it has been read."""

    def __init__(self, file: BinaryIO, tell: Callable[[int, int | None], None]) -> None:
        self._file, self._tell, self._done = file, tell, 0
        status = os.fstat(file.fileno())
        self._size = status.st_size if stat.S_ISREG(status.st_mode) else None

    def fileno(self) -> int:
        """httpx finds the length by this, and sends chunks where there is none."""
        if self._size is None:
            raise io.UnsupportedOperation("a pipe has no length")
        return self._file.fileno()

    def read(self, size: int) -> bytes:
        chunk = self._file.read(size)
        self._done += len(chunk)
        self._tell(self._done, self._size if chunk else self._done)
        return chunk


def _bars() -> Progress:
    columns = TextColumn("{task.description:6}"), BarColumn(), TextColumn("{task.fields[note]}", markup=False)
    return Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True), redirect_stdout=False)


def is_dataset(table: str) -> bool:
    return bool(re.fullmatch("ds_[0-9a-f]{24}", table)) and not Path(table).exists()


def _opened(table: str) -> BinaryIO:
    try:
        return sys.stdin.buffer if table == "-" else Path(table).open("rb")
    except OSError as error:
        raise typer.BadParameter(f"{table!r}: {error.strerror}", param_hint="TABLE") from None


class Server:
    def __init__(self, http: httpx.Client, as_json: bool) -> None:
        self._http, self._as_json = http, as_json

    def call(self, method: str, path: str, **request: Any) -> httpx.Response:
        return self._checked(self._http.request(method, path, **request))

    def send(self, path: str, table: str, options: dict[str, Any], **headers: str) -> httpx.Response:
        """Streams the file, or names the dataset, with the options that are set."""
        fields = {name: values for name, values in options.items() if values}
        if is_dataset(table):
            return self.call("POST", path, params=fields, json={"dataset_id": table}, headers=headers)
        with _opened(table) as file, _bars() as bars:
            bar = bars.add_task("upload", note="")
            counted: Any = _Counted(
                file, lambda done, size: bars.update(bar, completed=done, total=size, note=decimal(done))
            )
            filename = "stdin" if table == "-" else Path(table).name.encode(errors="replace").decode()
            reply = self._http.post(path, data=fields, files={"file": (filename, counted)}, headers=headers)
        return self._checked(reply)

    def follow(self, reply: httpx.Response) -> httpx.Response:
        """From a reply that holds a job to the one that holds it as it ended."""
        path = f"/v1/jobs/{reply.json()['id']}"
        try:
            with _bars() as bars:
                bar = bars.add_task("train", note="", total=None)
                while (job := reply.json())["status"] in ("queued", "running"):
                    bars.update(bar, **report.progress(job))
                    reply = self._checked(self._http.get(path, headers=_LOOK))
                bars.update(bar, **report.progress(job))
        except KeyboardInterrupt:
            cancelled = self._http.post(f"{path}/cancel").is_success
            raise Failure(f"{'Cancelled' if cancelled else 'Could not cancel'} {path}.", INTERRUPTED) from None
        except httpx.TransportError as error:
            raise Failure(f"Lost the server ({error}). The job may go on: see {path}.", UNREACHABLE) from None
        return reply

    def _checked(self, reply: httpx.Response) -> httpx.Response:
        kind = reply.headers.get("content-type", "").partition(";")[0]
        if reply.is_success and "x-request-id" in reply.headers:
            return reply
        if kind != "application/problem+json":
            raise Failure(f"{reply.url} answered {reply.status_code}, and not as gdserve does.", UNREACHABLE)
        if self._as_json:
            report.body(reply.content + b"\n")
        hint = " Give it with --api-key or GDSERVE_API_KEY." * (reply.status_code == 401)
        raise Failure(reply.json()["detail"] + hint)


def _http(url: str, key: str | None) -> httpx.Client:
    address = httpx.URL(url if "://" in url else f"http://{url}")
    if key and not key.strip().isprintable():
        raise typer.BadParameter("It holds a control character.", param_hint="--api-key")
    return httpx.Client(
        base_url=address,
        headers={b"authorization": b"Bearer " + key.strip().encode()} if key else {},
        timeout=httpx.Timeout(None, connect=10),  # a large table may take minutes to read
        trust_env=address.host not in ("localhost", "127.0.0.1", "::1"),  # a proxy cannot reach this machine
    )


@contextmanager
def connected(url: str, key: str | None, as_json: bool) -> Iterator[Server]:
    try:
        with _http(url, key) as http:
            yield Server(http, as_json)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
        raise typer.BadParameter(str(error), param_hint="--url") from None
    except httpx.TransportError as error:
        report.tell(f"gdserve: Cannot reach {url} ({error}). Start a server with gdserve serve, or give --url.")
        raise typer.Exit(UNREACHABLE) from None
    except Failure as failure:
        report.tell(f"gdserve: {failure}")
        raise typer.Exit(failure.exit_code) from None
