"""Free text: a weight for each word, and for each pair of neighbouring words."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from gdcore.errors import TrainingError, quoted
from gdcore.formulas.syntax import Node, call
from gdcore.kernels.types import Floats
from gdcore.matrix.layout import Indices, Span
from gdcore.tables.table import Column, ColumnType
from gdcore.tables.words import holds_text, is_unspaced, tokens_of
from gdcore.terms.expressions import Expression
from gdcore.terms.term import Columns, Input, Term, TrainingRows

FEWEST_TEXTS = 2  # that hold a word or a pair with a weight
MOST_WORDS = MOST_PAIRS = 50_000


def _pair_keys(numbers: Indices, texts: Indices, words: int) -> tuple[Indices, Indices]:
    """A number for each pair of neighbours that are both known, and its text."""
    is_pair = (texts[1:] == texts[:-1]) & (numbers[1:] >= 0) & (numbers[:-1] >= 0)
    return (numbers[:-1] * words + numbers[1:])[is_pair], texts[1:][is_pair]


def _commonest(keys: Indices, texts: Indices, most: int) -> tuple[Indices, Indices]:
    """The keys that enough different texts hold, in order, and how many texts hold each."""
    width = int(texts.max(initial=0)) + 1
    once = np.sort(keys * width + texts)
    keys, counts = np.unique(once[np.diff(once, prepend=-1) != 0] // width, return_counts=True)
    least = max(FEWEST_TEXTS, np.partition(counts, -most)[-most] + 1 if len(counts) > most else 0)
    return keys[counts >= least], counts[counts >= least]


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
        words, numbers, texts = tokens_of(column.levels)
        in_use = (np.bincount(rows.of(column) + 1, minlength=len(column.levels) + 1) > 0)[1:]
        numbers, texts = numbers[in_use[texts]], texts[in_use[texts]]
        kept, counts = _commonest(numbers, texts, MOST_WORDS)
        if not len(kept):
            message = f"No word is in two different cells of {quoted(column.name)}, so it has no text to learn from."
            raise TrainingError("no_features", message, column.name)
        names = [words[number] for number in kept.tolist()]
        order = sorted(range(len(kept)), key=names.__getitem__)
        (places := np.full(len(words), -1))[kept[order]] = np.arange(len(kept))
        pairs, of_pairs = _commonest(*_pair_keys(places[numbers], texts, len(kept)), MOST_PAIRS)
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

        column = columns[self.name]
        words, numbers, texts = tokens_of(column.levels)
        numbers = np.array([self._places.get(word, -1) for word in words], np.intp)[numbers]
        keys, of_pairs = _pair_keys(numbers, texts, len(self.words))
        is_known = self._keys[places := self._keys.searchsorted(keys)] == keys
        rows = np.concatenate([texts[numbers >= 0], of_pairs[is_known]])
        slots = np.concatenate([numbers[numbers >= 0], len(self.words) + places[is_known]])
        owners, slots = np.divmod(np.unique(rows * (size := len(self._rarities)) + slots), size)
        values, count = self._rarities[slots], len(column.levels) + 1  # the last line is for empty cells
        values /= np.sqrt(np.bincount(owners, values**2))[owners]
        by_text = sparse.csr_array((values, slots, owners.searchsorted(np.arange(count + 1))), (count, size))
        return by_text[column.values]

    def expression(self, _weights: Floats) -> Expression:
        message = (
            f"{quoted(self.title)} cannot be exported: neither ONNX nor SQL cuts text into words as /predict does. "
            "Train without it, or use /predict."
        )
        raise TrainingError("not_exportable", message, self.name)

    def describe(self, _weights: list[Any]) -> dict[str, Any]:
        return {"name": self.name, "type": "text"}
