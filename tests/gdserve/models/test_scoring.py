"""Encoding, predicting, explaining and evaluating."""

import csv
import gzip
import io
from datetime import date

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from tests.harness import ok, refused
from tests.tables import as_csv, customers

ROWS = customers()


@pytest.fixture(scope="module")
def model(api):
    return api.fit(ROWS, target="y")


def notices(reply):
    return {(one["code"], name) for one in reply["notices"] for name in one["columns"] or [None]}


def score_from_json(model, row):
    """As the manual describes it."""
    score = np.array(model["bias"])
    for column in model["columns"]:
        name, cell = column["name"], row[column["name"]]
        if column["type"] != "category":
            cell = (date.fromisoformat(cell) - date(1970, 1, 1)).days if cell and column["type"] == "date" else cell
            score = score + np.multiply(model["weights"][name], column["fill"] if cell is None else cell)
        elif cell is None:
            score = score + column["missing_weight"]
        elif cell != column["baseline"]:
            score = score + model["weights"].get(f"{name}={cell}", column["pooled"].get(cell, column["unseen_weight"]))
    return score


@pytest.mark.parametrize("classes", [2, 3])
def test_the_models_json_is_enough_to_score_and_contributions_add_up(api, classes):
    rows = customers(classes=classes)
    model, rows = api.fit(rows, target="y"), [*rows, rows[0] | {"plan": "new"}]
    reply = api.predict(model["id"], rows, explain=True)
    expected = np.array([score_from_json(model, row) for row in rows])
    assert np.array(reply["scores"]) == pytest.approx(expected, abs=1e-10)
    totals = np.array([list(row.values()) for row in reply["contributions"]]).sum(axis=1) + reply["base_value"]
    assert totals == pytest.approx(expected, abs=1e-10)
    odds = np.exp(np.c_[np.zeros(len(rows)), expected] if classes == 2 else expected)
    assert np.array(reply["probabilities"]) == pytest.approx(odds / odds.sum(axis=1, keepdims=True))
    assert reply["predictions"] == [model["classes"][k] for k in odds.argmax(axis=1)]


def test_the_encoding_is_the_one_a_statistician_would_write(api):
    rows = customers("linear")
    frame = pd.DataFrame(rows)
    frame["joined"] = (pd.to_datetime(frame["joined"]) - pd.Timestamp("1970-01-01")).dt.days
    frame = frame.fillna({"age": frame["age"].mean(), "joined": frame["joined"].mean(), "plan": "~empty"})
    frame["plan"] = frame["plan"].str.replace(r"rare\d", "~rare", regex=True)
    peer, job = smf.ols("y ~ age + plan + spend + joined", frame).fit(), api.train(rows, target="y")
    model, plan = job["model"], job["model"]["columns"][1]
    assert list(model["weights"]) == ["age", 'plan=it\'s "plus"', "plan=pro; --", "plan=ünï=名", "spend", "joined"]
    found = model["weights"] | {
        "plan=~rare": plan["pooled"]["rare0"],
        "plan=~empty": plan["missing_weight"],
        "Intercept": model["bias"],
    }
    assert found == pytest.approx({name.replace("[T.", "=").rstrip("]"): value for name, value in peer.params.items()})
    assert plan["unseen_weight"] == pytest.approx(np.mean([found.get(f"plan={level}", 0) for level in frame["plan"]]))
    assert notices(job) == {
        ("levels_pooled", "plan"),
        *(("missing_filled", name) for name in ("age", "plan", "joined")),
    }


def test_useless_columns_are_left_out_unless_named(api):
    rows = [
        row | {"UserId": 7 * n, "email": f"u{n}@x", "one": 1, "x": 2 * n, "acid": 3 * n % 301}
        for n, row in enumerate(ROWS)
    ]
    job = api.train(rows, target="y", exclude=["plan", "JOINED "])
    assert list(job["model"]["weights"]) == ["age", "spend", "x", "acid"]
    assert {("identifier", "UserId"), ("identifier", "email"), ("constant_column", "one")} <= notices(job)
    weights = api.fit(rows, target="y", features=["UserId", "one", "plan"])["weights"]
    assert (len(weights), weights["one"]) == (2 + 9, 0)


def test_rows_without_a_target_or_a_cell_can_be_left_out(api):
    rows = [row | {"y": None} if number < 4 else row for number, row in enumerate(ROWS)]
    complete = [row for row in rows if None not in row.values()]
    job = api.train(rows, target="y", missing="drop")
    assert job["model"]["weights"] == api.fit(complete, target="y")["weights"]
    assert [notice["message"].split()[2] for notice in job["notices"][:2]] == ["4", str(296 - len(complete))]
    assert len(api.predict(job["model"]["id"], rows)["predictions"]) == 300
    strict = api.fit(complete, target="y", missing="error")["id"]
    assert refused(api.post(f"/v1/models/{strict}/predict", json=rows), 422, "missing_value")["row"] == 31


def test_numbers_as_levels_sort_by_value_and_match_in_any_spelling(api):
    rows = [row | {"size": [2, 10, 1.5][number % 3]} for number, row in enumerate(ROWS)]
    model = api.fit(rows, target="y", features=["size"], categorical=["size"])
    assert (model["columns"][0]["baseline"], list(model["weights"])) == ("1.5", ["size=2", "size=10"])
    reply = api.predict(model["id"], b"size\n2.0\n10\n")
    assert (reply["notices"], reply["probabilities"]) == ([], api.predict(model["id"], rows[:2])["probabilities"])


@settings(max_examples=15)
@given(
    numbers=st.lists(st.integers(0, 299), min_size=1, max_size=12), names=st.permutations(list(ROWS[0])), data=st.data()
)
def test_a_rows_prediction_depends_on_nothing_but_the_row(api, model, numbers, names, data):
    whole = api.predict(model["id"], ROWS)["probabilities"]
    rows = [{name: ROWS[number][name] for name in names} for number in numbers]
    parquet = io.BytesIO()
    pd.DataFrame(rows).to_parquet(parquet)
    forms = [rows, as_csv(rows), gzip.compress(as_csv(rows)), parquet.getvalue(), {"dataset_id": api.upload(rows)}]
    assert api.predict(model["id"], data.draw(st.sampled_from(forms)))["probabilities"] == [
        whole[number] for number in numbers
    ]


def test_the_order_of_training_columns_changes_nothing(api, model):
    other = api.fit([dict(reversed(row.items())) for row in ROWS], target="y")
    assert other["weights"] == pytest.approx(model["weights"], rel=1e-10)


def test_unseen_levels_and_empty_cells_are_noticed_and_missing_columns_refused(api, model):
    reply = api.predict(model["id"], ROWS[0] | {"plan": "gold", "age": None, "other": "ignored"})
    assert notices(reply) == {("unseen_level", "plan"), ("missing_filled", "age")}
    path = f"/v1/models/{model['id']}/predict"
    assert (
        refused(api.post(path, json={"age": 3, "plan": "basic", "joined": None}), 422, "missing_column")["column"]
        == "spend"
    )
    assert refused(api.post(path, json=[ROWS[0], ROWS[1] | {"age": "old"}]), 422)["row"] == 2


def test_a_threshold_moves_predictions_and_metrics(api, model):
    chances, y = np.array(api.predict(model["id"], ROWS)["probabilities"])[:, 1], [row["y"] for row in ROWS]
    expected = (chances >= 0.8).astype(int).tolist()
    assert api.predict(model["id"], ROWS, threshold=0.8)["predictions"] == expected
    assert api.predict(model["id"], {"rows": ROWS, "threshold": 0.8})["predictions"] == expected
    found = api.evaluate(model["id"], ROWS, threshold=0.8)
    assert (found["recall"], found["auc"]) == pytest.approx(
        (metrics.recall_score(y, expected), metrics.roc_auc_score(y, chances))
    )
    linear = api.fit(customers("linear"), target="y")["id"]
    refused(api.post(f"/v1/models/{linear}/predict?threshold=0.5", json=ROWS), 422, "conflicting_options")


def test_positive_class_is_what_weights_and_recall_describe(api, model):
    flipped = api.fit(as_csv(ROWS), target="y", positive_class="0")
    assert (flipped["classes"], flipped["bias"]) == ([1, 0], pytest.approx(-model["bias"]))
    y, predicted = [row["y"] for row in ROWS], api.predict(model["id"], ROWS)["predictions"]
    assert api.evaluate(flipped["id"], ROWS)["recall"] == pytest.approx(metrics.recall_score(y, predicted, pos_label=0))


def test_evaluate_takes_one_class_and_refuses_a_new_one(api, model):
    assert api.evaluate(model["id"], [row for row in ROWS if row["y"]])["auc"] is None
    refused(api.post(f"/v1/models/{model['id']}/evaluate", json=[ROWS[0] | {"y": 2}]), 422, "unknown_class")


def test_users_text_stays_text_in_csv(api):
    rows = [{"@x": row["spend"], "y": ["=1+1", 'b,"c"'][int(row["y"])]} for row in ROWS]
    model = api.fit(rows, target="y")["id"]
    reply = api.post(f"/v1/models/{model}/predict?explain=true", json=rows, headers={"accept": "text/csv"})
    header, *lines = csv.reader(reply.text.splitlines())
    assert header == ["prediction", "probability:=1+1", 'probability:b,"c"', "score", "base_value", "contribution:@x"]
    assert {line[0] for line in lines} == {"'=1+1", 'b,"c"'}
    assert [[float(cell) for cell in line[1:3]] for line in lines] == api.predict(model, rows)["probabilities"]


def test_a_summary_comes_as_json_and_as_text(api):
    rows = [row for row in customers("linear") if row["age"]]
    model, peer = (
        api.fit(rows, target="y", features=["age", "spend"])["id"],
        smf.ols("y ~ age + spend", pd.DataFrame(rows)).fit(),
    )
    age = api.summary(model)["weights"]["age"]
    assert [age["standard_error"], age["p_value"], *age["interval"]] == pytest.approx(
        [peer.bse["age"], peer.pvalues["age"], *peer.conf_int().loc["age"]], rel=1e-8, abs=0
    )
    text = api.get(f"/v1/models/{model}/summary", headers={"accept": "text/plain"}).text
    assert text.splitlines()[2].split()[:3] == ["age", f"{peer.params['age']:.7g}", f"{peer.bse['age']:.6g}"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"l2": 0.1}, "penalty"),
        ({"learning_rate": 0.1, "epochs": 3}, "before the optimum"),
        ({"family": "hinge"}, "not a likelihood"),
        ({"features": ["twin"]}, "separate"),
        ({"features": ["spend", "double"]}, "Collinear"),
    ],
)
def test_invalid_standard_errors_are_null_with_the_reason(api, options, words):
    rows = [row | {"twin": row["y"] + row["spend"] / 1000, "double": 2 * row["spend"]} for row in ROWS]
    summary = api.summary(api.fit(rows, **{"target": "y", "features": ["spend"], **options})["id"])
    assert words in summary["reason"]
    assert {
        (entry["standard_error"], entry["p_value"], entry["interval"]) for entry in summary["weights"].values()
    } == {(None,) * 3}


def test_health_and_metrics_answer(api, model):
    api.predict(model["id"], ROWS[0])
    assert ok(api.get("/healthz")) == ok(api.get("/readyz")) == {"status": "ok"}
    assert 'route="/v1/models/{id}/predict",status="200"' in api.get("/metrics").text


def test_a_mark_that_never_grouped_thousands_in_training_does_not_at_prediction(api):
    commas = api.fit(b"x;y\n1,5;3,0\n2,5;5,0\n3,5;7,0\n", target="y")["id"]
    for table in ({"x": "2.125"}, b"x\n2.125\n", b"x;z\n2,125;a\n"):
        assert api.predict(commas, table)["predictions"] == pytest.approx([4.25])
    points = api.fit(b"x,y\n1.5,3\n2.5,5\n3.5,7\n", target="y")["id"]
    refused(api.post(f"/v1/models/{points}/predict", content=b"x;z\n2,125;a\n"), 422, "ambiguous_number")
    grouped = api.fit(b"x;y\n1.000,5;2001\n2.000;4000\n3,5;7\n", target="y")["id"]
    assert api.predict(grouped, {"x": "2.125"})["predictions"] == pytest.approx([4250])


def test_a_number_far_from_the_training_data_is_noticed(api):
    model = api.fit(b"share,y\n10%,1\n50%,5.5\n90%,9\n", target="y")["id"]
    assert notices(api.predict(model, {"share": 50})) == {("far_from_training", "share")}
    assert notices(api.predict(model, {"share": 1.5})) == set()


def test_a_level_called_total_is_predicted(api):
    model = api.fit(
        b"x,k,y\n1,Partial,2.5\n2,Total,9\n3,Partial,4\n5,Total,12\n4,Partial,5.5\n7,Total,15\n", target="y"
    )
    partial, total = api.predict(model["id"], b"x,k\n3,Partial\n3,Total\n")["predictions"]
    assert total - partial == pytest.approx(model["weights"]["k=Total"])


def test_a_stored_column_taken_for_numbers_finds_its_levels_or_is_refused(api):
    levels = ["02", "1.1", "1.10", "NA", "x", "y", "z"]
    table = as_csv([{"k": levels[n % 7], "y": n % 7 + n / 100} for n in range(70)])
    model = api.finished(api.submit(api.upload(table, types="k:category"), target="y"))["model"]["id"]
    stored = api.predict(model, {"dataset_id": api.upload(b"k,n\n02,1\n")})
    assert (stored["predictions"], stored["notices"]) == (api.predict(model, {"k": "02"})["predictions"], [])
    for cell in (b"1.10", b"NA"):
        dataset = api.upload(b"k,n\n%b,1\n" % cell)
        refused(api.post(f"/v1/models/{model}/predict", json={"dataset_id": dataset}), 422, "type_conflict")
