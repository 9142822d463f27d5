"""Parses JSON and JSON Lines in one go."""

import codecs
import json
import re
from itertools import chain, count
from typing import Any

import numpy as np
from pydantic_core import from_json

from gdcore.errors import quoted
from gdserve import limits
from gdserve.errors import Invalid, Malformed

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}":'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_FIRST_LINE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+[\[{]")
_NEXT_LINE = re.compile(rb"\s*+[\[{]")


def parse_whole(body: bytes, in_lines: bool = False, rows_before: int = 0) -> Any:
    """Takes the NaN and Infinity that Python writes, and keeps every digit of a whole number."""
    structure = _structure(body := body.removeprefix(codecs.BOM_UTF8))
    # A byte is enough: the depth passes the limit before it can wrap round.
    steps = structure.translate(_STEPS, b":")
    if len(steps) > limits.JSON_DEPTH and np.frombuffer(steps, np.int8).cumsum(dtype=np.int8).max() > limits.JSON_DEPTH:
        raise too_deep()
    lines = body.splitlines() if in_lines else [body]
    values = [_parsed(line, at) for at, line in enumerate(lines, 1) if line.strip()] if in_lines else [_parsed(body)]
    if _lost_keys(values, len(structure) - len(steps)):
        _refuse_repeated_key(b"[%b]" % b",".join(line for line in lines if line.strip()), rows_before)
    return values if in_lines else values[0]


def key_count(body: bytes) -> int:
    return _structure(body).count(b":")


def is_json_lines(body: bytes) -> bool:
    """Whether the first line closes a bracket and the next opens one."""
    start = first.end() if (first := _FIRST_LINE.match(body)) else len(body)
    end = min((place for mark in b"\r\n" if (place := body.find(mark, start)) >= 0), default=len(body))
    return bool(_NEXT_LINE.match(body, end)) and body[start:end].rstrip().endswith((b"]", b"}"))


def too_deep() -> Malformed:
    detail = f"JSON may be nested up to {limits.JSON_DEPTH} deep. Send a flat table."
    return Malformed("json_too_deep", detail, limit=limits.JSON_DEPTH)


def _parsed(text: bytes, line: int = 1) -> object:
    try:
        return from_json(text, allow_inf_nan=True)
    except ValueError as error:
        cause = str(error).replace("at line 1 ", f"at line {line} ")
        raise Malformed("malformed_json", f"This is not valid JSON: {cause}.") from None


def _structure(body: bytes) -> bytes:
    """The brackets and colons outside strings, which are far quicker to count than the parsed value is to walk."""
    if b"\\" in body:
        body = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    return b"".join(body.translate(None, _NOT_STRUCTURE).replace(b'""', b"").split(b'"')[::2])


def _lost_keys(values: list[Any], keys: int) -> bool:
    """Level by level, so that the cells of a table are never looked at."""
    while keys and values:
        objects = [value for value in values if type(value) is dict]
        if keys := keys - sum(map(len, objects)):
            values = [*chain(*map(dict.values, objects), *(value for value in values if type(value) is list))]
    return bool(keys)


def _refuse_repeated_key(body: bytes, rows_before: int) -> None:
    numbers = count(rows_before + 1)

    def check(pairs: list[tuple[str, Any]]) -> None:
        seen, number = dict[str, Any](), next(numbers)
        for key, value in pairs:
            if seen.setdefault(key, value) != value:
                twice = f"gives {quoted(key)} twice, as {quoted(seen[key])} and as {quoted(value)}. Keep one."
                raise Invalid(
                    "repeated_key", f"Row or object {number} of the JSON {twice}", column=key[:200], row=number
                )

    json.loads(body, object_pairs_hook=check, parse_int=str, parse_float=str)
