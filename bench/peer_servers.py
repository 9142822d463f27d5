"""H2O-3, MLServer and plain FastAPI routes, all on loopback, with discovery and telemetry off."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import httpx
import joblib

from tests.harness import Client, environment, free_port, ok
from tests.tables import ROOT


@contextmanager
def running(command, folder, port, ready_path, **variables):
    variables = environment(DO_NOT_TRACK=1, PYTHONPATH=ROOT, **variables)
    process = subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    client = Client(f"http://127.0.0.1:{port}")
    client.pid = process.pid
    try:
        while not _answers(client, ready_path):
            assert process.poll() is None, f"{command[0]} ended"
            time.sleep(0.02)
        yield client
    finally:
        process.kill()
        process.wait()


def _answers(client, path):
    with suppress(httpx.HTTPError):
        return client.get(path).is_success


def h2o(folder):
    """Over its REST API, polled far more eagerly than by its own Python client."""
    jar, port = Path(find_spec("h2o").origin).parent / "backend" / "bin" / "h2o.jar", free_port()
    (folder / "nodes").write_text(f"127.0.0.1:{port}\n")
    command = [
        "java",
        "-Dsys.ai.h2o.telemetry.disabled=true",
        "-jar",
        jar,
        "-ip",
        "127.0.0.1",
        "-web_ip",
        "127.0.0.1",
        "-port",
        str(port),
    ]
    return running(
        [*command, "-flatfile", "nodes", "-ice_root", folder, "-log_level", "ERRR"], folder, port, "/3/Cloud"
    )


def _h2o_job(client, path, fields):
    job = ok(client.post(path, data=fields))["job"]
    while job["status"] in ("CREATED", "RUNNING"):
        time.sleep(0.002)
        job = ok(client.get(f"/3/Jobs/{job['key']['name']}"))["jobs"][0]
    assert job["status"] == "DONE", job
    return job["dest"]["name"]


def h2o_weights(client, path):
    with path.open("rb") as file:
        raw = ok(client.post("/3/PostFile.bin", content=file))["destination_frame"]
    setup = ok(client.post("/3/ParseSetup", data={"source_frames": json.dumps([raw])}))
    fields = {name: setup[name] for name in ("parse_type", "separator", "number_columns", "check_header", "chunk_size")}
    fields |= {"source_frames": json.dumps([raw]), "destination_frame": "rows", "delete_on_done": "true"}
    fields |= {
        "column_names": json.dumps(setup["column_names"]),
        "column_types": json.dumps([*setup["column_types"][:-1], "Enum"]),
    }
    frame = _h2o_job(client, "/3/Parse", fields)
    options = {
        "training_frame": frame,
        "response_column": "y",
        "family": "binomial",
        "lambda": "[0]",
        "model_id": "model",
    }
    table = ok(client.get(f"/3/Models/{_h2o_job(client, '/3/ModelBuilders/glm', options)}"))["models"][0]["output"][
        "coefficients_table"
    ]
    return table["data"][1][1:]


def mlserver(folder, estimator):
    """Without its pool of worker processes or its metrics, each of which slows it here."""
    port = free_port()
    joblib.dump(estimator, folder / "model.joblib")
    ports = {"http_port": port, "grpc_port": free_port(), "metrics_port": free_port()}
    settings = {"host": "127.0.0.1", "debug": False, "parallel_workers": 0, "metrics_endpoint": None, **ports}
    (folder / "settings.json").write_text(json.dumps(settings))
    model = {"name": "m", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "./model.joblib"}}
    (folder / "model-settings.json").write_text(json.dumps(model))
    return running([ROOT / ".peers/mlserver/bin/mlserver", "start", "."], folder, port, "/v2/models/m/ready")


def plain_routes(folder, estimator):
    port = free_port()
    joblib.dump(estimator, folder / "model.joblib")
    command = [sys.executable, "-m", "uvicorn", "bench.plain_routes:app", "--port", str(port), "--no-access-log"]
    return running(command, folder, port, "/openapi.json")
