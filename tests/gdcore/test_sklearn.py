"""The estimators, where scikit-learn's users put them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import gdcore
from gdcore.sklearn import Classifier, Regressor
from tests.tables import customers, problem

EXACT = {"solver": "newton-cholesky", "tol": 1e-12}
WEIGHTS = np.arange(400) % 4 / 2


@parametrize_with_checks([Classifier(), Regressor()])
def test_the_estimators_pass_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(
    ("ours", "peer", "classes"),
    [
        (Regressor(), linear_model.LinearRegression(), 2),
        (Regressor(family="poisson"), linear_model.PoissonRegressor(alpha=0, **EXACT), 2),
        (Classifier(), linear_model.LogisticRegression(alpha=0, **EXACT), 2),
        (Classifier(), linear_model.LogisticRegression(alpha=0, **EXACT), 3),
    ],
    ids=["linear", "poisson", "two classes", "three classes"],
)
def test_coefficients_equal_those_of_scikit_learns_unpenalised_fits(ours, peer, classes, weights, form):
    X, y = problem(ours.family, classes=classes)
    ours, peer = clone(ours).fit(form(X), y, sample_weight=weights), clone(peer).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(ours.coef_, peer.coef_, rtol=1e-6, strict=True)
    np.testing.assert_allclose(ours.intercept_, peer.intercept_, rtol=1e-6, strict=True)
    np.testing.assert_allclose(ours.predict(form(X)), peer.predict(X), rtol=1e-6)
    if isinstance(ours, Classifier):
        np.testing.assert_allclose(ours.decision_function(form(X)), peer.decision_function(X), atol=1e-6)
        np.testing.assert_allclose(ours.predict_proba(form(X)), peer.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("jobs", [None, 2])
def test_a_grid_search_over_a_pipeline_scores_as_one_over_ridge(jobs):
    X, y = problem("linear", rows=60, columns=20)
    strengths = np.array([1e-4, 0.1, 100])
    ours = GridSearchCV(make_pipeline(StandardScaler(), Regressor()), {"regressor__l2": strengths}, cv=3, n_jobs=jobs)
    peer = GridSearchCV(make_pipeline(StandardScaler(), linear_model.Ridge()), {"ridge__alpha": 40 * strengths}, cv=3)
    found, expected = (search.fit(X, y).cv_results_["mean_test_score"] for search in (ours, peer))
    assert found == pytest.approx(expected)


def test_a_pipeline_may_hand_over_a_sparse_matrix():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 12, (400, 2))
    y = rng.logistic(size=400) < np.sin(X).sum(axis=1)
    ours = make_pipeline(OneHotEncoder(), Classifier(l2=1 / 400, standardize=False)).fit(X, y)
    peer = make_pipeline(OneHotEncoder(), linear_model.LogisticRegression(**EXACT)).fit(X, y)
    assert ours.predict_proba(X) == pytest.approx(peer.predict_proba(X))


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_with_text_and_empty_cells_are_cross_validated(library):
    rows = customers(classes=3)
    X = library.DataFrame([{name: row[name] for name in ("age", "plan", "spend", "joined")} for row in rows])
    y, halves = library.Series([row["y"] for row in rows]), (np.arange(150), np.arange(150, 300))
    expected = [
        gdcore.fit([X[:150], X[150:]][kept], [y[:150], y[150:]][kept]).evaluate(X[held], y[held])["loss"]
        for kept, held in ((0, slice(150, None)), (1, slice(150)))
    ]
    found = cross_val_score(Classifier(), X, y, cv=[halves, halves[::-1]], scoring="neg_log_loss")
    assert -found == pytest.approx(expected)
    model = Classifier(exclude=["joined"], categorical=["plan"]).fit(X, y)
    assert model.feature_names_in_.tolist() == ["age", "plan", "spend", "joined"]
    assert model.classes_.tolist() == ["low", "mid", "top"]
    assert model.weight_names_[[0, -1]].tolist() == ["age", "spend"]
    assert model.coef_.shape == (3, len(model.weight_names_))


def test_a_clone_has_the_options_and_no_fit():
    options = {"method": "stochastic", "epochs": 2, "init": {"weights": {"c1": 0.5}}, "categorical": [4]}
    X, y = problem("linear")
    X = np.c_[X, np.arange(400) % 3]
    model = Regressor(**options).fit(X, y)
    assert model.coef_.tolist() == gdcore.fit(X, y, **options).weights.tolist()
    assert not hasattr(copy := clone(model), "coef_")
    assert {name: value for name, value in copy.get_params().items() if value} == options | {"family": "linear"}


def test_categorical_may_be_an_array():
    X = np.c_[np.arange(12) % 2, np.arange(12) % 3]
    model = Regressor(categorical=np.array([0, 1])).fit(X, X[:, 0] + X[:, 1] ** 2)
    assert model.coef_ == pytest.approx([1, 1, 4])


def test_a_family_of_the_other_kind_and_an_unknown_option_are_refused():
    X, y = problem("logistic")
    with pytest.raises(gdcore.TrainingError, match="logistic, sigmoid, hinge"):
        Classifier(family="linear").fit(X, y)
    with pytest.raises(TypeError, match="alpha"):
        Regressor(alpha=1)
    assert not hasattr(Classifier(family="hinge"), "predict_proba")
