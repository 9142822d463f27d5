"""Names, literals and cells, in the SQL that SQLite, PostgreSQL and DuckDB share."""

from collections.abc import Iterable, Sequence

from gdcore.errors import quoted
from gdcore.options import Label
from gdserve.errors import Invalid
from gdserve.models.exports.cells import BLANKS, DAYS_TO_1970, RawColumn

SQLITE_COLUMNS = 2000
POSTGRESQL_NAME_BYTES = 63

_GAPS = ("na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--", ".")


def cannot_export(why: str, **members: str) -> Invalid:
    return Invalid("not_exportable", f"This model cannot be written in SQL: {why}. Export it as ONNX.", **members)


def check_names(names: Sequence[str]) -> None:
    if len(names) > SQLITE_COLUMNS:
        raise cannot_export(f"it reads {len(names):,} columns, and a table may have {SQLITE_COLUMNS:,}")
    seen: dict[tuple[str, str | bytes], str] = {}
    for name in names:
        as_read: dict[str, str | bytes] = {
            "SQLite, which ignores case": name.encode().lower(),
            "PostgreSQL, which cuts names short": name.encode()[:POSTGRESQL_NAME_BYTES].decode(errors="ignore"),
        }
        for database, read in as_read.items():
            if (twin := seen.setdefault((database, read), name)) != name:
                raise cannot_export(f"{quoted(twin)} and {quoted(name)} are one column to {database}", column=name)


def _enclosed(text: str, quote: str) -> str:
    if "\0" in text:
        raise cannot_export(f"{quoted(text)} holds the character NUL")
    return quote + text.replace(quote, quote * 2) + quote


def literal(value: Label) -> str:
    if isinstance(value, str):
        return _enclosed(value, "'")
    return str(value).upper() if isinstance(value, bool) else str(value)


def _one_of(values: Iterable[Label]) -> str:
    return f"IN ({', '.join(map(literal, values))})"


def _cell(column: RawColumn) -> str:
    """With its table, or SQLite would take the name of an absent column for a string."""
    return "data." + _enclosed(column.name, '"')


def text(column: RawColumn, blanks: Sequence[str] = (" ", *BLANKS)) -> str:
    return f"TRIM(COALESCE(CAST({_cell(column)} AS TEXT), ''), '{''.join(blanks)}')"


def is_gap(column: RawColumn) -> str:
    """Whether the cell of a number or date column is missing."""
    gap = f"LOWER({text(column)}) {_one_of([*map(str.lower, column.missing_texts), *_GAPS])}"
    if column.input.read_as == "number" and column.missing_numbers:
        return f"CASE WHEN {gap} THEN TRUE ELSE {number(column)} {_one_of(column.missing_numbers)} END"
    return gap


def number(column: RawColumn) -> str:
    """NULL for text that is not a plain number or an ISO date, where SQLite would go on with 0."""
    if column.input.read_as == "date":
        return _days(f"CASE WHEN {text(column)} LIKE '____-__-__%' THEN {text(column)} END")
    plain, digits = f"LOWER({text(column, ' ')})", "0123456789"
    conditions = (
        f"RTRIM(LTRIM(LTRIM({plain}, '+-'), '{digits}.'), '{digits}') IN ('', 'e', 'e+', 'e-')",
        f"SUBSTR(LTRIM({plain}, '+-.'), 1, 1) IN ({', '.join(map(literal, digits))})",
        f"RTRIM({plain}, 'e+-') = {plain} AND {plain} NOT LIKE '%.%.%' AND SUBSTR({plain}, 2, 1) NOT IN ('+', '-')",
    )
    is_plain = "\n      AND ".join(conditions)
    return f"CASE WHEN {is_plain} THEN CAST({_cell(column)} AS DOUBLE PRECISION) END"


def _whole(number: str, divisor: int) -> str:
    """Their quotient, rounded down. DuckDB's division keeps the fraction, and the others' does not."""
    return f"({number} - {number} % {divisor}) / {divisor}"


def _days(iso: str) -> str:
    """By arithmetic, since they share no date function. Years start in March, so that a leap day comes last."""

    def digits(source: str, start: int, count: int = 2) -> str:
        return f"CAST('0' || SUBSTR({source}, {start}, {count}) AS INTEGER)"

    parts = f"SELECT t, LTRIM(SUBSTR(t, 17), '0123456789:.') AS z FROM (SELECT {iso} AS t) AS cell"
    zone = f"({digits('z', 2)} * 60 + {digits('''REPLACE(z, ':', '')''', 4)})"
    minutes = f"{digits('t', 12)} * 60 + {digits('t', 15)} - CASE WHEN z LIKE '-%' THEN -1 ELSE 1 END * {zone}"
    seconds = "CAST('0' || REPLACE(SUBSTR(t, 18), z, '') AS DOUBLE PRECISION)"
    seconds = f"CASE WHEN SUBSTR(t, 17, 1) = ':' THEN {seconds} ELSE 0 END"
    fields = f"{digits('t', 1, 4)} * 12 + {digits('t', 6)} - 3 AS m, {digits('t', 9)} AS d"
    leap_days = f"{_whole('m', 48)} - {_whole('m', 1200)} + {_whole('m', 4800)}"
    days = f"{_whole('m', 12)} * 365 + {leap_days} + {_whole('(m % 12 * 306 + 5)', 10)} + d - {DAYS_TO_1970}"
    return (
        f"(SELECT {days} + s / 86400.0\n"
        f"      FROM (SELECT {fields},\n        ({minutes}) * 60\n        + {seconds} AS s\n"
        f"      FROM ({parts}) AS iso) AS moment)"
    )
