import gzip
import io
import math
import random
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from gdserve import limits
from gdserve.errors import Malformed, TooLarge
from gdserve.reading import parse_json, read_file
from gdserve.schemas.reading import ReadOptions
from tests.gdserve.reading.support import as_lists, cells, days, ods, parquet, read, refusal, xls, xlsx

ROWS = [{"a": 1, "b": "x"}, {"a": 2.5, "b": None}]


@pytest.mark.parametrize(
    "form",
    [
        ROWS,
        {"rows": ROWS},
        {"data": ROWS},
        {"columns": ["a", "b"], "rows": [[1, "x"], [2.5, None]]},
        {"a": [1, 2.5], "b": ["x", None]},
        {"a": {"0": 1, "1": 2.5}, "b": {"0": "x", "1": None}},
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


def zipped(**files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("body", "name"),
    [
        (b"%PDF-1.7", "PDF"),
        (b"<!DOCTYPE html>\n<p>Sign in", "HTML"),
        (b"\xd0\xcf\x11\xe0", "password"),
        (b"$FL2@(#) IBM", "SPSS"),
        (b"ARROW1\0\0", "Feather"),
        (gzip.compress(b"RDX3\nX\n"), "R data"),
        (random.Random(0).randbytes(3000), "binary"),
        (zipped(one="a\n1\n", other="a\n2\n"), "'one', 'other'"),
        (zipped(inner=zipped(table="a\n1\n")), "packed twice"),
    ],
    ids=range(9),
)
def test_a_format_that_is_not_read_is_refused_by_its_name(body, name):
    problem = refusal(body)
    assert (problem.code, name in problem.detail, "encoding" in problem.detail) == ("unsupported_format", True, False)


@pytest.mark.parametrize("table", ["a\n1\n", xlsx([["a"], [1]]), parquet({"a": [1]})], ids=["csv", "xlsx", "parquet"])
def test_a_zip_file_of_one_table_is_that_table(table):
    assert cells(zipped(**{"data/t": table, "__MACOSX/data/._t": "x", "README.txt": "Hello"})) == {"a": [1]}


def test_the_size_limit_holds_for_a_zip_file_and_for_repeated_cells_of_ods():
    space = "urn:oasis:names:tc:opendocument:xmlns:table:1.0"
    row = '<table-row t:number-rows-repeated="900000">'
    row += '<table-cell t:number-columns-repeated="9000"><p>a</p></table-cell></table-row>'
    for body in (
        zipped(t="a\n" + "1\n" * 100_000),
        zipped(**{"content.xml": f'<table xmlns="{space}" xmlns:t="{space}">{row}</table>'}),
    ):
        with pytest.raises(TooLarge):
            read_file(body, ReadOptions(), max_bytes=100_000)


@pytest.mark.parametrize("write", [xlsx, xls, ods])
def test_merged_cells_hold_for_all_their_rows_and_join_a_header(write):
    rows = [
        ["shop", "Sales", None, "Cost", None],
        [None, "in", "out", "in", "out"],
        ["a", 1, 2, 3, 4],
        [None, 5, 6, 7, 8],
        ["b", 9, 1, 2, 3],
    ]
    table = cells(write(rows, merged=[(0, 1, 0, 0), (0, 0, 1, 2), (0, 0, 3, 4), (2, 3, 0, 0)]))
    assert (list(table), table["shop"]) == (["shop", "Sales in", "Sales out", "Cost in", "Cost out"], ["a", "a", "b"])


def test_a_sheet_of_prose_is_no_table_and_formulas_without_results_are_told_of():
    result = read(xlsx([["Read this"], ["first."]], [["a", "b"], [1, "=A2*2"], [2, "=A3*2"]]))
    assert [(notice.code, notice.column) for notice in result.notices] == [
        ("sheet_chosen", None),
        ("formulas_without_values", "b"),
    ]


def test_durations_and_times_of_a_sheet_are_seconds():
    rows = [["took", "at"], *([timedelta(hours=hours), time(hours % 24, 30)] for hours in (2, 30, 51))]
    assert cells(xlsx(rows)) == {"took": [7200, 108_000, 183_600], "at": [9000, 23_400, 12_600]}


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_in_every_encoding(encoding):
    columns = {"text": ["ab", None, "ac"], "count": [1, 2, 3], "x": [0.5, 1.5, 2.5]}
    encodings = {"text": encoding, "count": "DELTA_BINARY_PACKED", "x": "BYTE_STREAM_SPLIT"}
    assert cells(parquet(columns, use_dictionary=False, column_encoding=encodings)) == columns


def test_int96_reaches_the_year_9999():
    assert cells(parquet({"t": [datetime(9999, 12, 31)]}, use_deprecated_int96_timestamps=True)) == {
        "t": [days(9999, 12, 31)]
    }


def test_stata_gives_labels_dates_and_missing_values():
    frame = pd.DataFrame(
        {"sex": [1, 2, 9], "born": pd.to_datetime(["2024-01-31"] * 3), "x": [0.5, None, 2], "name": [*"abc"]}
    )
    frame.to_stata(
        file := io.BytesIO(),
        write_index=False,
        convert_dates={"born": "td"},
        value_labels={"sex": {1: "m", 2: "f", 9: "f"}},
    )
    assert cells(file.getvalue()) == {
        "sex": [*"mff"],
        "born": [days(2024, 1, 31)] * 3,
        "x": [0.5, None, 2],
        "name": [*"abc"],
    }


def test_a_sas_transport_file(tmp_path):
    frame = pd.DataFrame({"x": [0.0, None, -2.5], "town": ["Oslo", "", "Bern"]})
    pyreadstat.write_xport(frame, tmp_path / "t.xpt", file_format_version=5)
    assert cells((tmp_path / "t.xpt").read_bytes()) == {"x": [0, None, -2.5], "town": ["Oslo", None, "Bern"]}


def test_arff_with_quotes_gaps_and_sparse_rows():
    head = "% made up\n@RELATION r\n@ATTRIBUTE 'the x' REAL\n@attribute g {'1 a', 'b, c', 3}\n\n@DATA\n"
    result = read(head + "1.125, 'b, c'\n% note\n?,3\n{1 3}\n{0 4}\n5,?\n")
    assert as_lists(result.table) == {"the x": [1.125, None, 0, 4, 5], "g": ["b, c", "3", "3", "1 a", None]}
    assert result.reading.default_target == "g"
    assert refusal(head + "1,3\n1\n").members == {"row": 2}


@pytest.mark.parametrize("write", [list, parquet], ids=["json", "parquet"])
def test_programs_write_no_totals(write):
    columns = {"brand": ["Esso", "Shell", "Total"], "x": [1, 2, 3], "y": [1, 2, None]}
    assert cells(columns if write is list else write(columns)) == columns


@pytest.mark.parametrize("text", ['[{"a": 1}, {"t": "1:2", "a": 65.1, "a": 5}]', '{"a": 1}\n{"a": 65.1, "a": 5}'])
def test_a_repeated_key_is_refused(text):
    problem = refusal(text)
    assert (problem.code, problem.members, "'65.1' and as '5'" in problem.detail) == (
        "repeated_key",
        {"column": "a", "row": 2},
        True,
    )
