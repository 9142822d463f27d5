"""Warm starts that move the name they start from."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.harness import ok


def test_updates_of_one_name_apply_in_turn(api):
    x, y = np.random.default_rng(0).normal(size=(2, 60))
    rows = [{"x": one, "y": other} for one, other in zip(x, y, strict=True)]
    first = api.fit(rows[:20], target="y", name="in-turn")
    with ThreadPoolExecutor(8) as pool:
        models = list(pool.map(lambda row: api.fit([row], warm_start="in-turn", name="in-turn"), rows[20:]))
    last = ok(api.get("/v1/models/in-turn"))
    assert [last["weights"]["x"], last["bias"]] == pytest.approx(np.polyfit(x, y, 1), abs=1e-6)
    parents = {model["hyperparameters"]["warm_start"] for model in models}
    assert parents == {first["id"], *(model["id"] for model in models)} - {last["id"]}
