"""Gives each column its type. A cell that does not fit is its column's fault, which waits until a job asks for it."""

import math
from collections.abc import Callable, Iterator
from itertools import batched
from typing import Any

import numpy as np

from gdcore.errors import quoted
from gdcore.tables.table import NO_LEVEL, Column, ColumnType, Fault
from gdcore.tables.text import date_text, trimmed
from gdserve.errors import Invalid
from gdserve.memory import large_array
from gdserve.reading.categories import category
from gdserve.reading.cells import Cells, Mask, any_beyond
from gdserve.reading.numbers import parse_number, sign_of
from gdserve.reading.plain import NO_MARK
from gdserve.reading.request import Request
from gdserve.reading.spelling import SPELLINGS, Parsed, agreed_way, presumed_way, spelling_of
from gdserve.reading.type_inference import guess, may_end_in_days, probes_of, with_century, words_among
from gdserve.reading.units import SECONDS, unit_among

_MULTIPLES = ("k", "m", "b", "bn", "mn", "mio", "thousand", "million", "billion", "lakh", "crore", "cr")


class ColumnTyper:
    def __init__(self, request: Request, rows: int, as_text: Callable[[str], Cells], keep: Mask | None = None) -> None:
        """`as_text` reads a column again. `keep` marks the rows of the file that the columns still have."""
        self.request, self.rows, self.as_text, self.keep = request, rows, as_text, keep
        self.missing_texts = {trimmed(text) for text in request.missing_values}

    def type_all(self, columns: dict[str, Cells], types: dict[str, ColumnType]) -> Iterator[Column]:
        # Every column is parsed before any is converted, since one may show how to read another.
        drafts = {name: self._draft(name, cells, types.get(name)) for name, cells in columns.items()}
        all_parsed, found = [parsed for _, parsed in drafts.values() if parsed], self.request.found
        for option in (spelling.option for spelling in SPELLINGS.values() if all_parsed):
            shown = (parsed.shown for parsed in all_parsed if parsed.spelling.option == option)
            found[option] = agreed_way([found.get(option), *shown])
        rooms = iter(large_array((len(all_parsed), self.rows), np.float64) if all_parsed else ())
        for name, (cells, parsed) in drafts.items():
            if parsed or cells.values is not None:
                column = self._converted(name, cells, parsed, next(rooms)) if parsed else self._of_values(name, cells)
            else:
                column = category(name, cells, self.request)
            if column.fault and (name in types or not column.missing.all() or column.fault.code == "too_much_text"):
                if name in types:
                    raise Invalid.of(column.fault.error(name))
                self.request.notify("faulty_column", f"{column.fault.error(name)} No job can use this column.", name)
            yield column

    def _draft(self, name: str, cells: Cells, wanted: ColumnType | None) -> tuple[Cells, Parsed | None]:
        """With what its texts parse to, unless it has none or is a category."""
        has_values = cells.values is not None
        if has_values and wanted not in (None, cells.type):
            return self._draft(name, self.as_text(name), wanted)
        if has_values and not cells.texts:
            return cells, None
        if cells.codes is None:
            return cells._replace(codes=np.broadcast_to(np.int32(NO_LEVEL), self.rows)), None
        if self.missing_texts:
            cells = cells.relabelled(["" if text in self.missing_texts else text for text in cells.texts])
        parsed = None if wanted == "category" else self._parsed(name, cells, wanted)
        if has_values and (
            not parsed or (cells.mark not in (None, NO_MARK) and parsed.shown not in (None, cells.mark))
        ):
            return self._draft(name, self.as_text(name), wanted)  # the values have lost a spelling that matters
        return cells, parsed

    def _parsed(self, name: str, cells: Cells, wanted: ColumnType | None) -> Parsed | None:
        if wanted and (expected := self.request.expected):
            units, years = expected.reading.units, expected.reading.last_years
            return Parsed(spelling_of(wanted, units.get(name), years.get(name)), cells.texts)
        if wanted:
            parsed = Parsed(spelling_of(wanted, unit_among(probes_of(cells.texts), fewest=1)), cells.texts)
        elif not (parsed := guess(name, cells, self.request)):  # type: ignore[assignment]
            return None
        if unit := parsed.spelling.unit:
            self.request.found.setdefault("units", {})[name] = unit
            how = (
                "times, which are read as seconds, with 14:35 as hours and minutes"
                if unit == SECONDS
                else f"quantities in {quoted(unit)}"
            )
            self.request.notify("units", f"Column {quoted(name)} holds {how}.", name)
        return with_century(name, parsed, self.request) if parsed.spelling.type == "date" else parsed

    def _converted(self, name: str, cells: Cells, parsed: Parsed, room: Any) -> Column:
        spelling, found = parsed.spelling, self.request.found
        # One slip, 12,00 among 1,200 and 3,400, must not turn a column against the rest of its file.
        shown = None if parsed.mostly_ambiguous else parsed.shown
        known = (getattr(self.request.options, spelling.option), shown, found[spelling.option])
        way = next((way for way in known if way is not None), None)
        if way is None and parsed.ambiguous.any():
            way = presumed_way(spelling, parsed.texts[int(parsed.ambiguous.argmax())], self.request)
            found[spelling.option] = way
        fault = cells.fault or next(self._faults(name, cells, parsed, way), None)
        if spelling.type == "number" and any(("." if way == "," else ",") in text for text in parsed.texts):
            found["thousands"] = found.get("thousands") or not (fault or spelling.unit == SECONDS)
        values = parsed.all_values(cells, way, room)
        return self._of_values(name, Cells(values, spelling.type, fault=fault), spelling.unit)

    def _faults(self, name: str, cells: Cells, parsed: Parsed, way: Any) -> Iterator[Fault]:
        (kind, parse, option), values = (
            (parsed.spelling.type, parsed.spelling.parse, parsed.spelling.option),
            parsed.values(way),
        )

        def fault(code: str, texts: Mask, cause: str) -> Fault:
            place = int(np.append(texts, False)[cells.codes].argmax())
            return self._at(place, code, f"{quoted(cells.text_at(place))}, {cause}")

        if (place := self._ambiguous(name, parsed, way)) is not None:
            one, other = map(repr if kind == "number" else date_text, parse(parsed.texts[place]))
            cause = f"which could be {one} or {other}. {parsed.spelling.advice}"
            yield fault(f"ambiguous_{kind}", np.arange(len(values)) == place, cause)
        is_open = kind == "date" and not self.request.expected and self.request.options.day_first is None
        if is_open and may_end_in_days(parsed.texts, values):
            cause = "whose last two digits may be its day or its year. Write years in full, or set `day_first`."
            yield fault("ambiguous_date", parsed.fits, cause)
        if (parsed.fits & (words := words_among(parsed.texts, ~np.isnan(values)))).any():
            cause = f"which is not written like the other {kind}s, or as `{option}` says. Write them all one way."
            yield fault(f"not_a_{kind}", parsed.fits & words, cause)
        if words.any():
            what = f"{kind} in {quoted(unit)}" if (unit := parsed.spelling.unit) else kind
            cause = f"which is not a {what}. Correct it, or list it in `missing_values`."
            if kind == "date" and parsed.texts[int(words.argmax())].replace(".", "", 1).isdecimal():
                cause += " If it is a spreadsheet's serial number, format its column as dates and save it again."
            if not self.request.expected:
                cause += f" If the column is text, set `types` to {quoted(name + ':category', 200)}."
            if cells.codes[0] >= 0 and words[cells.codes[0]] and not self.request.found.get("header", True):
                cause += " For a row of names, set `header` to true."
            yield fault(f"not_a_{kind}", words, cause)
        if kind == "number" and (odd := self._on_another_scale(name, cells, parsed, values)) is not None:
            yield fault("mixed_units", odd, "which is not in the unit of the other cells. Write them all in one.")

    def _ambiguous(self, name: str, parsed: Parsed, way: Any) -> int | None:
        """A text that nothing settles, or that other rows would turn against what the model reads in it alone."""
        spelling, request, places = parsed.spelling, self.request, np.flatnonzero(parsed.ambiguous).tolist()
        if way is None or not request.expected or getattr(request.options, spelling.option) is not None:
            return places[0] if places and way is None else None
        turned = (at for at in places if presumed_way(spelling, parsed.texts[at], request) not in (None, way))
        if (place := next(turned, None)) is None or not request.has_other_delimiter:
            return place
        message = f"In column {quoted(name)}, {quoted(parsed.texts[place])} is read as the other cells of this file"
        request.notify(
            "read_by_other_cells", f"{message} suggest, and not as it would be alone. {spelling.advice}", name
        )
        return None

    def _on_another_scale(self, name: str, cells: Cells, parsed: Parsed, values: Any) -> Mask | None:
        """12% beside 12, $5 beside €5, 5k beside 900, and 59:30 beside 1:02:10. Zero is the same on all."""
        unit, counted = "" if self.request.expected else parsed.spelling.unit or "", np.abs(values) > 0
        if unit == SECONDS or unit.lower() in _MULTIPLES:
            kinds = (str(text.count(":") or parse_number(text)[0] != values[at]) for at, text in enumerate(cells.texts))
            scales = np.fromiter(kinds, "U8")
        elif any(sign_of("".join(some)) for some in batched(cells.texts, 4096, strict=False)):
            scales = np.fromiter((sign_of(text) for text in cells.texts), "U8")
            counted &= (scales != "") | ("%" in scales[counted])
        else:
            return None
        if (scale := scales[counted.argmax()]) == "%" and cells.values is not None and (abs(cells.values) > 0).any():
            return np.asarray(counted)
        if (others := counted & (scales != scale)).any():
            return np.asarray(others)
        if scale == "%":
            self.request.notify(
                "percentages", f"The percentages of {quoted(name)} are read as fractions: 12% is 0.12.", name
            )
        return None

    def _of_values(self, name: str, cells: Cells, unit: str | None = None) -> Column:
        values, fault = cells.values, cells.fault
        if self.missing_texts and cells.type == "number":
            with_comma = (self.request.options.decimal or self.request.found.get("decimal")) == ","
            listed = [pair[with_comma ^ math.isnan(pair[with_comma])] for pair in map(parse_number, self.missing_texts)]
            values = _without(values, np.isin(values, listed))
        if any_beyond(values, math.inf):
            cause = "an infinite number, which no model can use. Correct it, or list 'inf' in `missing_values`."
            fault = fault or self._at(int(np.isinf(values).argmax()), "infinite_number", cause)
            values = _without(values, np.isinf(values))
        return Column(name, cells.type, values, unit=unit, fault=fault)

    def _at(self, place: int, code: str, content: str) -> Fault:
        return Fault(code, content, 1 + (place if self.keep is None else int(np.flatnonzero(self.keep)[place])))


def _without(values: Any, chosen: Mask) -> Any:
    values = values if values.flags.writeable else values.copy()
    values[chosen] = np.nan
    return values
