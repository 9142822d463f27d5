"""Texts as a category: sorted levels, with one spelling for each of true, false, yes and no."""

import unicodedata
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from gdcore.errors import quoted
from gdcore.tables.arrow import to_numpy, to_strings
from gdcore.tables.levels import LETTERS, code_table, one_spelling
from gdcore.tables.table import Column
from gdserve.memory import looked_up
from gdserve.reading.cells import Cells
from gdserve.reading.request import Request

_MANY_LEVELS = 10_000


def sorted_texts(texts: Sequence[str]) -> tuple[tuple[str, ...], NDArray[np.intp]]:
    """And where each stood. Arrow sorts many, in the same order, while other threads run."""
    if len(texts) < _MANY_LEVELS:
        order = sorted(range(len(texts)), key=texts.__getitem__)
        return tuple(texts[place] for place in order), np.array(order, np.intp)
    places = pc.sort_indices(strings := to_strings(texts))
    # New objects lie in memory in their order, which makes every later walk over them several times faster.
    pieces = (strings.take(places[start : start + 1024]).to_pylist() for start in range(0, len(places), 1024))
    return tuple(chain.from_iterable(pieces)), to_numpy(places, np.int64, 0)


def category(name: str, cells: Cells, request: Request) -> Column:
    """A model matches each spelling by itself, so that the other rows have no say in it."""
    respelt = False
    if spelt := one_spelling(cells.texts, None if request.expected else lambda: cells.counts().tolist()):
        respelt = any(old != new and old.lower() in LETTERS for old, new in zip(cells.texts, spelt, strict=True))
        cells = cells.relabelled(spelt)
    (levels, order), first = sorted_texts(cells.texts), dict[str, str]()
    for level in () if request.expected else levels[:_MANY_LEVELS]:
        # Oslo and OSLO may be a slip, or may differ as mW and MW do.
        if (
            other := first.setdefault(unicodedata.normalize("NFKC", level).casefold().removesuffix("."), level)
        ) != level:
            message = f"Column {quoted(name)} has both {quoted(other)} and {quoted(level)}, which count as different"
            request.notify("similar_levels", f"{message} levels. If they mean the same, spell them alike.", name)
            break
    codes = looked_up(code_table(order.argsort()), cells.codes)
    return Column(name, "category", codes, levels, respelt=respelt, fault=cells.fault)
