"""The commands that the README, the manual and the examples give."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, svm

import gdcore
from examples.generate import tables
from tests.harness import GDSERVE, environment
from tests.tables import ROOT, required


def shell(script, server, folder=ROOT):
    script = script.replace("localhost:8000", server.url.removeprefix("http://"))
    variables = environment(GDSERVE_URL=server.url, PATH=f"{Path(GDSERVE).parent}:{os.environ['PATH']}")
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-1000:]
    return done.stdout


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def assert_shown(shown, actual):
    """What a page shows is a part of the reply, with its numbers rounded."""
    if isinstance(shown, dict):
        for key, value in shown.items():
            assert_shown(value, actual[key])
    elif isinstance(shown, list):
        for pair in zip(shown, actual, strict=True):
            assert_shown(*pair)
    else:
        assert actual == (pytest.approx(shown, abs=0.0051) if isinstance(shown, float) else shown)


PAGES = ["quickstart", "held-out", "improving", "production", "descent", "formulas", "command-line"]


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES)])
def test_a_pages_commands_run_and_give_the_replies_that_it_shows(page, server, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    steps = re.findall(
        r"```sh\n(?!make )(.*?)```(?:(?:(?!```).)*```json\n(.*?)```)?", (ROOT / page).read_text(), re.DOTALL
    )
    script = 'set -o pipefail; curl() { command curl -sS $failing "$@"; }\n' + "printf '\\0'\n".join(
        f"failing={'' if '"status": 4' in shown else '--fail-with-body'}\n{commands}" for commands, shown in steps
    )
    assert [shown for _, shown in steps if shown] == blocks(page, "json")
    for (_, shown), reply in zip(steps, shell(script, server, tmp_path).split("\0"), strict=True):
        if shown:
            assert_shown(json.loads(shown), json.loads(reply))


def test_make_run_serves(launch):
    required((ROOT / ".venv/installed").exists(), "make install")
    server = launch(command=("make", "-C", ROOT, "run")).start()
    try:
        assert server.api.get("/readyz").status_code == 200
    finally:
        server.process.terminate()  # which make passes on, as it cannot a kill
        server.process.wait(20)


def test_every_link_of_the_manual_leads_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (path or page.name)
            assert target.exists(), (page, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings], (page, anchor)


def test_the_readmes_straight_lines_reach_what_it_says(server):
    model = server.api.fit(ROOT / "examples" / "rides.csv", target="rides", family="poisson")
    assert f"reach {model['held_out']['metrics']['r2']:.2f}." in (ROOT / "README.md").read_text()


def test_the_python_examples_run():
    exec("\n".join(blocks("docs/python.md", "python")), found := {})
    assert found["churn"].weight_names == ["age", "plan=plus", "plan=pro"]
    assert [*found["step"].weights, found["step"].bias] == pytest.approx([1.5, -0.5, 1.5])
    assert found["fit"].weights == pytest.approx([2, -1, 0], abs=0.3)


def test_the_clusters_recipe_prints_the_textbooks_losses(server):
    table = pd.read_csv(ROOT / "examples" / "clusters.csv").to_numpy()
    X, y, w, b, expected = table[:, :2], table[:, 2], np.random.RandomState(44).normal(scale=2**-0.5, size=2), 0.0, []
    for epoch in range(100):
        for x, label in zip(X, y, strict=True):
            error = label - 1 / (1 + np.exp(-x @ w - b))
            w, b = w + 0.01 * error * x, b + 0.01 * error
        p = 1 / (1 + np.exp(-X @ w - b))
        loss = -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))
        expected.append(f"epoch {epoch:2d}  loss {loss:.6f}  accuracy {np.mean((p > 0.5) == y):.2f}")
    assert shell("examples/clusters.sh", server).splitlines() == expected[::10]


def test_the_line_recipe_finds_the_line_four_ways(server):
    table = pd.read_csv(ROOT / "examples" / "line.csv")
    lines = [line.split() for line in shell("examples/line.sh", server).splitlines()]
    assert [line[0] for line in lines] == ["batch", "stochastic", "minibatch", "exact"]
    for line in lines:
        assert [float(line[3]), float(line[5])] == pytest.approx(np.polyfit(table.x, table.y, 1), abs=0.06)
        assert int(line[-1]) < 1000


def test_the_example_tables_are_the_generated_ones():
    for name, table in tables().items():
        pd.testing.assert_frame_equal(pd.read_csv(ROOT / "examples" / f"{name}.csv"), table, check_dtype=False)


def test_the_step_by_hand_gives_the_numbers_that_the_page_works_out(server):
    job = json.loads(shell(blocks("docs/descent.md", "sh")[0], server))
    x, y = np.array([1, 2, 3]), np.array([3, 5, 7])
    errors = 0.5 * x + 1 - y
    expected = [0.5 - 0.1 * np.mean(errors * x), 1 - 0.1 * np.mean(errors)]
    assert [job["model"]["weights"]["x"], job["model"]["bias"]] == pytest.approx(expected, abs=1e-12)


CONVERSIONS = re.findall(
    r"^\| `(\w+\(.*\))` \| `(.*)` \| `(.*)` \|$", (ROOT / "docs/other-tools.md").read_text(), re.MULTILINE
)


@pytest.mark.filterwarnings("ignore:'C' was deprecated")
@pytest.mark.parametrize("place", range(8))
def test_a_converted_penalty_gives_scikit_learns_weights(place):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 4)) * [1, 2, 0.5, 1]
    names = vars(linear_model) | {"SVC": svm.SVC, "C": 0.2, "alpha": 0.3, "r": 0.4, "n": len(X)}
    peer, l1, l2 = (eval(cell, names) for cell in CONVERSIONS[place])
    families = {"LogisticRegression": "logistic", "SVC": "hinge", "PoissonRegressor": "poisson"}
    family, y = families.get(type(peer).__name__, "linear"), random.poisson(np.exp(X @ [0.5, -0.3, 0.4, 0]))
    y = y > 0 if family in ("logistic", "hinge") else y
    peer.set_params(tol=1e-10, max_iter=10**6).fit(X, y)
    fitted = gdcore.fit(X, y, family=family, l1=l1, l2=l2, standardize=False)
    assert fitted.weights == pytest.approx(peer.coef_.ravel(), abs=1e-3)
