"""Replies in JSON and CSV."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any, cast

import pyarrow as pa
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pyarrow import csv as arrow_csv
from pydantic import BaseModel

from gdserve.json_output import json_pieces

_FORMULA = re.compile(r"\s*[=@]|[\t\r]|\s*[+-](?![\d.]+$)")


def json_reply(content: BaseModel | dict[str, Any], status: int = 200, **headers: str) -> Response:
    body = json_pieces(content)
    reply: Any = Response if isinstance(body, bytes) else StreamingResponse
    return cast(Response, reply(body, status, headers or None, "application/json"))


def add_header(request: Request, name: str, value: str) -> None:
    """To whatever reply this request gets."""
    request.scope["reply_headers"][name.encode()] = value.encode()


def prefers(request: Request, media_type: str) -> bool:
    """Whether `Accept` ranks this type above JSON."""
    add_header(request, "vary", "Accept")
    lines = [value for name, value in request.scope["headers"] if name == b"accept"]
    accept = b",".join(lines).decode("latin-1").lower()
    if media_type not in accept:
        return False
    ranks = {}
    for position, entry in enumerate(accept.split(",")):
        quality = re.search(r";\s*q=(\d(?:\.\d*)?)", entry)
        ranks[entry.split(";")[0].strip()] = float(quality[1]) if quality else 1.0, -position
    of_json = next((ranks[kind] for kind in ("application/json", "application/*", "*/*") if kind in ranks), (0.0, 0))
    own = ranks.get(media_type, (0.0, 0))
    return own[0] > 0 and (own > of_json if "application/json" in ranks else own[0] >= of_json[0])


def as_text_cell(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running users' text as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def csv_bytes(columns: Iterable[tuple[str, Any]], header: bool = True) -> bytes:
    """Cells of text have been through `as_text_cell`."""
    names, arrays = zip(*columns, strict=True)
    first_line, body = io.StringIO(), pa.BufferOutputStream()
    if header:
        csv.writer(first_line).writerow(map(as_text_cell, names))
        body.write(first_line.getvalue().removesuffix("\r\n").encode() + b"\n")
    arrow_csv.write_csv(pa.table(list(arrays), names=names), body, arrow_csv.WriteOptions(include_header=False))
    return bytes(body.getvalue())
