"""Writes the example tables. All are made up."""

from pathlib import Path

import numpy as np
import pandas as pd


def rides() -> pd.DataFrame:
    """Bicycles hired in an hour: by commuters on weekdays, in the afternoon at weekends, and most in mild weather."""
    random = np.random.RandomState(2)
    hours = np.sort(random.choice(365 * 24, 2000, replace=False))
    time, hour = pd.Timestamp("2025-01-01") + pd.to_timedelta(hours, "h"), hours % 24
    celsius = 14 - 10 * np.cos(hours / 8760 * 2 * np.pi) - 3 * np.cos(hour / 24 * 2 * np.pi) + random.normal(0, 4, 2000)
    sky = random.choice(["clear", "cloudy", "rain"], 2000, p=[0.5, 0.35, 0.15])

    def peak(at: float, width: float) -> np.ndarray:
        return np.exp(-(((hour - at) / width) ** 2))

    by_time = np.where(time.day_of_week < 5, 1.6 * (peak(8, 1.5) + peak(17.5, 2)), 1.2 * peak(14, 4)) + peak(14, 7)
    mean = np.exp(2.5 + by_time - ((celsius - 22) / 18) ** 2 - 0.7 * (sky == "rain"))
    table = {"time": time.strftime("%Y-%m-%d %H:%M"), "celsius": celsius.round(1), "sky": sky}
    return pd.DataFrame(table | {"rides": random.poisson(mean)})


def customers(first: int, count: int, calls_a_year: float) -> pd.DataFrame:
    """Who leaves a subscription: the young, those who call support often, and more at some branches."""
    random = np.random.RandomState(first)
    branch, age, years = random.randint(12, size=count), random.randint(18, 80, count), random.uniform(0.5, 4, count)
    plan = random.choice(["basic", "plus", "pro"], count, p=[0.5, 0.3, 0.2])
    calls = random.poisson(years * calls_a_year * np.where(plan == "pro", 1.5, 1))
    score = 0.3 * calls - (age - 45) / 18 - 0.5 * years - 0.9 * (plan != "basic") + np.sin(branch) / 2 - 0.9
    table = {"customer_id": [f"C{number:04}" for number in range(first, first + count)]}
    table |= {"branch": [chr(ord("A") + one) for one in branch], "age": age, "plan": plan, "years": years.round(1)}
    return pd.DataFrame(table | {"calls": calls, "churned": np.where(random.logistic(size=count) < score, "yes", "no")})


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
        "rides": rides(),
        "customers": customers(1, 800, 1.5),
        "today": customers(801, 300, 2.5),
        "clusters": pd.DataFrame({"x1": points[:, 0], "x2": points[:, 1], "label": label}),
        "line": pd.DataFrame({"x": x, "y": (4 * x - 3 + random.normal(0, 0.5, 100)).round(3)}),
    }


if __name__ == "__main__":
    for name, table in tables().items():
        table.to_csv(Path(__file__).with_name(f"{name}.csv"), index=False, lineterminator="\n")
