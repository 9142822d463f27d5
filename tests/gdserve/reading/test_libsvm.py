"""LIBSVM files, against scikit-learn's reader and writer."""

import gzip
import io

import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets, linear_model

import gdcore
from gdserve.errors import Invalid
from gdserve.reading import read_file
from gdserve.schemas.reading import ReadOptions
from tests.harness import ok, refused
from tests.tables import public


def written(X, y, **options):
    datasets.dump_svmlight_file(X, y, file := io.BytesIO(), **{"zero_based": False} | options)
    return file.getvalue()


def wide(rows=600, width=30_000):
    rng = np.random.default_rng(0)
    X = sparse.hstack([sparse.random_array((rows, part), density=3 / part, rng=rng) for part in (10, width - 10)])
    X = sparse.csr_array(X.tocsr(), dtype=float)
    return X, np.where(X[:, :5].sum(axis=1) + rng.logistic(0, 0.2, rows) > 0.75, 1, -1)


def test_heart_scale_trains_from_the_file_alone(server):
    path = public("heart_scale")
    (X, y), model = datasets.load_svmlight_file(path), server.api.fit(path)
    peer = linear_model.LogisticRegression(alpha=0, tol=1e-10, solver="newton-cholesky").fit(X, y)
    assert model["weights"] == pytest.approx({f"c{n}": weight for n, weight in enumerate(peer.coef_[0], 1)}, abs=1e-6)
    assert server.api.predict(model["id"], path)["predictions"] == peer.predict(X).tolist()
    row = dict.fromkeys(model["weights"], 0) | {"c2": 0.5}
    assert (
        server.api.predict(model["id"], b"2:0.5 99:1")["probabilities"]
        == server.api.predict(model["id"], row)["probabilities"]
    )


@pytest.mark.parametrize("zero_based", [False, True])
def test_a_wide_file_is_stored_joined_trained_and_scored_as_a_sparse_matrix(api, zero_based):
    X, y = wide()
    parts = [api.upload(written(X[rows], y[rows], zero_based=zero_based)) for rows in (slice(200), slice(200, None))]
    joined = ok(api.post("/v1/datasets", json={"dataset_ids": parts}), 201)
    width = X.indices.max() + 1
    assert [(column["name"], column["width"]) for column in joined["columns"]] == [
        ("label", None),
        (f"c{1 - zero_based}", width),
    ]
    job = api.finished(api.submit(joined["id"], l2=1, validation_dataset_id=parts[0]))
    model, fit = job["model"], gdcore.fit(X[:, :width], y, l2=1, standardize=False)
    assert list(model["weights"].values()) == pytest.approx(fit.weights, abs=1e-6)
    assert int(model["terms"][0]["name"][1:]) + zero_based <= 5
    reply = api.predict(model["id"], gzip.compress(written(X[:5], y[:5], zero_based=zero_based)))
    assert reply["probabilities"] == pytest.approx(fit.probabilities(X[:5, :width]), abs=1e-6)
    assert api.evaluate(model["id"], {"dataset_id": parts[0]})["loss"] == pytest.approx(
        model["held_out"]["metrics"]["loss"]
    )
    assert "LIBSVM" in refused(api.post(f"/v1/models/{model['id']}/predict", json={"c1": 1}), 422)["detail"]
    refused(api.get(f"/v1/models/{model['id']}/export/sql"), 422, "not_exportable")


def test_comments_queries_blank_lines_and_any_order_of_indices():
    text = b"\xef\xbb\xbf# made by hand\r\n-1\r\n+1 qid:3 4:1e-1\t2:-.5 # a remark\r\n\r\n2.5  1:7 \r\n"
    label, features = read_file(text, ReadOptions()).table.columns
    assert label.values.tolist() == [-1, 1, 2.5]
    assert features.values.toarray().tolist() == [[0] * 5, [0, 0, -0.5, 0, 0.1], [0, 7, 0, 0, 0]]


@pytest.mark.parametrize(
    ("line", "cause"), [("1 2:x", "'2:x'"), ("1,2 3:1", "'1,2'"), ("1 2:1 2:3", "twice"), ("1 2:1e999", "too large")]
)
def test_a_faulty_line_is_named(line, cause):
    with pytest.raises(Invalid, match=f"Row 2 .*{cause}"):
        read_file(f"0 1:1\n{line}\n".encode(), ReadOptions())


def test_times_of_day_are_no_pairs():
    assert read_file(b"1 12:30\n2 09:15\n3 14:05\n", ReadOptions()).reading.format == "csv"


def test_rare_columns_do_not_drown_the_useful_ones(api):
    X, y = wide(rows=2000)
    model, peer = api.fit(written(X[:1000], y[:1000])), linear_model.LogisticRegression().fit(X[:1000], y[:1000])
    predicted = api.predict(model["id"], written(X[1000:], y[1000:]))["predictions"]
    assert np.mean(predicted == y[1000:]) > peer.score(X[1000:], y[1000:]) - 0.02
