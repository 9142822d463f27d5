"""A frame gives the model that the same table gives when it is uploaded."""

import pickle
import subprocess
import sys
from datetime import datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf

import gdcore
from tests.tables import PUBLIC_TARGETS, as_csv, customers, problem, public

LIBRARIES = {
    "pandas": pd.DataFrame,
    "objects": lambda rows: pd.DataFrame(rows, dtype=object),
    "nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "arrow-backed": lambda rows: pa.Table.from_pylist(rows).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda rows: pl.DataFrame(rows, infer_schema_length=None),
    "arrow": lambda rows: pa.Table.from_batches(pa.Table.from_pylist(rows).to_batches(70)),
}
ROWS, LATER = customers(), customers(rows=120, seed=1)


@pytest.fixture(params=LIBRARIES)
def frame(request):
    return LIBRARIES[request.param]


def with_columns(rows, **cycles):
    """Each further column repeats its values in turn."""
    return [row | {name: cycle[at % len(cycle)] for name, cycle in cycles.items()} for at, row in enumerate(rows)]


def flat(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, item in items for key, leaf in flat(item, (*path, name)).items()}


def assert_same_model(fit, job):
    model = job["model"]
    assert fit.weight_names == list(model["weights"])
    assert repr(fit.classes) == repr(model["classes"])
    assert fit.weights == pytest.approx(np.array(list(model["weights"].values())), rel=1e-9)
    assert fit.bias == pytest.approx(model["bias"], rel=1e-9)
    assert flat(fit.columns) == pytest.approx(flat(model["columns"]))
    assert [notice.code for notice in fit.notices] == [notice["code"] for notice in job["notices"]]


@pytest.mark.parametrize(("family", "classes"), [("linear", 2), ("logistic", 2), ("logistic", 3)])
def test_a_frame_trains_and_predicts_as_its_upload(server, frame, family, classes):
    rows, later = customers(family, classes=classes), with_columns(LATER[:40], plan=["basic", "new", None, "rare0"])
    fit, job = gdcore.fit(frame(rows), "y"), server.api.train(as_csv(rows), target="y")
    assert_same_model(fit, job)
    expected = server.api.predict(job["model"]["id"], as_csv(later))["predictions"]
    assert fit.predict(frame(later)).tolist() == pytest.approx(expected)


MOMENTS = [datetime(2024, 3, 1, 9, 30) + timedelta(days=11 * step, seconds=step / 4) for step in range(7)]
CELLS = {
    "whole numbers": [1, 5, None, 2, 40],
    "nan": [1.5, float("nan"), None, 2.0, 7.25],
    "decimals": [Decimal("0.10"), None, Decimal("2.35")],
    "booleans": [True, False, False],
    "booleans with gaps": [True, None, False],
    "dates": [moment.date() for moment in MOMENTS] + [None],
    "times": [*MOMENTS, None],
    "zoned times": [moment.replace(tzinfo=ZoneInfo("Europe/Berlin")) for moment in MOMENTS] + [None],
    "times as text": ["2024-03-01 09:30", "2024-04-01T10:00:05.25", "NA", "2024-06-01", ""],
    "zones as text": ["2024-03-01T09:30:00Z", "2024-04-01T10:00:00+02:00", "2024-05-01 08:00:00", "2024-06-01"],
    "months as text": ["2023-11", "2024-02", "2024-03"],
    "numbers as text": ["1.5", " 2 ", "NA", "?", "", "-3e1", "n/a", "+4", ".5"],
    "markers among words": ["NA", "None", "mild", " mild ", ""],
    "only markers": ["NA", "-", "?"],
    "answers": ["Yes", "no", "yes", "Yes", "NO", "no", None],
    "true as text": ["TRUE", "false", "True"],
    "postcodes": ["01234", "90210", "10115"],
    "long ids": [2**60 + 1, 2**60 + 2, None, 2**60 + 3],
    "row names": [f"row {number}" for number in range(300)],
    "a constant": [7],
    "a constant word": ["same"],
    "nothing": [None],
}


@pytest.mark.parametrize("kind", CELLS)
def test_cells_are_typed_as_in_an_upload(server, kind):
    rows = with_columns(ROWS, x=CELLS[kind])
    job = server.api.train(as_csv(rows), target="y")
    for name in LIBRARIES.keys() - ({"pandas", "nullable"} if kind == "long ids" else set()):  # which round them
        assert_same_model(fit := gdcore.fit(table := LIBRARIES[name](rows), "y"), job)
        assert fit.evaluate(table)["loss"] == pytest.approx(job["model"]["metrics"]["loss"])


def test_coded_columns_and_pandas_own_gaps_count_by_their_values(server):
    sizes = ["small", "unused", "medium", "large"]
    rows = with_columns(
        ROWS, size=["small", "large", None, "medium"], grade=[3, 1, None], mixed=["a", 1, None, 2.5, "b"]
    )
    job = server.api.train(as_csv(rows), target="y")
    table = pd.DataFrame(rows).astype({"plan": "category", "grade": "category", "size": pd.CategoricalDtype(sizes)})
    table["mixed"] = table["mixed"].where(table["mixed"].notna(), pd.NA)
    table["joined"], table["age"] = pd.to_datetime(table["joined"]), table["age"].astype("Sparse")
    assert_same_model(gdcore.fit(table.set_index(table.index[::-1]), "y"), job)
    table = pl.read_csv(as_csv(rows)).cast({"plan": pl.Categorical, "size": pl.Enum(sizes), "grade": pl.UInt8})
    assert_same_model(gdcore.fit(table, "y"), job)
    assert_same_model(gdcore.fit(table.to_arrow(), "y"), job)
    assert_same_model(gdcore.fit(pa.table(table), "y"), job)


def test_bands_and_periods_count_as_they_are_written(server):
    table = pd.DataFrame(ROWS)
    table["band"], table["joined"] = pd.cut(table["age"], [0, 30, 50, 99]), pd.PeriodIndex(table["joined"], freq="M")
    assert_same_model(gdcore.fit(table, "y"), server.api.train(table.to_csv(index=False).encode(), target="y"))


def test_dates_named_in_categorical_are_levels(server, frame):
    rows = with_columns(ROWS, day=[moment.date() for moment in MOMENTS])
    job = server.api.train(as_csv(rows), target="y", types="day:category")
    assert_same_model(fit := gdcore.fit(frame(rows), "y", categorical=["day"]), job)
    assert fit.evaluate(frame(rows))["loss"] == pytest.approx(job["model"]["metrics"]["loss"])


def test_a_target_taken_from_the_frame_is_no_feature():
    for table in (pd.DataFrame(ROWS), pl.DataFrame(ROWS)):
        assert gdcore.fit(table, table[["y"]]).term_names == ["age", "plan", "spend", "joined"]


def test_names_are_trimmed_and_columns_that_number_the_rows_left_out(server, frame):
    rows = [{"": at, "customer_id": 900 - at, " visits ": at % 7} | row for at, row in enumerate(ROWS)]
    fit = gdcore.fit(frame(rows), "y")
    assert_same_model(fit, server.api.train(as_csv(rows), target="y"))
    assert len(fit.predict(frame(rows))) == 300


@pytest.mark.parametrize(
    "targets",
    [
        ["no", "yes", None, "yes"],
        ["no", "yes", "", "yes"],
        [True, None, False],
        [1, 0, None],
        [1.5, None, 4.0, 2.25],
        [Decimal("0.5"), Decimal("2.5"), Decimal("4.1")],
    ],
    ids=str,
)
def test_the_target_is_a_name_a_series_or_a_list_and_may_have_gaps(server, frame, targets):
    rows = with_columns(ROWS[:200], y=targets)
    job, table = server.api.train(as_csv(rows), target="y"), frame(rows)
    features = frame([{name: cell for name, cell in row.items() if name != "y"} for row in rows])
    assert_same_model(gdcore.fit(table, target="Y"), job)
    assert_same_model(gdcore.fit(table, table["y"], exclude=["y"] * isinstance(table, pa.Table)), job)
    assert_same_model(gdcore.fit(features, table["y"]), job)
    assert_same_model(gdcore.fit(features, [row["y"] for row in rows]), job)


@pytest.mark.parametrize(
    "options",
    [
        {"features": ["spend", "Plan"]},
        {"exclude": ["joined", "weight"]},
        {"categorical": ["visits"]},
        {"missing": "drop"},
        {"weight_column": "weight"},
        {"validation_fraction": 0.2, "method": "stochastic", "patience": 2},
    ],
    ids=lambda options: next(iter(options)),
)
def test_options_mean_what_they_do_for_an_upload(server, options):
    rows = with_columns(ROWS, visits=[10, 2, None, 30], weight=[1, 0, 2.5])
    job = server.api.train(as_csv(rows), target="y", **options)
    for make in LIBRARIES.values():
        assert_same_model(gdcore.fit(make(rows), "y", **options), job)


def test_levels_that_are_numbers_start_at_the_smallest_however_they_were_typed(server):
    rows = with_columns(ROWS, visits=[10, 2, 30])
    typed = server.api.train(as_csv(rows), target="y", types="visits:category")
    assert list(typed["model"]["weights"])[-2:] == ["visits=10", "visits=30"]
    assert typed["model"]["columns"][-1]["baseline"] == "2"
    for cells in (rows, with_columns(ROWS, visits=["10", "2", "30"])):
        for categorical in (["visits"], [5], np.array([5]), "visits"):
            assert_same_model(gdcore.fit(pd.DataFrame(cells), "y", categorical=categorical), typed)


def test_validation_rows_are_judged_as_a_validation_dataset(server, frame):
    options = {"target": "y", "method": "stochastic", "patience": 2}
    held = server.api.upload(as_csv(LATER))
    job = server.api.finished(server.api.submit(server.api.upload(as_csv(ROWS)), validation_dataset_id=held, **options))
    for validation in ((frame(LATER), "y"), (frame(LATER), [row["y"] for row in LATER]), frame(LATER)):
        fit = gdcore.fit(frame(ROWS), validation=validation, **options)
        assert_same_model(fit, job)
        assert fit.metrics == pytest.approx(job["model"]["metrics"])


def test_a_warm_start_goes_on_as_the_services(server, frame):
    rows = with_columns(ROWS, weight=[1, 2, 0.5])
    later = with_columns(LATER, plan=["basic", "new", None, "rare0"], weight=[3, 1])
    parent = server.api.fit(as_csv(rows), target="y", weight_column="weight")
    job = server.api.train(as_csv(later), warm_start=parent["id"])
    first = gdcore.fit(frame(rows), "y", weight_column="weight")
    assert_same_model(gdcore.fit(frame(later), warm_start=first), job)


@pytest.mark.parametrize("read", [pd.read_csv, lambda path: pl.read_csv(path, infer_schema_length=None)])
@pytest.mark.parametrize("name", ["titanic_train.csv", "auto.csv", "telco_churn.csv", "california_housing.csv"])
def test_public_files_give_the_same_model_through_a_frame(server, name, read):
    options = PUBLIC_TARGETS[name]
    assert_same_model(gdcore.fit(read(public(name)), **options), server.api.train(public(name), **options))


@pytest.mark.parametrize(
    "cells",
    [["31/01/2024", "01/02/2024"], ["31 Jan 2024", "2 Feb 2024"], ["$1,200", "$5"], ["12%", "7.5%"], ["1,5", "2"]],
    ids=str,
)
def test_text_that_only_an_upload_reads_as_numbers_or_dates_gets_a_notice(cells):
    table = pd.DataFrame(with_columns(ROWS, x=cells))
    assert ("unparsed_text", "x") in [(one.code, one.column) for one in gdcore.fit(table, "y").notices]
    assert "unparsed_text" not in [one.code for one in gdcore.fit(table, "y", categorical=["x"]).notices]


def test_prediction_finds_columns_by_name_and_ignores_others(frame):
    fit = gdcore.fit(pd.DataFrame(ROWS), "y")
    shuffled = [{"tags": [1, 2]} | {name.upper(): row[name] for name in reversed(row)} for row in LATER]
    assert fit.scores(frame(shuffled)).tolist() == fit.scores(pd.DataFrame(LATER)).tolist()


def test_a_row_alone_predicts_as_in_a_batch(frame):
    cycles = {
        "code": ["7", "x", "1.0", None, "1", "007"],
        "flag": [True, None, False, False, True],
        "answer": ["Y", "N", "y", "Y", None, "N", "N"],
        "day": ["2024-01-01", "never"],
        "number": [2, None, 10],
    }
    rows = with_columns(ROWS, **cycles)
    fit = gdcore.fit(frame(rows), "y", categorical=["number"])
    assert [fit.scores(frame([row]))[0] for row in rows[28:48]] == fit.scores(frame(rows))[28:48].tolist()


def test_the_summary_is_named():
    table = pd.DataFrame(with_columns(customers("linear"), size=["s", "m", "l"]))
    fit, peer = gdcore.fit(table, "y", features=["size", "spend"]), smf.ols("y ~ size + spend", table).fit()
    errors = dict(zip(fit.summary_names, fit.summary().standard_errors[0], strict=True))
    assert [errors[name] for name in ("(bias)", "size=m", "size=s", "spend")] == pytest.approx(peer.bse.tolist())


TABLE = pd.DataFrame(ROWS)


@pytest.mark.parametrize(
    ("table", "y", "options", "words"),
    [
        (TABLE, None, {}, "Set target"),
        (TABLE, "spent", {}, "no column 'spent'. Did you mean 'spend'"),
        (TABLE, "y", {"target": "age"}, "y or target"),
        (TABLE, [0, 1], {}, "300 rows"),
        (TABLE[:0], "y", {}, "no rows"),
        (TABLE[["y"]], "y", {}, "No column is left"),
        (TABLE[["age", "age", "y"]], "y", {}, "2 columns called 'age'"),
        (pl.DataFrame(ROWS).lazy(), "y", {}, "collect"),
        (TABLE["age"], TABLE["y"], {}, "shape"),
        (pl.Series(TABLE["age"]), TABLE["y"], {}, "shape"),
        (TABLE.assign(x=[[1, 2]] * 300), "y", {}, "'x' holds lists"),
        (TABLE.assign(x=[b"\xff", b"a"] * 150), "y", {}, "'x' is of the type binary"),
        (TABLE.assign(x=[1, np.inf] * 150), "y", {}, "Row 2 of column 'x' .*inf"),
        (TABLE.assign(y=None), "y", {}, "empty in every row"),
        (TABLE, "y", {"features": ["agee"]}, "Did you mean 'age'"),
        (TABLE, "y", {"categorical": [9]}, "positions below 5"),
        (TABLE, "y", {"missing": "error"}, "Row 31 has no value of 'age'"),
        (TABLE, "y", {"weight_column": "plan"}, "does not hold numbers"),
        (TABLE, "y", {"weight_column": "spend", "row_weights": np.ones(300)}, "not both"),
        (TABLE, "y", {"row_weights": ["heavy"] * 300}, "row_weights"),
        (TABLE, "y", {"row_weights": pd.array([1, pd.NA] * 150)}, "empty in row 2"),
        (TABLE, "y", {"validation": (TABLE[["age", "y"]], "y")}, "validation.*lacks 'plan'"),
        ([[1, 2], [3]], [0, 1], {}, "differ in length"),
        (np.ones((3, 2)), [0, 1, 1], {"exclude": ["c1"]}, "exclude is for a frame"),
    ],
)
def test_bad_input_is_refused_with_its_cause(table, y, options, words):
    with pytest.raises(gdcore.TrainingError, match=words):
        gdcore.fit(table, y, **options)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (TABLE.drop(columns="age"), "lacks 'age'"),
        (TABLE.assign(age=["41", "old"] * 150), "Row 2 of column 'age' holds 'old'"),
        (TABLE.assign(age=[41, np.inf] * 150), "Row 2 of column 'age' .*inf"),
        (TABLE.assign(joined="31/01/2024"), "not an ISO date"),
        (np.ones((2, 3)), r"\(rows, 4\)"),
    ],
)
def test_rows_that_do_not_fit_the_model_are_refused(table, words):
    with pytest.raises(gdcore.TrainingError, match=words):
        gdcore.fit(TABLE, "y").predict(table)


def test_a_warm_start_keeps_its_columns():
    with pytest.raises(gdcore.TrainingError, match="Leave weight_column out"):
        gdcore.fit(TABLE, warm_start=gdcore.fit(TABLE, "y"), missing="drop", weight_column="spend")


def test_the_core_imports_no_library_of_frames():
    code = "import sys, gdcore; print({'pandas', 'polars', 'pyarrow', 'sklearn'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("options", [{}, {"method": "stochastic", "optimizer": "adam", "epochs": 3}], ids=str)
def test_a_pickle_holds_no_rows(options):
    def size(X, y):
        return len(pickle.dumps(gdcore.fit(X, y, **options)))

    assert size(*problem("linear", rows=20_000)) < size(*problem("linear", rows=2000)) + 1000
    few, many = (pd.DataFrame(ROWS * copies).assign(id=range(300 * copies)) for copies in (7, 60))
    assert size(many, "y") < size(few, "y") + 1000


@pytest.mark.parametrize("options", [{}, {"method": "stochastic", "optimizer": "adam", "epochs": 3}], ids=str)
def test_an_unpickled_fit_works_as_before(options):
    table, later = (pd.DataFrame(customers("linear", seed=seed)) for seed in (0, 1))
    fit, copy = gdcore.fit(table, "y", **options), pickle.loads(pickle.dumps(gdcore.fit(table, "y", **options)))
    for use in (
        lambda fit: fit.predict(later),
        lambda fit: fit.explain(later),
        lambda fit: vars(fit.summary()),
        lambda fit: fit.snapshots(),
        lambda fit: gdcore.fit(later, warm_start=fit).weights,
    ):
        np.testing.assert_equal(use(copy), use(fit))


@pytest.mark.parametrize("options", [{"missing": "error"}, {"family": "linear", "learning_rate": 1e3}], ids=str)
def test_errors_pickle(options):
    with pytest.raises(gdcore.TrainingError) as raised:
        gdcore.fit(TABLE, "y", **options)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy), vars(copy)) == (raised.type, str(raised.value), vars(raised.value))
