"""JSON that is written a stretch at a time where it is long, so that it neither fills memory nor holds the GIL."""

from collections.abc import Callable, Iterator
from typing import Any

import orjson
from pydantic import BaseModel

STRETCH_CELLS = 2**14
_GAP = b"\0"  # which JSON never holds as it is


def stretches(count: int, width: int = 1, cells: int = STRETCH_CELLS) -> list[slice]:
    size = max(1, cells // width)
    return [slice(start, start + size) for start in range(0, count or 1, size)]


class Long:
    """A list or an object of `count` items, of `width` cells each. `items_of` gives some, or their JSON."""

    def __init__(self, items_of: Callable[[slice], Any], count: int, width: int = 1) -> None:
        self.items_of, self.stretches, self.cells = items_of, stretches(count, width), count * width

    def json(self, stretch: slice) -> bytes:
        items = self.items_of(stretch)
        return items if isinstance(items, bytes) else orjson.dumps(items, option=orjson.OPT_SERIALIZE_NUMPY)

    def __iter__(self) -> Iterator[bytes]:
        for stretch in self.stretches:
            text = self.json(stretch)
            yield (b"," if stretch.start else text[:1]) + text[1 : None if stretch is self.stretches[-1] else -1]


def json_pieces(content: Any) -> bytes | Iterator[bytes]:
    """Bytes, unless a `Long` within it really is."""
    longs: list[Long] = []

    def other(value: BaseModel | Long) -> orjson.Fragment:
        if isinstance(value, BaseModel):
            return orjson.Fragment(value.model_dump_json())
        if len(value.stretches) == 1 and not longs:
            return orjson.Fragment(value.json(value.stretches[0]))
        longs.append(value)
        return orjson.Fragment(_GAP)

    text = orjson.dumps(content, other, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z)
    return _interleaved(text.split(_GAP), longs) if longs else text


def _interleaved(parts: list[bytes], longs: list[Long]) -> Iterator[bytes]:
    for part, long in zip(parts, longs, strict=False):
        yield part
        yield from long
    yield parts[-1]


def json_bytes(content: Any) -> bytes:
    return pieces if isinstance(pieces := json_pieces(content), bytes) else b"".join(pieces)
