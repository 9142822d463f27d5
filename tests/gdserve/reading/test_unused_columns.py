"""A column's fault stops only a job that uses the column."""

import uuid

import numpy as np
import pyarrow as pa
import pytest

from tests.gdserve.reading.support import parquet
from tests.harness import ok, refused
from tests.tables import columns_csv

X = np.random.default_rng(0).normal(size=40).round(3)
TABLE = {"x": X, "y": 2 * X + 1 + np.tile([0.01, -0.01], 20)}
DIRTY = columns_csv(TABLE | {"deposit": np.array([*map(str, range(100, 139)), "ask"])})


def test_a_stray_word_is_raised_when_a_job_asks_for_its_column(api):
    parts = [api.upload(columns_csv(TABLE | {"deposit": np.arange(40) * 3})), api.upload(DIRTY)]
    joined = ok(api.post("/v1/datasets", json={"dataset_ids": parts}), 201)["id"]
    for options in ({"exclude": ["deposit"]}, {"features": ["x"]}, {"formula": "y ~ x"}):
        assert api.finished(api.submit(joined, target="y", **options))["model"]["weights"] == pytest.approx(
            {"x": 2}, abs=0.01
        )
    for options in ({}, {"formula": "auto"}, {"features": ["x"], "weight_column": "deposit"}, {"target": "deposit"}):
        problem = refused(
            api.post("/v1/jobs", json={"dataset_id": joined, "target": "y"} | options), 422, "not_a_number"
        )
        assert (problem["row"], problem["column"]) == (80, "deposit")
    model = api.finished(api.submit(parts[0], target="y"))["model"]["id"]
    refused(api.post(f"/v1/models/{model}/predict", json={"dataset_id": parts[1]}), 422, "not_a_number")


def test_ids_bytes_and_lists_are_left_out_unless_named(api):
    ids = pa.array([uuid.UUID(int=row).bytes for row in range(40)], pa.uuid())
    body = parquet(TABLE | {"key": ids, "photo": [b"\xff\xd8"] * 40, "tags": [["a"]] * 40})
    job = api.finished(api.submit(dataset := api.upload(body), target="y"))
    told = {notice["code"]: notice["columns"] for notice in job["notices"]}
    assert (list(job["model"]["weights"]), told["identifier"], told["unusable_column"]) == (
        ["x"],
        ["key"],
        ["photo", "tags"],
    )
    refused(
        api.post("/v1/jobs", json={"dataset_id": dataset, "target": "y", "features": ["tags"]}), 422, "nested_value"
    )


def test_notices_of_one_kind_come_as_one(api):
    constants = {f"k{number}": np.ones(40) for number in range(300)}
    (notice,) = (
        one for one in api.fit(columns_csv(TABLE | constants), target="y")["notices"] if one["columns"][:1] == ["k0"]
    )
    assert (notice["columns"], len(notice["message"]) < 300) == (list(constants), True)


def test_digits_in_an_unknown_spelling_are_no_identifier(api):
    heights = np.array([f"{5 + row // 20}'{row % 20}" for row in range(40)])
    told = {
        one["code"]: one["message"] for one in api.fit(columns_csv(TABLE | {"height": heights}), target="y")["notices"]
    }
    assert ("identifier" in told, "5'0" in told["unknown_spelling"]) == (False, True)


def test_float32_levels_have_their_short_names(api):
    doses = np.tile(np.float32([0.1, 0.2]), 20)
    model = api.fit(parquet({"dose": doses, "y": 10.0 * (doses > 0.15) + X / 100}), target="y", categorical="dose")
    assert list(model["weights"]) == ["dose=0.2"]
    assert api.predict(model["id"], b"dose\n0.2\n")["predictions"] == pytest.approx([10], abs=0.1)
