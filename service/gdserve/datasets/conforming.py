"""A stored table, as a model or another dataset knows its columns."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from gdcore.errors import listed, quoted
from gdcore.tables.levels import LETTERS, any_case_words, find_level, places_of
from gdcore.tables.markers import is_gap
from gdcore.tables.table import NO_LEVEL, Column, Table
from gdcore.tables.text import date_text, level_text
from gdserve.errors import Invalid
from gdserve.reading.cells import Cells, written
from gdserve.reading.column_types import ColumnTyper
from gdserve.reading.names import spelt_as_expected
from gdserve.reading.request import Expected, Request
from gdserve.reading.sparse import as_expected, is_sparse, refuse_other_forms
from gdserve.reading.spelling import spelling_of
from gdserve.schemas.reading import ReadOptions


def conform(table: Table, expected: Expected) -> Table:
    if is_sparse(table):
        table = as_expected(table, expected)
    else:
        refuse_other_forms(expected)
    if expected.sparse_width:
        return table
    columns = dict(zip(spelt_as_expected(table.names, expected), table.columns, strict=True))
    cells = {name: _cells(replace(columns[name], name=name), expected) for name in expected.types}
    typer = ColumnTyper(
        Request(ReadOptions(), expected), table.rows, lambda name: written(cells[name].values, cells[name].type)
    )
    return Table(
        tuple(replace(one, unnamed=columns[one.name].unnamed) for one in typer.type_all(cells, expected.types)),
        table.rows,
    )


def _cells(column: Column, expected: Expected) -> Cells:
    (values := column.values.view()).flags.writeable = False  # typing works in place where it may
    if (levels := expected.levels.get(column.name)) is None and column.unit not in (
        None,
        expected.reading.units.get(column.name),
    ):
        detail = f"The dataset's column {quoted(column.name)} is in {quoted(column.unit)}, which is not its unit here."
        raise Invalid("mixed_units", detail, column=column.name)
    if column.fault or (column.type != "category" and levels is None):
        return (
            Cells(values, column.type, fault=column.fault) if column.type != "category" else Cells(fault=column.fault)
        )
    if levels is not None and expected.target not in (None, column.name):  # a model's, and not its classes
        _check_letters(column, levels)
    return (
        Cells(codes=values, texts=column.levels)
        if column.type == "category"
        else _as_levels(column, levels or frozenset())
    )


def _as_levels(column: Column, levels: frozenset[str]) -> Cells:
    """Its spelling is lost, so 2 is the known level 02, unless several levels could have been meant."""
    parse, write = spelling_of(column.type, column.unit).parse, date_text if column.type == "date" else level_text
    values, codes = np.unique(column.values, return_inverse=True)
    numbers = values[~np.isnan(values)].tolist()
    if len(numbers) < len(values) and (markers := sorted(filter(is_gap, levels))):
        raise _unclear(column, f"its missing cells may have been the levels {listed(markers)}")
    spellings = defaultdict(list)
    for level in sorted(levels):
        for number in {number for number in parse(level) if not math.isnan(number)}:
            spellings[number].append(level)
    for number in numbers:
        if len(spellings[number]) > 1:
            raise _unclear(column, f"{write(number)} may have been any of the levels {listed(spellings[number])}")
    texts = [(spellings[number] or [write(number)])[0] for number in numbers]
    return Cells().relabelled(texts, np.where(codes < len(numbers), codes, NO_LEVEL).astype(np.int32))


def _check_letters(column: Column, levels: frozenset[str]) -> None:
    """Refuses a column in which Y and y were made one level, where the model tells them apart."""
    if not column.respelt:
        return
    words = any_case_words(levels)
    places = places_of(sorted(levels), words)
    for letter in sorted(set(LETTERS) & set(map(str.lower, column.levels))):
        if find_level(letter, places, words, -1) != find_level(letter.upper(), places, words, -1):
            detail = (
                f"The dataset's column {quoted(column.name)} was stored with one spelling for {letter.upper()} and "
                f"{letter}, which the model tells apart. Send the file itself, or spell them alike."
            )
            raise Invalid("type_conflict", detail, column=column.name)


def _unclear(column: Column, why: str) -> Invalid:
    detail = f"The dataset's column {quoted(column.name)} was read as {column.type}s, but is text here, and {why}."
    advice = f"Upload it with `types` set to {quoted(column.name + ':category', 200)}."
    return Invalid("type_conflict", f"{detail} {advice}", column=column.name)
