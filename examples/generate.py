"""Writes the example tables. All are made up."""

from pathlib import Path

import numpy as np
import pandas as pd


def tables() -> dict[str, pd.DataFrame]:
    random = np.random.RandomState(1)
    hours, sleep = random.uniform(0, 10, 200).round(1), random.normal(7, 1.2, 200).round(1)
    course = random.choice(["evening", "online", "campus"], 200)
    score = 0.9 * (hours - 5) + 0.5 * (sleep - 7) - 1.0 * (course == "online") + 0.4
    passed = np.where(random.logistic(size=200) < score, "yes", "no")
    label = np.repeat([0, 1], 50)
    points = (random.normal(0, 0.14, (100, 2)) + np.where(label[:, None], 0.35, 0.68)).round(4)
    x = random.uniform(-2, 2, 100).round(3)
    return {
        "exams": pd.DataFrame({"hours": hours, "sleep": sleep, "course": course, "passed": passed}),
        "clusters": pd.DataFrame({"x1": points[:, 0], "x2": points[:, 1], "label": label}),
        "line": pd.DataFrame({"x": x, "y": (4 * x - 3 + random.normal(0, 0.5, 100)).round(3)}),
    }


if __name__ == "__main__":
    for name, table in tables().items():
        table.to_csv(Path(__file__).with_name(f"{name}.csv"), index=False, lineterminator="\n")
