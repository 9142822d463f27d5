"""The one JSON parser: for request bodies, JSON files and JSON Lines."""

import codecs
import re

import numpy as np
from pydantic_core import from_json

from gdserve import limits
from gdserve.errors import Malformed, TooLarge

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_FIRST_LINE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+[\[{]")
_NEXT_LINE = re.compile(rb"\s*+[\[{]")


def parse_json(body: bytes) -> object:
    """Takes the NaN and Infinity that Python writes, and keeps every digit of a whole number."""
    return _parsed(_within_limits(body))


def parse_json_lines(body: bytes) -> list[object]:
    lines = enumerate(_within_limits(body).splitlines(), 1)
    return [_parsed(line, number) for number, line in lines if line.strip()]


def is_json_lines(body: bytes) -> bool:
    """Whether the first line closes a bracket and the next opens one."""
    start = first.end() if (first := _FIRST_LINE.match(body)) else len(body)
    end = min((place for mark in b"\r\n" if (place := body.find(mark, start)) >= 0), default=len(body))
    return bool(_NEXT_LINE.match(body, end)) and body[start:end].rstrip().endswith((b"]", b"}"))


def check_json_size(size: int) -> None:
    if size > limits.JSON_BYTES:
        detail = f"JSON may have up to {limits.JSON_BYTES:,} bytes. Send a larger table as CSV or Parquet."
        raise TooLarge("json_too_large", detail, limit=limits.JSON_BYTES)


def _parsed(text: bytes, line: int = 1) -> object:
    try:
        return from_json(text, allow_inf_nan=True)
    except ValueError as error:
        cause = str(error).replace("at line 1 ", f"at line {line} ")
        raise Malformed("malformed_json", f"This is not valid JSON: {cause}.") from None


def _within_limits(body: bytes) -> bytes:
    check_json_size(len(body))
    if _is_too_deep(body):
        detail = f"JSON may be nested up to {limits.JSON_DEPTH} deep. Send a flat table."
        raise Malformed("json_too_deep", detail, limit=limits.JSON_DEPTH)
    return body.removeprefix(codecs.BOM_UTF8)


def _is_too_deep(body: bytes) -> bool:
    """Counts the brackets outside strings, which is far quicker than a walk over the parsed value."""
    if b"\\" in body:
        body = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = body.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    if len(structure) <= limits.JSON_DEPTH:
        return False
    steps = np.frombuffer(structure.translate(_STEPS), np.int8)
    quotes = steps == ord('"')
    outside = steps[~(np.logical_xor.accumulate(quotes) | quotes)]
    # A byte is enough: the depth passes the limit before it can wrap round.
    return bool(outside.cumsum(dtype=np.int8).max(initial=0) > limits.JSON_DEPTH)
