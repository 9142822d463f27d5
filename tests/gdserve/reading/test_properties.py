import csv
import gzip
import io
import json
from datetime import date

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gdserve.errors import Problem
from tests.gdserve.reading.support import cells, days, parquet, read, trained_on, xls, xlsx

seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))

# Fifteen digits are what a workbook keeps.
numbers = st.integers(-999, 10**9) | st.floats(-1e12, 1e12).map(lambda number: float(f"{number:.15g}"))
words = st.text("abzÉß中 ,;|\"'\n", max_size=6).map(lambda middle: f"w{middle}d")
dates = st.dates(date(1950, 1, 1), date(2100, 1, 1))


@st.composite
def tables(draw):
    """Named columns. The first is full, since an empty row is not a row in every form."""
    rows = draw(st.integers(1, 8))
    table = {"first": draw(st.lists(st.integers(1, 99), min_size=rows, max_size=rows))}
    for position, cell in enumerate(
        draw(st.lists(st.sampled_from([numbers, words, dates, st.booleans()]), min_size=1, max_size=4))
    ):
        table[f"column {position}"] = draw(st.lists(cell | st.none(), min_size=rows, max_size=rows))
    return table


def rows_of(table):
    return [list(row) for row in zip(*table.values(), strict=True)]


def objects_of(table):
    return [dict(zip(table, row, strict=True)) for row in rows_of(table)]


def as_csv(table, decimal=".", **dialect):
    rows = [[str(cell).replace(".", decimal) if cell is not None else "" for cell in row] for row in rows_of(table)]
    csv.writer(text := io.StringIO(), **dialect).writerows([list(table), *rows])
    return text.getvalue()


def as_json(value):
    return json.dumps(value, default=str)


FORMS = [
    as_csv,
    lambda table: as_csv(table, delimiter="\t").encode("utf-16"),
    lambda table: as_csv(table, quoting=csv.QUOTE_ALL, lineterminator="\n").encode("utf-8-sig"),
    lambda table: gzip.compress(as_csv(table, delimiter="|").encode()),
    lambda table: as_json(objects_of(table)),
    lambda table: as_json({"columns": list(table), "rows": rows_of(table)}),
    lambda table: "\n".join(map(as_json, objects_of(table))),
    parquet,
    lambda table: xlsx([list(table), *rows_of(table)]),
    lambda table: xls([list(table), *rows_of(table)]),
]


def meaning(table):
    def of_cell(cell):
        if isinstance(cell, date):
            return days(cell.year, cell.month, cell.day)
        return str(cell).lower() if isinstance(cell, bool) else cell

    return {name: list(map(of_cell, column)) for name, column in table.items()}


@settings(seeded, max_examples=100)
@given(tables())
def test_a_table_in_any_form_reads_back_the_same(table):
    for write in FORMS:
        assert cells(write(table)) == meaning(table)


@seeded
@given(tables())
def test_a_table_with_decimal_commas_reads_back_the_same_or_asks(table):
    text = as_csv(table, decimal=",", delimiter=";")
    assert cells(text, decimal=",") == meaning(table)
    assert outcome(text) in (meaning(table), "ambiguous_number")


dialects = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t|"),
        "lineterminator": st.sampled_from(["\n", "\r\n"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
)
quotings = st.sampled_from(
    [{}, {"quotechar": "'", "quoting": csv.QUOTE_ALL}, {"doublequote": False, "escapechar": "\\"}]
)
awkward = st.text("ab1 ,;|\t\"'\\\n#", max_size=6).map(lambda middle: f"w{middle}d") | st.sampled_from(
    ['"w', 'w"', "'w"]
)


@pytest.mark.parametrize("note", ["w#;,d", 'w"', 'w\t\\1|;"d'])
def test_other_delimiters_within_single_quotes_are_text(note):
    assert cells(f"'first','note'\n'90','{note}'\n'91','a;b'\n") == {"first": [90, 91], "note": [note, "a;b"]}


@settings(seeded, max_examples=600)
@given(tables(), st.data(), dialects, quotings)
def test_any_dialect_gives_the_same_rows_or_a_refusal(table, data, dialect, quoting):
    table["note"] = data.draw(st.lists(awkward, min_size=len(table["first"]), max_size=len(table["first"])))
    found, meant = outcome(as_csv(table, **dialect | quoting)), meaning(table)
    if isinstance(found, str):
        is_in_doubt = found == "ambiguous_number" and dialect["delimiter"] != ","  # 1.125 may then be 1125
        assert is_in_doubt or found in ("unclosed_quote", "ragged_row")
    elif "escapechar" in quoting:  # a doubled backslash alone does not show that they escape
        assert (list(found), found["first"]) == (list(meant), meant["first"])
    else:
        assert found == meant


@seeded
@given(tables(), st.sampled_from(FORMS), st.data())
def test_rows_and_columns_in_any_order_read_as_they_did_in_training(table, write, data):
    places = data.draw(st.lists(st.sampled_from(range(len(table["first"]))), min_size=1))
    part = {name: [table[name][place] for place in places] for name in data.draw(st.permutations(list(table)))}
    assert cells(write(part), trained_on(as_csv(table))) == meaning(part)


def outcome(content, expected=None, **options):
    try:
        return cells(content, expected, **options)
    except Problem as problem:
        return problem.code


SAMPLE = {"a": [1, 2.5], "b": ["x", None], "c": [date(2024, 1, 31), None]}
SAMPLE_FILES = [write(SAMPLE) for write in FORMS]
models = st.sampled_from([None, trained_on(as_csv(SAMPLE)), trained_on("1,2\n", "c1"), trained_on("a\nx\n")])
options = st.fixed_dictionaries(
    {},
    optional={
        "header": st.booleans(),
        "delimiter": st.sampled_from(",; ."),
        "decimal": st.sampled_from(".,"),
        "missing_values": st.just(["1", "a"]),
        "types": st.sampled_from([{"a": "date"}, {"a": "number"}, {"c1": "category"}]),
    },
)
pieces = st.sampled_from(
    [
        *',,,;\t\n\n\n\r" .-#%(\0\ufeff²٣abc012',
        "007",
        "1e999",
        "NA",
        "Total",
        "1/2/2024",
        "9" * 20,
        "1,234",
        "# ",
    ]
)
keys = st.sampled_from(["a", "A", "b", "c", "", "X", "y", "rows", "columns", "data"])
json_values = st.deferred(
    lambda: (
        (st.none() | st.booleans() | st.integers() | st.floats() | st.just(10**400) | pieces)
        | st.lists(json_values, max_size=3)
        | st.dictionaries(keys, json_values, max_size=3)
    )
)


@st.composite
def damaged_files(draw):
    written = draw(st.sampled_from(SAMPLE_FILES))
    body = bytearray(written.encode() if isinstance(written, str) else written)
    for place, byte in draw(st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 255)), max_size=3)):
        body[place % len(body)] = byte
    return bytes(body)


def test_no_byte_of_a_parquet_footer_ends_the_process():
    body = parquet({"a": [1.5, None], "b": ["x", "y"]}, store_schema=False)
    damaged = (body[:place] + bytes([byte]) + body[place + 1 :] for place in range(len(body)) for byte in (0, 2))
    assert "unreadable_file" in list(map(outcome, damaged))


@settings(seeded, max_examples=1000)
@given(st.lists(pieces, max_size=30).map("".join) | json_values.map(as_json) | damaged_files(), models, options)
def test_any_input_is_a_sound_table_or_a_problem(content, expected, options):
    try:
        table = read(content, expected, **options).table
    except Problem as problem:
        status = problem.status
    else:
        status = 200
        assert table.rows > 0
        assert len(set(table.names)) == len(table.names) > 0
        assert all(len(column.values) == table.rows for column in table.columns)
        assert not expected or [(column.name, column.type) for column in table.columns] == list(expected.types.items())
    assert status in (200, 400, 413, 422)
