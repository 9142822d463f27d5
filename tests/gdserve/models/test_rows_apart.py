"""A row predicts alike alone and in any batch, in any form."""

import json
import sqlite3
from contextlib import closing
from datetime import date

import numpy as np
import pandas as pd
import pytest

import gdcore
from tests.gdserve.models.test_exports import check_onnx, export, run_sql
from tests.gdserve.reading.support import cells, notice_codes, parquet, refusal, trained_on, xlsx
from tests.harness import ok, refused
from tests.tables import as_csv

# For each column, the cells of training, and then others that may be sent.
CELLS = {
    "letter": (["Y", "N"], ["y", "n", "U", None]),
    "twins": (["Y", "y", "N", "z"], ["n"]),
    "word": (["Yes", "no", "maybe"], ["YES", "yes", "No", "Maybe"]),
    "flag": (["true", "false"], ["TRUE", "False"]),
    "code": (["007", "012", "A1"], ["099", None]),
    "month": (["2024-01", "2024-02", "early", "late", "never"], ["2024-03"]),
    "size": (["0.5", "2", "1.25"], ["1.234", "0,5", "NA", None]),
    "day": (["31/01/2024", "01/03/2024"], ["01/02/2024", "01/31/2024", "2024-02-05"]),
}
IN_DOUBT = {"ambiguous_number", "ambiguous_date", "not_a_number", "not_a_date", "type_conflict"}
FORMS = {
    "json": lambda rows: json.dumps(rows).encode(),
    "lines": lambda rows: "\n".join(map(json.dumps, rows)).encode(),
    "csv": as_csv,
    "parquet": lambda rows: parquet({name: [row[name] for row in rows] for name in rows[0]}),
    "xlsx": lambda rows: xlsx([list(rows[0]), *(list(row.values()) for row in rows)]),
}


@pytest.fixture(scope="module")
def api(server):
    return server.api


def drawn(rng, choices, count):
    return [{name: among[rng.integers(len(among))] for name, among in choices.items()} for _ in range(count)]


@pytest.fixture(scope="module")
def model(api):
    rng = np.random.default_rng(0)
    rows = drawn(rng, {name: known for name, (known, _) in CELLS.items()}, 200)
    return api.fit(as_csv([row | {"y": rng.normal()} for row in rows]), target="y")


def predictions(reply):
    """None for the refusal of a cell that can be read in two ways."""
    if reply.status_code == 422:
        assert reply.json()["code"] in IN_DOUBT
        return None
    return ok(reply)["predictions"]


def stored(api, model, rows, **options):
    return api.post(f"/v1/models/{model['id']}/predict", json={"dataset_id": api.upload(as_csv(rows), **options)})


@pytest.mark.parametrize("seed", range(25))
def test_a_row_predicts_alike_alone_and_in_any_batch_and_form(api, model, seed):
    rng, path = np.random.default_rng(seed), f"/v1/models/{model['id']}/predict"
    pools = {name: [*known, *others] for name, (known, others) in CELLS.items()}
    choices = {name: rng.choice(np.array(pool, object), 2) for name, pool in pools.items()}
    distinct = drawn(rng, choices, 4)
    alone = [ok(api.post(path, json=row))["predictions"][0] for row in distinct]
    order = rng.integers(4, size=rng.choice([1, 5, 70]))
    rows, expected = [distinct[at] for at in order], pytest.approx([alone[at] for at in order], abs=1e-9)
    is_clear = not {"0,5", "01/31/2024"} & {cell for row in rows for cell in row.values()}
    for form, write in FORMS.items():
        found = predictions(api.send_table(path, write(rows)))
        assert found == expected or (found is None and not is_clear), form
    if is_clear:  # an upload has no model to settle its cells
        found = predictions(stored(api, model, rows, day_first=True))
        is_merged = {row["twins"] for row in rows} in ({"Y", "y"}, {"N", "n"})
        assert found == (None if is_merged else expected)


def test_y_and_n_match_in_any_case_in_predictions_and_exports(api):
    training = [{"answer": answer, "y": y} for answer, y in [("Y", 4.5), ("y", 5.5), ("Y", 5), ("N", 0.5), ("N", 1.5)]]
    model, rows = api.fit(training, target="y"), [{"answer": answer} for answer in "yYnN"]
    assert [api.predict(model["id"], row)["predictions"][0] for row in rows] == pytest.approx([5, 5, 1, 1])
    check_onnx(api, model, rows)
    with closing(sqlite3.connect(":memory:")) as database:
        assert run_sql(database, export(api, model, "sql"), rows) == pytest.approx([5, 5, 1, 1])


def test_joined_datasets_have_one_spelling_of_y_and_n(api):
    parts = [api.upload(b"answer,y\nY,4.5\nN,0.5\n"), api.upload(b"answer,y\ny,5.5\nn,1.5\n")]
    joined = ok(api.post("/v1/datasets", json={"dataset_ids": parts}), 201)["id"]
    assert api.finished(api.submit(joined, target="y"))["model"]["weights"] == {"answer=Y": pytest.approx(4)}


def test_a_dataset_that_merged_letters_is_refused_by_a_model_that_tells_them_apart(api, model):
    row = {name: known[0] for name, (known, _) in CELLS.items()}
    refused(stored(api, model, [row, row, row | {"twins": "y"}]), 422, "type_conflict")


@pytest.mark.parametrize("count", [1, 60])
@pytest.mark.parametrize(
    ("training", "cell", "other", "option"),
    [
        ("0.5", "1.234", "0,5", {"decimal": ","}),
        ("1.000,5", "1.234", "0.5", {"decimal": "."}),
        ("1,000.5", "1,234", "0,5", {"decimal": ","}),
        ("31/01/2024", "01/02/2024", "01/31/2024", {"day_first": False}),
    ],
)
def test_other_rows_do_not_overrule_the_training_file(training, cell, other, option, count):
    model, rows = trained_on([{"x": training}]), [{"x": other}] * count + [{"x": cell}]
    assert refusal(rows, model).members == {"row": count + 1, "column": "x"}
    assert cells(rows, model, **option)["x"][-1] != cells(rows[-1:], model)["x"][0]


def test_a_file_of_another_dialect_tells_where_its_cells_decide():
    assert notice_codes("x;z\n1.234;1\n0,5;1\n", trained_on("x,z\n0.5,1\n")) == ["read_by_other_cells"]


@pytest.mark.parametrize("step", [1, -1])
def test_a_number_and_a_text_of_the_same_digits_stay_apart(step):
    model, both = trained_on([{"x": "1.000,5"}]), [1.234, "1.234"][::step]
    for form in ([{"x": cell} for cell in both], xlsx([["x"], *([cell] for cell in both)])):
        assert cells(form, model)["x"] == [1.234, 1234][::step]


def test_a_key_is_found_however_other_rows_spell_theirs():
    rows = [{"age": 1, "note": "a", "Note": "b"}, {"Age": 2}, {"age": 3, "AGE": 0}]
    assert cells(rows, trained_on("age\n1\n")) == {"age": [1, 2, 3]}


def test_a_row_of_a_frame_predicts_alike_among_cells_of_other_types():
    rng = np.random.default_rng(0)
    training = drawn(rng, {"code": ["2", "2024-01-31", "a", "b"], "day": ["2024-01-01", "2024-03-01"]}, 60)
    fit = gdcore.fit(pd.DataFrame(training), rng.normal(size=60))
    codes, days = [2.0, pd.Timestamp(date(2024, 1, 31)), "a"], ["2024-02-01", "2024-02-01T09:00:00+02:00", None]
    rows = [{"code": code, "day": day} for code, day in zip(codes, days, strict=True)]
    assert fit.predict(pd.DataFrame(rows)) == pytest.approx([fit.predict(pd.DataFrame([row]))[0] for row in rows])
