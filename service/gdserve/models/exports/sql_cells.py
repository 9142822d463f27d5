"""Names, literals and cells, in the SQL that SQLite and PostgreSQL share."""

from collections.abc import Iterable, Sequence

from gdcore.errors import quoted
from gdcore.options import Label
from gdserve.errors import Invalid
from gdserve.models.exports.cells import DAYS_TO_1970, RawColumn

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


def text(column: RawColumn) -> str:
    return f"TRIM(COALESCE(CAST({_cell(column)} AS TEXT), ''))"


def is_gap(column: RawColumn) -> str:
    """Whether the cell of a number or date column is missing."""
    gap = f"LOWER({text(column)}) {_one_of([*map(str.lower, column.missing_texts), *_GAPS])}"
    if column.input.read_as == "number" and column.missing_numbers:
        return f"CASE WHEN {gap} THEN TRUE ELSE {number(column)} {_one_of(column.missing_numbers)} END"
    return gap


def number(column: RawColumn) -> str:
    """NULL for text that is not a plain number or an ISO date, where SQLite would go on with 0."""
    if column.input.read_as == "date":
        return f"CASE WHEN {text(column)} LIKE '____-__-__%' THEN {_days(text(column))} END"
    is_plain = f"LTRIM({text(column)}, '0123456789.eE+-') = ''"
    return f"CASE WHEN {is_plain} THEN CAST({_cell(column)} AS DOUBLE PRECISION) END"


def _days(iso: str) -> str:
    """By arithmetic, since the two share no date function. Years start in March, so that a leap day comes last."""

    def digits(source: str, start: int, count: int = 2) -> str:
        return f"CAST('0' || SUBSTR({source}, {start}, {count}) AS INTEGER)"

    parts = f"SELECT {iso} AS t, LTRIM(SUBSTR({iso}, 17), '0123456789:.') AS z"
    zone = f"({digits('z', 2)} * 60 + {digits('''REPLACE(z, ':', '')''', 4)})"
    minutes = f"{digits('t', 12)} * 60 + {digits('t', 15)} - CASE WHEN z LIKE '-%' THEN -1 ELSE 1 END * {zone}"
    seconds = "CAST('0' || REPLACE(SUBSTR(t, 18), z, '') AS DOUBLE PRECISION)"
    seconds = f"CASE WHEN SUBSTR(t, 17, 1) = ':' THEN {seconds} ELSE 0 END"
    fields = f"{digits('t', 1, 4)} * 12 + {digits('t', 6)} - 3 AS m, {digits('t', 9)} AS d"
    days = f"m / 12 * 365 + m / 48 - m / 1200 + m / 4800 + (m % 12 * 306 + 5) / 10 + d - {DAYS_TO_1970}"
    return (
        f"(SELECT {days} + s / 86400.0\n"
        f"      FROM (SELECT {fields},\n        ({minutes}) * 60\n        + {seconds} AS s\n"
        f"      FROM ({parts}) AS iso) AS moment)"
    )
