"""Every family passes the same suite."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax

from gdcore.matrix.blocks import new_block
from gdcore.matrix.layout import Layout
from gdcore.matrix.scaling import unscaled
from gdcore.objective.families import FAMILIES
from gdcore.objective.family import Loss
from gdcore.objective.objective import block_sums, row_curvatures
from tests.textbook import LOSSES

SCALING = unscaled(Layout([]))
CONSTANTS = {"huber": 1.5, "quantile": 0.3, "negative_binomial": 2.5, "tweedie": 1.3}
TARGETS = dict.fromkeys(["poisson", "negative_binomial", "tweedie"], (0, 1, 7))
TARGETS |= {"gamma": [0.01, 1, 40]} | dict.fromkeys(["logistic", "sigmoid", "hinge"], (0, 1))


def terms(family, z, y, smoothing=0.0):
    """The value, slope and curvature of one row whose score is its bias."""
    block, weights = new_block(np.empty((1, 0)), targets=[y]), np.array(z, float).reshape(-1, 1)
    arguments = SCALING, weights, Loss(FAMILIES[family], CONSTANTS.get(family, 0.0), smoothing)
    sums = block_sums(block, *arguments, with_gradient=True)
    return sums[1], sums[3:].squeeze(), row_curvatures(block, *arguments).squeeze()


@pytest.mark.parametrize("family", FAMILIES)
@given(z=st.floats(-8, 8), data=st.data())
def test_the_loss_is_its_formula_and_the_slope_its_derivative(family, z, data):
    y, h = data.draw(st.sampled_from(TARGETS.get(family, [-3.0, 0.5, 11.0]))), 1e-6
    assert terms(family, z, y)[0] == pytest.approx(LOSSES[family](z, y), rel=1e-11, abs=1e-14)
    smoothing = 0.1 * FAMILIES[family].kinked
    (below, *_), (_, slope, curvature), (above, *_) = (terms(family, z + step, y, smoothing) for step in (-h, 0, h))
    assert slope == pytest.approx((above - below) / (2 * h), rel=1e-5, abs=1e-6)
    assert curvature > 0
    if FAMILIES[family].newton:
        change = (terms(family, z + h, y)[1] - terms(family, z - h, y)[1]) / (2 * h)
        assert curvature == pytest.approx(change, rel=1e-5, abs=1e-8)


def precise(family, z, y):
    with localcontext(prec=400):
        z, y = Decimal(z), Decimal(y)
        miss = 1 / (1 + ((2 * y - 1) * z).exp()) if y in (0, 1) else None
        return float(
            {
                "logistic": lambda: -(1 - miss).ln(),
                "sigmoid": lambda: miss**2 / 2,
                "poisson": lambda: z.exp() - y + (y * (y.ln() - z) if y else 0),
                "gamma": lambda: y / z.exp() - 1 - y.ln() + z,
            }[family]()
        )


@pytest.mark.parametrize("family", ["logistic", "sigmoid", "poisson", "gamma"])
@pytest.mark.parametrize("z", [-690, -300, -40, -17.3, -1e-3, 0.7, 17.3, 40, 300, 690])
def test_losses_keep_their_digits_at_extreme_scores(family, z):
    for y in TARGETS[family]:
        assert terms(family, z, y)[0] == pytest.approx(precise(family, z, y), rel=1e-12, abs=1e-305)


@pytest.mark.parametrize("family", [name for name, family in FAMILIES.items() if family.link.name != "log"])
@pytest.mark.parametrize("z", [-1e100, -1e4, 1e4, 1e100])
def test_far_scores_give_finite_terms(family, z):
    expected = {"logistic": max(-z, 0), "sigmoid": 0.5 * (z < 0)}
    value, slope, curvature = terms(family, z, 1)
    assert value == pytest.approx(expected[family] if family in expected else LOSSES[family](z, 1))
    assert np.isfinite([slope, curvature]).all()


def test_large_counts_do_not_cancel():
    z = np.log(1e12) + 1e-6
    assert terms("poisson", z, 1e12)[0] == pytest.approx(precise("poisson", z, 1e12), rel=1e-7)


@given(scores=st.lists(st.floats(-900, 900), min_size=3, max_size=6), y=st.integers(0, 2))
def test_softmax_is_scipys(scores, y):
    value, slopes, _ = terms("logistic", scores, y)
    assert value == pytest.approx(-log_softmax(scores)[y], rel=1e-12, abs=1e-15)
    assert slopes == pytest.approx(softmax(scores) - np.eye(len(scores))[y], abs=1e-14)


def test_a_sure_softmax_keeps_its_tiny_loss():
    assert terms("logistic", [100, 0, 0], 0)[0] == pytest.approx(2 * np.exp(-100), rel=1e-13, abs=0)
