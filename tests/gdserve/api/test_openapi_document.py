"""The OpenAPI document, and a client generated from it."""

import importlib
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gdserve.schemas.common import ProblemDetails
from gdserve.schemas.jobs import EpochMetrics
from gdserve.schemas.models import Evaluation, Predictions
from tests.harness import environment, ok
from tests.tables import as_csv, noisy_line


@pytest.fixture(scope="module")
def spec(server):
    return ok(server.api.get("/openapi.json"))


def operations(spec):
    return [(path, operation) for path, methods in spec["paths"].items() for operation in methods.values()]


def test_every_field_parameter_and_reply_is_described(spec):
    for name, schema in spec["components"]["schemas"].items():
        assert [field for field, one in schema.get("properties", {}).items() if not one.get("description")] == [], name
    for path, operation in operations(spec):
        parameters = operation.get("parameters", [])
        assert all(part.get("description") for part in (operation, *parameters, *operation["responses"].values())), path
        assert {one["name"] for one in parameters if one["in"] == "path"} == set(re.findall(r"{(\w+)}", path))


def test_operation_ids_are_short_and_distinct(spec):
    ids = [operation["operationId"] for _, operation in operations(spec)]
    assert len(set(ids)) == len(ids)
    assert all(re.fullmatch(r"[a-z]+(_[a-z]+){0,2}", one) for one in ids)


def test_every_operation_lists_its_errors_as_problems(spec):
    for path, operation in operations(spec):
        errors = {status: reply for status, reply in operation["responses"].items() if status >= "400"}
        assert errors.keys() >= ({"401", "404", "422"} if path.startswith("/v1") else {"500"})
        assert all(list(reply["content"]) == ["application/problem+json"] for reply in errors.values())


def test_the_examples_of_requests_work_and_those_of_replies_are_valid(server, spec):
    def example(name):
        return spec["components"]["schemas"][name]["examples"][0]

    api = server.api
    dataset_id = ok(api.post("/v1/datasets", json=example("DatasetBody")))["id"]
    job = ok(api.post("/v1/jobs", json=example("JobRequest") | {"dataset_id": dataset_id}))
    assert api.finished(job["id"])["status"] == "succeeded"
    model = ok(api.post("/v1/train", json=example("TrainBody")))["model"]["id"]
    assert ok(api.put(f"/v1/models/{model}/name", json=example("Naming")))["name"] == "exam"
    assert api.predict(model, example("ScoringBody"))["predictions"] == example("Predictions")["predictions"]
    for schema in (Predictions, Evaluation, EpochMetrics, ProblemDetails):
        assert schema(**example(schema.__name__)).model_dump(exclude_unset=True) == example(schema.__name__)


@pytest.fixture(scope="module")
def generated(server, tmp_path_factory):
    """Imports a module of the generated client."""
    folder, programs = tmp_path_factory.mktemp("client"), Path(sys.executable).parent
    (folder / "openapi.json").write_bytes(server.api.get("/openapi.json").content)
    flags = ["--path=openapi.json", "--meta=none", "--output-path=generated_client", "--fail-on-warning"]
    command = [programs / "openapi-python-client", "generate", *flags]
    subprocess.run(command, cwd=folder, env=environment(PATH=programs), check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield lambda name: importlib.import_module(f"generated_client.{name}")


def test_a_generated_client_trains_predicts_and_reads_errors(server, generated):
    models, client = generated("models"), generated("client").Client(server.url, httpx_args={"trust_env": False})
    train, predict = generated("api.jobs.train").sync, generated("api.models.predict").sync
    X, y = noisy_line()
    table = as_csv([{"x": x, "y": target} for (x,), target in zip(X, y, strict=True)])
    file = generated("types").File(io.BytesIO(table), "line.csv")
    # A rate without a method: the client must not fill in `method=auto`.
    job = train(client=client, body=models.TrainForm(file, target="y", learning_rate=0.5, epochs=100))
    reply = predict(job.model.id, client=client, body=models.ScoringBody(columns=["x"], rows=[[0.0], [1.5]]))
    assert reply.predictions == pytest.approx(np.polyval(np.polyfit(X[:, 0], y, 1), [0, 1.5]))

    again = train(client=client, body=models.TrainBody(models.JsonTable(x=X.tolist(), y=y.tolist())))
    assert again.model.bias == pytest.approx(job.model.bias)
    plot = generated("api.jobs.get_job_plot").sync
    image = plot(job.id, models.GetJobPlotPlot.FIT, models.GetJobPlotFormat.PNG, client=client)
    assert image.payload.read().startswith(b"\x89PNG")
    assert predict("nobody", client=client, body=models.ScoringBody(rows=[[1.0]])).status == 404
