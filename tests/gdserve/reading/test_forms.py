import gzip
import io
import math
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest

from gdserve import limits
from gdserve.errors import Malformed, TooLarge
from gdserve.reading import parse_json, read_file
from gdserve.schemas.reading import ReadOptions
from tests.gdserve.reading.support import cells, days, parquet, read, refusal, xlsx

ROWS = [{"a": 1, "b": "x"}, {"a": 2.5, "b": None}]


@pytest.mark.parametrize(
    "form",
    [
        ROWS,
        {"rows": ROWS},
        {"data": ROWS},
        {"columns": ["a", "b"], "rows": [[1, "x"], [2.5, None]]},
        {"a": [1, 2.5], "b": ["x", None]},
        [{"a": "1", "b": " x "}, {"A ": "2.5"}],
        '{"a": 1, "b": "x"}\r\n\r\n{"a": 2.5, "b": NaN}\r\n',
        '\ufeff [{"a": 1, "b": "x"},\n{"a": 2.5}]',
        '[{"a": 1, "b": "x"}, {"a": 2.5}]'.encode("utf-16"),
    ],
)
def test_every_json_form_gives_the_same_table(form):
    assert cells(form) == {"a": [1, 2.5], "b": ["x", None]}


def test_an_object_is_one_row_whatever_its_names():
    assert cells({"X": 1, "y": 2, "rows": 3}) == {"X": [1], "y": [2], "rows": [3]}


def test_y_is_the_default_target_of_x_and_y():
    form = {"X": [[1, 2], [3, 4]], "y": [True, False]}
    assert cells(form) == {"c1": [1, 3], "c2": [2, 4], "y": ["true", "false"]}
    assert read(form).reading.default_target == "y"


def test_a_json_number_is_untouched_by_the_decimal_mark_of_texts():
    assert cells([{"a": 1.234}, {"a": "5.678"}, {"a": "2,5"}])["a"] == [1.234, 5678, 2.5]


def test_long_json_ids_are_not_merged():
    assert cells([{"id": 10**22 + 1}, {"id": 10**22 + 2}])["id"] == [str(10**22 + 1), str(10**22 + 2)]


@pytest.mark.parametrize(
    ("form", "code", "row"),
    [
        ([{"a": 1}, {"a": [2]}], "nested_value", 2),
        ([{"a": 1}, {"a": 2}, {"a": True}], "not_a_number", 3),
        ([{"a": 1}, {"a": math.inf}], "infinite_number", 2),
        ([[1, 2], [3]], "ragged_row", 2),
        ([{"a": 1}, [2]], "not_a_table", 2),
        ([1, 2], "not_a_table", 1),
        ({"X": [[1], [2]], "y": [1]}, "not_a_table", None),
        ({"rows": ROWS, "explain": True}, "not_a_table", None),
        ({"a": [1], "b": [1, 2]}, "not_a_table", None),
        ([], "no_rows", None),
    ],
)
def test_json_that_is_no_table_is_refused(form, code, row):
    problem = refusal(form)
    assert (problem.code, problem.members.get("row")) == (code, row)


@pytest.mark.parametrize("text", ['[{"a": 1},\n{"a": 2},\n{"a": }]', '{"a": 1}\n{"a": 2}\n{"a": }\n'])
def test_broken_json_is_refused_with_its_position(text):
    assert "line 3 column 7" in refusal(text).detail


def test_json_below_a_comment_is_not_taken_for_csv():
    assert refusal('// rows\n[{"a": 1, "b": 2}]').code == "malformed_json"


def test_json_may_be_nested_to_the_limit_and_brackets_in_strings_do_not_count():
    depth = limits.JSON_DEPTH
    assert parse_json(b"[" * depth + b'"\\\\", "\\"[[{{"' + b"]" * depth)
    with pytest.raises(Malformed, match="nested"):
        parse_json(b"[" * (depth + 1) + b"]" * (depth + 1))


def test_json_has_a_size_limit(monkeypatch):
    monkeypatch.setattr(limits, "JSON_BYTES", 10)
    assert refusal(ROWS).code == "json_too_large"


@pytest.mark.parametrize("write", [lambda row: [row], lambda row: ",".join(map(str, row))])
def test_columns_have_a_limit(write):
    assert refusal(write([1] * (limits.COLUMNS + 1))).code == "too_many_columns"


def test_parquet_types_become_the_three_types():
    columns = {
        "count": pa.array([1, None], pa.int8()),
        "price": [Decimal("0.07"), Decimal("1.10")],
        "day": [date(2024, 1, 31), None],
        "moment": pa.array([datetime(2024, 1, 31, 6), None], pa.timestamp("ns", "Asia/Tokyo")),
        "flag": [True, None],
        "level": pa.DictionaryArray.from_arrays([1, 1], ["unused", "b"]),
        "id": [2**60, 2**60 + 1],
        "nothing": [None, None],
    }
    assert cells(parquet(columns, row_group_size=1)) == {
        "count": [1, None],
        "price": [0.07, 1.1],
        "day": [days(2024, 1, 31), None],
        "moment": [days(2024, 1, 31) + 0.25, None],
        "flag": ["true", None],
        "level": ["b", "b"],
        "id": [str(2**60), str(2**60 + 1)],
        "nothing": [None, None],
    }
    assert read(parquet(columns)).table.columns[5].levels == ("b",)


def test_the_index_of_a_pandas_frame_is_an_unnamed_column():
    assert read(parquet({"x": [1], "__index_level_0__": [7]})).table.columns[1].unnamed


def test_a_sheet_is_tidied_like_a_csv_file():
    rows = [
        [None, "Sales report"],
        [],
        [None, "day", "amount", 2024, "paid"],
        [None, datetime(2024, 1, 31, 12), 1.5, "1,200.5", True],
        [],
        [None, date(2024, 2, 1), "#N/A", 3, False],
        [None, "Total", 1.5, 1203.5],
    ]
    assert cells(xlsx(rows)) == {
        "day": [days(2024, 1, 31) + 0.5, days(2024, 2, 1)],
        "amount": [1.5, None],
        "2024": [1200.5, 3],
        "paid": ["true", "false"],
    }


def test_several_filled_sheets_ask_for_sheet():
    workbook = xlsx([["a"], [1]], [], [["b"], [2]])
    assert refusal(workbook).code == "sheet_required"
    assert cells(workbook, sheet="part 3") == cells(workbook, sheet="3") == {"b": [2]}
    assert refusal(workbook, sheet="Part 9").code == "unknown_sheet"
    assert read(xlsx([], [["b"], [2]])).reading.sheet == "Part 2"


@pytest.mark.parametrize(
    "body",
    [
        gzip.compress(b"a\n" + b"1\n" * 100_000),
        parquet({"a": [1] * 100_000}),
        xlsx([["a" * 30_000 + str(row)] for row in range(5)]),
        str([{f"k{row}": 1} for row in range(500)]).replace("'", '"').encode(),
    ],
    ids=["gzip", "parquet", "xlsx", "sparse json"],
)
def test_the_size_limit_holds_once_unpacked(body):
    assert len(body) < 100_000
    with pytest.raises(TooLarge, match="100,000 bytes"):
        read_file(body, ReadOptions(), max_bytes=100_000)


def test_a_cell_in_the_far_corner_of_a_sheet_is_refused_before_it_fills_the_memory():
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = 1
    workbook.save(file := io.BytesIO())
    assert refusal(file.getvalue()).code == "too_large"


@pytest.mark.parametrize(
    "body",
    [gzip.compress(b"a\n1\n"), parquet({"a": [1]}), xlsx([["a"], [1]])],
    ids=["gzip", "parquet", "xlsx"],
)
def test_a_file_that_was_cut_short_says_so(body):
    assert refusal(body[:-10]).code == "unreadable_file"


def zipped_csv():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("table.csv", "a\n1\n")
    return file.getvalue()


@pytest.mark.parametrize(
    "body",
    [
        b"%PDF-1.7",
        b"<!DOCTYPE html>\n<p>Sign in",
        b"\xd0\xcf\x11\xe0",
        "a\n1".encode("utf-16-le"),
        zipped_csv(),
    ],
    ids=["pdf", "html", "xls", "bare utf-16", "zip"],
)
def test_other_kinds_of_file_are_refused(body):
    assert refusal(body).code == "unsupported_format"
