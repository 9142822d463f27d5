"""The words of texts in any script."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdcore.kernels.types import Codes
from gdcore.matrix.layout import Indices
from gdcore.memory import will_need
from gdcore.tables.table import Column

_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_LONG_NUMBER = re.compile(r"\d{5,}")
_STRETCH = 2**18  # characters, so that temporaries stay small and other threads run between
_BYTES_A_WORD = 200  # of the different ones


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


class _Numbering(dict[str, int]):
    def __init__(self) -> None:
        self.words: list[str] = []

    def __missing__(self, word: str) -> int:
        """Long numbers, such as those of telephones, keep only their length."""
        if word.isalpha() or (plain := _LONG_NUMBER.sub(lambda found: "#" * len(found[0]), word)) == word:
            self.words.append(word)
            return self.setdefault(word, len(self.words) - 1)
        return self[plain]


class Tokens(NamedTuple):
    """All the words of some texts, one after another."""

    words: list[str]  # the different ones
    lengths: Indices  # of each text
    stretches: list[tuple[slice, Codes]]  # some texts, and the place of each of their tokens in `words`

    def among(self, in_use: NDArray[np.bool_]) -> Iterator[tuple[Codes, Indices]]:
        """For a stretch of those texts at a time: each token's word, and its text."""
        for some, numbers in self.stretches:
            texts = np.arange(some.start, some.stop).repeat(self.lengths[some])
            yield numbers[is_wanted := in_use[texts]], texts[is_wanted]


class Texts(tuple[str, ...]):
    """The levels of a column, which are cut into words only once, however many fits use them."""

    @cached_property
    def tokens(self) -> Tokens:
        places, lengths, stretches, count = _Numbering(), np.zeros(len(self), np.intp), [], 0
        ends = np.fromiter((len(text) + 10 for text in self), np.intp).cumsum() // _STRETCH
        for start, stop in pairwise([0, *(np.flatnonzero(np.diff(ends)) + 1).tolist(), len(self)]):
            cut = list(map(words_in, self[start:stop]))
            numbers, lengths[start:stop] = np.fromiter(map(places.__getitem__, chain(*cut)), np.int32), [*map(len, cut)]
            stretches.append((slice(start, stop), numbers))
            will_need(f"tokens {id(self)}", 4 * (count := count + len(numbers)) + _BYTES_A_WORD * len(places))
        return Tokens(places.words, lengths, stretches)


def tokens_of(column: Column) -> tuple[Tokens, NDArray[np.intp]]:
    """Of its levels, and how many rows have each."""
    rows = np.bincount(column.values + 1, minlength=len(column.levels) + 1)[1:]
    if isinstance(column.levels, Texts):
        return column.levels.tokens, rows
    return Texts(text if count else "" for text, count in zip(column.levels, rows.tolist(), strict=True)).tokens, rows


def word_count(column: Column) -> int:
    tokens, rows = tokens_of(column)
    return int(tokens.lengths @ rows)


def holds_text(column: Column) -> bool:
    """Whether its cells are of several words, some of which recur."""
    if len(sample := column.levels[:: len(column.levels) // 200 + 1]) < 10:
        return False
    sample = tuple(text[:2000] for text in sample)
    words = [word for text in sample for word in words_in(text)]
    gaps = sum(text.count(" ") for text in sample) + sum(map(is_unspaced, words))
    return gaps >= len(sample) and len(set(words)) < 0.9 * len(words)
