"""Gives each column its type, and refuses the cells that do not fit it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdcore.errors import quoted
from gdcore.tables.table import Column, ColumnType
from gdcore.tables.text import date_text, trimmed
from gdserve.errors import Invalid
from gdserve.memory import large_array
from gdserve.reading.arrays import mapped
from gdserve.reading.categories import as_text, tell_of_similar_levels, with_final_levels
from gdserve.reading.cells import any_beyond, relabelled, words_of
from gdserve.reading.numbers import NumberText, parse_number, unit_of
from gdserve.reading.request import Request
from gdserve.reading.spelling import NUMBER, SPELLINGS, Parsed, agreed_way, presumed_way
from gdserve.reading.type_inference import guess, words_among


class ColumnTyper:
    """Types the columns of one table. `left_out` are the positions of the file's rows that it no longer has."""

    def __init__(self, request: Request, left_out: NDArray[np.intp] | None = None) -> None:
        self.request = request
        self.left_out = left_out
        self.missing_texts = {trimmed(text) for text in request.missing_values}

    def type_all(self, columns: list[Column], types: dict[str, ColumnType]) -> tuple[Column, ...]:
        # Every column is parsed before any is converted, since one may show how to read another.
        drafts = [self._draft(column, types.get(column.name)) for column in columns]
        if all_parsed := [parsed for _, parsed in drafts if parsed]:
            self._note_shown_ways(all_parsed)
        rooms = iter(large_array((len(all_parsed), len(columns[0].values)), np.float64) if all_parsed else ())
        typed = (self._converted(column, parsed, next(rooms)) if parsed else column for column, parsed in drafts)
        return tuple(column if column.type == "category" else self._checked(column) for column in typed)

    def _draft(self, column: Column, wanted: ColumnType | None) -> tuple[Column, Parsed | None]:
        """The finished column, or its text together with what that parses to."""
        if column.type != "category" and wanted in (None, column.type):
            return column, None
        column = self._without_missing_texts(as_text(column))
        if wanted is None:
            parsed = guess(column, self.request)
        else:
            parsed = Parsed(SPELLINGS[wanted], column.levels) if wanted != "category" else None
        return (column, parsed) if parsed else (self._category(column), None)

    def _category(self, column: Column) -> Column:
        column = with_final_levels(column, for_model=bool(self.request.expected))
        if not self.request.expected:  # a model tells of the levels that it has not seen
            tell_of_similar_levels(column, self.request)
        return column

    def _without_missing_texts(self, column: Column) -> Column:
        if not self.missing_texts:
            return column
        return relabelled(column, ["" if text in self.missing_texts else text for text in column.levels])

    def _note_shown_ways(self, all_parsed: list[Parsed]) -> None:
        found = self.request.found
        for spelling in SPELLINGS.values():
            shown = [parsed.shown for parsed in all_parsed if parsed.spelling is spelling]
            found[spelling.option] = agreed_way([found.get(spelling.option), *shown])

    def _converted(self, column: Column, parsed: Parsed, room: NDArray[np.float64]) -> Column:
        way = self._way(column, parsed)
        if self.request.expected and getattr(self.request.options, parsed.spelling.option) is None:
            self._check_as_alone(column, parsed, way)
        if (words := words_among(parsed.texts, ~np.isnan(parsed.values(way)))).any():
            raise self._stray(column, parsed, words)
        if parsed.spelling is NUMBER:
            self._check_units(column, parsed.values(way))
            other_mark = "." if way == "," else ","
            if any(other_mark in text and not isinstance(text, NumberText) for text in parsed.texts):
                self.request.found["thousands"] = True
        return Column(column.name, parsed.spelling.type, parsed.cells(column, way, room), (), column.unnamed)

    def _way(self, column: Column, parsed: Parsed) -> Any:
        spelling, found = parsed.spelling, self.request.found
        # One slip, 12,00 among 1,200 and 3,400, must not turn a column against the rest of its file.
        shown = None if parsed.mostly_ambiguous else parsed.shown
        known = (getattr(self.request.options, spelling.option), shown, found[spelling.option])
        way = next((way for way in known if way is not None), None)
        if way is not None or not parsed.ambiguous.any():
            return way
        example = parsed.texts[int(parsed.ambiguous.argmax())]
        found[spelling.option] = way = presumed_way(spelling, example, self.request)
        if way is None:
            raise self._ambiguity(column, parsed, int(parsed.ambiguous.argmax()))
        return way

    def _check_as_alone(self, column: Column, parsed: Parsed, way: Any) -> None:
        """Other rows must not turn a cell into another value than the model would read in it alone."""
        spelling, places = parsed.spelling, np.flatnonzero(parsed.ambiguous).tolist()
        turned = (at for at in places if presumed_way(spelling, parsed.texts[at], self.request) not in (None, way))
        if (place := next(turned, None)) is None:
            return
        if not self.request.has_other_delimiter:
            raise self._ambiguity(column, parsed, place)
        message = (
            f"In column {quoted(column.name)}, {quoted(parsed.texts[place])} is read as the other cells of this file "
            f"suggest, and not as it would be alone. {spelling.advice}"
        )
        self.request.notify("read_by_other_cells", message, column.name)

    def _ambiguity(self, column: Column, parsed: Parsed, level: int) -> Invalid:
        spelling = parsed.spelling
        one, other = map(repr if spelling is NUMBER else date_text, spelling.parse(parsed.texts[level]))
        cause = f"which could be {one} or {other}. {spelling.advice}"
        return self._refusal(f"ambiguous_{spelling.type}", column, np.arange(len(parsed.texts)) == level, cause)

    def _stray(self, column: Column, parsed: Parsed, words: NDArray[np.bool_]) -> Invalid:
        kind, option = parsed.spelling.type, parsed.spelling.option
        if (parsed.fits & words).any():
            cause = f"which is not written like the other {kind}s, or as `{option}` says. Write them all one way."
            return self._refusal(f"not_a_{kind}", column, parsed.fits & words, cause)
        is_first = column.values[0] >= 0 and words[column.values[0]]
        return self._refusal(f"not_a_{kind}", column, words, self._word_advice(column.name, kind, is_first))

    def _word_advice(self, name: str, kind: str, is_first: bool) -> str:
        cause = f"which is not a {kind}. Correct it, or list it in `missing_values`."
        if not self.request.expected:
            cause += f" If the column is text, set `types` to {quoted(name + ':category', 200)}."
        if is_first:
            has_header = self.request.found.get("header", True)
            cause += " Remove a row of units." if has_header else " For a row of names, set `header` to true."
        return cause

    def _check_units(self, column: Column, values: NDArray[np.float64]) -> None:
        """12% beside 12, or $5 beside €5, are not on one scale. Zero is the same on all."""
        if not unit_of("".join(column.levels)):
            return
        units, counted = np.array([unit_of(text) for text in column.levels]), np.abs(values) > 0
        if "%" not in units[counted]:
            counted &= units != ""
        first = int(counted.argmax())
        if (others := counted & (units != units[first])).any():
            cause = f"but another holds {quoted(column.levels[first])}. Write them all in one unit."
            raise self._refusal("mixed_units", column, others, cause)
        if units[first] == "%":
            message = f"The percentages of {quoted(column.name)} are read as fractions: 12% is 0.12."
            self.request.notify("percentages", message, column.name)

    def _checked(self, column: Column) -> Column:
        for place, word in words_of(column).items():
            cause = self._word_advice(column.name, column.type, place == 0)
            raise self._at(place, f"not_a_{column.type}", column, f"{quoted(word)}, {cause}")
        return column if column.type == "date" else self._finite(column)

    def _finite(self, column: Column) -> Column:
        if self.missing_texts:
            with_comma = (self.request.options.decimal or self.request.found.get("decimal")) == ","
            pairs = [parse_number(text) for text in self.missing_texts]
            listed = [pair[with_comma ^ math.isnan(pair[with_comma])] for pair in pairs]
            values = mapped(lambda block: np.where(np.isin(block, listed), np.nan, block), column.values)
            column = replace(column, values=values)
        if any_beyond(column.values, math.inf):
            cause = "an infinite number, which no model can use. Correct it, or list 'inf' in `missing_values`."
            raise self._at(int(np.isinf(column.values).argmax()), "infinite_number", column, cause)
        return column

    def _refusal(self, code: str, column: Column, faulty_levels: NDArray[np.bool_], cause: str) -> Invalid:
        place = int(np.append(faulty_levels, False)[column.values].argmax())
        return self._at(place, code, column, f"{quoted(column.levels[column.values[place]])}, {cause}")

    def _at(self, place: int, code: str, column: Column, content: str) -> Invalid:
        row = place + 1
        if self.left_out is not None:
            row += int(np.count_nonzero(self.left_out - np.arange(len(self.left_out)) <= place))
        detail = f"Row {row} of column {quoted(column.name)} holds {content}"
        return Invalid(code, detail, row=row, column=column.name)
