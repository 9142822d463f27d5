"""Five-fold held-out loss on the public files: gdserve with defaults, against the better of scikit-learn's plain
and cross-validated fits.
"""

import sys
import tempfile
import warnings

import numpy as np
import pandas as pd
from sklearn import compose, impute, linear_model, metrics, model_selection, pipeline, preprocessing

from bench import report
from tests.harness import Process
from tests.tables import PUBLIC, PUBLIC_TARGETS

# What a careful reader of each file knows.
READING = {
    "two_clusters.csv": {"header": None, "names": ["c1", "c2", "c3"]},
    "auto.csv": {"na_values": "?"},
    "winequality-red.csv": {"sep": ";"},
    "adult.data": {"header": None, "names": [f"c{n}" for n in range(1, 16)], "skipinitialspace": True},
    "telco_churn.csv": {"na_values": " "},
    "air_quality_uci.csv": {"sep": ";", "decimal": ",", "parse_dates": ["Date"], "dayfirst": True},
    "seoul_bike_latin1.csv": {"encoding": "latin-1", "parse_dates": ["Date"], "dayfirst": True},
    "bike_hour.csv": {"parse_dates": ["dteday"]},
}
IDENTIFIERS = ["id", "Unnamed: 0", "rownames", "name", "PassengerId", "Name", "Ticket", "Cabin", "customerID"]


def peer_loss(family, penalized, train, test, target):
    def features(frame):
        dates = frame.select_dtypes("datetime")
        days = {name: (dates[name] - pd.Timestamp(0)).dt.days for name in dates}
        return frame.assign(**days).drop(columns=[target, *IDENTIFIERS], errors="ignore")

    numbers = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    levels = preprocessing.OneHotEncoder(
        handle_unknown="ignore", drop=None if penalized else "first", sparse_output=False
    )
    columns = compose.make_column_transformer(
        (numbers, compose.make_column_selector(dtype_include="number")), remainder=levels
    )
    thorough = {"tol": 1e-8, "max_iter": 5000}
    plain = {
        "linear": linear_model.LinearRegression(),
        "logistic": linear_model.LogisticRegression(alpha=0, **thorough),
        "poisson": linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky"),
    }
    cross_validated = {
        "linear": linear_model.RidgeCV(np.logspace(-4, 4, 17)),
        "logistic": linear_model.LogisticRegressionCV(scoring="neg_log_loss", solver="newton-cholesky"),
        "poisson": model_selection.GridSearchCV(
            plain["poisson"], {"alpha": np.logspace(-4, 2, 7)}, scoring="neg_mean_poisson_deviance"
        ),
    }
    estimator = (cross_validated if penalized else plain)[family]
    fitted, y = pipeline.make_pipeline(columns, estimator).fit(features(train), train[target]), test[target]
    if family == "logistic":
        return metrics.log_loss(y, fitted.predict_proba(features(test)), labels=fitted.classes_)
    measure = metrics.mean_squared_error if family == "linear" else metrics.mean_poisson_deviance
    return measure(y, fitted.predict(features(test))) / 2


def read(name):
    return pd.read_csv(PUBLIC / name, **READING.get(name, {})).dropna(how="all").dropna(axis=1, how="all")


def compare(api, name, options):
    frame, losses = read(name), []
    for kept, held in model_selection.KFold(5, shuffle=True, random_state=0).split(frame):
        train, test = frame.iloc[kept], frame.iloc[held]
        model = api.fit(train.to_csv(index=False).encode(), **options)
        ours = api.evaluate(model["id"], test.to_csv(index=False).encode())["loss"]
        peers = (peer_loss(model["family"], penalized, train, test, options["target"]) for penalized in (False, True))
        losses.append((ours, *peers))
    ours, *theirs = np.mean(losses, axis=0)
    # Where the features give the target away, all losses are rounding error.
    is_exact = model["family"] == "linear" and ours < 1e-20 * frame[options["target"]].var()
    holds = ours <= 1.02 * min(theirs) or is_exact
    figures = (f"{loss:.5g}" for loss in (ours, *theirs))
    report.line(f"`{name}`", model["family"], *figures, report.goal("within 2%", holds))
    return holds


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    report.heading("File", "Family", "gdserve", "scikit-learn, plain", "scikit-learn, cross-validated", "Goal")
    with tempfile.TemporaryDirectory() as folder, Process(folder) as server:
        results = [compare(server.api, name, options) for name, options in PUBLIC_TARGETS.items()]
    sys.exit(not all(results))
