"""Free text: a weight for each word, and for each pair of neighbouring words."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gdcore.errors import TrainingError, quoted
from gdcore.formulas.syntax import Node, call
from gdcore.kernels.types import Codes, Floats
from gdcore.matrix.layout import Indices, Span
from gdcore.memory import will_need
from gdcore.tables.table import Column, ColumnType
from gdcore.tables.words import holds_text, is_unspaced, tokens_of
from gdcore.terms.expressions import Expression
from gdcore.terms.term import Columns, Input, Term, TrainingRows

MOST_WORDS = MOST_PAIRS = 50_000  # so that the number of a pair fits in 32 bits
_LEARNING_BYTES, _ENCODING_BYTES = 16, 48  # a token, which gives up to two entries, each held twice


def _pair_keys(numbers: Indices, texts: Indices, words: int) -> tuple[Indices, Indices]:
    """A number for each pair of neighbours that are both known, and its text."""
    is_pair = (texts[1:] == texts[:-1]) & (numbers[1:] >= 0) & (numbers[:-1] >= 0)
    return (numbers[:-1] * words + numbers[1:])[is_pair], texts[1:][is_pair]


def _once_a_text(keys: Indices, texts: Indices, size: int) -> tuple[Indices, Indices]:
    """The texts and keys in order, without repeats. No key reaches `size`."""
    both = np.sort(texts * size + keys)
    return np.divmod(both[np.diff(both, prepend=-1) != 0], size)


def _commonest(stretches: Iterable[tuple[Any, Indices]], size: int, most: int) -> tuple[Indices, Indices]:
    """The keys that several texts hold, in order, and how many texts hold each."""
    held = np.concatenate([_once_a_text(keys, texts, size)[1].astype(np.uint32) for keys, texts in stretches])
    held.sort()
    keys, repeats = np.unique(held[1:][held[1:] == held[:-1]], return_counts=True)
    is_common = repeats > (np.partition(repeats, -most)[-most] if len(keys) > most else 0)
    return keys[is_common].astype(np.intp), repeats[is_common] + 1


def advice_on_words(column: Column) -> str | None:
    term = call("text", Node("column", column.name)).written(backticks=True)
    return f"To use its words, add {term} to formula, or set formula=auto" if holds_text(column) else None


class Text(Input, frozen=True):
    """A text's entries are the rarities of its words and pairs, scaled so that their squares add up to 1."""

    kind: str = "text"
    words: list[str]
    pairs: list[int]  # of words, numbered as in a grid
    rarities: list[float]  # of both: the inverse document frequency, halved for pairs, which tell less

    @classmethod
    def learn(cls, column: Column, rows: TrainingRows) -> Self:
        tokens, of_levels = tokens_of(replace(column, values=rows.of(column)))
        words, in_use = tokens.words, of_levels > 0
        will_need("counts of words", _LEARNING_BYTES * int(tokens.lengths.sum()))
        kept, counts = _commonest(tokens.among(in_use), len(words) + 1, MOST_WORDS)
        if not len(kept):
            message = f"No word is in two different cells of {quoted(column.name)}, so it has no text to learn from."
            raise TrainingError("no_features", message, column.name)
        names = [words[number] for number in kept.tolist()]
        order = sorted(range(len(kept)), key=names.__getitem__)
        (places := np.full(len(words), -1))[kept[order]] = np.arange(len(kept))
        in_pairs = (_pair_keys(places[numbers], texts, len(kept)) for numbers, texts in tokens.among(in_use))
        pairs, of_pairs = _commonest(in_pairs, len(kept) ** 2, MOST_PAIRS)
        rarities = 1 + np.log((1 + in_use.sum()) / (1 + np.append(counts[order], of_pairs)))
        rarities[len(kept) :] /= 2
        learnt = {"words": sorted(names), "pairs": pairs.tolist(), "rarities": rarities.round(3).tolist()}
        return cls(name=column.name, label=f"text({column.name})", **learnt)

    @property
    def read_as(self) -> ColumnType:
        return "category"

    @property
    def variables(self) -> Sequence[Term]:
        return []

    @property
    def span(self) -> Span:
        return Span(self.title, len(self.words) + len(self.pairs), "sparse", units=[1])

    @cached_property
    def weight_names(self) -> Sequence[str]:
        gaps = ["" if is_unspaced(word) else " " for word in self.words]
        pairs = (divmod(key, len(self.words)) for key in self.pairs)
        phrases = (self.words[one] + (gaps[one] or gaps[other]) + self.words[other] for one, other in pairs)
        return [f"{self.title}={phrase}" for phrase in (*self.words, *phrases)]

    @property
    def needs_ridge(self) -> bool:
        return True

    @property
    def entry_count(self) -> None:
        return None

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.words)}

    @cached_property
    def _keys(self) -> Indices:
        return np.array([*self.pairs, len(self.words) ** 2])

    @cached_property
    def _rarities(self) -> Floats:
        return np.array(self.rarities)

    def encode(self, columns: Columns) -> Any:
        from scipy import sparse

        tokens, rows = tokens_of(column := columns[self.name])
        will_need(self.title, _ENCODING_BYTES * int(tokens.lengths @ rows))
        places = np.array([self._places.get(word, -1) for word in tokens.words], np.intp)
        sizes = np.zeros(len(rows) + 2, np.int64)  # after a 0, of each text, and of the line for empty cells
        parts = [self._entries(places[numbers], texts, sizes[1:]) for numbers, texts in tokens.among(rows > 0)]
        values: Floats = np.concatenate([part[0] for part in parts])
        slots: Any = np.concatenate([part[1] for part in parts])
        del parts
        starts: Any = sizes.cumsum(dtype=np.int32 if len(slots) < 2**31 else np.int64)  # or SciPy would widen the slots
        return sparse.csr_array((values, slots, starts), (len(rows) + 1, len(self._rarities)))[column.values]

    def _entries(self, numbers: Indices, texts: Indices, sizes: Indices) -> tuple[Floats, Codes]:
        """Their values and slots, text by text. `sizes` gets how many each text has."""
        keys, of_pairs = _pair_keys(numbers, texts, len(self.words))
        is_known = self._keys[places := self._keys.searchsorted(keys)] == keys
        slots = np.concatenate([numbers[numbers >= 0], len(self.words) + places[is_known]])
        owners, slots = _once_a_text(slots, np.append(texts[numbers >= 0], of_pairs[is_known]), len(self._rarities))
        np.add.at(sizes, owners, 1)
        values, owners = self._rarities[slots], owners - owners[:1]
        return values / np.sqrt(np.bincount(owners, values**2))[owners], slots.astype(np.int32)

    def expression(self, _weights: Floats) -> Expression:
        message = (
            f"{quoted(self.title)} cannot be exported: neither ONNX nor SQL cuts text into words as /predict does. "
            "Train without it, or use /predict."
        )
        raise TrainingError("not_exportable", message, self.name)

    def describe(self, _weights: list[Any]) -> dict[str, Any]:
        return {"name": self.name, "type": "text"}
