"""Heavy requests under a budget of 1 GB: the process's peak memory, and the slowest one-row prediction meanwhile.

Arguments are parts of the names of the rows to run.
"""

import gzip
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

from bench import data, report
from tests.harness import Process

MOST_BYTES, MOST_SECONDS = 1.5e9, 0.1
MIB = 2**20
RANDOM = np.random.default_rng(report.SEED)


def repeated(item, size, start=b"[", end=b"]", between=b","):
    return start + between.join([item] * (size // (len(item) + 1))) + end


def numbers(rows, columns):
    return data.csv(*data.table(rows, columns))


def frame(rows, columns):
    return pd.DataFrame(RANDOM.normal(size=(rows, columns)).round(4)).add_prefix("x")


def with_texts(rows, levels):
    shops = pd.Series(RANDOM.permutation(rows) % levels).map("shop-{}".format)
    return frame(rows, 2).assign(shop=shops, y=RANDOM.normal(size=rows).round(3)).to_csv(index=False).encode()


def long_texts(rows):
    return b"note,y\n" + b"".join(b"n%b,1\n" % RANDOM.bytes(1000).hex().encode() for _ in range(rows))


def reviews(rows):
    words = np.array([f"w{number:x}" for number in range(50_000)])[RANDOM.zipf(1.2, (rows, 450)) % 50_000]
    return pd.DataFrame({"review": map(" ".join, words), "y": np.arange(rows) % 2}).to_csv(index=False).encode()


def amounts(rows):
    prices = [f"${price:,.2f}" for price in RANDOM.uniform(0, 1e6, rows)]
    return pd.DataFrame({"price": prices, "y": np.arange(rows) % 2}).to_csv(index=False).encode()


def codes(below, rows=2_000_000):
    return data.csv(*data.table(rows, 2), code=RANDOM.integers(0, below, rows))


def workbook(path):
    sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet()
    for row in frame(200_000, 20).to_numpy().tolist():
        sheet.append(row)
    book.save(path)


def long_csv(path):
    header, rows = numbers(200_000, 20).split(b"\n", 1)
    with path.open("wb") as file:
        file.writelines([header + b"\n", *[rows] * (2000 * MIB // len(rows))])


def in_a_string():
    return json.dumps({"data": numbers(1_000_000, 20).decode(), "target": "y"}).encode()


RECORD = b'{"a":1.25,"b":"red","c":7,"y":0},{"a":2.5,"b":"blue","c":9,"y":1}'
WIDE = "/v1/train?target=y&features=shop&l2=0&name="
# A path, and what makes its body, or writes it.
REQUESTS = {
    "99 MiB of JSON lists, gzipped": ("/v1/datasets", lambda _: gzip.compress(repeated(b"[0,0],[1,1]", 99 * MIB), 1)),
    "255 MiB of JSON objects, trained on": (
        "/v1/train",
        lambda _: repeated(RECORD, 255 * MIB, b'{"target":"y","data":[', b"]}"),
    ),
    "100 MiB of JSON Lines": (
        "/v1/datasets",
        lambda _: repeated(RECORD.replace(b"},", b"}\n"), 100 * MIB, b"", b"", b"\n"),
    ),
    "JSON as pandas writes it, 200,000 × 10": ("/v1/datasets", lambda _: frame(200_000, 10).to_json().encode()),
    "150 MB of CSV in a JSON string": ("/v1/train", lambda _: in_a_string()),
    "2 GB of CSV, trained on": ("/v1/train?target=y", long_csv),
    "CSV of 20,000 columns": ("/v1/train?target=y&l2=1", lambda _: numbers(1000, 19_999)),
    "CSV of 2,000 columns": ("/v1/train?target=y&family=linear&name=dense", lambda _: numbers(5000, 2000)),
    "Its 2,000 standard errors": ("/v1/models/dense/summary", None),
    "CSV with 6 million ids": ("/v1/train?target=y", lambda _: with_texts(6_000_000, 6_000_000)),
    "CSV with 2 million ids": ("/v1/train?target=y", lambda _: with_texts(2_000_000, 2_000_000)),
    "CSV with 1 million ids": ("/v1/train?target=y", lambda _: with_texts(1_000_000, 1_000_000)),
    "CSV with 230 MB of different texts": ("/v1/datasets", lambda _: long_texts(110_000)),
    "CSV with 1 GB of different texts": ("/v1/datasets", lambda _: long_texts(500_000)),
    "Words of 18,000 reviews of 2 KB": ("/v1/train?formula=y~text(review)&name=words", lambda _: reviews(18_000)),
    "Their words, with formula=auto": ("/v1/train?target=y&formula=auto", lambda _: reviews(18_000)),
    "Their words, explained": ("/v1/models/words/predict?explain=true", lambda _: reviews(18_000)),
    "Words of 100,000 reviews": ("/v1/train?formula=y~text(review)", lambda _: reviews(100_000)),
    "A million amounts such as $1,234.50": ("/v1/train?target=y", lambda _: amounts(1_000_000)),
    "400,000 numbers as levels": ("/v1/train?target=y&categorical=code&name=codes", lambda _: codes(400_000)),
    "2 million unseen ones, predicted": ("/v1/models/codes/predict", lambda _: codes(10**7)),
    "500,000 epochs on 50 rows": ("/v1/train?target=y&method=batch&epochs=500000", lambda _: numbers(50, 2)),
    "Parquet, 5,000,000 × 20": ("/v1/datasets", lambda path: frame(5_000_000, 20).to_parquet(path)),
    "A workbook of 4 million cells": ("/v1/datasets", workbook),
    "Stata, 1,000,000 × 20": ("/v1/datasets", lambda path: frame(1_000_000, 20).to_stata(path)),
    "50 MiB of LIBSVM": (
        "/v1/train",
        lambda _: repeated(b"1 3:0.5 1700:1 90000:2\n0 4:1 1700:2", 50 * MIB, b"", b"", b"\n"),
    ),
    "formula=auto, 1,000,000 × 20": ("/v1/train?target=y&formula=auto", lambda _: numbers(1_000_000, 20)),
    "explain, 5 million contributions": ("/v1/models/small/predict?explain=true", lambda _: numbers(250_000, 20)),
    "2 million predictions with ids": ("/v1/models/small/predict?keep=y", lambda _: numbers(2_000_000, 20)),
    "evaluate with curves": ("/v1/models/small/evaluate?curves=true", lambda _: numbers(2_000_000, 20)),
    "drift": ("/v1/models/small/drift", lambda _: numbers(2_000_000, 20)),
    "The first plot": ("/v1/models/small/plots/quality.png", None),
}
for label, count in (("100,000", 100_000), ("500,000", 500_000)):
    REQUESTS |= {
        f"{label} levels: train": (f"{WIDE}{count}", lambda _, count=count: with_texts(2 * count, count)),
        f"{label} levels: update": (f"/v1/train?warm_start={count}", lambda _: b"shop,y\nshop-1,2\n"),
        **{
            f"{label} levels: {part or 'model'}": (f"/v1/models/{count}/{part}".rstrip("/"), None)
            for part in ("", "summary", "export/sql", "export/onnx")
        },
    }


def measure(server, path, body):
    """curl sends it, so that this process only asks for predictions."""
    sent = ["-T", body, "-X", "POST", "-H", "Expect:"] if body else []
    command = ["curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", *sent, server.url + path]
    row, slowest = {f"x{column}": 1.0 for column in range(20)}, 0.0
    with report.PeakMemory(server.process.pid) as memory, subprocess.Popen(command, stdout=subprocess.PIPE) as curl:
        started = ended = time.perf_counter()
        while time.perf_counter() < ended + 0.7:  # garbage is collected afterwards
            asked = time.perf_counter()
            server.api.predict("small", row)
            slowest = max(slowest, time.perf_counter() - asked)
            time.sleep(0.01)
            ended = time.perf_counter() if curl.poll() is None else ended
        return int(curl.stdout.read()), ended - started, memory.anonymous, slowest


def main(folder, wanted):
    report.heading("Request", "Status", "Time", "Peak anonymous memory", "Slowest prediction")
    holds, body = True, folder / "body"
    with Process(folder, memory_bytes=10**9) as server:
        server.api.fit(numbers(1000, 20), target="y", name="small")
        server.api.fit(numbers(1000, 20), target="y", method="batch")  # which waits until all kernels are loaded
        for name, (path, make) in REQUESTS.items():
            if wanted and not any(part in name for part in wanted):
                continue
            if make and (content := make(body)):
                body.write_bytes(content)
            subprocess.run(["sync"], check=True)
            status, seconds, memory, slowest = measure(server, path, make and body)
            holds &= status < 500 and memory <= MOST_BYTES and slowest <= MOST_SECONDS
            figures = (
                report.goal(report.megabytes(memory), memory <= MOST_BYTES),
                report.goal(report.duration(slowest), slowest <= MOST_SECONDS),
            )
            report.line(name, status, report.duration(seconds), *figures)
    return holds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch), sys.argv[1:]))
