import pytest

from gdserve.datasets.conforming import conform
from gdserve.errors import Invalid
from tests.gdserve.reading.support import as_lists, cells, days, notice_codes, parquet, read, refusal, trained_on, xlsx

TRAINING = "id,y,size,zip\n1,0,1.5,02134\n2,1,2.5,90210\n"
MODEL = trained_on(TRAINING, "size", "zip", target="y")
EVALUATION = trained_on(TRAINING, "size", "zip", "y", target="y")


@pytest.mark.parametrize(
    "form",
    [
        "size,zip\n3,90210\n",
        "ZIP ; other;Size\n90210;inf;3\n",
        "New rows\n\nzip,size\n90210,3\n",
        "3,90210\n",
        "7,1,3,90210,\n",
        "7,3,90210\n",
        "7,oops,3,90210\n",
        {"zip": 90210.0, "Size": "3", "other": {"nested": []}},
        {"X": [[3, 90210]], "y": [1]},
        [[3, "90210"]],
        parquet({"other": [[1]], "zip": [90210], "size": [3]}),
        xlsx([["zip", "size"], [90210, 3]]),
    ],
    ids=range(12),
)
def test_a_row_in_any_form_gets_the_columns_and_types_of_the_model(form):
    assert list(cells(form, MODEL).items()) == [("size", [3]), ("zip", ["90210"])]


def test_an_empty_column_keeps_the_type_of_the_model():
    table = read("size,zip,id\n,,1\n", MODEL).table
    assert [column.type for column in table.columns] == ["number", "category"]
    assert as_lists(table) == {"size": [None], "zip": [None]}


@pytest.mark.parametrize("form", ["size,zap\n1,2\n", {"size": 1}, parquet({"size": [1]})], ids=range(3))
def test_a_missing_column_is_named(form):
    problem = refusal(form, MODEL)
    assert (problem.status, problem.code, problem.members) == (422, "missing_column", {"column": "zip"})


@pytest.mark.parametrize("header", ["size,zip,zip", "size,Zip,ZIP"])
def test_a_column_that_comes_twice_is_refused(header):
    assert refusal(f"{header}\n1,2,3\n", MODEL).code == "ambiguous_column"


def test_a_column_is_not_replaced_by_another_of_the_training_file_that_differs_in_case():
    assert refusal({"T": 1}, trained_on("t,T\n1,2\n", "t")).code == "missing_column"


def test_unnamed_rows_of_another_width_are_refused():
    assert refusal([[1, 2, 3, 4, 5]], MODEL).code == refusal("7,3,90210,,\n", MODEL).code == "wrong_width"


def test_a_word_is_refused_where_the_model_has_a_number():
    assert refusal("size,zip\nbig,1\nsmall,2\n", MODEL).members == {"row": 1, "column": "size"}


def test_types_cannot_contradict_the_model():
    assert refusal("size,zip\n1,2\n", MODEL, types={"zip": "number"}).code == "type_conflict"


def test_y_is_the_target_in_an_evaluation():
    assert cells({"X": [[3, "a"]], "y": [1]}, EVALUATION) == {"size": [3], "zip": ["a"], "y": [1]}


def test_a_training_file_without_names_evaluates_wherever_its_target_stands():
    text = "1,5,7\n0,6,8\n"
    assert cells(text, trained_on(text, "c2", "c3", "c1", target="c1"))["c1"] == [1, 0]


def test_a_level_that_is_also_a_name_makes_no_header():
    assert cells("female,4\n", trained_on("female,x\nmale,1\n")) == {"female": ["female"], "x": [4]}


def test_unnamed_rows_whose_numbers_are_all_missing_are_data():
    assert cells(",a\n,b\n", MODEL) == {"size": [None, None], "zip": ["a", "b"]}


def test_one_row_of_words_is_data():
    assert cells("red,big\n", trained_on("a,b\nred,big\nblue,small\n")) == {"a": ["red"], "b": ["big"]}


@pytest.mark.parametrize(
    "form",
    [
        "size,zip\n1,a\n,\nNA,\n",
        "size,zip\n1,a\n\n,\nNA,\n\n",
        [{"size": 1, "zip": "a"}, {}, {"size": None, "zip": None}],
    ],
)
def test_rows_without_values_keep_their_place(form):
    assert cells(form, MODEL) == {"size": [1, None, None], "zip": ["a", None, None]}


def test_an_empty_row_of_a_sheet_is_kept_with_a_notice():
    assert notice_codes(xlsx([["size", "zip"], [1, "a"], [], [2, "b"]]), MODEL) == ["empty_rows_kept"]


def test_a_blank_line_in_a_single_column_is_a_row():
    assert cells('size\n1\n\n2\n""\n', trained_on(TRAINING, "size")) == {"size": [1, None, 2, None]}


def test_a_blank_first_line_is_a_row_and_a_blank_last_one_is_told_of():
    model = trained_on(TRAINING, "size")
    assert cells("\n1\n\n", model) == {"size": [None, 1]}
    assert notice_codes("\n1\n\n", model) == ["empty_rows_kept", "empty_rows_skipped"]


def test_bare_separators_at_the_end_are_left_out_with_a_notice_unless_they_are_all():
    assert notice_codes("size,zip\n1,a\n,\n,\n", MODEL) == ["empty_rows_skipped"]
    assert cells("size,zip\n,\n", MODEL) == {"size": [None], "zip": [None]}


GERMAN = trained_on("x;day\n1.000,5;31/01/2024\n-1;01/01/2024\n", missing_values=["-1"])


def test_the_training_file_settles_what_one_row_leaves_open():
    assert cells("x;day\n1.234;01/02/2024\n", GERMAN) == {"x": [1234], "day": [days(2024, 2, 1)]}
    assert cells({"x": "1,234", "day": None}, GERMAN)["x"] == [1.234]
    assert cells({"x": -1, "day": None}, GERMAN)["x"] == [None]


def test_the_new_file_and_the_options_come_before_the_training_file():
    table = cells("x,day\n1.234,01/02/2024\n2,01/31/2024\n", GERMAN)
    assert (table["x"][0], table["day"][0]) == (1.234, days(2024, 1, 2))
    assert cells("x;day\n1.234;\n", GERMAN, decimal=".")["x"] == [1.234]


def test_a_stored_table_conforms_to_the_model():
    stored = read("Zip,other,size\n90210,a,007\n,b,010\n").table
    assert list(as_lists(conform(stored, MODEL)).items()) == [("size", [7, 10]), ("zip", ["90210", None])]


def test_a_stored_table_that_cannot_conform_is_refused():
    with pytest.raises(Invalid, match="Row 1 of column 'size' holds 'big'"):
        conform(read("zip,size\n1,big\n").table, MODEL)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("'x','g'\n1,'a'\n2,'b'\n", {"quote_char": '"'}),
        ("2021,2020\n1500,2500\n3100,2900\n", {"header": False}),
        ("x,t\n70 bhp,14:35\n80 bhp,15:00\n90 bhp,16:10\n", {"types": {"x": "category", "t": "category"}}),
    ],
)
def test_a_file_reads_for_a_model_as_it_did_in_training_whatever_would_be_detected(text, options):
    assert cells(text, trained_on(text, **options)) == cells(text, **options) != cells(text)
