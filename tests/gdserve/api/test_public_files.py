"""Real files, against the results that others have published for them."""

import pytest

from tests.tables import PUBLIC_TARGETS, public, references


def coefficients(model):
    return model["weights"] | {"bias": model["bias"]}


def standard_errors(summary):
    return {name: entry["standard_error"] for name, entry in (summary["weights"] | {"bias": summary["bias"]}).items()}


@pytest.mark.parametrize("name", ["admissions", "default", "advertising", "auto", "wine", "awards", "programmes"])
def test_published_fits_match_to_their_last_printed_digit(api, name):
    published = references()["published"]["fits"][name]
    for method in ("auto", "exact") if published["request"].get("family") == "linear" else ("auto",):
        model = api.fit(public(published["file"]), **published["request"], method=method)
        summary = api.summary(model["id"])
        for weight, printed in published.get("coefficients", {}).items():
            assert coefficients(model)[weight] == pytest.approx(
                printed, abs=published["last_printed_digit"][weight] * 0.51
            )
            assert standard_errors(summary)[weight] == pytest.approx(published["standard_errors"][weight], rel=1e-3)
        assert {key: summary[key] for key in published["statistics"]} == pytest.approx(
            published["statistics"], rel=3e-4
        )


@pytest.mark.parametrize("method", ["auto", "exact"])
@pytest.mark.parametrize("name", ["norris", "noint1", "longley", "wampler1", "wampler4", "filip"])
def test_nist_fits_have_their_certified_digits(api, name, method):
    certified = references()["nist"]["fits"][name]
    job = api.train(public(certified["file"]), **certified["request"], method=method)
    errors = standard_errors(api.summary(job["model"]["id"]))
    assert "collinear" not in [notice["code"] for notice in job["notices"]]
    for weight, value in certified["coefficients"].items():
        assert coefficients(job["model"])[weight] == pytest.approx(
            value, rel=10 ** -certified["correct_digits_required"], abs=0
        )
        assert errors[weight] == pytest.approx(certified["standard_errors"][weight], rel=1e-6, abs=1e-8)


EXPECTED_NOTICES = {
    "poisson_sim.csv": {("identifier", "id")},
    "advertising.csv": {("identifier", "c1")},
    "default.csv": {("identifier", "rownames")},
    "auto.csv": {("identifier", "name"), ("missing_filled", "horsepower")},
    "adult.data": {("one_sided_level", "c2")},
    "titanic_train.csv": {
        ("identifier", "PassengerId"),
        ("identifier", "Name"),
        ("identifier", "Ticket"),
        ("levels_pooled", "Cabin"),
    },
    "penguins.csv": {("one_sided_level", "island")},
    "telco_churn.csv": {("identifier", "customerID"), ("missing_filled", "TotalCharges"), ("collinear", None)},
    "breast_cancer_kaggle.csv": {("identifier", "id"), ("separable", None)},
    "seoul_bike_latin1.csv": {("one_sided_level", "Functioning Day")},
    "bike_hour.csv": {("exact_fit", None)},
}


@pytest.mark.parametrize("name", PUBLIC_TARGETS)
def test_every_file_trains_from_its_target_alone(api, name):
    job = api.train(public(name), **PUBLIC_TARGETS[name])
    assert job["stop_reason"] == "converged"
    assert EXPECTED_NOTICES.get(name, set()) <= {
        (one["code"], name) for one in job["notices"] for name in one["columns"] or [None]
    }
    metrics = api.evaluate(job["model"]["id"], public(name))
    assert {key: metrics[key] for key in job["model"]["metrics"]} == pytest.approx(
        job["model"]["metrics"], rel=1e-9, abs=1e-9
    )
