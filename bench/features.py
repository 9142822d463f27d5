"""Each task through Python, HTTP and the command line, on a small and a large table of mixed columns."""

import subprocess
from functools import partial

import pandas as pd

import gdcore
from bench import report
from bench.serving import scratch
from examples.generate import customers
from tests.harness import GDSERVE, Process, environment

SIZES = 1_000, 200_000
TRAINING = {
    "Train": {},
    "Train, `formula=auto`": {"formula": "auto"},
    "Train, `l1=auto`": {"l1": "auto"},
    "Train, `group_column`": {"group_column": "branch"},
    "Train, `family=hinge`": {"family": "hinge"},
    "Train, 20 `minibatch` epochs": {"method": "minibatch", "epochs": 20},
}


def calls(server, path):
    """For each task, a call through each interface. All start from the file; a fit includes its held-out figures."""
    api, model = server.api, gdcore.fit(pd.read_csv(path), "churned")
    api.train(path, target="churned", name="m")

    def command(*words, **options):
        flags = [str(part) for name, value in options.items() for part in (f"--{name.replace('_', '-')}", value)]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return partial(
            subprocess.run, [GDSERVE, *words, *flags], env=environment(GDSERVE_URL=server.url), check=True, **quiet
        )

    def fit(**options):
        return lambda: gdcore.fit(pd.read_csv(path), "churned", **options).held_out

    def use(method, **options):
        return lambda: method(pd.read_csv(path), **options)

    def post(route, **query):
        request = {"content": path.read_bytes(), "params": query, "headers": {"accept": "text/csv"}}
        return lambda: api.post(f"/v1/models/m/{route}", **request).raise_for_status()

    train = partial(partial, api.train, path, target="churned")
    return {
        **{
            task: (fit(**options), train(**options), command("train", path, target="churned", **options))
            for task, options in TRAINING.items()
        },
        "Warm start": (fit(warm_start=model), train(warm_start="m"), command("train", path, warm_start="m")),
        "Predict": (use(model.probabilities), post("predict"), command("predict", "m", path)),
        "Explain": (use(model.explain), post("predict", explain=True), command("predict", "m", path, "--explain")),
        "Evaluate, with curves": (
            use(model.evaluate, curves=True),
            post("evaluate", curves=True),
            command("evaluate", "m", path, "--curves"),
        ),
        "Drift": (use(model.drift), post("drift"), command("drift", "m", path)),
    }


if __name__ == "__main__":
    times = {}
    with scratch() as folder, Process(folder) as server:
        for rows in SIZES:
            customers(report.SEED + 1, rows, 1.5).to_csv(path := folder / f"{rows}.csv", index=False)
            for task, own in calls(server, path).items():
                times.setdefault(task, []).extend(report.best(call, 0, 2)[0] for call in own)
    report.heading("Task", *(f"{way}, {rows:,} rows" for rows in SIZES for way in ("Python", "HTTP", "Command")))
    for task, seconds in times.items():
        report.line(task, *map(report.duration, seconds))
