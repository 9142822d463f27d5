"""The words of texts in any script."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from gdcore.matrix.layout import Indices
from gdcore.tables.table import Column

_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_LONG_NUMBER = re.compile(r"\d{5,}")
_STRETCH = 4096  # texts


def is_unspaced(word: str) -> bool:
    """Whether it is of a script without spaces, in which each character counts as a word."""
    return unicodedata.name(word[0], "").startswith(_UNSPACED)


class _Spacing(dict[int, str]):
    """For `str.translate`. Letters, marks and digits stay, symbols such as £ and emoji stand alone, the rest goes."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        kind = unicodedata.category(character)
        stands_alone = kind in ("Sc", "So") or (kind[0] in "LM" and is_unspaced(character))
        spaced = self[code] = f" {character} " if stands_alone else character if kind[0] in "LMN" else " "
        return spaced


_SPACING = _Spacing()


def words_in(text: str) -> list[str]:
    return unicodedata.normalize("NFKC", text).casefold().translate(_SPACING).split()


class Tokens(NamedTuple):
    """All the words of some texts, one after another."""

    words: list[str]  # the different ones
    numbers: Indices  # of each token: its place in `words`
    texts: Indices  # and the text that it is in


class Texts(tuple[str, ...]):
    """The levels of a column, which are cut into words only once, however many fits use them."""

    @cached_property
    def tokens(self) -> Tokens:
        places: dict[str, int] = defaultdict(count().__next__)
        numbers, lengths = [np.empty(0, np.intp)], []
        for start in range(0, len(self), _STRETCH):
            stretch = list(map(words_in, self[start : start + _STRETCH]))
            numbers.append(np.fromiter(map(places.__getitem__, chain.from_iterable(stretch)), np.intp))
            lengths += list(map(len, stretch))
        # Long numbers, such as those of telephones, keep only their length.
        words = _LONG_NUMBER.sub(lambda found: "#" * len(found[0]), " ".join(places)).split()
        places.clear()
        merged = np.array([places.setdefault(word, len(places)) for word in words], np.intp)
        return Tokens(list(places), merged[np.concatenate(numbers)], np.arange(len(self)).repeat(lengths))


def tokens_of(levels: Sequence[str]) -> Tokens:
    return (levels if isinstance(levels, Texts) else Texts(levels)).tokens


def holds_text(column: Column) -> bool:
    """Whether its cells are of several words, some of which recur."""
    if len(sample := column.levels[:: len(column.levels) // 200 + 1]) < 10:
        return False
    words = [word for text in sample for word in words_in(text)]
    gaps = sum(text.count(" ") for text in sample) + sum(map(is_unspaced, words))
    return gaps >= len(sample) and len(set(words)) < 0.9 * len(words)
