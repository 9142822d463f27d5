"""Finds a CSV file's dialect."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, compress, islice, product
from statistics import mode

from gdcore.matrix.threads import in_order
from gdserve.reading.formats.dialect import ONE_COLUMN, Dialect, lines_of
from gdserve.reading.header import HEAD_ROWS, kind_of
from gdserve.reading.request import Request
from gdserve.reading.source import Content, stretches

_DELIMITERS = "\t;|,"  # of equals the first wins: commas also stand in numbers and prose


def sniff(content: Content, start: int, head: list[str], request: Request) -> Dialect:
    lines = [line for line in head[:HEAD_ROWS] if line.strip(" \r\n") and not line.startswith("# ")] or head
    given = request.options.quote_char
    dialect = Dialect(request.options.delimiter or _delimiter(lines, request), (given or '"').replace("none", ""))
    if "'" in "".join(lines) and (expected := request.expected):  # a model may know them as part of its texts
        known = chain(expected.layout, *expected.levels.values())
        given = given or ('"' if any(text[:1] == text[-1:] == "'" for text in known) else None)
    if len(rivals := list(_rivals(dialect, lines, given))) > 1:
        dialect = max(rivals, key=lambda one: (one.fits("".join(lines), True), one.evenness(lines)))
    parts = [part for part in stretches(content, start, len(content)) if dialect.has_quote(content, part)]
    fitting = in_order(lambda part: dialect.fits(memoryview(content)[part]), parts)
    others = (lines_of(content[part]) for part, fits in zip(parts, fitting, strict=True) if not fits)
    odd = list(islice((line for own in others for line in compress(own, dialect.odd(own))), 1000))
    return _with_flaws(dialect, odd, lines, request) if odd else dialect


def _rivals(dialect: Dialect, lines: list[str], given: str | None) -> Iterator[Dialect]:
    """The likeliest first."""
    text, edge, quotes = "".join(lines), re.escape(dialect.delimiter), [dialect.quote]
    if not given and "'" in text and (count := len(re.findall(rf"(?m)(?:^|{edge}) *'[^\n]*?' *(?={edge}|\r?$)", text))):
        is_common = count >= len(lines) / 2 or re.fullmatch(rf"'.*' *{edge} *'.*'\s*", lines[0])
        quotes = ["'", '"'] if is_common and not re.search(rf'(?m)(?:^|{edge})"', text) else ['"', "'"]
    for quote in quotes:
        plain, escaping = replace(dialect, quote=quote), replace(dialect, quote=quote, escapes=True)
        if quote and re.search(rf"\\{quote}[^{quote}{edge}\r\n]", text):  # no path ends so
            yield escaping
        yield plain
        if re.search(rf"\\[{quote}{edge}]", text):
            yield escaping


def _with_flaws(dialect: Dialect, flawed: list[str], lines: list[str], request: Request) -> Dialect:
    """Lines that would each be a row without their quotes are not joined into one."""
    if not any((escaping := replace(dialect, escapes=True)).flawed(flawed)):
        return escaping
    dialect = replace(dialect, may_be_open=True)
    sound = list(dialect.split(line for line, flaw in zip(lines, dialect.odd(lines), strict=True) if not flaw))
    rows, usual = list(replace(dialect, quote="").split(flawed)), mode(map(len, sound or [[]]))
    if request.options.quote_char or usual < 2 or any(len(row) != usual for row in rows):
        return replace(dialect, line_breaks=True)
    kinds, usual_kinds = (
        [[kind_of(cell.strip()) for cell in row] for row in own] for own in (rows, sound[1:] or sound)
    )
    columns = zip(zip(*kinds, strict=True), zip(*usual_kinds, strict=False), strict=False)
    if any("word" in own and set(others) == {"number"} for own, others in columns):
        return replace(dialect, line_breaks=True)
    has_usual_numbers = {row.count("number") for row in kinds} <= {row.count("number") for row in usual_kinds}
    is_open = any(not dialect.fits(line, strict=False) for line in flawed)
    if is_open and (dialect.delimiter != "\t" or not has_usual_numbers):
        return dialect
    request.notify("stray_quotes", "Some quotes enclose no cell, and were read as text. If they do, set `quote_char`.")
    return replace(dialect, stray_quotes=True)


def _delimiter(lines: list[str], request: Request) -> str:
    quotes = '"' + "'" * bool(lines and re.fullmatch(r"'.*'\s*", lines[0]))
    styles = list(product(quotes, {False, any('\\"' in line for line in lines)}))
    evenness = {one: max(Dialect(one, *style).evenness(lines) for style in styles) for one in _DELIMITERS}
    if evenness[best := max(evenness, key=evenness.__getitem__)] < 1 / 3 or (evenness[best] < 1 and _is_spaced(lines)):
        return " " if _is_spaced(lines) else ONE_COLUMN
    # 1,5 is one number below a single name, or for a model of one column that knows decimal commas.
    known = request.expected and len(request.expected.types) == 1 and request.trained("decimal") == ","
    has_name = "," not in (lines or [""])[0]
    may_be_numbers = best == "," and (has_name or (known and request.trained("delimiter") != ","))
    return ONE_COLUMN if may_be_numbers and all(kind_of(line.strip()) != "word" for line in lines[has_name:]) else best


def _is_spaced(lines: list[str]) -> bool:
    """Spaces also stand in texts, so they must split all rows alike, and part numbers. R's header is one short."""
    if not (rows := list(Dialect(" ").split(lines))) or kind_of(lines[-1].strip()) != "word":
        return False
    widths = {len(rows[0]) + (len(rows) > 2 and len(rows[1]) > max(2, len(rows[0]))), *map(len, rows[1:])}
    return len(widths) == 1 and min(widths) > 1 and (lines[0].startswith('"') or "number" in map(kind_of, rows[-1]))
