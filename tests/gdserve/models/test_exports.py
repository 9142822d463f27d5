"""The exports, run by onnxruntime, SQLite, PostgreSQL and DuckDB, against /predict."""

import re
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import psycopg
import pytest

import gdcore
from tests.harness import ok, refused
from tests.tables import FAMILIES, ROOT, as_csv, customers


@pytest.fixture(scope="module")
def api(server):
    return server.api


@pytest.fixture(scope="module")
def databases(postgres):
    """Nothing is prepared, since one INSERT serves tables of other types."""
    big = psycopg.connect(postgres.new_database(), autocommit=True, prepare_threshold=None)
    with closing(sqlite3.connect(":memory:")) as lite, big:
        yield lite, big, duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def export(api, model, kind, **params):
    reply = api.get(f"/v1/models/{model['id']}/export/{kind}", params=params)
    assert reply.status_code == 200, reply.text
    return reply.content


def run_onnx(api, model, rows):
    content = export(api, model, "onnx")
    onnx.checker.check_model(content, full_check=True)
    session, feed = onnxruntime.InferenceSession(content), {}
    assert [one.name for one in session.get_inputs()] == [column["name"] for column in model["columns"]]
    for one in session.get_inputs():
        cells = [row[one.name] for row in rows]
        texts = np.array(["" if cell is None else str(cell) for cell in cells], object)
        feed[one.name] = texts if one.type == "tensor(string)" else np.array(cells, float)
    return session.run(None, feed)


def run_sql(database, query, rows, types=()):
    def kind(name):
        cell = next((row[name] for row in rows if row[name] is not None), "")
        return dict(types).get(name) or {str: "TEXT", bool: "BOOLEAN", int: "BIGINT"}.get(type(cell), "FLOAT8")

    columns = ", ".join('"{}" {}'.format(name.replace('"', '""'), kind(name)) for name in rows[0])
    marks = ", ".join(["%s" if isinstance(database, psycopg.Connection) else "?"] * len(rows[0]))
    database.execute("DROP TABLE IF EXISTS data")
    database.execute(f"CREATE TABLE data ({columns})")
    database.cursor().executemany(f"INSERT INTO data VALUES ({marks})", [list(row.values()) for row in rows])
    assert re.fullmatch(r"SELECT .* AS prediction FROM data\n", query.decode(), re.DOTALL)
    return [prediction for (prediction,) in database.execute(query.decode()).fetchall()]


def close_to(predictions):
    return pytest.approx(predictions, rel=1e-9, abs=1e-9) if isinstance(predictions[0], float) else predictions


def check_onnx(api, model, rows):
    expected, found = api.predict(model["id"], rows), run_onnx(api, model, rows)
    assert found[0].tolist() == close_to(expected["predictions"])
    assert len(found) == 1 + (expected["probabilities"] is not None)
    if expected["probabilities"]:
        np.testing.assert_allclose(found[1], expected["probabilities"], atol=1e-9)


def check_sql(api, databases, model, rows, types=()):
    expected = api.predict(model["id"], rows)
    for database in databases:
        found = run_sql(database, export(api, model, "sql"), rows, types)
        assert found == close_to(expected["predictions"])
        for place, label in enumerate(model["classes"] if expected["probabilities"] else ()):
            found = run_sql(database, export(api, model, "sql", probability_of=label), rows, types)
            assert found == pytest.approx([row[place] for row in expected["probabilities"]], abs=1e-9)


@pytest.fixture
def check(api, databases):
    def both(model, rows, types=()):
        check_onnx(api, model, rows)
        check_sql(api, databases, model, rows, types)

    return both


def table(rows=120, **choices):
    """Each column drawn from its choices, and a target of noise."""
    rng = np.random.default_rng(1)
    return [
        {name: cells[rng.integers(len(cells))] for name, cells in choices.items()} | {"y": rng.normal()}
        for _ in range(rows)
    ]


def with_strangers(rows):
    return [*rows, rows[0] | {"plan": "new"}, rows[1] | {"plan": "  basic "}, dict.fromkeys(rows[0])]


@pytest.mark.parametrize(("family", "classes"), [*((family, 2) for family in FAMILIES), ("logistic", 3)])
def test_exports_agree_with_predict_on_empty_cells_and_pooled_and_unseen_levels(api, check, family, classes):
    rows = customers(family, classes=classes)
    model = api.fit(rows, target="y", family=family)
    assert model["columns"][1]["pooled"]
    check(model, with_strangers(rows))


def test_awkward_names_levels_and_classes_are_only_data(api, check):
    levels = ["it's", 'say "hi"', "back\\", "\\'; DROP TABLE data; --", "50%s", "a\nb", "名", "A", "a", "?", "/* $1"]
    names = ['a"b', "select", "prediction", "constant0", "score", "t", "x\\", "é" * 40, "a.b; --", "place"]
    rows = table(
        300, **dict.fromkeys(names[:4], levels), **{name: [1.5, 2.0, -7.0] for name in names[4:]}, k=levels[:4]
    )
    check(api.fit(rows, target="k"), rows)


def test_yes_and_no_are_found_in_any_case_and_booleans_as_each_database_stores_them(api, check):
    rows = table(member=["Yes", "No", "maybe"], active=[True, False, None], word=["true", "false"], k=[True, False])
    asked = table(member=["YES", "nO", "Yes", "MAYBE"], active=[True, False, None], word=["TRUE", "False"])
    check(api.fit(rows, target="y", exclude=["k"]), asked)
    check(api.fit(rows, target="k"), asked)


def test_numbers_can_be_categories(api, check):
    model = api.fit(table(rank=[1, 2, 0.1, 0, None]), target="y", categorical=["rank"])
    check(model, table(rank=[1.0, 2.0, 0.1, -0.0, 9.0, None]))


@pytest.mark.parametrize("stored_as", ["TEXT", "TIMESTAMPTZ"])
def test_dates_may_have_times_and_zones(api, databases, check, stored_as):
    days = ["1900-02-28", "1900-03-01", "2000-02-29", "1969-12-31T23:59:59.25Z", "2024-01-05 07:08", None]
    days += ["2024-06-30T01:02:03+05:30", "2024-06-30T01:02-08:00", "2100-12-31 23:00:01"]
    databases[1].execute("SET TIME ZONE 'UTC'")
    rows = [row | {"y": row["y"] * 1e6} for row in table(day=days)]
    check(api.fit(rows, target="y"), rows, {"day": stored_as})


def test_the_missing_values_of_training_are_missing_in_exports_too(api, check):
    rows = table(x=[1.0, 2.5, -999.0, None], kind=["a", "b", "unknown"])
    check(api.fit(as_csv(rows), target="y", missing_values=["-999", "unknown"]), rows)


def test_sql_reads_a_table_that_was_imported_as_text(api, databases):
    model = api.fit(table(x=[1.0, 2.5, 4.0]), target="y")
    check_sql(api, databases, model, [{"x": cell} for cell in ("1.5", " -2e1 ", "", "NA", "?", "NaN")])
    for database in databases:
        assert run_sql(database, export(api, model, "sql"), [{"x": "ten"}]) == [None]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("column", ["age", "plan", "joined"])
def test_under_missing_error_an_empty_cell_gets_no_prediction(api, databases, check, column, classes):
    rows = [row for row in customers(classes=classes, rows=100) if None not in row.values()]
    model, gappy = api.fit(rows, target="y", missing="error"), [rows[0], rows[1] | {column: None}]
    check(model, rows)
    for database in databases:
        assert run_sql(database, export(api, model, "sql"), gappy) == [
            api.predict(model["id"], rows)["predictions"][0],
            None,
        ]
    with pytest.raises(Exception, match=f"{column} has an empty cell"):
        run_onnx(api, model, gappy)


def test_a_date_that_is_not_iso_gets_no_prediction(api, databases):
    model, rows = api.fit(table(day=["2024-01-01", "2024-05-05"]), target="y"), [{"day": "01-02-2024"}]
    assert [run_sql(database, export(api, model, "sql"), rows) for database in databases] == [[None]] * 3
    with pytest.raises(Exception, match="day is not an ISO date"):
        run_onnx(api, model, rows)


@pytest.mark.parametrize(("family", "classes"), [("poisson", 2), ("logistic", 2), ("logistic", 3)])
def test_extreme_scores_do_not_underflow(api, check, family, classes):
    rows = customers(family, classes=classes)
    ages = [-1e9, -6e4, -3.7e4, -2e4, 1e4] + [3e4, 1e9] * (family == "logistic")
    check(api.fit(rows, target="y", family=family), [rows[0] | {"age": age} for age in ages])


def test_ten_thousand_levels_are_exported(api, check):
    rows = [{"code": f"c{number}", "y": np.sin(number)} for number in range(10_000)]
    model = api.fit(rows, target="y", features=["code"], method="stochastic", epochs=1)
    check(model, [*rows[::500], rows[-1], {"code": "other", "y": 0.0}])


@pytest.mark.parametrize("columns", [1500, 2000])
def test_tables_as_wide_as_a_database_allows_are_exported(api, databases, columns):
    X = np.random.default_rng(0).normal(size=(6, columns))
    model = api.fit({"X": X.tolist(), "y": X[:, 0].tolist()}, method="batch", epochs=2)
    rows = [{f"c{place}": cell if place % 3 == 0 else None for place, cell in enumerate(row, 1)} for row in X.tolist()]
    check_sql(api, databases[:2] if columns <= 1600 else databases[:1], model, rows)  # PostgreSQL's widest table
    if columns == 2000:
        check_onnx(api, model, rows)


@pytest.mark.parametrize(
    ("choices", "reason"),
    [
        ({"Size": [1, 2, 5], "size": [3, 4]}, "ignores case"),
        ({"n" * 63 + "a": [1, 2, 5], "n" * 63 + "b": [3, 4]}, "cuts names short"),
        ({"kind": ["a\0b", "a\0c", "a"]}, "NUL"),
    ],
)
def test_what_sql_cannot_say_is_refused_and_onnx_says_it(api, choices, reason):
    rows = table(**choices)
    model = api.fit(rows, target="y")
    assert reason in refused(api.get(f"/v1/models/{model['id']}/export/sql"), 422, "not_exportable")["detail"]
    check_onnx(api, model, rows)


def test_a_query_too_long_to_run_is_refused(api):
    X = np.random.default_rng(0).normal(size=(202, 1000)).round(1)
    model = api.fit({"X": X.tolist(), "y": [f"k{row // 2}" for row in range(202)]}, learning_rate=0.1, epochs=1)
    assert "101,000" in refused(api.get(f"/v1/models/{model['id']}/export/sql"), 422, "not_exportable")["detail"]


def test_an_export_needs_a_model_but_not_its_dataset(api):
    model = api.fit(customers(), target="y", name="exported")
    assert api.delete(f"/v1/datasets/{model['dataset_id']}").status_code == 204
    assert export(api, {"id": "exported"}, "onnx") == export(api, model, "onnx")
    refused(api.get("/v1/models/nobody/export/sql"), 404)
    refused(api.get("/v1/models/exported/export/sql", params={"probability_of": "2"}), 422, "unknown_class")


@pytest.mark.parametrize(("family", "classes"), [("linear", 2), ("poisson", 2), ("hinge", 2), ("logistic", 3)])
def test_the_manuals_snippet_scores_from_the_models_json(api, family, classes):
    snippets, names = re.findall(r"```python\n(.*?)```", (ROOT / "docs/exports.md").read_text(), re.DOTALL), {}
    exec(next(snippet for snippet in snippets if "def predict" in snippet), names)
    rows = customers(family, classes=classes)
    model = ok(api.get(f"/v1/models/{api.fit(rows, target='y', family=family)['id']}"))
    rows = with_strangers(rows)
    expected = api.predict(model["id"], rows)["predictions"]
    assert [names["predict"](model, row) for row in rows] == close_to(expected)


NUMBERS = [
    *("age", "spend", "joined", "log(spend)", "log1p(spend)", "sqrt(age)", "I(age^2 / spend - 3)", "is.na(age)"),
    *("I(abs(age - 50)^1.5)", "exp(-spend / 20)", "I(month(joined) * 2)"),
]
LEVELS = [
    "plan",
    "factor(kids)",
    "cut(age, 30, 50)",
    "hour(joined)",
    "weekday(joined)",
    "month(joined)",
    "year(joined)",
]
TARGETS = [
    ("y", "linear", 2),
    ("log(y)", "gamma", 2),
    ("log1p(y)", "poisson", 2),
    ("y", "logistic", 2),
    ("y", "logistic", 3),
    ("y", "tweedie", 2),
    ("y", "negative_binomial", 2),
    ("share", "logistic", 2),
]


def random_formula(rng):
    a, b, c, d, e, f, g = rng.choice([*NUMBERS, *LEVELS], 7, replace=False)
    return f"s({a}) + s({b}, {c}) + {d} * {e} + {f}:{g}:poly(years, 2)" + rng.choice(["", " - 1"])


@pytest.mark.parametrize("seed", range(24))
def test_random_formulas_predict_alike_over_http_in_python_and_in_both_exports(api, check, seed):
    rng, (left, family, classes) = np.random.default_rng(seed), TARGETS[seed % len(TARGETS)]
    rows = [
        row
        | {
            "kids": int(rng.integers(3)),
            "years": rng.uniform(0.5, 2),
            "joined": row["joined"] and f"{row['joined']}T{rng.integers(4) * 5:02}:00:00",
        }
        for row in customers(family, seed=seed, classes=classes)
    ]
    options = {"formula": f"{left} ~ {random_formula(rng)}", "l2": 0.01}
    options |= {"family": family} if "log" not in left else {}
    options |= {"exposure_column": "years"} if family in ("tweedie", "negative_binomial") else {}
    rows = [row | {"share": (row["y"] + rng.random()) / 2} for row in rows] if left == "share" else rows
    strange = {"age": [None, 10, 100], "spend": [None, 3.0, 120.0], "plan": [None, "new", "rare1"], "kids": [None, 7]}
    strange["joined"] = [None, "1999-12-31T23:59:59", "2028-02-29"]
    further = rows[:20] + [rows[1] | {name: cell} for name, cells in strange.items() for cell in cells]
    further += [rows[2] | {name: cells[place] for name, cells in strange.items()} for place in range(2)]
    model, fit = api.fit(rows, **options), gdcore.fit(pd.DataFrame(rows), **options)
    check(model, further)
    assert fit.predict(pd.DataFrame(further)).tolist() == close_to(api.predict(model["id"], further)["predictions"])


def test_a_value_out_of_range_is_null_in_sql_and_an_error_in_onnx(api, databases):
    model = api.fit(customers("linear"), formula="y ~ s(log(spend)) + I(1 / age) + I(age^0.5)")
    for row in ({"spend": 0.0, "age": 5.0}, {"spend": 1.0, "age": 0.0}, {"spend": 1.0, "age": -1.0}):
        assert [run_sql(database, export(api, model, "sql"), [row]) for database in databases] == [[None]] * 3
        with pytest.raises(Exception, match="out of range"):
            run_onnx(api, model, [row])


def test_words_are_refused_by_both_exports(api):
    rows = [{"note": f"order {number} was {'late' if number % 2 else 'fine'}", "y": number % 2} for number in range(40)]
    model = api.fit(rows, target="y")
    for kind in ("onnx", "sql"):
        assert (
            "text(note)" in refused(api.get(f"/v1/models/{model['id']}/export/{kind}"), 422, "not_exportable")["detail"]
        )


def test_blanks_around_a_level_are_ignored(api, check):
    model = api.fit(table(plan=["basic", "pro plus"]), target="y")
    check(model, table(12, plan=["basic\t", "pro plus\xa0", "\tbasic ", "\u3000pro plus\r\n", "ba\tsic", "\t"]))


def test_only_text_that_is_a_number_is_scored(api, databases):
    model = api.fit(table(x=[1.0, 2.0, 4.0]), target="y")
    check_sql(api, databases, model, [{"x": text} for text in ("5", "-5.", "+.5", "1.5E-3", "2e2", " 7 ")])
    others = [{"x": text} for text in ("10-20", "1.2.3", "1e", "1e+", "--5", "e5", "+", "1e2e3", "1e2.5", "5+")]
    for database in databases:
        assert run_sql(database, export(api, model, "sql"), others) == [None] * len(others)
