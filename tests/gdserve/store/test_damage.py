"""A dataset's file that changes or goes in the storage."""

import subprocess

from tests.harness import GDSERVE, environment, refused
from tests.tables import numbers_csv

DAMAGE = {
    "zeroed": lambda path: path.write_bytes((old := path.read_bytes())[:9000] + bytes(64) + old[9064:]),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:9000]),
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": lambda path: path.unlink(),
}


def test_no_job_trains_on_it_and_all_else_is_saved(launch, tmp_path):
    api = (server := launch().start()).api
    blobs, harmed = server.data / "blobs", {}
    sound = api.upload(numbers_csv(100, 2))
    for kind, harm in DAMAGE.items():
        before = set(blobs.iterdir())
        harmed[kind] = api.fit(numbers_csv(1000, 3))
        harm((set(blobs.iterdir()) - before).pop())
    command = [GDSERVE, "backup", "--data-dir", server.data, tmp_path / "copy"]
    backup = subprocess.run(command, capture_output=True, text=True, env=environment())
    assert (backup.returncode, backup.stderr.count("blob_")) == (1, len(DAMAGE))
    for kind, model in harmed.items():
        fault = (500, "data_missing") if kind == "deleted" else (409, "data_damaged")
        refused(api.post("/v1/jobs", json={"dataset_id": model["dataset_id"]}), *fault)
        refused(api.get(f"/v1/models/{model['id']}/summary"), *fault)
        assert api.delete(f"/v1/datasets/{model['dataset_id']}").status_code == 204
    copy = launch("copy", data_dir=tmp_path / "copy").start().api
    assert copy.finished(copy.submit(sound))["status"] == "succeeded"
