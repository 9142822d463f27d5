"""Long JSON. Its lists are parsed as they are read, since all at once would fill memory and hold the GIL."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

import numpy as np

from gdcore.errors import quoted
from gdserve import limits
from gdserve.errors import Invalid, Malformed, TooLarge
from gdserve.memory import reserve
from gdserve.reading.formats import json_stretches
from gdserve.reading.formats.json_text import parse_whole, too_deep
from gdserve.reading.source import Content

WHOLE_BYTES = 2**18  # are parsed in one call
PARSED_SIZE = 15  # times that of the text
_SPACE = re.compile(rb"(?:\A\xef\xbb\xbf)?\s*")
_KEY = re.compile(rb'\s*("(?:[^"\\]|\\.)*+")\s*:\s*')


def parse_json(text: Content, in_lines: bool = False) -> Any:
    """A `LongList` may stand for a list, and a `LongText` for a string."""
    if len(text) > limits.JSON_BYTES:
        detail = f"JSON may have up to {limits.JSON_BYTES:,} bytes. Send a larger table as CSV or Parquet."
        raise TooLarge("json_too_large", detail, limit=limits.JSON_BYTES)
    if len(text) <= WHOLE_BYTES:
        return parse_whole(text[:], in_lines)
    document = _Document(text)
    return LongList(document, document.after_space(0), True) if in_lines else document.value(0, len(text))


class _Document:
    def __init__(self, text: Content) -> None:
        self.text, self._parsed_bytes = text, 0

    def after_space(self, at: int) -> int:
        return space.end() if (space := _SPACE.match(self.text, at)) else at

    def parse(self, start: int, stop: int, brackets: bytes = b"  ", rows_before: int = 0) -> Any:
        """The items of a stretch, within `brackets`; JSON Lines have none."""
        if stop - start > limits.JSON_ROW_BYTES:
            detail = f"One row of JSON may have up to {limits.JSON_ROW_BYTES:,} bytes. Send the table as rows."
            raise TooLarge("json_too_large", detail, limit=limits.JSON_ROW_BYTES)
        text = self.text[start:stop]
        if brackets.strip() and self.text[stop : stop + 1] not in (b"]", b"}", b"") and text.strip() != b",":
            text = text.rstrip().removesuffix(b",")
        try:
            return parse_whole(brackets[:1] + text + brackets[1:], not brackets, rows_before)
        except Malformed as problem:
            lines = sum(self.text[at : min(at + 2**20, start)].count(b"\n") for at in range(0, start, 2**20))
            column = start - self.text.rfind(b"\n", 0, start) - 1 - len(brackets[:1])
            problem.detail = re.sub(
                r"line (\d+) column (\d+)",
                lambda at: f"line {int(at[1]) + lines} column {int(at[2]) + column * (at[1] == '1')}",
                problem.detail,
            )
            raise

    def value(self, start: int, stop: int, depth: int = 1) -> Any:
        """The one that fills this part of the text, but for a comma after it."""
        if depth > limits.JSON_DEPTH:
            raise too_deep()
        comma = b"," * (depth > 1 and self.text[stop : stop + 1] != b"}")
        opening = self.text[(start := self.after_space(start)) : start + 1]
        if opening == b"[":
            found: Any = LongList(self, start + 1)
            end, closing = int(found.starts[-1]), b"]"
        elif opening == b"{":
            starts, before = json_stretches.cut(self.text, start + 1)
            found, end, closing = self._members(starts.tolist(), np.diff(before).tolist(), depth), int(starts[-1]), b"}"
        else:
            end, closing = self.text.rfind(b'"', start + 1, stop), b'"'
            if opening != closing or end < 0:
                return parse_whole(self.text[start:stop].rstrip().removesuffix(comma))
            found = LongText(self.text, start + 1, end)
            if end - start <= limits.JSON_ROW_BYTES:
                self._keep(end - start)
                found = str(found)
        rest = self.text[(after := self.after_space(end + 1)) : min(stop, after + 99)].rstrip()
        if self.text[end : end + 1] != closing or rest != comma:
            cause = "It is cut short" if end >= len(self.text) else f"Something is amiss at byte {end + 1:,}"
            raise Malformed("malformed_json", f"This is not valid JSON. {cause}.")
        return found

    def _keep(self, size: int) -> None:
        self._parsed_bytes += size
        reserve(json=self._parsed_bytes)

    def _members(self, starts: list[int], counts: list[int], depth: int) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for (start, stop), count in zip(pairwise(starts), counts, strict=True):
            if count == 1 and stop - start > json_stretches.STRETCH_BYTES and (key := _KEY.match(self.text, start)):
                some = {self.parse(*key.span(1)): self.value(key.end(), stop, depth + 1)}
            else:
                self._keep(PARSED_SIZE * (stop - start))
                some = self.parse(start, stop, b"{}")
            for name in some.keys() & members.keys():
                if members[name] != some[name]:
                    raise Invalid("repeated_key", f"The JSON gives {quoted(name)} twice. Keep one.", column=name[:200])
            members |= some
        return members


class LongText:
    """Such as a CSV file within a request."""

    def __init__(self, text: Content, start: int, stop: int) -> None:
        self._text, self._start, self._stop = text, start, stop

    def __iter__(self) -> Iterator[str]:
        start = self._start
        while start < self._stop:
            end = self._text.find(b",", start + 1 + WHOLE_BYTES, self._stop)  # never within an escape or a character
            yield parse_whole(b'"%b"' % self._text[start : (start := self._stop if end < 0 else end)])

    def __str__(self) -> str:
        return "".join(self)


class LongList:
    def __init__(self, document: _Document, start: int, in_lines: bool = False) -> None:
        self._document, self._brackets = document, b"" if in_lines else b"[]"
        self.starts, self._before = json_stretches.cut(document.text, start, in_lines)

    def __len__(self) -> int:
        return int(self._before[-1])

    def __repr__(self) -> str:
        return repr(self[:20])

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self._pieces(0, len(self.starts) - 1))

    def __getitem__(self, wanted: int | slice) -> Any:
        if isinstance(wanted, int):
            return self[wanted : wanted + 1][0]
        start, stop, _ = wanted.indices(len(self))
        first, last = int(self._before.searchsorted(start, "right")) - 1, int(self._before.searchsorted(stop))
        items: list[Any] = []
        for piece in self._pieces(first, last):
            items += piece
        return items[start - self._before[first] : stop - self._before[first]]

    def _pieces(self, first: int, last: int) -> Iterator[list[Any]]:
        while first < last:
            end = min(last, max(first + 1, int(self.starts.searchsorted(self.starts[first] + WHOLE_BYTES)) - 1))
            yield self._document.parse(
                int(self.starts[first]), int(self.starts[end]), self._brackets, int(self._before[first])
            )
            first = end


LISTS = (list, LongList)
