"""Long JSON is read in stretches. With those made tiny, any document must read as it does whole."""

import json
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gdserve.errors import Malformed, Problem
from gdserve.reading import batches, parse_json, read_file
from gdserve.reading.formats import json_long, json_stretches, json_tables
from gdserve.schemas.reading import ReadOptions

TEXTS = st.text('ab,"\\[]{}: é\n', max_size=30)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(TEXTS, inner, max_size=6),
    max_leaves=12,
)


@contextmanager
def tiny_stretches(size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stretches, "STRETCH_BYTES", size)
        patch.setattr(json_long, "WHOLE_BYTES", 0 if size < 50 else 3 * size)
        for module in (batches, json_tables):
            patch.setattr(module, "BATCH_CELLS", 10)
        yield


def in_full(value):
    return json.loads(json.dumps(value, default=list))


@settings(max_examples=300)
@given(VALUES, st.integers(1, 40), st.sampled_from([None, 1]))
def test_any_document_parses_as_the_standard_library_does(value, size, indent):
    with tiny_stretches(size):
        assert in_full(parse_json(json.dumps(value, indent=indent, ensure_ascii=False).encode())) == value


@settings(max_examples=500)
@given(st.lists(VALUES, max_size=5) | st.dictionaries(TEXTS, VALUES, max_size=5), st.integers(1, 12), st.data())
def test_a_damaged_document_is_refused_or_means_what_it_says(value, size, data):
    text = json.dumps(value)
    at = data.draw(st.integers(0, len(text)))
    text = (
        text[:at] + data.draw(st.sampled_from(["", *',[]{}":'])) + text[at + data.draw(st.sampled_from([0, 1, 999])) :]
    )
    with tiny_stretches(size):
        try:
            found = in_full(parse_json(text.encode()))
        except Problem:
            return
    assert found == json.loads(text)


def forms(rows):
    names, lists = list(rows[0]), [list(row.values()) for row in rows]
    columns = {name: [row[name] for row in rows] for name in names}
    yield "\n".join(map(json.dumps, rows))
    yield from map(json.dumps, (rows, lists, columns, {"columns": names, "rows": lists}))
    yield json.dumps({"X": [row[:-1] for row in lists], "y": columns["y"]})
    yield json.dumps({"X": columns["n"], "y": columns["y"]})
    yield json.dumps({name: dict(enumerate(cells)) for name, cells in columns.items()})
    yield json.dumps([*rows, {"late": 1, "N": 2}])


def test_every_form_of_a_table_reads_in_batches_as_it_does_at_once():
    rows = [
        {
            "n": row / 2,
            "digits": f"{row}.5" if row < 1200 else row,
            "day": f"2024-01-02T03:04:{row % 60:02}" if row < 1000 else None,
            "kind": None if row < 900 else "ab"[row % 2],
            "y": row % 3,
        }
        for row in range(1700)
    ]
    for text in forms(rows):
        whole = read_file(text.encode(), ReadOptions())
        with tiny_stretches(100):
            in_parts = read_file(text.encode(), ReadOptions())
        assert (in_parts.table.names, in_parts.notices) == (whole.table.names, whole.notices)
        for one, other in zip(in_parts.table.columns, whole.table.columns, strict=True):
            assert (one.type, one.levels) == (other.type, other.levels)
            np.testing.assert_array_equal(one.values, other.values)


def test_a_fault_far_down_is_named_by_its_place():
    lines = ['{"a": 1, "b": 2}'] * 50_000
    for wrong, code in (("[1]", "not_a_table"), ('{"a": 1, "a": 2}', "repeated_key")):
        with pytest.raises(Problem) as caught:
            read_file(f"[{','.join([*lines, wrong])}]".encode(), ReadOptions())
        assert (caught.value.code, caught.value.members["row"]) == (code, 50_001)
    for text in ("[" + ",\n".join([*lines, '{"a": }']) + "]", "\n".join([*lines, '{"a": }'])):
        with pytest.raises(Malformed) as caught:
            read_file(text.encode(), ReadOptions())
        assert "line 50001 column 7" in caught.value.detail
