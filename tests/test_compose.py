"""No Docker engine is needed: Compose resolves the file, and its commands run as plain processes on loopback."""

import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
from psycopg import sql

from tests.harness import Client, environment, eventually, free_port, refused
from tests.services import program, seaweed_ports
from tests.tables import ROOT, numbers_csv, required

SECRETS = {name: secrets.token_hex(12) + "/+" for name in ("GDSERVE_API_KEYS", "POSTGRES_PASSWORD", "S3_SECRET")}


def resolved(**variables):
    required(program("docker-compose"), "docker-compose")
    command = [program("docker-compose"), "--env-file", os.devnull, "--profile", "dask", "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=environment(**variables), capture_output=True, text=True)


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(secret):
    assert f"set {secret}" in resolved(**SECRETS | {secret: ""}).stderr


def test_only_the_api_is_published():
    services = json.loads(resolved(**SECRETS).stdout)["services"]
    assert [name for name, service in services.items() if service.get("ports")] == ["api"]


def test_the_services_commands_and_settings_train_a_model(launch, postgres):
    required(program("weed"), "SeaweedFS")
    ports, scheduler = seaweed_ports(), str(free_port())
    text = resolved(**SECRETS, GDSERVE_DASK_SCHEDULER="tcp://dask-scheduler:8786").stdout.replace("$$", "$")
    on_loopback = {"//s3:": "//127.0.0.1:", "@postgres:5432": f"@127.0.0.1:{postgres.port}", "0.0.0.0": "127.0.0.1"}
    on_loopback |= {'"dask-scheduler",': '"127.0.0.1",', "//dask-scheduler": "//127.0.0.1", "-dir=/data": "-dir=."}
    on_loopback |= {":8333": f":{ports['s3.port']}", ":8888": f":{ports['filer.port']}", '"8786"': f'"{scheduler}"'}
    on_loopback |= {":8786": f":{scheduler}", ":8787": f":{free_port()}", ":8788": f":{free_port()}"}
    on_loopback |= {"+S /data": "+S ../s3", '"9100"': f'"{(metrics := free_port())}"'}
    for old, new in on_loopback.items():
        text = text.replace(old, new)
    services = json.loads(text)["services"]
    with psycopg.connect(postgres.new_database(), autocommit=True) as connection:
        user = sql.Identifier(services["postgres"]["environment"]["POSTGRES_USER"])
        connection.execute(sql.SQL("CREATE USER {} PASSWORD {}").format(user, SECRETS["POSTGRES_PASSWORD"]))
        connection.execute(sql.SQL("CREATE DATABASE {0} OWNER {0}").format(user))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def up(name, before=(), after=(), **more):
        service = services[name]
        return launch(
            name, command=(*before, *service["command"], *after), PATH=path, **service.get("environment", {}), **more
        ).launch()

    def is_healthy(name, process):
        kind, *check = services[name]["healthcheck"]["test"]
        variables = environment(**process.variables)
        return not subprocess.run(check, shell=kind == "CMD-SHELL", env=variables, capture_output=True).returncode

    (volume := launch("s3").folder / "probe").touch()
    has_attributes = not subprocess.run(["chattr", "-S", volume], capture_output=True).returncode
    assert up("s3-sync").process.wait(10) == 0
    started = {"s3": up("s3", [program("weed")], [f"-{name}={port}" for name, port in ports.items()])}
    started |= {
        "dask-scheduler": up("dask-scheduler"),
        "dask-worker": up("dask-worker", after=["--no-nanny", "--host", "127.0.0.1"]),
    }
    front, started["worker"] = up("api"), up("worker", dask_min_cells=0)
    for name, process in started.items():
        eventually(lambda name=name, process=process: is_healthy(name, process), 90)
    refused(front.ready().api.get("/v1/jobs"), 401)
    api = Client(front.url, headers={"authorization": f"Bearer {SECRETS['GDSERVE_API_KEYS']}"})
    assert api.get("/readyz").is_success
    assert api.fit(numbers_csv(500, 3))["metrics"]["accuracy"] > 0.6
    assert "dask=spread" in started["worker"].log
    assert "dask=failed" not in started["worker"].log
    assert Client(f"http://127.0.0.1:{ports['s3.port']}").get("/gdserve").status_code == 403
    assert (
        'gdserve_jobs_ended_total{status="succeeded"} 1' in Client(f"http://127.0.0.1:{metrics}").get("/metrics").text
    )
    written = [*volume.parent.glob("*.dat"), *volume.parent.glob("filerldb2/*/*.log")]
    assert len({path.suffix for path in written}) == 2
    flags = subprocess.run(["lsattr", *written], capture_output=True, text=True).stdout.splitlines()
    assert ["S" in line.split()[0] for line in flags] == [True] * len(written) * has_attributes
