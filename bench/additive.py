"""`formula=auto` beside boosting and the explainable boosting machine, and `text` beside scikit-learn.

`ebm` is `accuracy` with that peer too. It takes a quarter of an hour, so it runs only where it is named.
"""

import math
import multiprocessing
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, metrics, pipeline
from sklearn.feature_extraction.text import TfidfVectorizer

import gdcore
from bench import report
from bench.quality import IDENTIFIERS, read
from tests.harness import Process
from tests.tables import PUBLIC, PUBLIC_TARGETS

FILES = PUBLIC_TARGETS | {
    "bike_hour.csv": {"target": "cnt", "family": "poisson"},
    "seoul_bike_latin1.csv": {"target": "Rented Bike Count"},
    "ames_housing.csv": {"target": "SalePrice"},
}
EXACT = "air_quality_uci.csv"  # whose target is a curve of one column, which would flatter the mean
TOO_SLOW = "breast_cancer_kaggle.csv", "ames_housing.csv", EXACT  # for EBM: many minutes each


def split(frame):
    order = np.random.RandomState(report.SEED).permutation(len(frame))
    return frame.iloc[order[len(frame) // 5 :]], frame.iloc[order[: len(frame) // 5]]


def table(name):
    """Ids, names, dates and the parts of a target are left out for all alike."""
    frame = read(name).drop(columns=[*IDENTIFIERS, "Order", "PID", "instant", "casual", "registered"], errors="ignore")
    frame = frame.select_dtypes(exclude="datetime")
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))


def boosting(family):
    if family == "logistic":
        return ensemble.HistGradientBoostingClassifier(random_state=0)
    return ensemble.HistGradientBoostingRegressor("poisson" if family == "poisson" else "squared_error", random_state=0)


def explainable(family):
    from interpret import glassbox

    if family == "logistic":
        return glassbox.ExplainableBoostingClassifier()
    return glassbox.ExplainableBoostingRegressor(objective="poisson_deviance" if family == "poisson" else "rmse")


def peer(estimator, family, train, test, target):
    """Its held-out loss, and its seconds."""
    seconds, fitted = report.median(lambda: estimator.fit(train.drop(columns=target), train[target]), 1)
    X, y = test.drop(columns=target), test[target]
    if family == "logistic":
        return metrics.log_loss(y, fitted.predict_proba(X), labels=fitted.classes_), seconds
    measure = metrics.mean_squared_error if family == "linear" else metrics.mean_poisson_deviance
    return measure(y, fitted.predict(X)) / 2, seconds


def geometric_mean(ratios):
    return math.exp(np.mean(np.log(ratios)))


def accuracy(with_ebm=False):
    report.heading("File", "Linear", "Boosting", "EBM", "`formula=auto`", "EBM's time", "Its time", "As a job", "Goal")
    to_boosting, to_ebm, speeds = [], [], []
    with tempfile.TemporaryDirectory() as folder, Process(folder) as server:
        for name, options in FILES.items():
            (train, test), target = split(table(name)), options["target"]
            seconds, fit = report.best(lambda: gdcore.fit(train, formula="auto", **options), 0, 2)  # noqa: B023
            csv = train.to_csv(index=False).encode()
            as_job, _ = report.best(lambda: server.api.fit(csv, formula="auto", **options), 0, 2)  # noqa: B023
            ours, linear = (one.evaluate(test)["loss"] for one in (fit, gdcore.fit(train, **options)))
            family, shown = fit.options.family, ["–", "–"]
            boosted, _ = peer(boosting(family), family, train, test, target)
            to_boosting += [ours / boosted] * (name != EXACT)
            if with_ebm and name not in TOO_SLOW:
                theirs, their_seconds = peer(explainable(family), family, train, test, target)
                to_ebm.append(ours / theirs)
                speeds.append((their_seconds / seconds, their_seconds / as_job))
                shown = [f"{theirs:.4g}", report.duration(their_seconds)]
            losses = f"{linear:.4g}", f"{boosted:.4g}", shown[0], f"{ours:.4g}"
            goal = report.goal("at most 2% above linear", ours <= 1.02 * linear)
            report.line(f"`{name}`", *losses, shown[1], *map(report.duration, (seconds, as_job)), goal)
    report.heading("In geometric mean", "Ratio", "Goal")
    for peer_name, ratios in {"boosting": to_boosting, "EBM": to_ebm}.items():
        if ratios:
            mean = geometric_mean(ratios)
            report.line(f"Held-out loss over {peer_name}'s", f"{mean:.3f}", report.goal("at most 1", mean <= 1))
    for how, ratios in zip(("`gdcore.fit`", "a job, with its held-out refits"), np.transpose(speeds), strict=False):
        mean = geometric_mean(ratios)
        report.line(f"EBM's time over that of {how}", f"{mean:.0f}×", report.goal("100×", mean >= 100))


def ebm():
    accuracy(with_ebm=True)


def _peak_memory():
    """`getrusage` would count that of the parent process too."""
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def _large_fit(rows, pairs, by_boosting):
    """In a process of its own: the seconds, the peak of its memory, and the loss on further rows."""
    rng = np.random.default_rng(report.SEED)
    frame = pd.DataFrame({f"x{number}": rng.normal(size=rows + 50_000) for number in range(20)})
    x = [frame[name] for name in frame]
    scores = np.sin(2 * x[0]) + x[1] ** 2 / 2 + abs(x[2]) + (x[3] > 0.5) + sum(x[4:10]) / 3 - 1.6
    scores += sum(np.sin(x[number % 20] + x[(number + 1 + number // 20 * 6) % 20]) for number in range(pairs)) / 2
    frame["y"] = (rng.logistic(size=len(frame)) < scores).astype(float)
    del x, scores
    train, test = frame.iloc[:rows], frame.iloc[rows:]
    if by_boosting:
        loss, seconds = peer(boosting("logistic"), "logistic", train, test, "y")
    else:
        gdcore.fit(train.iloc[:20_000], "y", formula="auto").held_out  # noqa: B018 (it loads the kernels)
        started, fit = time.perf_counter(), gdcore.fit(train, "y", formula="auto")
        assert fit.held_out
        seconds, loss = time.perf_counter() - started, fit.evaluate(test)["loss"]
    return seconds, _peak_memory(), loss


def million():
    report.heading("Rows × 20", "Real pairs", "`formula=auto`", "Memory", "Loss", "Boosting", "Its loss", "Goal")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for rows, pairs in ((100_000, 2), (1_000_000, 2), (1_000_000, 40)):
            ours, theirs = (pool.apply(_large_fit, (rows, pairs, by_boosting)) for by_boosting in (False, True))
            goal = report.goal("no slower, under 2 GB", ours[0] <= theirs[0] and ours[1] < 2e9) if rows > 1e5 else ""
            cells = report.duration(ours[0]), report.megabytes(ours[1]), f"{ours[2]:.4f}"
            report.line(f"{rows:,}", pairs, *cells, report.duration(theirs[0]), f"{theirs[2]:.4f}", goal)


def text():
    train, test = split(pd.read_csv(PUBLIC / "sms.tsv", sep="\t", names=["c1", "c2"], quoting=3))
    tfidf = pipeline.make_pipeline(TfidfVectorizer(), linear_model.LogisticRegressionCV(scoring="neg_log_loss"))
    ours, fit = report.best(lambda: gdcore.fit(train, "c1"))
    theirs, _ = report.best(lambda: tfidf.fit(train.c2, train.c1))
    report.compare("`sms.tsv`, time", ours, "`TfidfVectorizer`, `LogisticRegressionCV`", theirs, 2)
    their_loss = metrics.log_loss(test.c1, tfidf.predict_proba(test.c2))
    report.compare("`sms.tsv`, held-out loss", fit.evaluate(test)["loss"], "the same", their_loss, 1, "{:.4f}".format)


PARTS = text, accuracy, million
