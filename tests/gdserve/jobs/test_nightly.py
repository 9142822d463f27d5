"""A name that moves only to a better model, has a history, and rolls back; joins; and the expiry of old records."""

import re
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest

from tests.harness import ENDLESS, environment, eventually, ok, refused
from tests.tables import ROOT, required


def day(seed, rows=200, slope=2.0, shift=0.0):
    random = np.random.default_rng(seed)
    x, z = random.normal(size=(2, rows))
    return pd.DataFrame({"x": x, "z": z + shift, "y": slope * x + z + random.normal(size=rows)})


def as_file(frame):
    return frame.to_csv(index=False).encode()


def join(api, *ids):
    return api.post("/v1/datasets", json={"dataset_ids": ids})


def ids_of(api, kind):
    return {item["id"] for item in ok(api.get(f"/v1/{kind}"))["items"]}


@pytest.fixture
def name():
    return f"n{uuid4().hex}"


def test_the_name_moves_only_to_a_model_that_is_no_worse(api, name):
    table, held = as_file(day(0)), day(1)
    gate = {"target": "y", "name": name, "promote": "if_better", "validation_dataset_id": api.upload(as_file(held))}
    jobs = [api.train(table, **gate, **options) for options in ({"features": "x"}, {}, {"l2": 5}, {})]
    assert [job["promoted"] for job in jobs] == [True, True, False, True]
    worse, holder = jobs[2], jobs[1]["model"]

    def loss(model):
        return np.mean((held.y - model["bias"] - held[["x", "z"]] @ pd.Series(model["weights"])) ** 2) / 2

    expected = {"metric": "loss", "rows": 200, "holder_id": holder["id"]}
    assert worse["comparison"] == expected | {
        "model": pytest.approx(loss(worse["model"])),
        "holder": pytest.approx(loss(holder)),
    }
    assert (worse["status"], worse["model"]["names"], worse["notices"][-1]["code"]) == ("succeeded", [], "not_promoted")
    history = ok(api.get(f"/v1/names/{name}"))["history"]
    assert [entry["model_id"] for entry in history] == [jobs[at]["model"]["id"] for at in (3, 1, 0)]


def overfittable(rows):
    """With nearly as many weights as rows, a model is nearly perfect on its own rows, and poor on all others."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, 150))).add_prefix("x")
    return frame.assign(y=frame.x0 + random.normal(size=rows))


def test_the_gate_leaves_out_the_rows_that_the_holder_was_trained_on(api, name):
    frame = overfittable(400)
    old, new = api.upload(as_file(frame[:300])), api.upload(as_file(frame[300:]))
    api.finished(api.submit(old, target="y", name=name, l2=0))
    both = ok(join(api, old, new))["id"]
    api.delete(f"/v1/datasets/{old}")
    job = api.finished(api.submit(both, target="y", features=["x0"], name=name, promote="if_better"))
    assert (job["promoted"], job["model"]["held_out"]["method"], job["model"]["held_out"]["rows"]) == (
        True,
        "validation",
        80,
    )
    assert 10 <= job["comparison"]["rows"] <= 30


def test_rows_that_the_new_model_has_seen_do_not_win_it_the_name(server, name):
    api, frame = server.api, overfittable(400)
    old, today, other = (api.upload(as_file(part)) for part in (frame[:150], frame[150:200], frame[200:]))
    api.finished(api.submit(other, target="y", features=["x0"], name=name))
    both, gate = ok(join(api, old, today))["id"], {"name": name, "promote": "if_better", "l2": 0}
    parent = api.finished(api.submit(both, target="y", l2=0))["model"]["id"]
    for options in ({"validation_dataset_id": today, "target": "y"}, {"warm_start": parent}):
        job = api.finished(api.submit(both, **gate, **options))
        assert (job["promoted"], job["notices"][-1]["code"]) == (False, "not_comparable")


def test_the_gate_leaves_out_the_rows_before_the_holders_warm_start(server, name):
    api, frame = server.api, overfittable(400)
    api.fit(as_file(frame[:160]), target="y", name=name, l2=0)
    api.fit(as_file(frame[160:200]), warm_start=name, name=name)
    job = api.train(as_file(frame), target="y", features="x0", name=name, promote="if_better")
    assert job["promoted"]
    assert 25 <= job["comparison"]["rows"] <= 55


def test_rows_that_repeat_are_told_apart_by_other_columns_or_the_gate_says_so(server, name):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": random.integers(0, 900, 4000), "y": random.integers(0, 2, 4000)})
    options = {"target": "y", "features": "shop", "categorical": "shop", "name": name}
    for table, rows, favoured in ((frame, 800, True), (frame.assign(z=random.normal(size=4000)), 200, False)):
        server.api.fit(as_file(table[:3000]), l2=1e-7, **options)
        job = server.api.train(as_file(table), l2=1, promote="if_better", **options)
        assert job["comparison"]["rows"] == pytest.approx(rows, rel=0.2)
        assert ("holder_favoured" in [notice["code"] for notice in job["notices"]]) == favoured


def test_a_holders_threshold_does_not_lose_it_the_name(server, name):
    train, held = (as_file(frame.assign(y=frame.y > 2)) for frame in (day(0), day(1)))
    server.api.fit(train, target="y", name=name, threshold=0.001)
    gate = {"name": name, "promote": "if_better", "validation_dataset_id": server.api.upload(held)}
    job = server.api.train(train, target="y", features="z", family="hinge", **gate)
    assert (job["promoted"], job["comparison"]["metric"]) == (False, "error_rate")


def test_a_gate_that_cannot_be_fair_or_cannot_compare_says_so(server, name):
    api, table, gate = server.api, day(0), {"name": name, "promote": "if_better"}
    api.fit(as_file(table), target="y", name=name)
    assert "holder_favoured" in [notice["code"] for notice in api.train(as_file(table), target="y", **gate)["notices"]]
    for other, target in ((table, "x"), (table.drop(columns="z"), "y")):
        job = api.train(as_file(other), target=target, **gate)
        assert (job["promoted"], job["notices"][-1]["code"]) == (False, "not_comparable")
    assert api.train(as_file(day(1)), target="y", family="huber", **gate)["comparison"]["metric"] == "rmse"
    refused(api.send_train(as_file(table), target="y", promote="if_better"), 422, "conflicting_options")


def test_of_gated_jobs_that_end_together_the_best_keeps_the_name(api, name):
    gate = {"target": "y", "name": name, "promote": "if_better", "validation_dataset_id": api.upload(as_file(day(1)))}
    with ThreadPoolExecutor(6) as pool:
        jobs = list(pool.map(lambda l2: api.train(as_file(day(0)), l2=l2, **gate), [5, 0.3, 4, 3, 2, 1]))
    assert ok(api.get(f"/v1/names/{name}"))["model_id"] == jobs[1]["model"]["id"]


def test_each_rollback_goes_further_back_and_passes_over_deleted_models(api, name):
    models = [api.fit(as_file(day(seed)), target="y", name=name)["id"] for seed in range(4)]
    api.delete(f"/v1/models/{models[1]}")
    for expected in (models[2], models[0]):
        assert ok(api.post(f"/v1/names/{name}/rollback"))["model_id"] == expected
        assert api.predict(name, {"x": 1, "z": 1})["model_id"] == expected
    refused(api.post(f"/v1/names/{name}/rollback"), 409, "no_earlier_model")
    found = ok(api.get("/v1/names", params={"after": name[:-1], "limit": 1}))["items"][0]
    assert [entry["model_id"] for entry in found["history"]] == [models[at] for at in (0, 2, 3, 2, 1, 0)]
    assert sorted(times := [pd.Timestamp(entry["since"]) for entry in found["history"]], reverse=True) == times
    assert api.delete(f"/v1/names/{name}").status_code == 204
    refused(api.get(f"/v1/names/{name}"), 404, "name_not_found")
    assert ok(api.get(f"/v1/models/{models[0]}"))["names"] == []


def test_a_dataset_joined_twice_is_refused(api):
    first, second, third = (api.upload(as_file(day(seed))) for seed in range(3))
    two = ok(join(api, first, second))["id"]
    for ids in (
        (first, first),
        (two, second),
        (ok(join(api, two, third))["id"], first),
        (two, ok(join(api, third, second))["id"]),
    ):
        refused(join(api, *ids), 422, "joined_twice")


def test_a_chain_of_joins_is_the_whole_table_reads_no_old_rows_and_frees_its_files(launch):
    api = (server := launch().start()).api
    nights = [day(seed, 20).assign(shop=[f"s{(seed + row) % 31}" for row in range(20)]) for seed in range(40)]
    nights[7]["z"], nights[9] = np.nan, nights[9][["y", "shop", "z", "x"]]
    last, blobs = api.upload(as_file(nights[0])), server.data / "blobs"
    (aside := server.folder / "aside").mkdir()
    for night in nights[1:]:
        joined = ok(join(api, last, today := api.upload(as_file(night))))
        for blob in list(blobs.iterdir()):
            shutil.move(blob, aside)
        assert [api.delete(f"/v1/datasets/{one}").status_code for one in (last, today)] == [204, 204]
        last = joined["id"]
    shutil.copytree(aside, blobs, dirs_exist_ok=True)
    whole = api.train(as_file(pd.concat(nights)), target="y")
    assert joined["columns"] == ok(api.get(f"/v1/datasets/{whole['dataset_id']}"))["columns"]
    assert api.finished(api.submit(last, target="y"))["model"]["weights"] == whole["model"]["weights"]
    with closing(sqlite3.connect(server.data / "records.sqlite")) as records:
        assert records.execute("SELECT count(*) FROM dataset_parts").fetchone() == (41,)
    api.delete(f"/v1/datasets/{last}")
    eventually(lambda: len(list(blobs.iterdir())) == 1)


def test_old_records_expire_unless_a_name_or_an_unfinished_job_needs_them(launch, either_database):
    api = (server := launch(**either_database).start()).api
    named = [api.train(as_file(day(seed, 20)), target="y", name="live") for seed in range(13)]
    for _ in range(5):
        ok(api.post("/v1/names/live/rollback"))
    parent = api.fit(as_file(day(0, 20)), target="y")["id"]
    api.train(as_file(day(0, 20)), target="y")
    running = api.submit(in_use := api.upload(as_file(day(0, 20))), warm_start=parent, **ENDLESS)
    server.stop()
    server.variables["GDSERVE_KEEP_DAYS"] = 0.5 / 86_400
    server.start()
    kept = named[2:]
    eventually(lambda: ids_of(api, "datasets") == {in_use, *(job["dataset_id"] for job in kept)})
    assert ids_of(api, "jobs") == {running, *(job["id"] for job in kept)}
    assert ids_of(api, "models") == {parent, *(job["model"]["id"] for job in kept)}
    eventually(lambda: len(list((server.data / "blobs").iterdir())) == 12)


def test_the_nightly_script_joins_gates_sees_drift_and_rolls_back(server, name, tmp_path):
    required(shutil.which("jq"), "jq")

    def night(frame, target="y"):
        (file := tmp_path / "today.csv").write_bytes(as_file(frame))
        command = [ROOT / "examples" / "nightly.sh", name, target, file]
        told = subprocess.check_output(command, cwd=tmp_path, env=environment(GDSERVE_URL=server.url), text=True)
        return re.sub(r" ?mdl_\w+ ?", "", told).splitlines()

    with pytest.raises(subprocess.CalledProcessError):
        night(day(0), "no such column")
    assert night(day(0)) == night(day(1, slope=-2)) == ["promoted: true"]  # two nights of a faulty export
    sound = ok(server.api.get(f"/v1/names/{name}"))["model_id"]
    assert night(day(2, slope=-2)) == ["promoted: true"]
    assert night(day(3)) == ["rolled back to", "promoted: false"]
    assert night(day(4, shift=3)) == ["drift in z", "promoted: false"]
    assert ok(server.api.get(f"/v1/names/{name}"))["model_id"] == sound
    assert ok(server.api.get(f"/v1/datasets/{(tmp_path / f'{name}.dataset').read_text().strip()}"))["rows"] == 1000


def test_a_name_is_renamed_with_its_history_but_not_onto_another(api, name):
    models = [api.fit(as_file(day(0)), target="y", name=one)["id"] for one in (name, name, f"{name}2")]
    refused(api.put(f"/v1/names/{name}/name", json={"name": f"{name}2"}), 409, "name_in_use")
    renamed = ok(api.put(f"/v1/names/{name}/name", json={"name": f"{name}3"}))
    assert [entry["model_id"] for entry in renamed["history"]] == models[1::-1]
    refused(api.get(f"/v1/models/{name}"), 404)
