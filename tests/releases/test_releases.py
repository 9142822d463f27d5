"""What any release stored opens whole in this one. An archive here is never changed or removed."""

import json
import tarfile
from importlib.metadata import version
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from gdserve.jobs.queue import Queue
from gdserve.settings import Settings
from gdserve.store import migrate
from gdserve.store.database import Database
from tests.gdserve.models.test_exports import check_onnx, check_sql, databases  # noqa: F401
from tests.harness import Process, ok
from tests.releases.record import outcome, table, with_strangers
from tests.tables import customers

FIRST = Path(__file__).with_name("0.1.0.tar.xz")  # its expected.json has fewer parts than that of the others
ARCHIVES = sorted(set(FIRST.parent.glob("*.tar.xz")) - {FIRST})
IN_PROGRESS = "0.1.0-in-progress.tar.xz"
# In that archive, their last fit had not begun, so it ends as a new job does: a penalty now reaches first levels too.
PENALISED_LATER = ("search in its folds", "queued", "queued search")


def told(notices):
    return {(notice["code"], name) for notice in notices for name in notice.get("columns") or [notice["column"]]}


def assert_still_says(recorded, actual, tolerance=1e-12):
    """A later release may add fields, and another processor may round otherwise."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            if key == "notices" and value != actual[key]:  # those of one code may now come as one
                assert told(value) == told(actual[key])
            else:
                assert_still_says(value, actual[key], tolerance)
    elif isinstance(recorded, list):
        for pair in zip(recorded, actual, strict=True):
            assert_still_says(*pair, tolerance)
    else:
        assert actual == (
            pytest.approx(recorded, rel=tolerance, abs=1e-12) if isinstance(recorded, float) else recorded
        )


def assert_same_replies(api, replies):
    for path, body, recorded in replies:
        assert_still_says(recorded, ok(api.post(path, json=body) if body else api.get(path)))


def unpack(archive, server):
    with tarfile.open(archive) as packed:
        packed.extractall(server.folder, filter="data")
    return json.loads((server.data / "expected.json").read_text())


def copy_to_postgresql(data, url):
    """At the archive's revision. DBOS's tables differ between the two, so the unfinished jobs are queued anew."""
    source, target = sa.create_engine(f"sqlite:///{data / 'records.sqlite'}"), Database(Settings(database_url=url))
    queue, config, tables = Queue(target), Config(), sa.MetaData()
    config.set_main_option("script_location", str(Path(migrate.__file__).with_name("migrations")))
    with source.connect() as old, target.write() as new:
        config.attributes["connection"] = new
        command.upgrade(config, old.scalar(sa.text("SELECT version_num FROM alembic_version")))
        tables.reflect(new, only=lambda name, _: name != "alembic_version")
        for one in tables.sorted_tables:
            if rows := [row._asdict() for row in old.execute(one.select())]:
                new.execute(one.insert(), rows)
        for job_id in new.scalars(sa.text("SELECT id FROM jobs WHERE finished_at IS NULL")).all():
            queue.add_run(new, job_id, 0)
    source.dispose()
    target.engine.dispose()
    (data / "records.sqlite").unlink()


@pytest.fixture(
    scope="module",
    params=[(archive, database) for archive in ARCHIVES for database in ("sqlite", "postgresql")],
    ids=lambda pair: f"{pair[0].name}-{pair[1]}",
)
def upgraded(request, tmp_path_factory):
    """A client of this release on an archive's records, and what the archive's release said of them."""
    archive, database = request.param
    settings = {"database_url": request.getfixturevalue("postgres").new_database()} if database == "postgresql" else {}
    server = Process(tmp_path_factory.mktemp("upgraded"), **settings)
    expected = unpack(archive, server) | {"archive": archive.name}
    if settings:
        copy_to_postgresql(server.data, settings["database_url"])
    with server:
        yield server.api, expected
    assert "fault=" not in server.log


def test_this_release_has_been_kept():
    assert FIRST.with_name(f"{version('gdserve')}.tar.xz") in ARCHIVES


def test_the_first_released_data_folder_opens_whole(launch):
    server = launch()
    expected, api = unpack(FIRST, server), server.start().api
    assert_same_replies(api, expected["replies"])
    assert_still_says(expected["weights"], api.finished(expected["unfinished"])["model"]["weights"], 1e-7)
    assert api.summary("live")["deviance"] > 0
    assert api.fit(customers(rows=60), warm_start="live")["classes"] == [0, 1]


def test_records_metrics_predictions_and_explanations_are_the_same(upgraded):
    api, expected = upgraded
    assert_same_replies(api, expected["replies"])


def test_every_unfinished_job_ends_as_it_would_have(upgraded):
    api, expected = upgraded
    for kind, (job_id, ending) in expected["endings"].items():
        found = outcome(api, job_id)
        if kind in PENALISED_LATER and expected["archive"] == IN_PROGRESS:
            job = api.job(job_id)
            options = job["hyperparameters"] | {"search": None, "folds": None}
            ending = {"model": outcome(api, api.submit(job["dataset_id"], **options))["model"]}
        assert_still_says(ending, found, 1e-7)
        epochs = [item["epoch"] for item in api.epochs(job_id)]
        assert epochs == list(range(epochs[0], epochs[0] + api.job(job_id)["progress"]["epochs_run"]))


def test_warm_starts_give_the_models_that_they_gave(upgraded):
    api, expected = upgraded
    jobs = [api.submit(**request) for request, _ in expected["warm_starts"]]
    for job_id, (request, ending) in zip(jobs, expected["warm_starts"], strict=True):
        if (request["warm_start"], expected["archive"]) == ("quantile", IN_PROGRESS):  # its rate grew with the mean
            model, before = (
                api.finished(job_id)["model"],
                api.evaluate("quantile", {"dataset_id": request["dataset_id"]}),
            )
            assert 0.8 * before["loss"] < model["metrics"]["loss"] < before["loss"]
        else:
            assert_still_says(ending, outcome(api, job_id), 1e-9)


def test_summaries_made_after_the_upgrade_are_the_same(upgraded):
    api, expected = upgraded
    for name, summary in expected["summaries"].items():
        assert_still_says(summary, api.summary(name), 1e-7)


def test_upgraded_models_export(upgraded, databases):  # noqa: F811
    api, rows = upgraded[0], with_strangers(table())
    for name in ("gamma", "classes", "lasso", "unscaled"):
        model = ok(api.get(f"/v1/models/{name}"))
        check_onnx(api, model, rows)
        check_sql(api, databases, model, rows, {"rooms": "FLOAT8"})


@pytest.mark.parametrize(("name", "plot", "label"), [("unscaled", "fit", "predicted"), ("adam", "loss", "epoch")])
def test_upgraded_jobs_are_plotted(upgraded, name, plot, label):
    api = upgraded[0]
    reply = api.get(f"/v1/jobs/{ok(api.get(f'/v1/models/{name}'))['job_id']}/plots/{plot}.svg")
    assert reply.status_code == 200
    assert label in reply.text.lower()
