"""Targets whose family is in doubt, and names that may be misspelt."""

import numpy as np
import pytest

import gdcore
from gdcore.errors import TrainingError, suggestion
from gdcore.options import TableOptions

X = np.random.default_rng(0).normal(size=(120, 1))


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        *(([0, 1] * 19 + [mark], f"missing_values={mark}") for mark in (-99, 999, -1, 9)),
        ([1, 2] * 10 + [97, 98, 99], "and also 97, 98, 99"),
        ([1, 2, 3, 4, 5] * 4 + [-9], "missing_values=-9"),
        ([1, 2, 3, 5, 6, 7], "1, 2, 3, 5, 6, 7, which may be classes"),
    ],
)
def test_codes_with_a_gap_or_a_mark_need_a_family(values, advice):
    y = np.resize(values, len(X))
    with pytest.raises(TrainingError, match=advice) as caught:
        gdcore.fit(X, y)
    assert caught.value.code == "ambiguous_family"
    assert gdcore.fit(X, y, family="linear").weights[0] == pytest.approx(np.polyfit(X[:, 0], y, 1)[0])


@pytest.mark.parametrize("values", [range(3, 9), [0, 10, 20, 30], [0, 0.5, 1], [0, 1, 4, 9, 16, 25, 36], range(30)])
def test_quantities_with_few_values_are_linear(values):
    assert gdcore.fit(X, np.resize(values, len(X))).options.family == "linear"


@pytest.mark.parametrize(
    ("slip", "meant"),
    [
        ("learnig_rate", "learning_rate"),
        ("learningRate", "learning_rate"),
        ("Batch-Size", "batch_size"),
        ("epoch", "epochs"),
        ("optimiser", "optimizer"),
        ("wieght_colum", "weight_column"),
        ("L2", "l2"),
    ],
)
def test_a_slip_of_spelling_gets_the_name_that_was_meant(slip, meant):
    assert suggestion(slip, TableOptions.model_fields) == f" Did you mean '{meant}'?"


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("offset_column", "weight_column"),
        ("sample_weight", "class_weight"),
        ("min_price", "max_price"),
        ("sales_2023", "sales_2024"),
        ("l1", "l2"),
        ("x", "y"),
    ],
)
def test_another_name_is_not_taken_for_a_slip(name, other):
    assert not suggestion(name, [other])
