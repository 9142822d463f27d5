"""The time of an epoch of textbook descent. gdcore's includes its metrics, and its share of checks and verdict."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pyarrow as pa
from pyarrow import compute, csv
from sklearn.linear_model import SGDClassifier

import gdcore
from bench import data, report
from bench.peer_solvers import objective
from gdcore.matrix.threads import thread_count

EPOCHS = 10
SHAPES = {"1M × 10": (10**6, 10), "1M × 50": (10**6, 50), "100k × 500": (10**5, 500)}


def our_epoch(X, y, epochs=EPOCHS, **options):
    seconds, fit = report.best(lambda: gdcore.fit(X, y, epochs=epochs, **options))
    return seconds / epochs, fit.metrics["loss"]


def scikit_learn_epoch(X, y, rate):
    peer = SGDClassifier("log_loss", penalty=None, learning_rate="constant", eta0=rate, max_iter=EPOCHS, tol=None)
    seconds, _ = report.best(lambda: peer.fit(X, y), at_least=2)
    return seconds / EPOCHS, objective("logistic", X, y, peer.coef_[0], peer.intercept_[0])


def vowpal_wabbit_epoch(X, y, rate):
    """From its cache, in the order given: it cannot shuffle."""
    from vowpalwabbit import Workspace

    with tempfile.TemporaryDirectory() as folder:
        cells = {"label": compute.cast(pa.array(2 * y - 1), pa.string()), "bar": ["|"] * len(y)}
        cells |= {
            str(j): compute.binary_join_element_wise(str(j), compute.cast(pa.array(values.round(5)), pa.string()), ":")
            for j, values in enumerate(X.T)
        }
        csv.write_csv(
            pa.table(cells),
            path := Path(folder, "rows"),
            csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none"),
        )
        arguments = f"-d {path} -c --loss_function logistic --sgd -l {rate} --power_t 0 --holdout_off --quiet"
        Workspace(f"{arguments} --passes 1").finish()
        seconds, model = report.best(lambda: Workspace(f"{arguments} --passes {EPOCHS}"), 0, 1)
        weights = np.array([model.get_weight(j) for j in range(X.shape[1])])
        return seconds / EPOCHS, objective(
            "logistic", X, y, weights, model.get_weight_from_name("Constant") or model.get_weight(116060)
        )


def stochastic():
    ratios = []
    for name, shape in SHAPES.items():
        (X, y), rate = data.table(*shape), 0.02 / shape[1]
        ours, loss = our_epoch(X, y, method="stochastic", learning_rate=rate)
        found = {"`SGDClassifier`": scikit_learn_epoch(X, y, rate), "Vowpal Wabbit": vowpal_wabbit_epoch(X, y, rate)}
        assert all(abs(theirs / loss - 1) < 0.02 for _, theirs in found.values()), (loss, found)
        peer = min(found, key=found.get)
        ratios.append(report.compare(f"A shuffled stochastic epoch, {name}", ours, peer, found[peer][0], 2))
        adam, _ = our_epoch(X, y, method="minibatch", optimizer="adam", learning_rate=1e-3)
        report.compare(f"A minibatch epoch (32 rows, adam), {name}", adam, "our stochastic epoch", ours, 1)
    report.geometric_mean("The stochastic epochs' geometric mean", ratios, 3)


@numba.njit(nogil=True, fastmath=True)
def total(values):
    result = 0.0
    for index in range(len(values)):
        result += values[index]
    return result


def batch():
    X, y = data.table(10**6, 50)
    with ThreadPoolExecutor(thread_count()) as pool:
        read, _ = report.best(lambda: list(pool.map(total, np.array_split(X.ravel(), thread_count()))))
    ours, _ = our_epoch(X, y, 100, method="batch", learning_rate=1.0)
    report.compare("A full-batch epoch, 1M × 50", ours, "reading the matrix once on all cores", read, 0.5)


PARTS = [stochastic, batch]
