"""Rows that skip the reader's steps give what those steps would."""

import json
import random

from gdserve.errors import Problem
from gdserve.reading.typed_rows import parsed_rows, typed_rows
from tests.gdserve.reading.support import as_lists, read, trained_on

MODEL = trained_on("id,size,plan,day,y\n1,0.5,basic,2024-01-31,1\n", "size", "plan", "day", target="y")
USUAL = {
    "size": [0, 1, -2.5, 1e300, None, 2**60 + 1, 10**30],
    "plan": ["basic", " pro ", "", None, "TRUE", "true", "No", True, 7, "e\u0301", "a: b", 'say "x": 1', "NA"],
    "day": ["2024-02-29", "2024-01-31T09:30:00+02:00", "2024-01-31 09:30", None],
}
ODD = ["1,5", "12", True, 1, 1.0, 10**30, [1], {"a": 1}, "2023-02-30", "31/01/2024", "", float("inf"), float("nan")]
KEYS = ["id", "y", "note", "Size", "size ", "", "c5", "rows"]


def drawn_body(rng):
    rows = [{name: rng.choice(cells) for name, cells in USUAL.items()} for _ in range(rng.choice([1, 1, 2, 6]))]
    for _ in range(rng.choice([0, 0, 1, 2])):
        rng.choice(rows)[rng.choice([*USUAL, *KEYS])] = rng.choice(ODD)
    if rng.random() < 0.05:
        rng.choice(rows).pop(rng.choice(list(USUAL)))
    forms = [rows, rows[0], [list(row.values()) for row in rows], [[0, *row.values()] for row in rows]]
    text = json.dumps(rng.choice(forms), indent=rng.choice([None, 1]))
    return (text.replace('"plan"', '"size"\n: 9, "plan"', 1) if rng.random() < 0.05 else text).encode()


def test_typed_rows_are_read_as_the_whole_reader_reads_them():
    rng, taken = random.Random(0), 0
    for body in (drawn_body(rng) for _ in range(3000)):
        if table := typed_rows(parsed_rows(body), MODEL):
            taken += 1
            try:
                whole = read(body, MODEL, encoding="utf-8")  # any option takes the long way
            except Problem as problem:
                raise AssertionError(body) from problem
            assert (as_lists(table), []) == (as_lists(whole.table), whole.notices), body
            assert [column.levels for column in table.columns] == [column.levels for column in whole.table.columns]
    assert taken > 1200
