"""Behind a proxy and a pooler, beside other programs, and within a container's limits."""

import os
import re
import shutil
import subprocess
import sys
import time

import psycopg
import pytest

from tests.harness import ENDLESS, Client, Process, environment, eventually, ok, refused
from tests.services import nginx, pgbouncer, program
from tests.tables import ROOT, as_xy, noisy_line, numbers_csv, required

LINE = as_xy(*noisy_line())


def test_it_works_behind_pgbouncer(launch, postgres):
    required(program("pgbouncer"), "PgBouncer")
    with pgbouncer(postgres) as port:
        url = postgres.new_database().replace(f":{postgres.port}/", f":{port}/")
        shared = {"database_url": url, "storage_url": launch("blobs").folder}
        front, worker = (
            launch(workers=0, **shared).launch(),
            launch("worker", command=Process.WORKER, **shared).launch(),
        )
        api = front.ready().api
        models = [api.fit(LINE, name="live")["id"] for _ in range(8)]
        assert api.predict("live", [[1]])["model_id"] == models[-1]
        assert api.cancel(api.running(api.submit(api.upload(LINE), **ENDLESS))["id"])["status"] == "cancelled"
        eventually(lambda: "listen=unheard" in worker.log)
        assert not re.search("fault=|failed|ERROR", front.log + worker.log)


@pytest.mark.parametrize("query", ["", "?options=-c%20statement_timeout%3D50000&application_name=two%20words"])
def test_signals_are_heard_whatever_the_url_holds(launch, postgres, query):
    server = launch(database_url=(url := postgres.new_database()) + query).start()
    listeners = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND query = 'LISTEN gdserve'"
    with psycopg.connect(url, autocommit=True) as connection:
        eventually(lambda: connection.execute(listeners).fetchall(), 10)
    time.sleep(1.2)
    assert "listen=" not in server.log


def test_another_programs_alembic_table_is_left_alone(launch, postgres):
    with psycopg.connect(url := postgres.new_database(), autocommit=True) as connection:
        connection.execute("CREATE TABLE alembic_version AS SELECT '0001' AS version_num")
        assert launch(database_url=url).start().api.fit(LINE)
        assert connection.execute("SELECT * FROM alembic_version").fetchall() == [("0001",)]


def test_each_worker_runs_its_own_number_of_jobs(launch, postgres):
    shared = {"database_url": postgres.new_database(), "storage_url": launch("blobs").folder}
    workers = {
        count: launch(f"worker{count}", command=Process.WORKER, workers=count, **shared).launch() for count in (1, 3)
    }
    api = launch(workers=0, **shared).start().api
    for worker in workers.values():
        worker.ready()
    dataset = api.upload(LINE)
    for _ in range(6):
        api.submit(dataset, **ENDLESS)
    eventually(lambda: len(ok(api.get("/v1/jobs?status=running"))["items"]) >= 4)
    time.sleep(1.5)
    assert {count: worker.log.count("status=running") for count, worker in workers.items()} == {1: 1, 3: 3}


@pytest.mark.parametrize("passed", ["/", ""], ids=["stripped", "kept"])
def test_the_page_the_reference_and_locations_work_under_a_prefix(launch, passed):
    required(program("nginx"), "nginx")
    server = launch(root_path="/ml/").start()
    with nginx(f"location /ml/ {{ proxy_pass {server.url}{passed}; proxy_set_header Host $http_host; }}") as port:
        outside = Client(f"http://127.0.0.1:{port}")
        reply = outside.post("/ml/v1/train", json={"data": LINE})
        assert ok(outside.get(reply.headers["location"])) == ok(reply)
        assert outside.post(f"/ml/v1/models/{ok(reply)['model']['id']}/predict", json=[[1]]).is_success
        for page in ("/ml/", "/ml/docs"):
            links = re.findall(r"""["'](/[\w./-]+)["']""", outside.get(page).text)
            assert {outside.get(link).status_code for link in links if "oauth" not in link} == {200}
        assert ok(outside.get("/ml/openapi.json"))["servers"] == [{"url": "/ml"}]


def test_a_slow_download_from_s3_is_not_cut_off_and_a_failure_is_logged_with_its_cause(launch, object_store):
    required(program("nginx"), "nginx")
    settings = object_store.new_prefix()
    relay = f"location / {{ proxy_pass {settings['AWS_ENDPOINT']}; proxy_set_header Host $http_host; limit_rate 20k; }}"
    with nginx(relay) as port:
        server = launch(**settings | {"AWS_ENDPOINT": f"http://127.0.0.1:{port}"}).start()
        dataset, started = server.api.upload(numbers_csv(21_000, 3)), time.monotonic()
        assert server.api.finished(server.api.submit(dataset))["status"] == "succeeded"
        assert time.monotonic() - started > 30  # or this would have tested nothing
    refused(server.api.send_table("/v1/datasets", LINE), 503, "storage_unavailable")
    assert re.search("storage=failed cause=.*refused", server.log)
    assert settings["AWS_SECRET_ACCESS_KEY"] not in server.log


def test_a_read_only_installation_fits():
    mounts = ("unshare", "--mount", "--map-root-user", "sh", "-c")
    read_only = f"mount --bind -o ro {ROOT / 'gdcore'} {ROOT / 'gdcore'}"
    required(shutil.which("unshare") and not subprocess.run([*mounts, read_only]).returncode, "a mount namespace")
    script = "import gdcore; print(round(gdcore.fit([[0], [1], [2]], [1, 3, 5], method='exact').bias, 6))"
    nowhere = environment(HOME=ROOT / "gdcore", XDG_CACHE_HOME=ROOT / "gdcore", NUMBA_CACHE_DIR="")
    assert subprocess.check_output([*mounts, f'{read_only} && {sys.executable} -c "{script}"'], env=nowhere) == b"1.0\n"


def test_the_cores_are_those_that_the_process_may_use(tmp_path):
    count = [sys.executable, "-c", "from gdcore.matrix.threads import core_count; print(core_count())"]
    assert subprocess.check_output(["taskset", "-c", str(min(os.sched_getaffinity(0))), *count]) == b"1\n"
    (tmp_path / "cpu.max").write_text("100000 100000")
    mounts = (
        "unshare",
        "--mount",
        "--map-root-user",
        "sh",
        "-c",
        f'mount --bind {tmp_path} /sys/fs/cgroup && "$@"',
        "sh",
    )
    required(shutil.which("unshare") and not subprocess.run([*mounts, "true"]).returncode, "a mount namespace")
    assert subprocess.check_output([*mounts, *count]) == b"1\n"


def test_headers_follow_the_rfcs(server):
    api, job = server.api, server.api.train(LINE)
    model = f"/v1/models/{job['model']['id']}"
    allowed = {
        path: api.patch(path).headers["allow"] for path in ("/v1/jobs", model, f"{model}/predict", "/static/main.js")
    }
    assert list(allowed.values()) == ["GET, HEAD, POST", "GET, HEAD, DELETE", "POST", "GET, HEAD"]
    head = api.head(model)
    assert (head.status_code, head.content, head.headers["content-length"]) == (
        200,
        b"",
        str(len(api.get(model).content)),
    )
    for path in (f"{model}/summary", f"/v1/jobs/{job['id']}/metrics", f"/v1/jobs/{job['id']}/plots/loss.svg"):
        assert api.get(path).headers["vary"] == "Accept"
    for accept, kind in (
        ("text/csv;q=0", "application/json"),
        ("text/csv, */*", "text/csv"),
        ("text/csv;q=0.5, */*", "application/json"),
    ):
        assert (
            api.get(f"/v1/jobs/{job['id']}/metrics", headers={"accept": accept})
            .headers["content-type"]
            .startswith(kind)
        )
    waited = api.get(f"/v1/jobs/{job['id']}", headers=[("prefer", "handling=strict"), ("prefer", "Wait=600")])
    assert (waited.headers["vary"], waited.headers["preference-applied"]) == ("Prefer", "wait=60")
    assert (
        api.post("/v1/train", json={"data": LINE}, headers={"prefer": "respond-async"}).headers["preference-applied"]
        == "respond-async"
    )
    assert "preference-applied" not in api.get(f"/v1/jobs/{job['id']}").headers
