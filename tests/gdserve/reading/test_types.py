import math

import pytest
from pydantic import ValidationError

from gdcore.tables.markers import is_missing_marker
from gdcore.tables.text import level_text
from gdserve.datasets.conforming import conform
from gdserve.errors import Invalid
from gdserve.schemas.reading import ReadOptions
from tests.gdserve.reading.support import cells, column_of, days, notice_codes, read, refusal, trained_on


def refusal_of(*texts, **options):
    with pytest.raises(Invalid) as caught:
        column_of(*texts, **options)
    return caught.value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,200.50", 1200.5),
        ("1.200,50", 1200.5),
        ("1 200,5", 1200.5),
        ("1\u202f200", 1200),
        ("1'200.5", 1200.5),
        ("12,34,567", 1234567),
        ("$1,200", 1200),
        ("-$5", -5),
        ("$-5", -5),
        ("5,50 €", 5.5),
        ("($1,200.00)", -1200),
        ("5-", -5),
        ("−5", -5),
        ("+5", 5),
        ("１２.５", 12.5),
        ("12%", 0.12),
        ("1.1%", 0.011),
        ("1,5E-03", 0.0015),
        (".5", 0.5),
        ("9007199254740993.0000000001", 2**53 + 2),
        ("2.2250738585072011e-308", 2.225073858507201e-308),
    ],
)
def test_numbers_are_read_as_people_write_them(text, value):
    assert column_of(text, "0") == [value, 0]


@pytest.mark.parametrize("marker", ["", " ", "NA", "n/a", "?", "#N/A", "#DIV/0!", "NaN", "nUlL", "None", "-"])
def test_markers_are_missing_among_numbers_and_dates(marker):
    assert column_of("1", marker, "2") == [1, None, 2]
    assert column_of("1970-01-02", marker) == [1, None]


def test_markers_are_levels_among_words():
    assert column_of("EU", "NA", "None", "?", "") == ["EU", "NA", "None", "?", None]


def test_none_and_minus_may_be_classes_but_na_may_not():
    assert all(map(is_missing_marker, ["NA", " n/a ", "?", "#N/A", "null"]))
    assert not any(map(is_missing_marker, ["None", "-", "Namibia"]))


def test_missing_values_apply_to_every_column():
    table = cells("x;y;z\n-200,0;a;1\n1,5;unknown;unknown\n-200;b;3\n", missing_values=["-200", "unknown"])
    assert table == {"x": [None, 1.5, None], "y": ["a", None, "b"], "z": [1, None, 3]}


@pytest.mark.parametrize("place", range(5))
def test_one_word_among_five_rows_is_refused(place):
    texts = ["1", "2", "3", "4", "5"]
    texts[place] = "oops"
    problem = refusal_of(*texts)
    assert (problem.code, problem.members) == ("not_a_number", {"row": place + 1, "column": "x"})
    assert all(part in problem.detail for part in ("'oops'", "`missing_values`", "x:category"))


def test_a_word_on_the_last_of_a_million_rows_is_refused():
    problem = refusal("a,b\n" + "1.5,0\n2.5,1\n" * 499_999 + "1,0\n3.5,oops\n")
    assert (problem.code, problem.members) == ("not_a_number", {"row": 1_000_000, "column": "b"})


def test_one_word_among_measurements_is_refused_however_often_it_comes():
    assert refusal_of(*map(str, range(20)), *["unknown"] * 30).code == "not_a_number"


@pytest.mark.parametrize(
    "texts",
    [["0", "1", "2", "3+"] * 10, [*map(str, range(100, 130)), *(f"PC {number}" for number in range(10))]],
    ids=["a short scale", "tickets"],
)
def test_numbers_mixed_with_many_words_are_a_category(texts):
    assert column_of(*texts) == texts
    assert notice_codes([{"x": text} for text in texts]) == ["mixed_column"]


@pytest.mark.parametrize("text", ["inf", "-Infinity", "1e999"])
def test_infinity_is_refused_unless_listed_as_missing(text):
    problem = refusal_of("1", text, "2")
    assert (problem.code, problem.members["row"]) == ("infinite_number", 2)
    assert column_of("1", text, missing_values=["inf"]) == [1, None]


@pytest.mark.parametrize("rows_before", [1, 300])
@pytest.mark.parametrize(("usual", "telling"), [("90210", "02134"), ("9007199254740992", "9007199254740993")])
def test_postcodes_and_long_ids_keep_every_digit(usual, telling, rows_before):
    texts = [usual] * rows_before + [telling]
    assert column_of(*texts) == texts


def test_padded_months_and_large_amounts_stay_numbers():
    assert column_of("01", "02", "12") == [1, 2, 12]
    assert column_of("5", "123456789012345678901") == [5, 1.2345678901234568e20]


@pytest.mark.parametrize("text", ["1.234", "1,234"])
def test_a_mark_that_could_be_either_asks_for_decimal(text):
    problem = refusal(f"x;y\n{text};1\n")
    assert (problem.code, problem.members) == ("ambiguous_number", {"row": 1, "column": "x"})
    assert cells(f"x;y\n{text};1\n", decimal=text[1])["x"] == [1.234]


def test_a_doubtful_mark_far_down_is_not_missed():
    assert refusal("x;y\n" + "5;1\n" * 300 + "1.000;1\n").code == "ambiguous_number"


def test_another_column_may_show_the_decimal_mark():
    assert cells("x;y\n1.234;0,5\n")["x"] == [1234]
    assert cells("x;y\n1.234;0.5\n")["x"] == [1.234]


def test_between_commas_the_decimal_mark_is_a_point():
    assert cells('x,y\n"1,234",1.234\n') == {"x": [1234], "y": [1.234]}


def test_one_slip_does_not_turn_thousands_into_decimals():
    problem = refusal('x,y\n"1,200",0.5\n"3,400",1.5\n"12,00",2.5\n')
    assert (problem.code, problem.members) == ("not_a_number", {"row": 3, "column": "x"})


def test_a_column_with_both_decimal_marks_is_refused():
    assert refusal_of("1.5", "2.5", "3,5").members["row"] == 3


@pytest.mark.parametrize("texts", [("12%", "13"), ("$5", "€5")])
def test_a_column_in_two_units_is_refused(texts):
    assert refusal_of(*texts).code == "mixed_units"


@pytest.mark.parametrize(
    "text",
    [
        *["2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.24", "31-01-2024", "2024年1月31日"],
        *["31 Jan 2024", "31-JAN-24", "January 31st, 2024", "Wed, 31 Jan 2024 00:00:00 GMT"],
    ],
)
def test_dates_are_read_in_their_usual_spellings(text):
    assert column_of(text) == [days(2024, 1, 31)]


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31 18:00",
        "2024-01-31T18:00:00Z",
        "2024-01-31T23:30+05:30",
        "1/31/2024 6:00 PM",
        "2024/01/31 14:30 -0330",
    ],
)
def test_a_time_is_a_fraction_of_a_day_in_utc(text):
    assert column_of(text) == [days(2024, 1, 31) + 0.75]


def test_a_date_that_could_be_either_asks_for_day_first():
    problem = refusal_of("01/02/2024")
    assert problem.code == "ambiguous_date"
    assert all(part in problem.detail for part in ("2024-02-01", "2024-01-02", "`day_first`"))
    assert column_of("01/02/2024", day_first=False) == [days(2024, 1, 2)]


def test_another_date_or_the_use_of_points_shows_the_order():
    assert column_of("01/02/2024", "13/02/2024")[0] == column_of("01.02.2024")[0] == days(2024, 2, 1)


@pytest.mark.parametrize("text", ["2024-02-30", "soon"])
def test_a_stray_among_dates_is_refused(text):
    problem = refusal_of("2024-01-01", "2024-01-02", text)
    assert (problem.code, problem.members["row"]) == ("not_a_date", 3)


def test_booleans_have_one_spelling():
    assert column_of("TRUE", "maybe", "No", "NO", "No") == ["true", "maybe", "No", "No", "No"]
    assert column_of("TRUE", "false", "True") == ["true", "false", "true"]
    assert column_of("Yes", "YES", "Yes", "no", "No", "No") == ["Yes"] * 3 + ["No"] * 3


@pytest.mark.parametrize("count", [5, 12_000])
def test_levels_are_sorted(count):
    texts = [f"{'zÉa'[number % 3]}{number}" for number in range(count)]
    assert read([{"x": text} for text in texts]).table.columns[0].levels == tuple(sorted(texts))


def test_types_override_what_is_found():
    table = cells("A,b,c\n1.50,007,20240131\n", types={"a": "category", "b": "number", "c": "date"})
    assert table == {"A": ["1.50"], "b": [7], "c": [days(2024, 1, 31)]}
    assert refusal("a\n1\n", types={"b": "number"}).code == "unknown_column"


def test_a_number_as_a_level_is_its_plain_text():
    assert [level_text(number) for number in (2, 2.0, -0.0, 2.5, 1e300, math.inf)] == [
        "2",
        "2",
        "0",
        "2.5",
        "1e+300",
        "inf",
    ]


@pytest.mark.parametrize("given", [{"a:b": "date"}, ["a:b:date"], ['{"a:b": "date"}'], "a:b:date"])
def test_types_may_come_as_text(given):
    assert ReadOptions(types=given).types == {"a:b": "date"}


@pytest.mark.parametrize("given", ["tab", "\\t", "\t"])
def test_a_tab_may_be_spelt_out(given):
    assert ReadOptions(delimiter=given).delimiter == "\t"


@pytest.mark.parametrize(
    ("option", "given"),
    [
        *[("delimiter", text) for text in ("", ";;", '"', "§")],
        *[("encoding", text) for text in ("zlib", "rot13", "punycode", "klingon", "\0")],
        *[("types", [text]) for text in ("a", "a:colour", '{"a": }')],
    ],
)
def test_options_that_cannot_work_are_refused(option, given):
    with pytest.raises(ValidationError, match=option):
        ReadOptions(**{option: given})


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["74 bhp", "1,200.5 bhp", "90bhp", "NA", "80"], [74, 1200.5, 90, None, 80]),
        (["1 year", "2 years", "10 years"], [1, 2, 10]),
        (["-3 °C", "0 °C", "21,5 °C"], [-3, 0, 21.5]),
        (["50 m²", "60 m²", "70.5 m²"], [50, 60, 70.5]),
        (["14:35", "0:05", "2:30 PM", "12:00 am"], [52_500, 300, 52_200, 0]),
        (["36:00:01", "0:00:01.5", "1 days 02:00:00"], [129_601, 1.5, 93_600]),
        (["1:23.5", "0:59.25", "2:00.0"], [83.5, 59.25, 120]),
        (["1h 30m", "45m", "2h", "PT1M5S"], [5400, 2700, 7200, 65]),
        (["Jan-21", "Feb 2021", "2021Q2", "05/2021"], [days(2021, month, 1) for month in (1, 2, 4, 5)]),
    ],
)
def test_quantities_are_read(texts, values):
    assert column_of(*texts) == values


@pytest.mark.parametrize(
    "texts", [["2WD", "4WD"], ["12A", "14A", "15A"], ["4th", "5th", "6th"], ["1 kg", "2 lb", "3 oz"]]
)
def test_codes_with_digits_stay_text(texts):
    assert column_of(*texts) == texts


@pytest.mark.parametrize(
    "texts", [["5k", "6k", "7k", "900"], ["59:30", "58:00", "1:02:10"], ["5 kg", "6 kg", "7 kg", "8 lb"]]
)
def test_quantities_on_two_scales_are_refused(texts):
    assert refusal_of(*texts).members["row"] == len(texts)


def test_a_model_takes_only_its_own_unit():
    model = trained_on("power\n70 bhp\n80 bhp\n90 bhp\n")
    assert cells([{"power": "75 bhp"}, {"power": 76}], model) == {"power": [75, 76]}
    assert "'bhp'" in refusal({"power": "55 kW"}, model).detail
    with pytest.raises(Invalid, match="'kW'"):
        conform(read("power\n50 kW\n60 kW\n70 kW\n").table, model)


def test_birth_years_stay_in_the_past_and_due_dates_in_the_future():
    text = "born,due\n31/01/55,31/01/24\n31/01/92,31/01/55\n31/01/03,31/01/30\n"
    assert cells(text) == {
        "born": [days(year, 1, 31) for year in (1955, 1992, 2003)],
        "due": [days(year, 1, 31) for year in (2024, 2055, 2030)],
    }
    assert [(notice.code, notice.columns) for notice in read(text).notices] == [("century_assumed", ["born", "due"])]
    assert cells("born,due\n31/01/60,31/01/60\n", trained_on(text)) == {
        "born": [days(1960, 1, 31)],
        "due": [days(2060, 1, 31)],
    }


@pytest.mark.parametrize("texts", [["24-01-15", "24-01-16", "24-02-17"], [f"Jan-{day:02}" for day in range(1, 20)]])
def test_two_digits_that_look_more_like_days_than_years_are_refused(texts):
    assert refusal_of(*texts).code == "ambiguous_date"
    assert column_of(*texts, day_first=True)[1] in (days(2016, 1, 24), days(2002, 1, 1))
