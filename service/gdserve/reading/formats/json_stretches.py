"""Cuts long JSON into stretches of whole items, without parsing it."""

from typing import Any

import numpy as np

from gdcore.kernels.compiler import kernel
from gdserve.reading.source import Content

STRETCH_BYTES = 2**12
_QUOTE, _BACKSLASH, _COMMA, _SPACE, _LF, _CR, _LIST, _OBJECT, _LIST_END, _OBJECT_END = b'"\\, \n\r[{]}'


def cut(text: Content, start: int, in_lines: bool = False) -> tuple[Any, Any]:
    """From within a list or an object to its closing bracket: where stretches start, and the items before each.

    An item that is longer than a stretch is one by itself.
    """
    cuts = np.empty((2, 2 * (len(text) - start) // STRETCH_BYTES + 3), np.int64)
    count = _scan(np.frombuffer(memoryview(text).toreadonly(), np.uint8), start, in_lines, STRETCH_BYTES, cuts)
    return cuts[0, :count].copy(), cuts[1, :count].copy()


@kernel
def _scan(text: Any, at: int, in_lines: bool, least: int, cuts: Any) -> int:
    cuts[0, 0], cuts[1, 0], count = at, 0, 1
    item_start, items, depth, is_between = at, 0, 0, True
    while True:
        byte = text[at] if at < len(text) else _LIST_END
        is_end = at >= len(text) or (depth == 0 and not in_lines and byte in (_LIST_END, _OBJECT_END))
        if is_end or (is_between and byte > _SPACE):
            if at - item_start >= least and items - 1 > cuts[1, count - 1]:
                cuts[0, count], cuts[1, count], count = item_start, items - 1, count + 1
            if is_end or (items and at - cuts[0, count - 1] >= least):
                cuts[0, count], cuts[1, count], count = min(at, len(text)), items, count + 1
            if is_end:
                return count
            item_start, items, is_between = at, items + 1, False
        if in_lines:
            is_between |= byte in (_LF, _CR)
        elif byte == _QUOTE:
            at += 1
            while at < len(text) and text[at] != _QUOTE:
                at += 1 + (text[at] == _BACKSLASH)
        else:
            depth += int(byte in (_LIST, _OBJECT)) - int(byte in (_LIST_END, _OBJECT_END))
            is_between |= byte == _COMMA and depth == 0
        at += 1
