"""What the form shows is what is trained, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.gdserve.web.steps import field, opened_id, press, set_option, table, train, uploaded
from tests.harness import ENDLESS
from tests.tables import as_csv, customers, numbers_csv

CUSTOMERS = as_csv(customers())
NUMBERED = as_csv([{"id": at + 1} | row for at, row in enumerate(customers())])
AS_THEY_ARE = "Use the ticked columns as they are"


def go_to(page, record_id):
    page.evaluate("id => (location.hash = id)", record_id)


def test_the_kind_of_model_follows_the_job_keeps_the_ticks_and_needs_its_formula(visit, server):
    uploaded(page := visit(server), CUSTOMERS)
    field(page, "Use age").uncheck()
    field(page, "A formula").check()
    press(page, "Train")
    expect(field(page, "Formula")).to_be_focused()
    expect(page.get_by_role("alert")).to_contain_text("Write a formula")
    field(page, "Straight lines").check()
    lines = train(page, server)
    assert lines["options"] == {"target": "y", "exclude": ["age"]}
    field(page, "A formula").check()
    field(page, "Formula").fill("spend ~ age")
    expect(field(page, "Target")).to_be_disabled()
    assert train(page, server)["options"] == {"formula": "spend ~ age"}
    go_to(page, lines["id"])
    expect(field(page, "Straight lines")).to_be_checked()


def test_a_model_brings_the_options_of_its_own_job_or_none(visit, server):
    dataset = server.api.upload(CUSTOMERS)
    first, second, orphan = (server.api.finished(server.api.submit(dataset, target="y", l2=l2)) for l2 in (1, 2, 3))
    assert server.api.delete(f"/v1/jobs/{orphan['id']}").is_success
    page = visit(server, f"/#{second['id']}")
    expect(field(page, "L2 penalty")).to_have_value("2")
    for job, shown in ((first, "1"), (orphan, "")):
        go_to(page, job["model"]["id"])
        expect(field(page, "L2 penalty")).to_have_value(shown)


def test_a_list_is_typed_while_a_job_runs(visit, server):
    job = server.api.submit(server.api.upload(numbers_csv(5000, 2)), **ENDLESS)
    try:
        expect((page := visit(server, f"/#{job}")).locator("#job-status")).to_have_text("running")
        set_option(page, "Exclude", "")
        field(page, "Exclude").press_sequentially("c1\nc2", delay=400)
        expect(field(page, "Exclude")).to_have_value("c1\nc2")
    finally:
        server.api.cancel(job)


def test_features_are_named_only_while_needed_and_never_hold_the_target(visit, server):
    uploaded(page := visit(server), NUMBERED)
    train(page, server)
    field(page, "Find curves and pairs").check()
    expect(field(page, "Use id")).not_to_be_checked()
    field(page, "Straight lines").check()
    field(page, "Use id").check()
    expect(field(page, AS_THEY_ARE)).to_be_checked()
    field(page, "Target").select_option("spend")
    assert train(page, server)["options"]["features"] == ["id", "age", "plan", "joined"]
    field(page, "Use id").uncheck()
    assert train(page, server)["options"] == {"target": "spend", "exclude": ["y"]}


def test_the_advice_to_name_a_used_column_leads_to_a_control_that_does_it(visit, server):
    uploaded(page := visit(server), CUSTOMERS)
    assert "plan=rare1" not in train(page, server)["model"]["weights"]
    expect(page.locator("#opened")).to_contain_text(f"To keep them apart, tick “{AS_THEY_ARE}”")
    field(page, AS_THEY_ARE).check()
    assert {"plan=rare1", "age"} <= train(page, server)["model"]["weights"].keys()


def test_a_refused_type_is_taken_back_and_a_changed_one_leaves_no_dead_address(visit, server):
    uploaded(page := visit(server), CUSTOMERS)
    field(page, "Type of plan").select_option("number")
    expect(page.get_by_role("alert")).to_contain_text("not a number")
    expect(field(page, "Type of plan")).to_have_value("category")
    first = opened_id(page)
    field(page, "Type of age").select_option("category")
    expect(page).not_to_have_url(f"{server.url}/#{first}")
    page.go_back()
    assert opened_id(page) == ""


def test_a_warm_start_says_that_its_model_decides_the_columns(visit, server):
    model = server.api.fit(CUSTOMERS, target="spend", name="to-go-on-from")
    uploaded(page := visit(server), CUSTOMERS)
    field(page, "Use age").uncheck()
    set_option(page, "Warm start", "to-go-on-from")
    expect(page.locator("#training")).to_contain_text("keeps the target and the columns of its model")
    expect(table(page, "Columns").get_by_role("checkbox")).to_have_count(0)
    assert train(page, server)["model"]["weights"].keys() == model["weights"].keys()


@pytest.mark.parametrize("last", ["note {}", ""])
def test_the_first_target_is_one_that_can_be_predicted(visit, server, last):
    rows = [row | {"last": last.format(at)} for at, row in enumerate(customers())]
    uploaded(page := visit(server), as_csv(rows))
    expect(field(page, "Target")).to_have_value("y")


def test_a_refusal_to_train_has_the_pages_words_for_options_of_reading(visit, server):
    rows = [{"x": at, "y": at % 5} for at in range(40)]
    uploaded(page := visit(server), as_csv(rows))
    refusal = {"code": "not_a_number", "detail": "List it in `missing_values`, or set `types`."}
    page.route("**/v1/jobs", lambda route: route.fulfill(status=422, json=refusal))
    press(page, "Train")
    expect(page.get_by_role("alert")).to_have_text("List it in “Missing values”, or set “Column types”.")
