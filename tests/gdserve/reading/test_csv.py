import gzip

import pytest

from gdserve.reading import read_file
from gdserve.schemas.reading import ReadOptions
from tests.gdserve.reading.support import as_lists, cells, notice_codes, read, refusal

CLEAN = "town,size,price\nKöln,1.5,10\nOslo,2.25,20\nBern,4,70\n"
TABLE = {"town": ["Köln", "Oslo", "Bern"], "size": [1.5, 2.25, 4], "price": [10, 20, 70]}
SAVED_FORMS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "spaces around cells": CLEAN.replace(",", " , "),
    "a space before a quote": CLEAN.replace(",1.5", ', "1.5"'),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "a line of spaces": CLEAN.replace("Oslo", "  \nOslo"),
    "empty rows": CLEAN.replace("Oslo", ",,\nOslo") + ",,\n,,\n",
    "an empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "a trailing separator in the header": CLEAN.replace("price", "price,"),
    "a trailing separator in one row": CLEAN.replace("20", "20,"),
    "trailing separators below the header": CLEAN.replace("0\n", "0,\n"),
    "a title": "Prices in 2024\n\n" + CLEAN,
    "a title as a spreadsheet saves it": "Prices,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-01-31\nBy,Ann\n\n" + CLEAN,
    "group names": "Place,Facts,Facts\n" + CLEAN,
    "a hint for Excel": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# made by a script, today\n" + CLEAN.replace("Oslo", "# north\nOslo"),
    "a code fence": f"```csv\n{CLEAN}```\n",
    "a note below": CLEAN + "\nSource: the town hall\n",
    "a note as a spreadsheet saves it": CLEAN + ",,\nSource: the town hall,,\n",
    "a total": CLEAN + "Total,7.75,100\n",
    "a total without a label": CLEAN + ",7.75,100\n",
    "a total at the top": CLEAN.replace("Köln", "Total,7.75,100\nKöln"),
    "subtotals": CLEAN.replace("Bern", "North total,3.75,30\nBern") + "Subtotal,4,70\nGrand Total,,100\n",
    "a row of units": CLEAN.replace("Köln", ",m2,EUR\nKöln"),
    "a survey's questions": CLEAN.replace("Köln", "Where is it?,How big is it?,What did it cost?\nKöln"),
    "dashes for units": CLEAN.replace("Köln", ",-,-\nKöln"),
    "details with a number": "Station,Oslo\nLatitude,59.9\n\n" + CLEAN,
    "a survey's labels": CLEAN.replace(
        "Köln", 'Town,Floor Size,Price?\n{"ImportId":"a"},{"ImportId":"b"},{"ImportId":"c"}\nKöln'
    ),
    "joined files": CLEAN.replace("Bern", "\ufefftown,size,price\nBern"),
    "single quotes": "".join("'" + line.replace(",", "','") + "'\n" for line in CLEAN.splitlines()),
    "an apostrophe before a sign": CLEAN.replace(",4,", ",'+4,"),
    "Fortran's exponents": CLEAN.replace("2.25", "0.225D+01"),
    "a byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows encoding": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "padding with NUL": CLEAN.replace("Oslo", "Oslo\0\0"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(form):
    assert cells(SAVED_FORMS[form]) == TABLE


@pytest.mark.parametrize(
    ("form", "code"),
    [
        ("a title", "title_skipped"),
        ("a note below", "footer_skipped"),
        ("a note as a spreadsheet saves it", "footer_skipped"),
        ("comments", "comment_skipped"),
        ("empty rows", "empty_rows_skipped"),
        ("subtotals", "total_skipped"),
        ("a row of units", "subheader_skipped"),
        ("joined files", "header_repeated"),
        ("Windows encoding", "encoding_guessed"),
    ],
)
def test_what_is_left_out_or_guessed_is_told(form, code):
    assert notice_codes(SAVED_FORMS[form]).count(code) == 1


def test_a_clean_file_gets_no_notice():
    assert notice_codes(CLEAN) == []


def test_the_reading_says_what_was_detected():
    reading = read(gzip.compress("día;x\n31/01/2024;1,5\n".encode("cp1252"))).reading
    assert (reading.format, reading.compression, reading.encoding) == ("csv", "gzip", "cp1252")
    assert (reading.delimiter, reading.decimal, reading.day_first, reading.header) == (";", ",", True, True)


def test_a_path_reads_like_its_bytes(tmp_path):
    (path := tmp_path / "upload").write_text(CLEAN, encoding="utf-8")
    assert as_lists(read_file(path, ReadOptions()).table) == TABLE


def test_a_chinese_encoding_is_detected():
    assert cells("城市,价格\n北京,1\n上海,2\n".encode("gbk")) == {"城市": ["北京", "上海"], "价格": [1, 2]}


@pytest.mark.parametrize(
    ("encoding", "names", "levels"),
    [
        ("cp1251", "город,цена", ["Москва", "Казань", "Нижний Новгород"]),
        ("cp1250", "miejscowość,cena", ["Łódź", "Gdańsk", "Białystok"]),
        ("cp932", "都市,値段", ["東京", "大阪", "さいたま"]),
        ("cp949", "도시,가격", ["서울", "부산", "대구"]),
        ("cp1253", "πόλη,τιμή", ["Αθήνα", "Πάτρα", "Θεσσαλονίκη"]),
        ("cp1252", "town,price (£)", ["York", "Bath", "Hull"]),
    ],
)
def test_a_legacy_encoding_is_detected_or_given(encoding, names, levels):
    body = "\n".join([names, *(f"{level},{row}" for row, level in enumerate(levels))]).encode(encoding)
    table = dict(zip(names.split(","), [levels, [0, 1, 2]], strict=True))
    assert cells(body) == cells(body, encoding=encoding) == table
    assert refusal(body, encoding="utf-8").code == "wrong_encoding"


def test_quotes_keep_separators_line_breaks_and_quotes():
    assert cells('x,note\n1,"a, b"\n2,"5"" nail"\n3,"two\nlines"\n')["note"] == [
        "a, b",
        '5" nail',
        "two\nlines",
    ]


@pytest.mark.parametrize("text", ['x,y\n1,a\n2,"b\n3,c\n4,d\n', 'y,x\na,1\n"b,2\nc,3\nd,4\n'])
def test_a_quote_left_open_is_refused(text):
    problem = refusal(text)
    assert (problem.code, problem.members["row"]) == ("unclosed_quote", 2)


def test_a_quote_left_open_in_a_large_file_is_named_too():
    assert "quote" in refusal('a,b\n1,"x\n' + "2,y\n" * 3_000_000).detail


@pytest.mark.parametrize("line", ["7,8", "7,8,9,10"])
@pytest.mark.parametrize("rows_before", [1, 300])
def test_a_row_of_another_length_is_refused(line, rows_before):
    problem = refusal("a,b,c\n" + "1,2,3\n" * rows_before + f"{line}\n4,5,6\n")
    assert (problem.code, problem.members["row"]) == ("ragged_row", rows_before + 1)


def test_decimal_commas_between_commas_are_refused():
    assert refusal("a,b\n1,5,2,5\n3,5,4,5\n").code == "ragged_row"


def test_a_table_without_names_gets_them_by_position():
    result = read("1,red,0\n2,blue,1\n")
    assert as_lists(result.table) == {"c1": [1, 2], "c2": ["red", "blue"], "c3": [0, 1]}
    assert (result.reading.header, result.reading.default_target) == (False, "c3")
    assert not any(column.unnamed for column in result.table.columns)


def test_trailing_separators_add_no_column_to_a_table_without_names():
    assert read("1,2,\n3,4,\n").reading.default_target == "c2"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("colour,size\nred,big\nblue,small\n", ["colour", "size"]),
        ("red,big\nblue,small\nred,big\nred,small\nblue,big\n", ["c1", "c2"]),
        ("land,2019,2020\nPeru,1.5,2.5\nChad,3,4\n", ["land", "2019", "2020"]),
        ("2022,2021\n1990,2500\n3100,2900\n3000,4000\n", ["2022", "2021"]),
        ("2001,2002\n1990,1995\n2003,2007\n", ["c1", "c2"]),
        ("ham\tSee you\nspam\tWin now\nham\tOk\nham\tLate\nspam\tFree\n", ["c1", "c2"]),
        (
            "Left,,Right,,y\nmin,max,min,max,\n1,2,3,4,5\n2,3,4,5,6\n",
            ["Left min", "Left max", "Right min", "Right max", "y"],
        ),
        ('"mpg" "cyl"\n"Fiat 128" 32.4 4\n"Volvo" 21.4 4\n"Duster" 14.3 8\n', ["c1", "mpg", "cyl"]),
        ("id,400,410,420\na,0.1,0.2,0.3\nb,0.4,0.5,0.6\n", ["id", "400", "410", "420"]),
        ("shop,2024-01-01,2024-02-01\na,1,2\nb,3,4\n", ["shop", "2024-01-01", "2024-02-01"]),
        ("0,1,2\n0.5,1.5,2.5\n3.5,4.5,5.5\n", ["0", "1", "2"]),
        ("0,1,2,target\n0.5,1.5,2.5,1\n3.5,4.5,5.5,0\n", ["0", "1", "2", "target"]),
        ("0,1,2\n3,4,5\n6,7,8\n", ["c1", "c2", "c3"]),
        ("# x,y\n1,2\n3,4\n", ["x", "y"]),
        ("# x y\n1 2\n3 4\n", ["x", "y"]),
        ("#,x\n1,2\n2,4\n", ["#", "x"]),
        ("[id],[x]\n1,2\n", ["[id]", "[x]"]),
        ('"x","y"\n"1",5,6\n"2",7,8\n"3",9,1\n', ["c1", "x", "y"]),
        (",x\n0,5\n1,6\n", ["c1", "x"]),
        ("x,x,x_2,x\n1,2,3,4\n", ["x", "x_3", "x_2", "x_4"]),
        (",c1\n1,2\n", ["c1_2", "c1"]),
    ],
)
def test_the_header_is_found(text, names):
    assert read(text).table.names == names


def test_the_header_option_overrides_what_is_found():
    assert cells("7,9\n1,2\n", header=True) == {"7": [1], "9": [2]}
    assert cells("a,b\nc,d\n", header=False) == {"c1": ["a", "c"], "c2": ["b", "d"]}


def test_a_column_under_an_empty_name_is_marked_and_a_named_empty_one_stays():
    table = read(",x,blank,\n1,5,,\n2,6,,\n").table
    assert as_lists(table) == {"c1": [1, 2], "x": [5, 6], "blank": [None, None]}
    assert [(column.unnamed, column.type) for column in table.columns[::2]] == [
        (True, "number"),
        (False, "number"),
    ]


@pytest.mark.parametrize(
    ("text", "values"),
    [("x\n1,5\n2,25\n", [1.5, 2.25]), ("x\nNew York\nLos Angeles\n", ["New York", "Los Angeles"])],
)
def test_a_single_column_is_not_split(text, values):
    assert cells(text) == {"x": values}


def test_a_rare_delimiter_can_be_given():
    assert cells("a~b\n1~2\n", delimiter="~") == {"a": [1], "b": [2]}


def test_a_total_in_a_number_column_is_no_stray_word():
    assert cells("id,x\n1,5\n2,6\nTotal,11\n") == {"id": [1, 2], "x": [5, 6]}


def test_total_is_a_level_where_the_numbers_do_not_add_up():
    text = "cover,x\nPartial,1\nPartial,1\nTotal,2\nPartial,5\nTotal,3\nTotal Recall,4\n"
    assert cells(text)["x"] == [1, 1, 2, 5, 3, 4]


def test_a_last_total_that_does_not_add_up_stays_with_a_notice():
    assert notice_codes("brand,x\nEsso,5\nShell,6\nTotal,4\n") == ["possible_total"]


def test_rows_keep_their_numbers_when_others_are_left_out():
    assert refusal("a,b\n1,2\n,\n3,4\n5,6\noops,7\n").members == {"row": 5, "column": "a"}


@pytest.mark.parametrize("text", ["", " \n\n", "a,b\n", "a,b", ",,\n,,\n", "a,b\n,\n"])
def test_a_file_without_rows_is_refused(text):
    assert refusal(text).code == "no_rows"


@pytest.mark.parametrize("slip", ["OSLO", "Oslo.", "Ｏｓｌｏ"])
def test_levels_that_look_alike_stay_apart_with_a_notice(slip):
    text = CLEAN.replace("Bern", slip)
    assert cells(text)["town"] == ["Köln", "Oslo", slip]
    assert notice_codes(text) == ["similar_levels"]


STRAYS = 'note{0}x\nplain{0}1\n"as new{0}2\nplain{0}3\nrim 12"{0}4\n"boxed"{0}5\n'


def test_stray_quotes_join_no_rows():
    notes = ["plain", '"as new', "plain", 'rim 12"']
    assert cells(STRAYS.format("\t")) == {"note": [*notes, "boxed"], "x": [1, 2, 3, 4, 5]}
    assert notice_codes(STRAYS.format("\t")) == ["stray_quotes"]
    problem = refusal(text := STRAYS.format(","))
    assert (problem.code, problem.members["row"]) == ("unclosed_quote", 2)
    assert cells(text, quote_char="none")["note"] == [*notes, '"boxed"']
    assert cells(text, quote_char='"')["x"] == [1, 4, 5]


@pytest.mark.parametrize("rows_before", [0, 300])
def test_a_backslash_escapes_a_quote_and_is_otherwise_text(rows_before):
    text = "x,note\n" + '1,"a"\n' * rows_before + '2,"the \\"old\\", north"\n\\N,"C:\\dir"\n'
    assert cells(text)["note"][-2:] == ['the "old", north', "C:\\dir"]
    assert cells('x,path\n1,"C:\\"\n2,"D:\\"\n')["path"] == ["C:\\", "D:\\"]


def test_a_first_row_of_slips_is_no_row_of_units():
    assert refusal("name,age,score\nBob,unknown,absent\nAl,30,5\nJo,41,6\nCy,25,7\n").members == {
        "row": 1,
        "column": "age",
    }


def test_the_name_of_an_index_below_two_rows_of_names_is_no_row():
    assert cells(",A,A,B,B\n,x,y,x,y\nkey,,,,\nr1,1,2,3,4\nr2,5,6,7,8\nr3,1,2,3,5\n")["B y"] == [4, 8, 5]


def test_a_cell_of_two_lines_that_could_not_be_rows_is_one_cell():
    assert cells('text,y\nfine,1\n"Clean, kind\nWould return",5\n')["y"] == [1, 5]
