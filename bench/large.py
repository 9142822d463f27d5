"""Memory: a 2 GB CSV beside one a tenth its size, and a million rows with 10,000 levels."""

import subprocess
import time

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from bench import data, report
from bench.serving import curl_train, scratch
from tests.harness import Process


def two_gigabytes(folder):
    header, rows = data.csv(*data.table(1_180_000, 20, kind="correlated")).split(b"\n", 1)
    report.heading("CSV", "Upload and train", "Peak anonymous memory")
    seconds, weights = [], []
    for copies in (1, 10):
        with (path := folder / "table.csv").open("wb") as file:
            file.writelines([header + b"\n", *[rows] * copies])
        subprocess.run(["sync"], check=True)
        with Process(folder / f"server{copies}") as server, report.PeakMemory(server.process.pid) as memory:
            server.api.train(data.csv(*data.table(100, 3)), target="y")
            elapsed, found = report.best(lambda: curl_train(server, path), 0, 2)
        seconds.append(elapsed)
        weights.append(found)
        report.line(report.megabytes(path.stat().st_size), report.duration(elapsed), report.megabytes(memory.anonymous))
    np.testing.assert_allclose(*weights, atol=1e-3)  # ten copies of the rows have the same optimum
    ratio = seconds[1] / seconds[0]
    report.line(
        "Ten times the rows",
        report.goal(f"{ratio:.1f}× the time, of 12×", ratio <= 12),
        report.goal("under 1 GB", memory.anonymous < 1e9),
    )


def many_levels(folder):
    X, level, y = data.with_category(10**6, 10_000)
    (path := folder / "levels.csv").write_bytes(data.csv(X, y, shop=np.char.add("shop", level.astype(str))))
    with Process(folder / "levels") as server, report.PeakMemory(server.process.pid) as memory:
        server.api.train(data.csv(*data.table(100, 3)), target="y")
        ours, weights = report.best(lambda: curl_train(server, path), 0, 2)
    matrix = sparse.hstack([X, sparse.csr_matrix((np.ones(len(y)), (np.arange(len(y)), level)))[:, 1:]], format="csr")
    for tolerance in (1e-4, 1e-5, 1e-6, 1e-7):
        started = time.perf_counter()
        peer = LogisticRegression(alpha=0, tol=tolerance, max_iter=2000).fit(matrix, y)
        theirs = time.perf_counter() - started
        if np.allclose(peer.coef_[0, :10], weights[:10], atol=1e-3):
            break
    report.comparisons()
    report.compare(
        "1M × 10 and 10,000 levels, from the CSV", ours, "scikit-learn, from a ready sparse matrix", theirs, 1
    )
    report.line(
        "Its peak resident memory",
        report.megabytes(memory.resident),
        "",
        "",
        report.goal("1 GB", memory.resident < 1e9),
    )


if __name__ == "__main__":
    with scratch() as own:
        many_levels(own)
        two_gigabytes(own)
