"""Generated tables, and the public files where they are at hand."""

import csv
import io
import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv as arrow_csv

ROOT = Path(__file__).parents[1]
PUBLIC = ROOT.parent / "shared" / "data"
FAMILIES = [
    "linear",
    "logistic",
    "sigmoid",
    "hinge",
    "poisson",
    "gamma",
    "huber",
    "quantile",
    "negative_binomial",
    "tweedie",
]


def required(present, what):
    """CI has everything, so there a missing part is a failure."""
    if not present and not os.environ.get("CI"):
        pytest.skip(f"needs {what}")
    assert present, f"needs {what}"


def public(name):
    required(PUBLIC.exists(), "the public data sets")
    return PUBLIC / name


def references():
    return json.loads(public("references.json").read_text())


def draw_target(rng, family, scores):
    if family in ("logistic", "sigmoid", "hinge"):
        return (rng.logistic(size=len(scores)) < scores).astype(float)
    if family == "poisson":
        return rng.poisson(np.exp(1 + scores / 2)).astype(float)
    if family == "negative_binomial":
        return rng.poisson(rng.gamma(3, np.exp(1 + scores / 2) / 3)).astype(float)
    if family == "tweedie":
        return rng.gamma(rng.poisson(2 * np.exp(scores / 4)), 10 * np.exp(scores / 4))
    if family == "gamma":
        return rng.gamma(3, np.exp(4 + scores / 2))
    return 20 + 5 * scores + 2 * rng.standard_t(30 if family == "linear" else 3, len(scores))


def problem(family, rows=400, columns=4, seed=0, classes=2):
    """Correlated columns of unequal scales, and a target of the family's kind."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) + 0.7 * rng.normal(size=(rows, 1))
    scores = X @ rng.normal(size=(columns, classes))
    scores *= 1.3 / scores.std(axis=0)
    y = draw_target(rng, family, scores[:, 0]) if classes == 2 else (scores + rng.gumbel(size=scores.shape)).argmax(1)
    return X * 10 ** rng.uniform(-1, 2, columns) + rng.normal(0, 5, columns), y


def noisy_line(rows=100):
    rng = np.random.default_rng(3)
    x = rng.uniform(-2, 2, rows)
    return x[:, None], 4 * x - 3 + rng.normal(0, 0.5, rows)


def customers(family="logistic", rows=300, seed=0, classes=2):
    """Rows as people send them: numbers, a category with rare levels, a date, and empty cells."""
    rng = np.random.default_rng(seed)
    age, spend, day = (
        rng.uniform(18, 80, rows).round(),
        rng.lognormal(3, 0.5, rows).round(2),
        rng.integers(0, 900, rows),
    )
    plan = rng.choice(["basic", 'it\'s "plus"', "pro; --", "ünï=名"], rows).astype(object)
    effect = np.unique(plan, return_inverse=True)[1] * 0.4 - 0.6
    scores = (age - 50) / 25 - (spend - 22) / 20 + (day - 450) / 900 + effect
    y = draw_target(rng, family, scores).tolist()
    if classes > 2:
        y = np.array(["low", "mid", "top"])[np.digitize(scores + rng.logistic(size=rows), [-0.7, 0.7])].tolist()
    plan[np.arange(10, 22) % rows] = [f"rare{number // 2}" for number in range(12)]
    dates = (np.datetime64("2022-01-01") + day).astype(str).tolist()
    table = [
        {"age": a, "plan": p, "spend": s, "joined": d, "y": t}
        for a, p, s, d, t in zip(age.tolist(), plan, spend.tolist(), dates, y, strict=True)
    ]
    for number in range(30, rows, 7):
        table[number][["age", "plan", "joined"][number % 3]] = None
    return table


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def as_xy(X, y):
    return {"X": np.asarray(X).tolist(), "y": np.asarray(y).tolist()}


PUBLIC_TARGETS = {
    "two_clusters.csv": {"target": "c3"},
    "admissions.csv": {"target": "admit"},
    "poisson_sim.csv": {"target": "num_awards", "family": "poisson"},
    "hsbdemo.csv": {"target": "prog"},
    "advertising.csv": {"target": "Sales"},
    "default.csv": {"target": "default"},
    "auto.csv": {"target": "mpg"},
    "winequality-red.csv": {"target": "quality"},
    "adult.data": {"target": "c15"},
    "titanic_train.csv": {"target": "Survived"},
    "penguins.csv": {"target": "species"},
    "telco_churn.csv": {"target": "Churn"},
    "california_housing.csv": {"target": "median_house_value"},
    "breast_cancer_kaggle.csv": {"target": "diagnosis"},
    "air_quality_uci.csv": {"target": "C6H6(GT)"},
    "seoul_bike_latin1.csv": {"target": "Rented Bike Count", "family": "poisson"},
    "bike_hour.csv": {"target": "cnt"},
}


def columns_csv(columns):
    text = pa.BufferOutputStream()
    arrow_csv.write_csv(pa.table(columns), text)
    return bytes(text.getvalue())


def numbers_csv(rows, columns, seed=0):
    """Without a header, so that the last column is the target."""
    X, y = problem("logistic", rows, columns, seed)
    return columns_csv({f"c{number}": values for number, values in enumerate([*X.T.round(5), y])}).split(b"\n", 1)[1]


def slow_table(rows):
    """An optimizer with memory moves all 4,000 weights at each row."""
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=rows).round(3), rng.integers(0, 4000, rows)
    return columns_csv(
        {
            "x": x,
            "level": np.char.add("L", level.astype(str)),
            "y": (x + np.sin(level) + rng.normal(size=rows)).round(3),
        }
    )
