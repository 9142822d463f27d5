"""Every other route, at a usual size and at ten times that, with 100,000 jobs in the database."""

import gzip
import io
import sqlite3
from contextlib import closing

import pandas as pd

from bench import report
from bench.serving import scratch
from tests.harness import Process
from tests.tables import as_xy, customers, noisy_line

ROWS, EPOCHS = 5_000, 1_000


def multiply(database, table, prefix, **changes):
    """Copies the table's one record 100,000 times, under older ids."""
    names = [column[1] for column in database.execute(f"PRAGMA table_info({table})")]
    values = {name: name for name in names} | {"id": f"printf('{prefix}_%024x', n)"} | changes
    numbers = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 100000)"
    database.execute(f"{numbers} INSERT INTO {table} SELECT {', '.join(values.values())} FROM {table}, numbers")


def forms(frame):
    parquet, workbook = io.BytesIO(), io.BytesIO()
    frame.to_parquet(parquet)
    frame.to_excel(workbook, index=False)
    text = {
        "CSV": frame.to_csv(index=False),
        "JSON": frame.to_json(orient="records"),
        "JSON Lines": frame.to_json(orient="records", lines=True),
    }
    encoded = {name: content.encode() for name, content in text.items()}
    return encoded | {
        "gzipped CSV": gzip.compress(encoded["CSV"]),
        "Parquet": parquet.getvalue(),
        "xlsx": workbook.getvalue(),
    }


def timings(api, scale):
    tables = forms(pd.DataFrame(customers(rows=ROWS * scale)))
    dataset, twin = (api.upload(tables["CSV"]) for _ in range(2))
    job = api.finished(api.submit(dataset, target="y", learning_rate=0.5, epochs=EPOCHS * scale))
    jobs, models, wait = f"/v1/jobs/{job['id']}", f"/v1/models/{job['model']['id']}", {"prefer": "wait=60"}
    training = {"dataset_id": dataset, "target": "y"}
    unsummarized = [api.finished(api.submit(**training))["model"]["id"] for _ in range(5)]
    doomed = [api.upload(tables["CSV"]) for _ in range(5)]
    calls = {
        f"Upload, {name}": lambda table=table: api.post("/v1/datasets", content=table) for name, table in tables.items()
    }
    calls |= {
        "Join two datasets": lambda: api.post("/v1/datasets", json={"dataset_ids": [dataset, twin]}),
        "Delete a dataset": lambda: api.delete(f"/v1/datasets/{doomed.pop()}"),
        "A job": lambda: api.post("/v1/jobs", json=training, headers=wait),
        "A search, 4 trials": lambda: api.post(
            "/v1/jobs", json=training | {"search": {"l2": [1e-4, 1e-3, 0.01, 0.1]}}, headers=wait
        ),
        "Predict": lambda: api.post(f"{models}/predict", content=tables["CSV"]),
        "Explain": lambda: api.post(f"{models}/predict?explain=true", content=tables["CSV"]),
        "Evaluate": lambda: api.post(f"{models}/evaluate", content=tables["CSV"]),
        "Summary, first request": lambda: api.get(f"/v1/models/{unsummarized.pop()}/summary"),
    }
    paths = {f"List {kind}": f"/v1/{kind}?limit={50 * scale}" for kind in ("datasets", "jobs", "models")}
    paths |= {"List failed jobs": "/v1/jobs?status=failed", "Get a job": jobs, "Prometheus": "/metrics"}
    paths |= {"Metrics": f"{jobs}/metrics?limit={EPOCHS * scale}&weights=true", "Events": f"{jobs}/events"}
    paths |= {f"Plot, {name}": f"{jobs}/plots/{name}" for name in ("loss.svg", "loss.png", "fit.svg", "fit.png")}
    paths |= {f"Export, {name}": f"{models}/export/{name}" for name in ("onnx", "sql")}
    calls |= {name: lambda path=path: api.get(path) for name, path in paths.items()}
    return {name: report.median(lambda call=call: call().raise_for_status(), 5)[0] for name, call in calls.items()}


if __name__ == "__main__":
    with scratch() as folder:
        with Process(folder) as server:
            server.api.train(as_xy(*noisy_line()))
        with closing(sqlite3.connect(server.data / "records.sqlite")) as records, records:
            multiply(records, "datasets", "ds")
            multiply(records, "jobs", "job", model_id="printf('mdl_%024x', n)")
            multiply(
                records,
                "models",
                "mdl",
                document="CAST(replace(CAST(document AS TEXT), id, printf('mdl_%024x', n)) AS BLOB)",
            )
        with Process(folder) as server:
            usual, tenfold = timings(server.api, 1), timings(server.api, 10)
    report.heading("Route", f"{ROWS:,} rows, {EPOCHS:,} epochs or 50 items", "Ten times that", "Growth")
    for route, seconds in usual.items():
        report.line(
            route,
            report.duration(seconds),
            report.duration(tenfold[route]),
            report.goal(f"{tenfold[route] / seconds:.1f}×", tenfold[route] < 13 * seconds),
        )
