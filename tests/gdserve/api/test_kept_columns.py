"""Predictions carry the caller's ids, and datasets their file's name."""

import csv
import io

import pandas as pd
import pytest

from tests.harness import ok, refused

ROWS = [{"x": x, "y": 2 * x + 1} for x in range(12)]


@pytest.fixture(scope="module")
def model(server):
    return server.api.fit(ROWS, target="y")["id"]


def test_cells_of_text_come_back_letter_for_letter(server, model):
    ids = ["007", "1e5", "NA", " a b", "12345678901234567890", "1,50", "", "2024-01-02"]
    table = io.StringIO()
    csv.writer(table).writerows([("Order", "x"), *((one, f"{at}.50") for at, one in enumerate(ids))])
    sent = {"content": table.getvalue(), "params": {"keep": ["order", "x"]}}
    found = ok(server.api.post(f"/v1/models/{model}/predict", **sent))
    assert found["kept"] == {"Order": ids, "x": [f"{at}.50" for at in range(8)]}
    assert found["predictions"] == pytest.approx(range(2, 18, 2))
    header, *lines = csv.reader(
        server.api.post(f"/v1/models/{model}/predict", **sent, headers={"accept": "text/csv"}).text.splitlines()
    )
    assert (header, [line[0] for line in lines]) == (["Order", "x", "prediction"], ids)


def test_json_values_keep_their_kind(server, model):
    ids = [17, "17", 2**70, None, 1.5, True, ["a"], "=1+1"]
    rows = [{"x": 1, "id": one} for one in ids]
    assert server.api.predict(model, {"rows": rows, "keep": "id"})["kept"] == {"id": ids}
    assert server.api.predict(model, rows[0], keep="id")["kept"] == {"id": [17]}
    reply = server.api.post(f"/v1/models/{model}/predict?keep=id", json=rows, headers={"accept": "text/csv"})
    assert reply.text.splitlines()[-1].startswith('"\'=1+1"')


@pytest.mark.parametrize("form", ["csv", "parquet", "xlsx", "stata", "json", "dataset"])
def test_ids_stay_in_step_in_every_form(server, model, form):
    rows = 300 if form == "xlsx" else 70_000
    frame, file = (
        pd.DataFrame({"id": [f"o{row}" for row in range(rows)], "n": range(rows), "x": range(rows)}),
        io.BytesIO(),
    )
    writers = {"parquet": frame.to_parquet, "xlsx": frame.to_excel, "stata": frame.to_stata}
    writers.get(form, (lambda to: frame.to_json(to, orient="records")) if form == "json" else frame.to_csv)(file)
    table = {"dataset_id": server.api.upload(file.getvalue())} if form == "dataset" else file.getvalue()
    found = server.api.predict(model, table, keep=["id", "n"])
    assert found["kept"] == {"id": list(frame.id), "n": list(frame.n.astype(str) if form == "csv" else frame.n)}
    assert found["predictions"][-1] == pytest.approx(2 * rows - 1)


def test_a_row_that_is_left_out_takes_its_id_along(server, model):
    found = server.api.predict(model, b"id,x,z\na,1,1\nb,2,2\nid,x,z\nc,3,3\nTotal,6,6\n", keep="id")
    assert (found["kept"]["id"], found["predictions"]) == (["a", "b", "c"], pytest.approx([3, 5, 7]))


def test_a_column_to_keep_must_be_there(server, model):
    assert (
        "'x'"
        in refused(server.api.send_table(f"/v1/models/{model}/predict", ROWS, keep="id"), 422, "unknown_column")[
            "detail"
        ]
    )


def test_jobs_and_models_repeat_the_filename(api):
    table = b"x,y\n1,2\n2,5\n3,6\n"
    job = ok(api.post("/v1/train", files={"file": ("März <b>.csv", table)}, data={"target": "y"}))
    dataset = ok(api.get(f"/v1/datasets/{job['dataset_id']}"))
    assert {one["filename"] for one in (job, job["model"], dataset)} == {"März <b>.csv"}
    assert ok(api.post("/v1/datasets", files={"file": ("a.csv", table)}, data={"filename": "b\0"}))["filename"] == "b"
    assert ok(api.send_table("/v1/datasets", table))["filename"] is None
    assert api.train(ROWS, target="y", filename="inline")["model"]["filename"] == "inline"


def test_a_kept_column_gives_way_to_a_result_and_odd_cells_have_plain_spellings(server, model):
    cells = {"x": [1], "prediction": pd.array([0.1], "float32"), "tags": [[1, 2]], "key": [b"\xff\x00"]}
    sent = {"content": pd.DataFrame(cells).to_parquet(), "headers": {"accept": "text/csv"}}
    (row,) = csv.DictReader(server.api.post(f"/v1/models/{model}/predict?keep=*", **sent).text.splitlines())
    assert float(row.pop("prediction")) == pytest.approx(3)
    assert row == {"x": "1", "kept:prediction": "0.1", "tags": "[1,2]", "key": "ff00"}
