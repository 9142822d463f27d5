"""Formulas through a real server."""

import json
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from tests.gdcore.selection.test_additive import mixed
from tests.harness import eventually, ok, refused
from tests.tables import PUBLIC, customers, public

REFERENCES = json.loads(path.read_text())["fits"] if (path := PUBLIC / "formula_references.json").exists() else {"": {}}
TABLE = mixed().to_csv(index=False).encode()


@pytest.mark.parametrize("name", REFERENCES)
def test_a_formula_gives_rs_weights_and_standard_errors(server, name):
    reference = REFERENCES[name]
    fields = {
        key: json.dumps(value) if key == "baselines" else value for key, value in reference.get("request", {}).items()
    }
    summary = server.api.summary(server.api.fit(public(reference.get("file", "")), **fields)["id"])
    found = summary["weights"] | ({"bias": summary["bias"]} if "bias" in reference["coefficients"] else {})
    assert found.keys() == reference["coefficients"].keys()
    for weight, error in reference["standard_errors"].items():
        assert found[weight]["estimate"] == pytest.approx(reference["coefficients"][weight], abs=1e-4 * error)
        assert found[weight]["standard_error"] == pytest.approx(error, rel=1e-3)
    assert summary["deviance"] == pytest.approx(reference["deviance"], rel=1e-6)
    assert summary["theta"] == (pytest.approx(reference["theta"], rel=1e-5) if "theta" in reference else None)


@pytest.fixture(scope="module")
def job(api):
    return api.train(TABLE, target="y", formula="auto", categorical="store")


def test_the_hyperparameters_of_auto_give_its_model_again(api, job):
    model = job["model"]
    assert "text(note)" in model["hyperparameters"]["formula"]
    assert "note" not in {notice["column"] for notice in job["notices"]}
    again = api.fit(TABLE, formula=model["hyperparameters"]["formula"])
    assert again["weights"] == pytest.approx(model["weights"], abs=1e-6)
    assert api.finished(api.submit(job["dataset_id"], **job["hyperparameters"]))["status"] == "succeeded"


def test_a_chosen_model_has_epochs_explanations_warm_starts_and_a_summary(api, job):
    model = job["model"]
    assert api.epochs(job["id"], weights=True)[-1]["weights"] == pytest.approx(model["weights"])
    reply = api.predict(model["id"], TABLE, explain=True)
    parts = pd.DataFrame(reply["contributions"])
    assert parts.sum(axis=1).to_numpy() + reply["base_value"] == pytest.approx(reply["predictions"])
    assert {term["name"]: term["importance"] for term in model["terms"]} == pytest.approx(
        dict(parts.abs().mean()), rel=1e-6
    )
    further = mixed(200, seed=1).assign(store=np.arange(200) % 65).to_csv(index=False).encode()
    updated = api.fit(further, warm_start=model["id"])
    assert updated["weights"].keys() - model["weights"].keys() == {f"store={store}" for store in range(60, 65)}
    assert api.evaluate(updated["id"], further)["loss"] < updated["held_out"]["metrics"]["loss"]
    assert "penalised" in api.summary(model["id"])["reason"]
    assert api.get(f"/v1/jobs/{job['id']}/plots/fit.svg").status_code == 200


def texts_of(reply):
    return "\n".join(ElementTree.fromstring(reply.content).itertext())


def test_the_plot_of_terms_shows_them_by_importance(api, job):
    path, names = f"/v1/models/{job['model']['id']}/plots/terms", [term["name"] for term in job["model"]["terms"]][:12]
    lines = texts_of(api.get(f"{path}.svg")).splitlines()
    assert [line for line in dict.fromkeys(lines) if line in names and "(" in line] == [
        name for name in names if "(" in name
    ]
    assert "w7" in lines
    assert api.get(f"{path}.png").content.startswith(b"\x89PNG")


@pytest.mark.parametrize("classes", [2, 3])
def test_every_kind_of_term_is_drawn(server, classes):
    formula = (
        "y ~ s(age, spend) + s(joined, plan) + plan:cut(age, 40) + s(plan, month(joined)) + age:spend:plan + age:spend"
    )
    model = server.api.fit(customers(classes=classes), formula=formula)
    shown = texts_of(server.api.get(f"/v1/models/{model['id']}/plots/terms.svg"))
    assert all(term["name"] in shown for term in model["terms"])
    assert 'it\'s "plus"' in shown


def test_intervals_come_as_json_and_as_csv_however_many_rows(server):
    model = server.api.fit(customers("gamma"), formula="log(y) ~ age")["id"]
    for count in (2, 70_000):
        rows, path = b"age\n" + b"20\n70\n" * (count // 2), f"/v1/models/{model}/predict?interval=0.9"
        reply = ok(server.api.post(path, content=rows))
        low, high = np.transpose(reply["intervals"])
        assert ((low < reply["predictions"]) & (reply["predictions"] < high)).all()
        header, first = server.api.post(path, content=rows, headers={"accept": "text/csv"}).text.splitlines()[:2]
        assert header.replace('"', "") == "prediction,low,high"
        assert list(map(float, first.split(",")))[1:] == pytest.approx([low[0], high[0]])
    refused(server.api.post(f"/v1/models/{model}/predict?interval=90", json={"age": 1}), 422, "invalid_option")


def test_faults_of_a_formula_are_refused_at_submission_and_in_prediction(server):
    rows = customers("linear")
    assert (
        "character 16"
        in refused(server.api.send_train(rows, formula="y ~ age + (plan"), 422, "invalid_formula")["detail"]
    )
    assert refused(server.api.send_train(rows, formula="y ~ log(age - 19)"), 422, "out_of_range")["row"] == next(
        number for number, row in enumerate(rows, start=1) if row["age"] and row["age"] <= 19
    )
    model = server.api.fit(rows, formula="y ~ log(age) + year(joined)")["id"]
    problem = refused(server.api.post(f"/v1/models/{model}/predict", json=[rows[0], rows[0] | {"age": 0}]), 422)
    assert (problem["code"], problem["row"], problem["column"]) == ("out_of_range", 2, "age")
    notices = server.api.predict(model, rows[0] | {"joined": "2031-01-01"})["notices"]
    assert [(notice["code"], notice["column"]) for notice in notices] == [("unseen_level", "year(joined)")]


def test_l1_auto_lists_its_path_in_trials(api):
    job = api.train(customers("linear"), target="y", l1="auto")
    (best,) = (trial for trial in job["trials"] if trial["best"])
    assert {trial["status"] for trial in job["trials"]} == {"succeeded"}
    assert best["validation_loss"] == min(trial["validation_loss"] for trial in job["trials"])
    assert best["options"] == {"l1": job["hyperparameters"]["l1"]}
    assert job["progress"]["fits_done"] == job["progress"]["fits"]


def test_a_job_that_chose_its_terms_goes_on_after_a_kill_to_the_same_bits(launch, server):
    def has_chosen():
        with closing(sqlite3.connect(own.data / "records.sqlite", timeout=30)) as records:
            return records.execute("SELECT 1 FROM runs WHERE checkpoint IS NOT NULL").fetchall()

    own, options = launch().start(), {"target": "y", "formula": "auto", "folds": 10}
    job = own.api.submit(own.api.upload(TABLE), **options)
    eventually(has_chosen)
    own.kill()
    expected, resumed = server.api.train(TABLE, **options), own.start().api.finished(job)
    for part in ("weights", "held_out", "terms", "notices"):
        assert resumed["model"][part] == expected["model"][part]
