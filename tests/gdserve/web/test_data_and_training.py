"""From an awkward file to a job, in Chromium."""

import io
import re
import time

import pandas as pd
import pytest
from playwright.sync_api import expect

from gdserve.schemas.options import JobOptions
from tests.gdserve.web.steps import (
    DROP,
    choose,
    field,
    next_job,
    number,
    opened_id,
    press,
    run_copied,
    set_option,
    table,
    train,
    uploaded,
)
from tests.harness import ENDLESS, ok
from tests.tables import as_csv, customers, numbers_csv

CUSTOMERS = as_csv(customers())


def jobs_of(server, dataset_id):
    return [job for job in ok(server.api.get("/v1/jobs"))["items"] if job["dataset_id"] == dataset_id]


def test_a_refusal_offers_the_control_that_it_names_and_reads_the_same_file_again(visit, server, tmp_path):
    with pd.ExcelWriter(book := io.BytesIO()) as writer:
        pd.DataFrame({"a": [1, 2], "b": [3, 4]}).to_excel(writer, sheet_name="Old", index=False)
        pd.DataFrame({"day": ["01/02/2024", "03/04/2024", "05/06/2024"], "y": [1, 5, 7]}).to_excel(
            writer, sheet_name="New", index=False
        )
    choose(page := visit(server), book.getvalue(), "two.xlsx")
    expect(page.get_by_role("alert")).to_contain_text("Set “Sheet”")
    expect(field(page, "Sheet")).to_be_focused()
    field(page, "Sheet").select_option("New")
    press(page, "Read it again")
    expect(page.get_by_role("alert")).to_contain_text("“Day before month”")
    field(page, "Day before month").select_option("yes")
    press(page, "Read it again")
    expect(table(page, "First rows").get_by_role("cell").first).to_have_text("2024-02-01")
    (tmp_path / "two.xlsx").write_bytes(book.getvalue())
    assert train(page, server)["model"]["weights"] == run_copied(page, "#training", tmp_path)["model"]["weights"]


def test_a_columns_type_is_changed_and_the_form_stays(visit, server):
    uploaded(
        page := visit(server),
        b"y,zone,x\n" + b"".join(b"%d,%d,%d\n" % (row, row % 3, row * row % 7) for row in range(30)),
    )
    first = opened_id(page)
    field(page, "Target").select_option("y")
    field(page, "Type of zone").select_option("category")
    expect(table(page, "Columns")).to_contain_text("3 levels")
    assert "zone=2" in train(page, server)["model"]["weights"]
    assert server.api.get(f"/v1/datasets/{first}").status_code == 404


def test_a_slow_upload_shows_progress_holds_training_back_and_is_cancelled_or_replaced(visit, server):
    uploaded(page := visit(server), CUSTOMERS, "first.csv")
    first, large = opened_id(page), numbers_csv(100_000, 5)
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 200_000}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", slow)
    choose(page, large, "large.csv")
    expect(page.get_by_text(re.compile(r"^0\.[1-9] MB of \d\.\d MB"))).to_be_visible()
    page.get_by_role("button", name="Train", exact=True).click(force=True)
    press(page, "Cancel the upload")
    expect(page.get_by_role("progressbar")).to_be_hidden()
    assert (opened_id(page), jobs_of(server, first)) == (first, [])
    choose(page, large, "large.csv")
    uploaded(page, CUSTOMERS, "second.csv")
    assert "large.csv" not in server.api.get("/v1/datasets").text


def test_columns_that_the_job_left_out_are_unticked_and_can_be_ticked_again(visit, server):
    uploaded(page := visit(server), as_csv([{"id": at + 1} | row for at, row in enumerate(customers())]))
    field(page, "Target").select_option("y")
    assert "id" not in train(page, server)["model"]["weights"]
    expect(field(page, "Use id")).not_to_be_checked()
    expect(field(page, "Use age")).to_be_checked()
    field(page, "Use id").check()
    assert {"id", "age"} <= train(page, server)["model"]["weights"].keys()


def test_a_wide_table_is_searched_and_ticked_at_once(visit, server):
    uploaded(
        page := visit(server),
        pd.read_csv(io.BytesIO(numbers_csv(400, 120)), header=None).add_prefix("v").to_csv(index=False).encode(),
    )
    press(page, "Use none")
    field(page, "Search columns").fill("v10")
    press(page, "Use all")
    assert set(train(page, server)["model"]["weights"]) == {"v10", *(f"v10{digit}" for digit in range(10))}


def test_three_kinds_of_model_and_every_option_are_offered(visit, server):
    uploaded(page := visit(server), CUSTOMERS)
    field(page, "Target").select_option("y")
    field(page, "Find curves and pairs").check()
    assert train(page, server)["options"] == {"target": "y", "formula": "auto"}
    field(page, "A formula").check()
    assert page.locator("#training .field").count() == len(JobOptions.model_fields)
    field(page, "Formula").fill("~ s(agee)")
    press(page, "Train")
    expect(field(page, "Formula")).to_have_accessible_description(re.compile("Did you mean 'age'"))
    field(page, "Formula").fill("~ s(age) + plan")
    set_option(page, "Optimizer", "plain")
    job = train(page, server)
    assert (job["hyperparameters"]["method"], job["hyperparameters"]["formula"]) == ("batch", "~ s(age) + plan")


@pytest.mark.parametrize(
    ("label", "value", "words"),
    [("Learning rate", "fast", "“Learning rate” cannot be 'fast'"), ("Patience", "3", "Give “Share held out”")],
)
def test_an_error_points_at_its_field_in_the_pages_words(visit, server, label, value, words):
    uploaded(page := visit(server), CUSTOMERS)
    set_option(page, label, value)
    page.get_by_text("More options").click()
    press(page, "Train")
    expect(field(page, label)).to_be_focused()
    expect(field(page, label)).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_role("alert")).to_contain_text(words)


def test_a_double_click_makes_one_job(visit, server):
    uploaded(page := visit(server), CUSTOMERS)
    dataset = opened_id(page)
    page.get_by_role("button", name="Train", exact=True).dblclick(delay=60)
    next_job(page, server, dataset)
    assert len(jobs_of(server, dataset)) == 1


def test_a_job_keeps_its_data_and_options_and_runs_again(visit, server, tmp_path):
    (tmp_path / "old.csv").write_bytes(CUSTOMERS)
    form = {"target": "y", "l2": 0.5, "exclude": "age", "class_weight": '{"1": 2}', "missing_values": "-1"}
    old = ok(server.api.post("/v1/train", files={"file": ("old.csv", CUSTOMERS)}, data=form))
    uploaded(page := visit(server), b"a,b\n1,2\n2,3\n3,5\n", "new.csv")
    page.locator(f'#history a[href="#{old["id"]}"]').click()
    page.reload()
    expect(field(page, "L2 penalty")).to_have_value("0.5")
    expect(field(page, "Use age")).not_to_be_checked()
    page.get_by_text("This job with curl").click()
    assert run_copied(page, "#opened", tmp_path)["hyperparameters"] == old["hyperparameters"]
    set_option(page, "L2 penalty", "0.25")
    again = train(page, server)
    assert (again["dataset_id"], again["options"]) == (old["dataset_id"], old["options"] | {"l2": 0.25})


def test_a_diverged_job_offers_its_working_rate(visit, server):
    failed = server.api.send_train(as_csv(customers("linear")), target="y", learning_rate=90).json()
    page = visit(server, f"/#{failed['job_id']}")
    job = train(page, server, button=f"Train again at the rate {failed['learning_rate']:g}")
    assert job["options"] == {"target": "y", "learning_rate": failed["learning_rate"]}


def test_a_short_textbook_run_plays_with_the_figures_and_weights_of_each_epoch(visit, server):
    press(page := visit(server), "Use the example")
    expect(field(page, "Target")).to_be_focused()
    job, epochs = train(page, server), page.locator("#epochs")
    expect(epochs).to_contain_text(re.compile(r"Epochs run\d\d? of 120"))
    press(page, "Pause")
    field(page, "Epoch").fill("3")
    item = [item for item in server.api.epochs(job["id"], weights=True) if "weights" in item][3]
    expect(epochs).to_contain_text(f"{item['epoch'] + 1} of 120")
    shown = [number(epochs.locator(f"dt:text-is('{name}') + dd").inner_text()) for name in ("Loss", "study_hours")]
    assert shown == pytest.approx([item["loss"], item["weights"]["study_hours"]], rel=1e-3)


def test_a_running_job_is_watched_and_cancelled_without_losing_the_focus(visit, server):
    job = server.api.submit(server.api.upload(numbers_csv(5000, 2)), **ENDLESS)
    try:
        image = (page := visit(server, f"/#{job}")).locator("#epochs img").last
        expect(page.locator("#epochs")).to_contain_text(re.compile(r"[\d,]+ of 10,000,000"))
        field(page, f"Compare job {job[-6:]}").focus()
        expect(image).not_to_have_attribute("src", image.get_attribute("src"))
        time.sleep(2.2)
        expect(field(page, f"Compare job {job[-6:]}")).to_be_focused()
        press(page, "Cancel")
        expect(page.locator("#job-status")).to_have_text("cancelled")
        expect(page.locator("#opened h2")).to_be_focused()
    finally:
        server.api.cancel(job)


def test_users_text_stays_text_on_the_page_and_in_the_copied_commands(visit, server, tmp_path):
    name, target, html = "it's; $(touch x),<b>.csv", "@y'; `touch x`", "<img src=x onerror=alert(1)>"
    content = as_csv(
        [{target: row["y"], html: row["age"], "__proto__": f"{html}{row['plan']}", "<z": 1} for row in customers()]
    )
    (page := visit(server)).locator(".drop").evaluate(DROP, [name, content.decode()])
    field(page, "Target").select_option(target)
    field(page, "Use <z").uncheck()
    model = train(page, server)["model"]
    press(page, "Predict")
    for label in ("Weights", "Terms", "Why", "Columns"):
        expect(table(page, label)).to_contain_text(html)
    expect(table(page, "Jobs")).to_contain_text(name)
    assert page.locator("img[src=x]").count() == 0
    (tmp_path / name).write_bytes(content)
    again = run_copied(page, "#training", tmp_path)["model"]
    assert (again["weights"], again["hyperparameters"]["exclude"]) == (model["weights"], ["<z"])
    assert run_copied(page, "#predict", tmp_path)["model_id"] == model["id"]
    assert [path.name for path in tmp_path.iterdir()] == [name]
