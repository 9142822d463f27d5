"""A short description of a column, and the tally from which that of joined columns follows without their rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gdcore.tables.levels import any_case_words
from gdcore.tables.table import Column, ColumnType, fold_name
from gdcore.tables.text import date_text
from gdserve.schemas.datasets import ColumnProfile

SHOWN_LEVELS = 5
COUNTED_LEVELS = 10_000  # up to so many, a tally has all
FEW_OF_MANY = 100  # and beyond, the commonest


@dataclass(frozen=True)
class Tally:
    name: str
    type: ColumnType
    missing: int
    filled: int
    unit: str | None = None
    width: int | None = None  # of a sparse matrix
    ends: tuple[float, float] | None = None
    mean: float | None = None
    levels: int | None = None  # None too where joins have lost count
    counts: dict[str, int] = field(default_factory=dict)  # the commonest first


def tally(column: Column, most: int = COUNTED_LEVELS) -> Tally:
    name, kind, values = column.name, column.type, column.values
    if values.ndim == 2:
        return Tally(name, kind, 0, values.shape[0], width=values.shape[1])
    if kind == "category":
        missing, counts = np.split(np.bincount(values + 1, minlength=len(column.levels) + 1), [1])
        codes = (-counts).argsort(kind="stable")[: most if len(counts) <= most else FEW_OF_MANY].tolist()
        commonest = {column.levels[code]: int(counts[code]) for code in codes}
        return Tally(name, kind, int(missing[0]), int(counts.sum()), levels=len(counts), counts=commonest)
    if np.isnan(least := values.min()):
        least = (values := values[~np.isnan(values)]).min(initial=np.inf)
    found = Tally(name, kind, len(column.values) - len(values), len(values), column.unit)
    with np.errstate(over="ignore", invalid="ignore"):
        return (
            replace(found, ends=(float(least), float(values.max())), mean=float(values.mean()))
            if len(values)
            else found
        )


def profile(of: Tally) -> ColumnProfile:
    found = ColumnProfile(name=of.name, type=of.type, missing=of.missing, width=of.width, levels=of.levels)
    if of.type == "category":
        found.commonest = {level[:200]: of.counts[level] for level in list(of.counts)[:SHOWN_LEVELS]}
    elif of.ends and of.type == "date":
        found.min, found.max = (date_text(end, "T", 1) for end in of.ends)
    elif of.ends:  # the mean's last digits would depend on how the rows were joined
        found.min, found.max, found.mean = *of.ends, of.mean and float(f"{of.mean:.12g}")
    return found


def joined_tallies(tables: Sequence[list[Tally]]) -> list[Tally] | None:
    """None where only the rows can tell: the tables differ in columns, types, units or spelling."""
    by_name = [{fold_name(one.name): one for one in table} for table in tables]
    if any(own.keys() != by_name[0].keys() or len(own) < len(tables[0]) for own in by_name):
        return None
    joined = [_joined([own[name] for own in by_name]) for name in by_name[0]]
    return None if None in joined else list(filter(None, joined))


def _joined(parts: list[Tally]) -> Tally | None:
    first, filled = parts[0], [part for part in parts if part.filled]
    if any(part.width or (part.type, part.unit) != (first.type, first.unit) for part in filled):
        return None
    rows = sum(part.filled for part in filled)
    joined = replace(first, missing=sum(part.missing for part in parts), filled=rows)
    if ends := [end for part in filled for end in part.ends or ()]:
        mean = sum((part.mean or 0) * (part.filled / rows) for part in filled)
        return replace(joined, ends=(min(ends), max(ends)), mean=mean)
    counts = Counter[str]()
    for part in filled:
        counts.update(part.counts)
    words = any_case_words(counts)
    if len(answers := [level.lower() for level in counts if level.lower() in words]) > len(set(answers)):
        return None
    is_whole = first.type == "category" and all(part.levels == len(part.counts) for part in filled)
    commonest = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    commonest = commonest if is_whole and len(counts) <= COUNTED_LEVELS else commonest[:FEW_OF_MANY]
    return replace(joined, levels=len(counts) if is_whole else None, counts=dict(commonest))
