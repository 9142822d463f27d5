"""Plots, read back from their SVG."""

import io
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import font_manager
from matplotlib.image import imread
from sklearn.metrics import confusion_matrix, roc_auc_score

from tests.harness import ENDLESS, refused
from tests.tables import FAMILIES, as_xy, customers, noisy_line, problem, required


@pytest.fixture(scope="module")
def api(server):
    return server.api


def image(api, job, name, **params):
    reply = api.get(f"/v1/jobs/{job['id']}/plots/{name}", params=params)
    assert reply.status_code == 200, reply.text
    assert reply.headers["content-type"] == {"svg": "image/svg+xml", "png": "image/png"}[name[-3:]]
    return reply.content


class Plot:
    def __init__(self, api, job, name="fit", **params):
        self.root = ElementTree.fromstring(image(api, job, f"{name}.svg", **params))
        self.texts = [text.text for text in self.root.iterfind(".//{*}text")]

    def says(self, words):
        return any(words in text for text in self.texts)

    def lines(self, colour):
        paths = (
            path for path in self.root.iterfind(".//{*}path[@clip-path]") if f"stroke: {colour}" in path.get("style")
        )
        return [np.array(re.findall(r"(-?[\d.]+) (-?[\d.]+)", path.get("d")), float) for path in paths]

    def in_data_units(self, points):
        """By the ticks of the two axes."""
        columns = []
        for axis, values in zip("xy", points.T, strict=True):
            ticks = [group for group in self.root.iterfind(".//{*}g[@id]") if group.get("id").startswith(f"{axis}tick")]
            places = [float(tick.find(".//{*}use").get(axis)) for tick in ticks]
            labels = [float(tick.find(".//{*}text").text.replace("−", "-")) for tick in ticks]
            columns.append(np.polyval(np.polyfit(places, labels, 1), values))
        return np.transpose(columns)


BLACK, FAINT = "#000000", "#64748b"


def test_the_black_line_is_the_least_squares_line(api):
    X, y = noisy_line()
    plot = Plot(api, api.train(as_xy(X, y)))
    x, drawn = plot.in_data_units(*plot.lines(BLACK)).T
    assert drawn == pytest.approx(np.polyval(np.polyfit(X[:, 0], y, 1), x), abs=1e-3)


@pytest.mark.parametrize("stops_early", [{}, {"validation_fraction": 0.3, "patience": 3}])
def test_the_black_boundary_is_the_models_and_earlier_ones_are_faint(api, stops_early):
    job = api.train(as_xy(*problem("logistic", columns=2)), method="stochastic", epochs=40, **stops_early)
    plot, model = Plot(api, job), job["model"]
    scores = plot.in_data_units(*plot.lines(BLACK)) @ list(model["weights"].values()) + model["bias"]
    assert scores == pytest.approx(0, abs=1e-3)
    assert len(plot.lines(FAINT)) >= 3


def test_a_plot_can_show_an_earlier_epoch(api):
    job = api.train(as_xy(*noisy_line()), learning_rate=0.1, epochs=20)
    plot, then = Plot(api, job, epoch=4), api.epochs(job["id"], weights=True)[4]
    x, drawn = plot.in_data_units(*plot.lines(BLACK)).T
    assert drawn == pytest.approx(then["weights"]["c1"] * x + then["bias"], abs=1e-3)
    assert Plot(api, job, "loss", epoch=4).says(f"Loss {then['loss']:.5g} after epoch 4")


def test_the_loss_plot_has_validation_curves(api):
    plot = Plot(api, api.train(customers(), target="y", method="batch", epochs=9, validation_fraction=0.2), "loss")
    assert {"loss", "accuracy", "epoch", "training", "validation"} <= set(plot.texts)
    assert [len(line) for line in plot.lines("#ea580c")] == [9, 9]


def test_many_features_give_a_roc_curve_a_confusion_matrix_or_predicted_against_actual(api):
    X, y = problem("logistic")
    job = api.train(as_xy(X, y), predictions=True)
    assert Plot(api, job).says(f"area {roc_auc_score(y, np.array(job['probabilities'])[:, 1]):.3f}")
    X, y = problem("logistic", classes=3)
    job = api.train(as_xy(X, y), family="logistic", predictions=True)
    counts = confusion_matrix(y, job["predictions"]).ravel()
    assert " ".join(map(str, counts)) in " ".join(Plot(api, job).texts)
    assert {"actual y", "predicted y"} <= set(Plot(api, api.train(as_xy(*problem("linear")))).texts)


@pytest.mark.parametrize(("family", "classes"), [*((family, 2) for family in FAMILIES), ("logistic", 3)])
def test_every_family_is_drawn_over_dates_and_levels(api, family, classes):
    is_regression = family not in ("logistic", "sigmoid", "hinge")
    features = ["joined"] if is_regression else ["plan", "joined"]
    plot = Plot(api, api.train(customers(family, classes=classes), target="y", family=family, features=features))
    assert plot.lines(BLACK)
    assert plot.says("2023-")
    assert is_regression or {"ünï=名", "(empty)"} <= set(plot.texts)


def named(first, second="b", classes=("no", "yes")):
    return [{first: row["age"], second: row["spend"], "y": classes[int(row["y"])]} for row in customers()]


def test_names_show_as_typed(api):
    names = ["$x^2$ & \\frac{", "<script>价格</script>", "_$5", "قيمة"]
    assert set(names) <= set(Plot(api, api.train(named(*names[:2], names[2:]), target="y")).texts)
    assert Plot(api, api.train(named("bell\x07"), target="y")).says("bell\\x07")


def test_png_draws_other_scripts_with_an_installed_font(api):
    required(any("CJK" in path for path in font_manager.findSystemFonts()), "a CJK font")
    one, other = (imread(io.BytesIO(image(api, api.train(named(name), target="y"), "fit.png"))) for name in "价格")
    assert one.shape == other.shape == (720, 960, 4)
    assert (one != other).any()  # the box for a missing glyph is the same for both


def test_a_large_table_is_sampled(api):
    job = api.train(as_xy(*problem("logistic", rows=30_000, columns=2)))
    plot = Plot(api, job)
    assert plot.says("on 2,000 of 30,000 rows")
    assert 2000 <= len(plot.root.findall(".//{*}use")) < 2100


def test_a_job_is_drawn_while_it_runs_and_once_it_is_cancelled(api):
    job = api.running(api.submit(api.upload(as_xy(*problem("logistic", rows=5000, columns=2))), **ENDLESS), 5)
    try:
        assert Plot(api, job).says("After epoch")
        assert Plot(api, job, "loss").says("after epoch")
    finally:
        last = api.cancel(job["id"])["progress"]["epochs_run"] - 1
    assert Plot(api, job).says(f"After epoch {last:,}")


def test_a_queued_job_shows_its_points_and_no_line(launch):
    api = launch(workers=0).start().api
    job = {"id": api.submit(api.upload(as_xy(*noisy_line())))}
    assert Plot(api, job, "loss").says("Status: queued")
    assert not Plot(api, job).lines(BLACK)
    assert len(Plot(api, job).root.findall(".//{*}use")) > 100


@pytest.mark.parametrize(("family", "columns"), [("linear", 1), ("poisson", 3)])
def test_a_job_that_diverged_is_drawn(api, family, columns):
    dataset = api.upload(as_xy(*problem(family, columns=columns)))
    job = api.finished(api.submit(dataset, family=family, learning_rate=30, epochs=1000))
    assert job["error"]["code"] == "diverged"
    assert Plot(api, job).says("epoch")
    assert Plot(api, job, "loss").says("epoch")


def test_without_its_dataset_a_job_has_only_the_loss_plot(api):
    job = api.train(as_xy(*noisy_line()))
    api.delete(f"/v1/datasets/{job['dataset_id']}")
    refused(api.get(f"/v1/jobs/{job['id']}/plots/fit.svg"), 404, "dataset_deleted")
    assert Plot(api, job, "loss").says("R²")
    refused(api.get(f"/v1/jobs/{job['id']}/plots/loss.gif"), 422)
    refused(api.get("/v1/jobs/job_none/plots/loss.svg"), 404)


def test_plots_drawn_at_once_are_those_drawn_alone(api):
    job, names = api.train(named("价"), target="y"), ["fit.svg", "loss.png", "fit.png"]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda name: image(api, job, name), names * 2))
    assert together == [image(api, job, name) for name in names] * 2


def test_a_server_starts_without_the_libraries_for_plots_and_onnx():
    check = "import sys, gdserve.server; sys.exit(str({'matplotlib', 'onnx'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stderr == "set()\n"
