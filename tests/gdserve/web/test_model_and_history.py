"""Reading and using a model, and what the server holds, in Chromium."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.gdserve.web.steps import DROP, choose, downloaded, field, number, opened_id, press, table
from tests.harness import ENDLESS, ok
from tests.tables import as_csv, customers, numbers_csv


@pytest.fixture(scope="module")
def homes(server):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "area": random.uniform(5, 9, 600).round(2),
            "zone": random.choice(np.array(["east", "north", "west", None]), 600),
            "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 100, 600), "h"),
        }
    )
    frame.loc[:3, "zone"] = ["r1", "r2", "r3", "r4"]
    hours = (frame.sold - frame.sold.min()).dt.total_seconds() / 3600
    frame["price"] = (
        250_000 * frame.area + 90_000 * frame.zone.isna() + 1000 * hours + random.normal(0, 5000, 600)
    ).round()
    return server.api.train(frame.to_csv(index=False).encode(), target="price")


def weights_shown(page):
    rows = table(page, "Weights").locator("tr:has(td)").all()
    return {
        row.locator("td").first.evaluate("cell => cell.firstChild.data"): row.locator("td").all_inner_texts()[1:]
        for row in rows
    }


def test_it_leads_with_held_out_quality_then_the_plot_and_the_terms(visit, server, homes):
    page, held = visit(server, f"/#{homes['id']}"), homes["model"]["held_out"]
    expect(page.locator("#opened img")).to_have_attribute("alt", re.compile("held-out"))
    shown = [
        number(row.get_by_role("cell").nth(2).inner_text())
        for row in table(page, "Held-out quality").locator("tbody tr").all()
    ]
    assert shown == pytest.approx([held["metrics"]["mae"], held["baseline"]["mae"]], rel=1e-3)
    assert table(page, "Terms").locator("td:first-child").all_inner_texts() == [
        term["name"] for term in homes["model"]["terms"]
    ]
    assert page.locator("main > :last-child h2").all_inner_texts()[:3] == ["price: linear", "What matters", "Weights"]
    assert downloaded(page, "Download ONNX") == server.api.get(f"/v1/models/{homes['model']['id']}/export/onnx").content


def test_the_weights_shown_give_the_predictions_for_baselines_empty_cells_and_rare_levels(visit, server):
    rows = [
        {"plan": row["plan"] if at > 3 else f"r{at}", "y": row["y"]}
        for at, row in enumerate(customers("linear", rows=600))
    ]
    model = server.api.fit([*rows, *[{"plan": None, "y": 99}] * 9], target="y")
    page, baseline = visit(server, f"/#{model['id']}"), model["columns"][0]["baseline"]
    expect(table(page, "Weights")).to_contain_text("95% interval")
    shown, labels = (
        weights_shown(page),
        {baseline: baseline, "pro; --": "pro; --", "r2": "(rare)", None: "(empty)", "new": "(any other)"},
    )
    scores = [number(shown["(bias)"][0]) + number(shown[f"plan={label}"][0]) for label in labels.values()]
    assert scores == pytest.approx(
        server.api.predict(model["id"], [{"plan": level} for level in labels])["predictions"], abs=0.01
    )
    interval = server.api.summary(model["id"])["weights"]["plan=pro; --"]["interval"]
    assert list(map(number, shown["plan=pro; --"][1].split(" to "))) == pytest.approx(interval, rel=0.01)


def test_a_wide_models_weights_are_grouped_sorted_and_searched(visit, server):
    rows = [{"shop": f"s{at % 1500}", "x": at % 7, "y": at % 1500 + at % 7} for at in range(4500)]
    page = visit(server, "/#" + server.api.fit(rows, target="y", features=["shop", "x"], l2=0)["id"])
    expect(table(page, "Weights").get_by_role("rowheader")).to_have_text("shop")
    field(page, "Sort weights").select_option("By size")
    expect(table(page, "Weights").locator("tbody tr").nth(1)).to_contain_text("shop=s1499")
    field(page, "Search weights").fill("s987")
    expect(table(page, "Weights").locator("tbody tr")).to_have_count(2)
    assert number(weights_shown(page)["shop=s987"][0]) == pytest.approx(987, abs=0.01)


def test_a_prediction_has_all_its_digits_its_reasons_and_only_its_own_inputs(visit, server, homes):
    form = (page := visit(server, f"/#{homes['id']}")).locator("#predict")
    expect(field(form, "zone").get_by_role("option")).to_have_text(
        ["(empty)", "east", "north", "west", "r1", "r2", "r3", "r4"]
    )
    field(form, "area").fill("7,25")
    field(form, "zone").select_option("west")
    field(form, "sold").fill("2024-01-03")
    field(form, "Time of day of sold").fill("17:30")
    press(page, "Predict")
    expected = server.api.predict(
        homes["model"]["id"], {"area": 7.25, "zone": "west", "sold": "2024-01-03 17:30"}, explain=True
    )
    expect(page.locator("#prediction b")).to_have_text(f"{expected['predictions'][0]:,.0f}")
    reasons = dict(row.get_by_role("cell").all_inner_texts() for row in table(page, "Why").locator("tbody tr").all())
    assert {name: number(part) for name, part in reasons.items()} == pytest.approx(
        expected["contributions"][0], abs=0.5
    )
    field(form, "area").fill("roomy")
    expect(page.locator("#prediction")).to_be_hidden()
    press(page, "Predict")
    expect(field(form, "area")).to_have_attribute("aria-invalid", "true")


def test_a_file_that_is_dropped_on_the_model_is_scored_and_saved(visit, server, homes):
    page, new = visit(server, f"/#{homes['id']}"), "ref,area,zone,sold\n007,6,east,2024-01-02\n008,8,south,2024-01-03\n"
    datasets = server.api.get("/v1/datasets").text
    page.locator("#scoring .drop").evaluate(DROP, ["new.csv", new])
    expect(page.locator("#scoring")).to_contain_text("new to the model")
    saved = list(csv.DictReader(io.StringIO(downloaded(page, "Save the result").decode())))
    predictions = server.api.predict(homes["model"]["id"], new.encode())["predictions"]
    assert [(row["ref"], float(row["prediction"])) for row in saved] == list(
        zip(("007", "008"), predictions, strict=True)
    )
    assert (opened_id(page), server.api.get("/v1/datasets").text) == (homes["id"], datasets)
    choose(page, b"area\n6\n", button="Choose a file to score")
    expect(page.locator("#scoring").get_by_role("alert")).to_contain_text("needs the column 'zone'")


def test_jobs_are_told_apart_paged_and_compared_as_they_change(visit, server):
    api, dataset = server.api, server.api.upload(numbers_csv(2000, 2), filename="june.csv")
    done = [api.finished(api.submit(dataset, l2=penalty / 8))["id"] for penalty in range(1, 23)]
    running = api.submit(dataset, **ENDLESS)
    try:
        page = visit(server)
        expect(table(page, "Jobs").get_by_role("row").nth(2)).to_contain_text("june.csv · L2 penalty 2.75")
        field(page, f"Compare job {running[-6:]}").check()
        older = page.get_by_role("button", name="Older")
        place = older.bounding_box()
        for newest in (done[-10], done[-20]):
            older.click()
            expect(table(page, "Jobs")).to_contain_text(newest[-6:])
            assert older.bounding_box() == place
        field(page, f"Compare job {done[0][-6:]}").check()
        expect(page.locator("#comparison canvas")).to_have_count(1)
        expect(page.locator("#comparison .u-legend th")).to_have_text(["epoch", running[-6:], done[0][-6:]])
        rows = table(page, "Comparison")
        expect(rows.get_by_role("row", name="L2 penalty").get_by_role("cell")).to_have_text(
            ["L2 penalty", "0", "0.125"]
        )
        expect(rows).to_contain_text("june.csv")
        expect(rows).not_to_contain_text("Seed")
        api.cancel(running)
        expect(rows.get_by_role("row", name="Status")).to_have_text("Statuscancelledsucceeded")
    finally:
        api.cancel(running)


def answer(page, action, label=None, text=None):
    if label:
        field(page.get_by_role("dialog"), label).fill(text)
    press(page.get_by_role("dialog"), action)


def test_datasets_models_and_names_are_listed_renamed_rolled_back_and_deleted(visit, launch):
    api = (server := launch().start()).api
    old, new = (api.fit(as_csv(customers()), target="y", filename=f"{word}.csv") for word in ("old", "new"))
    history = (page := visit(server)).locator("#history")
    press(history, "Models")
    for model in (old, new):
        press(history, f"Name model {model['id'][-6:]}")
        answer(page, "Name it", "Name", "live")
        expect(history.get_by_role("row", name=model["id"][-6:])).to_contain_text("live")
    press(history, "Names")
    press(history, "Rename live")
    answer(page, "Rename", "Name", "churn")
    press(history, "Roll back churn")
    answer(page, "Roll back")
    expect(history.get_by_role("cell").first).to_contain_text(old["id"][-6:])
    assert len(ok(api.get("/v1/names/churn"))["history"]) == 3
    press(history, "Datasets")
    press(history, "Rename old.csv")
    answer(page, "Rename", "File name", "May.csv")
    press(history, "Delete new.csv")
    page.keyboard.press("Escape")
    press(history, "Delete May.csv")
    answer(page, "Delete")
    expect(history.get_by_role("link")).to_have_text(["new.csv"])
    assert (job := api.job(old["job_id"]))["filename"] == job["model"]["filename"] == "May.csv"
    for kind, record in (
        ("Models", f"model {new['id'][-6:]}"),
        ("Names", "churn"),
        ("Jobs", f"job {new['job_id'][-6:]}"),
    ):
        press(history, kind)
        press(history, f"Delete {record}")
        answer(page, "Delete")
        expect(history.get_by_role("button", name=f"Delete {record}")).to_be_hidden()
    assert [len(ok(api.get(f"/v1/{kind}"))["items"]) for kind in ("datasets", "jobs", "models", "names")] == [
        1,
        1,
        1,
        0,
    ]


def test_the_reasons_for_one_of_several_classes_are_against_the_next_likeliest(visit, server):
    rows = [{"x": x, "y": "abc"[min(2, (x + x % 7) // 35)]} for x in range(100)]
    model = server.api.fit(rows, target="y")
    field(page := visit(server, f"/#{model['id']}"), "x").fill("5")
    press(page, "Predict")
    expect(page.locator("#predict")).to_contain_text("favours “a” over “b”")
    of_a, of_b, _ = model["weights"]["x"]
    assert number(table(page, "Why").get_by_role("cell").last.inner_text()) == pytest.approx(
        (of_a - of_b) * (5 - 49.5), rel=0.01
    )


def test_a_placeholder_can_be_typed_and_an_unclear_number_is_refused_in_the_pages_words(visit, server):
    model = server.api.fit([{"x": 10_148 + step, "y": step % 7 + step} for step in range(-20, 21)], target="y")
    cell = field((page := visit(server, f"/#{model['id']}")).locator("#predict"), "x")
    expect(cell).to_have_attribute("placeholder", "10148")
    cell.fill("10,148")
    press(page, "Predict")
    expect(page.get_by_role("alert")).to_have_text("Write “x” as a plain number, such as 12345.6.")


SEASONS = [
    {"x": at % 17, "year": 2007 + at % 3, "sex": "fm"[at % 2], "days": 1 + at % 4, "y": 1 + (at % 17 - 8) ** 2 + at % 5}
    for at in range(200)
]


def test_a_pair_with_a_factor_is_one_term_and_adds_no_levels(visit, server):
    page = visit(server, "/#" + server.api.fit(SEASONS, formula="y ~ x + factor(year):sex")["id"])
    expect(field(page.locator("#predict"), "year").get_by_role("option")).to_have_text(
        ["(empty)", "2007", "2008", "2009"]
    )
    expect(table(page, "Weights").get_by_role("rowheader")).to_have_text(["factor(year):sex"])


def test_what_is_said_of_curves_offsets_and_the_log_scale_gives_the_prediction(visit, server):
    model = server.api.fit(SEASONS, formula="y ~ s(x)", family="poisson", exposure_column="days")
    page = visit(server, f"/#{model['id']}")
    for words in ("the bias, log(days) and", "between two of them, it runs straight", "prediction is exp(score)."):
        expect(page.locator("#weights")).to_contain_text(words)
    knots = {float(name.split("@")[1]): weight for name, weight in model["weights"].items() if "@" in name}
    score = model["bias"] + np.log(3) + model["weights"]["x"] * 2.4 + np.interp(2.4, list(knots), list(knots.values()))
    assert server.api.predict(model["id"], {"x": 2.4, "days": 3})["predictions"] == pytest.approx([np.exp(score)])
    press(page, "Predict")
    expect(page.locator("#predict")).to_contain_text("on the log scale")


def test_figures_in_logs_are_not_compared_with_others(visit, server):
    plain, logged = (server.api.fit(SEASONS, formula=f"{left} ~ x") for left in ("y", "log(y)"))
    page = visit(server)
    for model in (plain, logged):
        field(page, f"Compare job {model['job_id'][-6:]}").check()
    row = table(page, "Comparison").get_by_role("row", name="Training root mean square error (log scale)")
    expect(row.get_by_role("cell")).to_have_text([re.compile("log scale"), "–", f"{logged['metrics']['rmse']:.5g}"])
    page.locator(f'#history a[href="#{logged["job_id"]}"]').click()
    expect(page.locator("#epochs")).to_contain_text("on the log scale")


def test_the_weights_of_words_open_with_the_largest(visit, server):
    rows = [
        {"note": f"an {['ant', 'bee', 'cat', 'zebra'][at % 4]} {at}", "y": 9 * (at % 4 == 3) + at / 100}
        for at in range(120)
    ]
    model = server.api.fit(rows, formula="y ~ text(note)")
    page = visit(server, f"/#{model['id']}")
    expect(table(page, "Weights").locator("tr:has(td)").nth(1)).to_contain_text("zebra")
