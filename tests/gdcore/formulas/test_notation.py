"""What a formula means, against patsy's design matrices, and what it refuses."""

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import gdcore
from gdcore import TrainingError


def draw(rows=400):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.uniform(1, 5, rows), "n": rng.integers(1, 4, rows)})
    frame = frame.assign(g=rng.choice(list("pqr"), rows), h=rng.choice(["no", "yes"], rows))
    times = pd.Timestamp("1899-12-01") + pd.to_timedelta(rng.integers(0, 203 * 365 * 24, rows), "h")
    return frame.assign(t=times, y=np.exp(rng.normal(size=rows) + frame.a / 2))


FRAME = draw()


def fit(formula, frame=FRAME, **options):
    return gdcore.fit(frame, formula=formula, **{"l2": 0} | options)


def least_squares(matrix, y=FRAME.y):
    matrix = np.asarray(matrix, float)
    return matrix @ np.linalg.lstsq(matrix, y)[0]


def refusal(formula, frame=FRAME, **options):
    with pytest.raises(TrainingError) as raised:
        fit(formula, frame, **options)
    return raised.value


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("a * g", ["a", "g=q", "g=r", "a:g=q", "a:g=r"]),
        ("g:a + g", ["g=q", "g=r", "g=p:a", "g=q:a", "g=r:a"]),
        ("g / a", ["g=q", "g=r", "g=p:a", "g=q:a", "g=r:a"]),
        ("g * h", ["g=q", "g=r", "h=yes", "g=q:h=yes", "g=r:h=yes"]),
        ("h + h:g", ["h=yes", "h=no:g=q", "h=no:g=r", "h=yes:g=q", "h=yes:g=r"]),
        ("0 + a + g + h", ["a", "g=p", "g=q", "g=r", "h=yes"]),
        ("g:h - 1", ["g=p:h=no", "g=p:h=yes", "g=q:h=no", "g=q:h=yes", "g=r:h=no", "g=r:h=yes"]),
        ("(a + b + h)^2 - a:b", ["a", "b", "h=yes", "a:h=yes", "b:h=yes"]),
        ("b:a + a:b + a + a", ["a", "b:a"]),
        ("log(b) + I(a^2/b) + sqrt( b ) + log1p(b)", ["log(b)", "I(a^2 / b)", "sqrt(b)", "log1p(b)"]),
        ("poly(a, 3) + factor(n)", ["a", "I(a^2)", "I(a^3)", "n=2", "n=3"]),
        ("cut(b, 2, 3.5)", ["cut(b, 2, 3.5)=(2,3.5]", "cut(b, 2, 3.5)=(3.5,inf]"]),
        (". - t - g - b", ["a", "n", "h=yes"]),
    ],
)
def test_weights_are_coded_and_named_as_in_r(formula, names):
    assert fit(f"y ~ {formula}").weight_names == names


PRODUCTS = st.lists(st.sampled_from(["a", "b", "g", "h", "factor(n)"]), min_size=1, max_size=3, unique=True)


@given(st.lists(PRODUCTS, min_size=1, max_size=3), st.booleans())
def test_crossed_terms_span_patsys_design(products, has_bias):
    right = " + ".join(map(" * ".join, products)) + " - 1" * (not has_bias)
    design, found = patsy.dmatrix(right.replace("factor", "C"), FRAME), fit(f"y ~ {right}")
    assert len(found.weights) + has_bias == design.shape[1]
    assert found.predict(FRAME) == pytest.approx(least_squares(design), abs=1e-7)


def test_arithmetic_and_powers_are_numpys():
    a, b = FRAME.a, FRAME.b
    found = fit("y ~ I(-a^2 - b / 2 * (a - -1)) + poly(log(b), 2):h + I(b^-0.5) + log10(b + exp(abs(a)))")
    powers = [np.log(b) ** power * (FRAME.h == level) for power in (1, 2) for level in ("no", "yes")]
    columns = [a * 0 + 1, -(a**2) - b / 2 * (a + 1), b**-0.5, np.log10(b + np.exp(abs(a))), *powers]
    assert found.predict(FRAME) == pytest.approx(least_squares(np.transpose(columns)))


@pytest.mark.parametrize("part", ["hour", "weekday", "month", "year"])
def test_the_parts_of_a_date_are_pandas(part):
    edges = pd.to_datetime(["1900-02-28 23:00", "1900-03-01 00:00", "2000-02-29 10:00", "2023-12-31 23:59"])
    times = pd.Series([*FRAME.t, *edges, *(edges + pd.Timedelta("1min"))])
    values = times.dt.day_of_week + 1 if part == "weekday" else getattr(times.dt, part)
    frame = pd.DataFrame({"t": times, "y": values + 0.5})
    found = fit(f"y ~ {part}(t)", frame)
    assert found.weight_names == [f"{part}(t)={value}" for value in sorted(set(values))[1:]]
    assert found.predict(frame) == pytest.approx(frame.y)


def test_bands_hold_their_upper_edge_and_empty_cells_are_a_level():
    frame = pd.DataFrame({"x": [1, 2, 2.5, 3, 4, None] * 2, "y": [1.5, 1.5, 5, 5, 7, 9] * 2})
    assert fit("y ~ cut(x, 2, 3)", frame).predict(frame) == pytest.approx(frame.y)


def test_an_unseen_level_gets_the_average_effect_in_products_too():
    found, rows = fit("y ~ a * g * h"), FRAME.head(5)
    shares = FRAME.g.value_counts(normalize=True)
    average = sum(share * found.predict(rows.assign(g=level)) for level, share in shares.items())
    assert found.predict(rows.assign(g="new")) == pytest.approx(average)
    assert found.evaluate(rows.assign(g="new"))["loss"] == pytest.approx(((average - rows.y) ** 2).mean() / 2)


def test_held_out_rows_with_an_unseen_level_are_judged_as_they_are_predicted():
    further = FRAME.head(50).assign(g="new", b=lambda rows: rows.b * 3)
    found = fit("y ~ b * g", validation=further)
    assert found.held_out["metrics"]["loss"] == pytest.approx(found.evaluate(further)["loss"])
    assert found.history[-1]["validation_loss"] == pytest.approx(found.evaluate(further)["loss"])


@pytest.mark.parametrize("penalty", [{"l2": 0.1}, {"l1": 0.01, "l2": 0.01}], ids=str)
def test_under_a_penalty_the_names_of_levels_do_not_matter_in_products(penalty):
    renamed = FRAME.replace({"p": "z", "no": "zero"})
    first, second = (fit("y ~ a * g + g * h", frame, **penalty).predict(frame) for frame in (FRAME, renamed))
    assert first == pytest.approx(second, abs=1e-6)


def test_chosen_baselines_change_the_weights_and_not_the_predictions():
    found = fit("y ~ a * g + factor(n) + weekday(t)", baselines={"g": "r", "n": 2, "weekday(t)": 7})
    assert {"g=p", "a:g=q", "n=1", "n=3", "weekday(t)=1"} <= set(found.weight_names)
    assert found.predict(FRAME) == pytest.approx(fit("y ~ a * g + factor(n) + weekday(t)").predict(FRAME))
    assert "g=r" not in gdcore.fit(FRAME, "y", baselines={"g": "r"}).weight_names
    assert refusal("y ~ g", baselines={"g": "s"}).code == "unknown_level"
    assert refusal("y ~ g", baselines={"a": 1}).code == "conflicting_options"


def test_a_log_target_is_trained_on_its_scale_and_judged_in_its_own_units():
    found = fit("log(y) ~ a")
    slope, bias = np.polyfit(FRAME.a, np.log(FRAME.y), 1)
    assert found.predict(FRAME) == pytest.approx(np.exp(bias + slope * FRAME.a))
    assert found.evaluate(FRAME)["rmse"] == pytest.approx(np.sqrt(((found.predict(FRAME) - FRAME.y) ** 2).mean()))
    lines = (np.polyfit(rest.a, np.log(rest.y), 1) for rest in map(FRAME.drop, FRAME.index))
    errors = np.exp([np.polyval(line, a) for line, a in zip(lines, FRAME.a, strict=True)]) - FRAME.y
    assert found.held_out["metrics"]["mae"] == pytest.approx(abs(errors).mean())
    assert fit("log1p(y) ~ a").predict(FRAME) == pytest.approx(
        np.expm1(least_squares(np.vander(FRAME.a, 2), np.log1p(FRAME.y)))
    )


def test_names_with_spaces_signs_and_other_scripts():
    frame = FRAME.rename(columns={"a": "lot `area` (m²)", "b": "मूल्य", "y": "Sale Price"})
    found = fit(r"`sale price` ~ `lot \`area\` (m²)` + log(मूल्य)", frame)
    assert found.weight_names == ["lot `area` (m²)", "log(मूल्य)"]


def test_a_weight_or_an_offset_is_a_feature_only_where_it_is_named():
    frame, options = FRAME[["a", "b", "n", "y"]], {"weight_column": "n", "offset_column": "b"}
    assert fit("y ~ .", frame, **options).weight_names == ["a"]
    assert fit("y ~ . + n + b", frame, **options).weight_names == ["a", "n", "b"]


def test_arrays_take_a_formula_and_the_target_may_come_apart():
    X, expected = FRAME[["a", "b"]].to_numpy(), fit("log(y) ~ a * b").predict(FRAME)
    for table in (X, sparse.csr_array(X)):
        assert gdcore.fit(table, FRAME.y.to_numpy(), formula="log(y) ~ c1 * c2").predict(table) == pytest.approx(
            expected
        )


@pytest.mark.parametrize(
    ("formula", "place", "cause"),
    [
        ("y ~ a + * b", 9, "'*' cannot stand here"),
        ("y ~ (a + b", 11, "ends too early"),
        ("y ~ a b", 7, "backticks"),
        ("y ~ a + log(bb)", 13, "no column 'bb'"),
        ("y ~ a + sqrtt(b)", 9, "Did you mean 'sqrt'?"),
        ("y ~ a^2", 5, "I(a^2)"),
        ("y ~ a * 2", 9, "I()"),
        ("y ~ log(g)", 9, "holds text"),
        ("y ~ hour(a)", 10, "takes dates"),
        ("y ~ s(a):g", 5, "s(x, z)"),
        ("y ~ s(a, k=5)", 11, "no names"),
        ("y ~ cut(a, 3, 1)", 5, "rising edges"),
        ("y ~ poly(a, b)", 13, "plain number"),
        ("y ~ text(a)", 10, "takes text"),
        ("sqrt(y) ~ a", 1, "left side"),
        ("y ~ I(__import__('os').system('true'))", 18, "cannot stand here"),
        ("y ~ eval(a)", 5, "no function 'eval'"),
    ],
)
def test_an_error_points_at_its_place(formula, place, cause):
    message = str(refusal(formula))
    assert f"character {place}," in message
    assert cause in message


@given(st.text("ab gy~+-*/:^(),.01`sI", max_size=14))
def test_any_text_gives_a_model_or_a_clear_refusal(right):
    try:
        assert np.isfinite(fit(f"y ~ {right}").predict(FRAME)).all()
    except TrainingError as error:
        assert error.code  # noqa: PT017


@pytest.mark.parametrize(
    "right",
    [".^30", " * ".join(f"x{n}" for n in range(40)), "(" * 5000 + "x0" + ")" * 5000, "x0 + " * 50_000 + "x1"],
    ids=len,
)
def test_a_formula_past_the_limits_is_refused_before_it_is_expanded(right):
    frame = pd.DataFrame(np.eye(41), columns=["y", *(f"x{n}" for n in range(40))])
    assert refusal(f"y ~ {right}", frame).code == "formula_too_large"


def test_a_product_of_too_many_levels_is_refused():
    frame = pd.DataFrame(
        {name: np.arange(2000).astype(str).astype(object) + name for name in "abc"} | {"y": np.arange(2000.0)}
    )
    assert refusal("y ~ a:b:c", frame).code == "too_many_weights"


@pytest.mark.parametrize("options", [{}, {"validation_fraction": 0.5}, {"folds": 3}], ids=str)
@pytest.mark.parametrize("formula", ["y ~ log(b)", "y ~ s(log(b))", "y ~ a:I(1 / b)", "log(b) ~ a"])
def test_a_value_out_of_range_names_its_row(formula, options):
    frame = FRAME.copy()
    frame.loc[[2, 6], "b"], frame.loc[2, "n"] = 0, 0  # a row without weight is not in the way
    error = refusal(formula, frame, weight_column="n", **options)
    assert (error.row, error.column) == (7, "b")
    assert "Row 7 is out of range" in str(error)


def test_a_value_out_of_range_names_its_row_in_prediction():
    with pytest.raises(TrainingError, match=r"Row 2 is out of range for 'log\(b\)': 'b' is -1"):
        fit("y ~ log(b)").predict(pd.DataFrame({"b": [1, -1]}))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a", {"features": ["a"]}),
        ("y ~ a", {"categorical": ["n"]}),
        ("y ~ a", {"exclude": ["a"]}),
        ("y ~ a", {"target": "b"}),
        ("y ~ log(y)", {}),
        ("log(y) ~ a", {"family": "gamma"}),
        ("y ~ a", {"exposure_column": "b"}),
        ("g ~ a", {"offset_column": "b"}),
    ],
)
def test_options_that_contradict_the_formula_are_refused(formula, options):
    assert refusal(formula, **options).code == "conflicting_options"
