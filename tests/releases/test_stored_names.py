"""Nothing that is stored names a module or a class, so that the code can be renamed without a migration."""

import base64
import pickle
import re
import sqlite3
from contextlib import closing

from gdcore.errors import Notice
from tests.harness import ENDLESS, eventually
from tests.tables import ROOT, customers

SOURCES = [path for folder in ("gdcore", "service") for path in (ROOT / folder).rglob("*.py")]
CLASSES = {name for path in SOURCES for name in re.findall(r"^\s*class (\w+)", path.read_text(), re.MULTILINE)}
MODULES = rb"gdcore|(?:gdserve|service)[./]\w"
ANY_CLASS = rb"\b(?:%s)\b" % "|".join(CLASSES).encode()
BASE64 = rb"(?:[A-Za-z0-9+/]{4}){8,}"
PROSE = rb'"message": ?"(?:[^"\\]|\\.)*"'  # where a sentence may start with a word such as Training


def names_in(cell):
    """Pickles hide in base64. Arrays do too, and their bytes may spell a short name by chance."""
    text = cell if isinstance(cell, bytes) else str(cell).encode()
    decoded = b" ".join(map(base64.b64decode, re.findall(BASE64, text)))
    return re.findall(MODULES, text + decoded) + re.findall(ANY_CLASS, re.sub(PROSE + b"|" + BASE64, b"", text))


def test_the_search_finds_names_in_json_and_in_pickles():
    assert names_in('{"kind": "Category"}') == [b"Category"]
    assert names_in(base64.b64encode(pickle.dumps(Notice(code="a", message="b")))) == [b"gdcore"]


def test_no_cell_of_the_database_names_a_module_or_a_class(launch):
    server, rows = launch(workers=1).start(), customers(rows=60)
    api, start = server.api, {"weights": {"age": 0.1}}
    dataset = api.train(rows, target="y", name="kept", init=start, search={"l2": [0.1, 1]})["dataset_id"]
    api.summary("kept")
    assert api.finished(api.submit(dataset, target="y", learning_rate=1e6, epochs=3))["error"]
    running = api.submit(dataset, warm_start="kept", **ENDLESS)
    api.running(running)
    api.submit(dataset, target="y", **ENDLESS)
    with closing(sqlite3.connect(server.data / "records.sqlite", timeout=30)) as records:
        eventually(lambda: records.execute("SELECT 1 FROM runs WHERE checkpoint IS NOT NULL").fetchall())
        server.kill()
        tables = [name for (name,) in records.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        cells = {name: [cell for row in records.execute(f"SELECT * FROM {name}") for cell in row] for name in tables}
    assert {f"{running}.0", "PENDING"} <= set(cells["workflow_status"])
    del cells["snapshots"][2::3]  # bare float64
    assert {(name, found) for name in tables for cell in cells[name] for found in names_in(cell)} == set()
