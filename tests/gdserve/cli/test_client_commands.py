"""gdserve train and gdserve predict, as real processes."""

import csv
import io
import json
import os
import pty
import re
import signal
import subprocess
from contextlib import suppress

import numpy as np
import pytest

from gdserve.cli import flags
from gdserve.schemas.options import JobOptions
from gdserve.schemas.reading import ReadOptions
from tests.harness import GDSERVE, environment, eventually, free_port, ok
from tests.tables import as_csv, customers, noisy_line

X, Y = noisy_line()
LINE = as_csv([{"x": x, "y": y} for (x,), y in zip(X, Y, strict=True)])
SLOPE, INTERCEPT = np.polyfit(X[:, 0], Y, 1)


@pytest.fixture
def gdserve(server, tmp_path):
    """Runs the command beside a file named t.csv."""

    def run(*arguments, table=LINE, code=0, url=server.url, **variables):
        (tmp_path / "t.csv").write_bytes(table)
        variables = environment(GDSERVE_URL=url, **variables)
        done = subprocess.run([GDSERVE, *arguments], input=table, capture_output=True, cwd=tmp_path, env=variables)
        assert done.returncode == code, done.stderr
        assert b"Traceback" not in done.stderr
        return done.stdout.decode(), done.stderr.decode()

    return run


def test_train_prints_the_weights_and_keeps_its_progress_to_stderr(gdserve):
    out, err = gdserve("train", "t.csv", "--target", "y")
    assert float(re.search(r"^x +(\S+)", out, re.MULTILINE)[1]) == pytest.approx(SLOPE, rel=1e-5)
    assert float(re.search(r"\(bias\) +(\S+)", out)[1]) == pytest.approx(INTERCEPT, rel=1e-5)
    assert re.search(r"upload.*kB.*\n.*train.*loss", err)


def test_options_reach_the_job_and_json_is_the_apis_reply(gdserve, server):
    options = ["--learning-rate=0.1", "--epochs", "7", "--features", "age", "--features", "plan", "--fit-bias", "false"]
    options += ["--metadata", '{"run": 1}', "--missing-values", "-999", "--target", "y", "--url", server.url]
    job = json.loads(gdserve("train", *options, "--json", "t.csv", table=as_csv(customers()), url="unused")[0])
    assert job == server.api.job(job["id"])
    expected = {"learning_rate": 0.1, "epochs": 7, "features": ["age", "plan"], "fit_bias": False}
    assert job["hyperparameters"].items() >= expected.items()
    assert job["metadata"] == {"run": 1}


def test_every_option_of_the_api_has_a_flag():
    assert flags.JOB.keys() == JobOptions.model_fields.keys()
    assert flags.READING.keys() == ReadOptions.model_fields.keys()


def test_predict_reads_a_file_or_a_pipe_and_prints_csv_or_json(gdserve, server):
    server.api.fit(LINE, target="y", name="línea")
    out, err = gdserve("predict", "línea", "-", table=b"x,z\n2,a\n,b\n")
    found = [float(row["prediction"]) for row in csv.DictReader(io.StringIO(out))]
    assert found == pytest.approx([2 * SLOPE + INTERCEPT, Y.mean()])
    assert "Notices:" in err
    reply = json.loads(gdserve("predict", "línea", "t.csv", "--json", "--explain")[0])
    assert reply == server.api.predict("línea", LINE, explain=True)


def test_exit_codes_tell_what_went_wrong(gdserve):
    assert "no column 'z'" in gdserve("train", "t.csv", "--target", "z", code=1)[1]
    assert json.loads(gdserve("predict", "nobody", "t.csv", "--json", code=1)[0])["status"] == 404
    out, err = gdserve("train", "t.csv", "--target=y", "--learning-rate=50", "--epochs=500", code=1)
    assert not out
    assert "learning_rate" in err
    gdserve("train", "absent.csv", code=2)
    assert "--epochs" in gdserve("train", "t.csv", "--epoch", "3", code=2)[1]
    assert "Cannot reach" in gdserve("train", "t.csv", url=f"127.0.0.1:{free_port()}", code=3)[1]


def test_the_key_comes_from_a_flag_or_a_variable(gdserve, guarded):
    train = ("train", "t.csv", "--target=y")
    assert "--api-key" in gdserve(*train, url=guarded.url, code=1)[1]
    gdserve(*train, "--api-key", guarded.key, "--name=guarded", url=guarded.url)
    gdserve("predict", "guarded", "t.csv", url=guarded.url, GDSERVE_API_KEY=guarded.key)


def test_users_text_is_neither_markup_nor_a_terminal_command(gdserve, server, tmp_path):
    rows = [{"x[/bold]:smile:\x1b[2J": row["spend"], "y": "[red]\x1b]0;" + row["y"]} for row in customers(classes=3)]
    out, _ = gdserve("train", "t.csv", "--target=y", "--name=escapes", table=as_csv(rows))
    assert "[/bold]:smile:\\u001b[2J" in out
    assert "[red]\\u001b]0;top" in out
    assert "\x1b" not in out

    screen, terminal = pty.openpty()
    command, shown = [GDSERVE, "predict", "escapes", "-", "--url", server.url], b""
    subprocess.run(command, input=as_csv(rows[:3]), stdout=terminal, cwd=tmp_path, check=True)
    os.close(terminal)
    with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as reader:
        while chunk := reader.read(4096):
            shown += chunk
    assert b"\\u001b]0;" in shown
    assert b"\x1b" not in shown


def test_ctrl_c_cancels_the_job(server, tmp_path):
    (tmp_path / "t.csv").write_bytes(LINE)
    options = ["--target=y", "--method=stochastic", "--epochs=10000000"]
    with subprocess.Popen([GDSERVE, "train", tmp_path / "t.csv", "--url", server.url, *options]) as process:
        newest = eventually(lambda: ok(server.api.get("/v1/jobs", params={"status": "running"}))["items"])[0]
        server.api.running(newest["id"])
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert server.api.job(newest["id"])["status"] == "cancelled"


@pytest.mark.parametrize("command", [(), ("train",), ("predict",)])
def test_help_imports_no_heavy_library(gdserve, command):
    out, imports = gdserve(*command, "--help", PYTHONPROFILEIMPORTTIME=1)
    imported = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "Usage: gdserve" in out
    assert imported & {"typer", "httpx", "rich", "pydantic", "numpy"} == {"typer"}


def test_train_leads_with_the_held_out_figures(gdserve):
    out, _ = gdserve("train", "t.csv", "--target", "y")
    hat = np.c_[X, np.ones(100)] @ np.linalg.pinv(np.c_[X, np.ones(100)])
    expected = [np.abs((Y - hat @ Y) / (1 - hat.diagonal())).mean(), np.abs(Y - Y.mean()).mean()]
    assert re.search(r"held out \(leave_one_out, 100 rows\) +baseline +training rows", out)
    assert list(map(float, re.search(r"^mae +(\S+) +(\S+)", out, re.MULTILINE).groups())) == pytest.approx(
        expected, 1e-5
    )


def test_the_nightly_loop_runs_from_the_command_line(gdserve, server):
    table, ask = as_csv(rows := customers(rows=300)), server.api
    first, second = (gdserve("upload", "t.csv", table=as_csv(part))[0].strip() for part in (rows[:150], rows[150:]))
    both = gdserve("upload", first, second, "--filename", "both")[0].strip()
    gate = "--target", "y", "--name", "looped", "--promote", "if_better", "--threshold", "f1"
    old = json.loads(gdserve("train", first, *gate, "--json")[0])["model"]
    assert (old["filename"], old["names"]) == ("t.csv", ["looped"])
    assert re.search(
        "promoted +no: loss .* against",
        gdserve("train", both, *gate, "--learning-rate", "1e-9", "--epochs", "1", "--init", '{"bias": 9}')[0],
    )
    (new,) = re.findall(r"(mdl_\w+) .* both ", gdserve("list", "models", "--limit", "1")[0])
    assert (gdserve("name", new, "looped")[0], gdserve("rollback", "looped")[0]) == (f"{new}\n", f"{old['id']}\n")
    assert len(json.loads(gdserve("show", "looped")[0])["history"]) == 3
    evaluated = gdserve("evaluate", "looped", "t.csv", "--curves", table=table)[0]
    assert float(re.search(r"auc +(\S+)", evaluated)[1]) == pytest.approx(
        ask.evaluate("looped", table)["auc"], abs=1e-5
    )
    assert "false_positive_rate" in evaluated
    assert re.search(r"name +psi(.|\n)*age", gdserve("drift", "looped", second)[0])
    assert gdserve("predict", "looped", both, "--keep", "age")[0].startswith("age,prediction,")
    assert gdserve("export", "looped", "sql")[0] == ask.get("/v1/models/looped/export/sql").text
    gdserve("delete", "looped", new, both)
    assert "no dataset" in gdserve("show", both, code=1)[1]
