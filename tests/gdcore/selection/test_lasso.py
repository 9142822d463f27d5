"""`l1=auto`, against scikit-learn."""

import numpy as np
import pytest
from sklearn import linear_model, pipeline, preprocessing

import gdcore
from tests.tables import draw_target


def draw(family, rows=5300, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 80)) * rng.uniform(0.1, 10, 80)
    return X, draw_target(rng, family, (X[:, :4] / X[:, :4].std(axis=0)).sum(axis=1))


def test_the_path_keeps_its_best_trial():
    X, y = draw("linear")
    fit, scaled = gdcore.fit(X[:300], y[:300], l1="auto"), preprocessing.scale(X[:300])
    strengths, losses = np.transpose([(trial.options["l1"], trial.mean("loss")) for trial in fit.trials])
    assert strengths[0] == pytest.approx(abs(scaled.T @ y[:300]).max() / 300, rel=1e-3)
    assert (np.diff(strengths) < 0).all()
    assert fit.options.l1 == strengths[losses.argmin()]
    same = linear_model.Lasso(fit.options.l1, tol=1e-12).fit(scaled, y[:300])
    assert fit.weights * X[:300].std(axis=0) == pytest.approx(same.coef_, abs=1e-6)


def test_the_path_predicts_as_well_as_lasso_cv():
    def ratio(seed):
        X, y = draw("linear", seed=seed)
        peer = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LassoCV()).fit(X[:300], y[:300])
        loss = gdcore.fit(X[:300], y[:300], l1="auto").evaluate(X[300:], y[300:])["loss"]
        return loss / (((peer.predict(X[300:]) - y[300:]) ** 2).mean() / 2)

    assert np.mean(list(map(ratio, range(8)))) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("family", ["logistic", "poisson", "negative_binomial", "huber"])
def test_the_path_leaves_out_most_useless_columns(family):
    fit = gdcore.fit(*draw(family, 600), family=family, l1="auto")
    assert fit.weights[:4].all()
    assert np.count_nonzero(fit.weights[4:]) < 30


def test_a_search_beside_the_path_is_refused():
    with pytest.raises(gdcore.TrainingError, match="search of its own"):
        gdcore.fit(*draw("linear", 100), l1="auto", search={"l2": [0, 1]})
