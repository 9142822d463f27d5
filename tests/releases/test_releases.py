"""What any release stored opens whole in this one. An archive here is never changed or removed."""

import json
import tarfile
from pathlib import Path

import pytest

from tests.harness import ok
from tests.tables import customers

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


def assert_still_says(recorded, actual):
    """A later release may add fields, and another processor may round otherwise."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert_still_says(value, actual[key])
    elif isinstance(recorded, list):
        for pair in zip(recorded, actual, strict=True):
            assert_still_says(*pair)
    else:
        assert actual == (pytest.approx(recorded, rel=1e-7) if isinstance(recorded, float) else recorded)


def test_a_release_has_been_kept():
    assert ARCHIVES


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_released_data_folder_opens_whole(launch, archive):
    server = launch()
    with tarfile.open(archive) as packed:
        packed.extractall(server.folder, filter="data")
    expected, api = json.loads((server.data / "expected.json").read_text()), server.start().api
    for path, body, recorded in expected["replies"]:
        assert_still_says(recorded, ok(api.post(path, json=body) if body else api.get(path)))
    assert_still_says(expected["weights"], api.finished(expected["unfinished"])["model"]["weights"])
    assert api.summary("live")["deviance"] > 0
    assert api.fit(customers(rows=60), warm_start="live")["classes"] == [0, 1]
