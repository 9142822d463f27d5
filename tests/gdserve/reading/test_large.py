"""Large tables are read in pieces. Here the pieces are tiny, so that small tables take the same way."""

import errno
import gzip
import io
import random
import subprocess
import sys
import tempfile
import zipfile

import pytest

from gdserve.datasets.conforming import conform
from gdserve.errors import Problem
from gdserve.reading import batches, request, source
from gdserve.reading.formats import parquet as parquet_form
from tests.gdserve.reading.support import as_lists, cells, parquet, read, refusal, trained_on, xlsx

ROWS = 160
NOTES = ['"two\nlines"', '5" nail', '"a ""b""\r\n"', '""', '"ends in,"', '"\n"', "Köln", "yes", "Yes"]


def table_with(*last_lines, end="\n"):
    draw = random.Random(0)
    lines = [
        f"{row + 0.5},{10_000 + row},{draw.choice(NOTES)},2024-01-31 {row % 24:02}:{row % 60:02}+01:00,{row % 2}"
        for row in range(ROWS)
    ]
    return end.join(["x,zip,note,at,y", *lines, *last_lines]) + end


ENDINGS = {
    "nothing": [],
    "gaps": ["n/A,,,NA,1"],
    "numbers in other dress": ['"$1,200.50",10001,a,31 Jan 2024,1'],
    "a leading zero": ["1.5,01234,a,2024-01-31,1"],
    "a percentage": ["5%,10001,a,2024-01-31,1"],
    "a decimal comma": ['"1,5",10001,a,2024-01-31,1'],
    "a stray word": [",,,,", "oops,10001,a,2024-01-31,1"],
    "an impossible date": ["1.5,10001,a,2024-02-30 10:00,1"],
    "a mixture": [f"ticket {row},10001,a,2024-01-31,1" for row in range(40)],
    "a total": [f"Total,{sum(range(10_000, 10_000 + ROWS))},,,{ROWS // 2}"],
    "comments": ["# one", *["1.5,10001,a,2024-01-31,1"] * 9, "# two", "1.5,01234,a,2024-01-31,1"],
    "a short row": ["1.5,10001", "1.5,10001,a,2024-01-31,1"],
    "an open quote": ['1.5,10001,a,2024-01-31,"1', "1.5,10001,a,2024-01-31,1"],
}


@pytest.fixture
def shrink(monkeypatch):
    def to(size):
        monkeypatch.setattr(source, "STRETCH_BYTES", size)
        monkeypatch.setattr(parquet_form, "BATCH_CELLS", 20)
        monkeypatch.setattr(source, "CHUNK_BYTES", 256)

    return to


def outcome(content):
    try:
        result = read(content)
    except Problem as problem:
        return problem.code, problem.detail
    return as_lists(result.table), result.reading, result.notices, [column.fault for column in result.table.columns]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_csv_file_in_pieces_reads_as_in_one(ending, shrink):
    whole = outcome(text := table_with(*ENDINGS[ending]))
    shrink(200)
    assert outcome(text) == whole


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("size", [17, 18, 31])
def test_a_cut_never_falls_within_quotes_or_a_line_end(end, size, shrink):
    notes = random.Random(size).choices([*NOTES, ""], k=120)
    whole = outcome(text := end.join(["note", *notes, "last"]))
    assert len(whole[0]["note"]) == 1 + sum(bool(note.strip('"\n')) for note in notes)
    shrink(size)
    assert outcome(text) == whole


@pytest.mark.parametrize(
    "pack",
    [lambda text: gzip.compress(text.encode()), lambda text: text.encode("utf-16"), lambda text: text.encode("cp1252")],
    ids=["gzip", "utf-16", "cp1252"],
)
def test_a_packed_or_encoded_file_in_pieces_reads_as_the_plain_one(pack, shrink):
    whole = cells(text := table_with())
    shrink(500)
    assert cells(pack(text)) == whole


def test_parquet_in_batches_reads_as_in_one(shrink):
    columns = {"x": [1.5, None] * 20, "id": [*range(38), 2**60, 2**60 + 1], "level": ["b", None, "a", "c"] * 10}
    whole = outcome(body := parquet(columns, row_group_size=15))
    assert whole[0]["id"][-2:] == [str(2**60), str(2**60 + 1)]
    shrink(1)
    assert outcome(body) == whole


def test_a_stray_word_among_many_numbers_is_named_by_its_row_in_the_file():
    assert refusal(table_with(*ENDINGS["a stray word"])).members == {"row": ROWS + 2, "column": "x"}


def test_a_total_below_many_numbers_is_left_out():
    assert cells(table_with(*ENDINGS["a total"])) == cells(table_with())


def test_many_numbers_as_json_strings_are_numbers_and_postcodes_are_not():
    rows = [{"x": f"{row},5", "zip": str(10_000 + row)} for row in range(60)] + [{"x": None, "zip": "01234"}]
    table = cells(rows)
    assert (table["x"][-2:], table["zip"][-2:]) == ([59.5, None], ["10059", "01234"])


@pytest.mark.parametrize("cell", [1, -2.5, 2**53 + 1, 10**400, float("inf"), None, True, "TRUE", " a ", "", "7", [1]])
@pytest.mark.parametrize("name", ["x", "level"])
def test_one_json_row_reads_as_it_does_among_others(name, cell):
    expected, row = trained_on("x,level\n1,a\n2,b\n"), {"x": 1.5, "level": "b", name: cell}

    def first_of(content):
        try:
            return {name: values[0] for name, values in cells(content, expected).items()}
        except Problem as problem:
            return problem.detail

    assert first_of(row) == first_of([row, row])


def test_a_stored_table_is_not_changed_by_conforming_it():
    stored = read("level,x\nb,1\na,-9\nc,2\n").table
    before = as_lists(stored)
    conformed = conform(stored, trained_on("level,x\nb,1\nc,2\n", missing_values=["a", "-9"]))
    assert as_lists(conformed) == {"level": ["b", None, "c"], "x": [1, None, 2]}
    assert as_lists(stored) == before


def test_rows_have_a_limit(shrink, monkeypatch):
    shrink(200)
    monkeypatch.setattr(request, "MOST_ROWS", 100)
    assert refusal(table_with()).code == "too_many_rows"


def test_an_id_with_too_many_texts_stops_only_a_job_that_asks_for_it(shrink, monkeypatch):
    text = "id,level,y\n" + "".join(f"row{row},{'abc'[row % 3]},{row}\n" for row in range(300))
    shrink(200)
    monkeypatch.setattr(batches, "TEXT_BYTES", 9_000)
    table = as_lists(read(text).table)
    assert (table["level"], table["y"]) == ([*"abc"] * 100, list(range(300)))
    assert (refusal(text).code, refusal(text).members) == ("too_much_text", {"column": "id"})


def test_short_rows_are_not_padded_without_end():
    header = ",".join(f"x{place}" for place in range(5000))
    assert (
        refusal(f"{header}\n" + ("1," * 4999 + "1\n") * 50 + "Total\n" * 1000 + "1," * 4999 + "1").code == "ragged_row"
    )


def workbook_with(sheet_data, shared_text=""):
    with zipfile.ZipFile(io.BytesIO(xlsx([["a"], [1]]))) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        parts = {name: old.read(name) for name in old.namelist()}
        parts["xl/worksheets/sheet1.xml"] = f"<worksheet><sheetData>{sheet_data}</sheetData></worksheet>"
        parts["xl/sharedStrings.xml"] = f"<sst><si><t>{shared_text}</t></si></sst>"
        for name, part in parts.items():
            new.writestr(name, part)
    return file.getvalue()


def test_a_long_text_that_a_workbook_repeats_counts_each_time():
    rows = '<row><c t="s"><v>0</v></c></row>'
    assert read(workbook_with(rows * 3, "a" * 30_000)).table.rows == 2
    assert "bytes of text" in refusal(workbook_with(rows * 20_000, "a" * 30_000)).detail


def test_cells_that_name_no_place_count_towards_the_size_of_a_sheet():
    cell = "<c><v>1</v></c>"
    assert "cells" in refusal(workbook_with(f'<row>{cell * 20}</row><row r="1000000">{cell}</row>')).detail


@pytest.mark.parametrize(
    "body", [gzip.compress(table_with().encode()), parquet({"x": range(99)})], ids=["gzip", "parquet"]
)
def test_a_full_disk_is_not_blamed_on_the_file(body, shrink, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    shrink(200)
    monkeypatch.setattr(tempfile, "TemporaryFile", fail)
    monkeypatch.setattr("gdserve.reading.batches.large_array", fail)
    with pytest.raises(OSError, match="No space"):
        read(body)


def test_ordinary_csv_and_json_are_read_without_pandas():
    script = """
import json, sys
from gdserve.reading import read_file
from gdserve.schemas.reading import ReadOptions
read_file(b"x,level,day\\n" + b"1.5,a,2024-01-31\\n,b,\\n" * 50 + b"n/A,c,\\n", ReadOptions())
read_file(json.dumps([{"x": "1.5", "level": "a"}, {"x": None, "level": None}] * 50).encode(), ReadOptions())
print("pandas" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.parametrize("levels", [3, 150, 30_000])
def test_texts_that_recur_across_batches_keep_their_cells(shrink, levels):
    draw = random.Random(levels)
    shops = [draw.choice([None, f"é{draw.randrange(levels)}", f"z{draw.randrange(levels)}"]) for _ in range(20_000)]
    shrink(5_000)
    table = read("shop,y\n" + "".join(f"{shop or ''},1\n" for shop in shops)).table
    assert as_lists(table)["shop"] == shops
    assert list(table.columns[0].levels) == sorted(set(shops) - {None})
