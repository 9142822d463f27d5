"""Replies in JSON and CSV."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

import orjson
import pyarrow as pa
from fastapi import Request, Response
from pyarrow import csv as arrow_csv
from pydantic import BaseModel

_FORMULA = re.compile(r"\s*[=@]|[\t\r]|\s*[+-](?![\d.]+$)")


def json_bytes(content: Any) -> bytes:
    if isinstance(content, BaseModel):
        return content.model_dump_json().encode()
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def json_reply(content: BaseModel | dict[str, Any], status: int = 200, **headers: str) -> Response:
    return Response(json_bytes(content), status, headers, "application/json")


def prefers(request: Request, media_type: str) -> bool:
    """Whether `Accept` ranks this type above JSON."""
    accept = request.headers.get("accept", "").lower()
    if media_type not in accept:
        return False
    ranks = {}
    for position, entry in enumerate(accept.split(",")):
        quality = re.search(r";\s*q=(\d(?:\.\d*)?)", entry)
        ranks[entry.split(";")[0].strip()] = float(quality[1]) if quality else 1.0, -position
    return ranks.get(media_type, (0.0, 0)) > ranks.get("application/json", (0.0, 0))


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
