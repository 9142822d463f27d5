"""Keys, outages, the keyboard, small and dark screens, other browsers, and /docs."""

import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.gdserve.web.steps import choose, downloaded, field, next_job, opened_id, press, table, train, uploaded
from tests.harness import ok, refused
from tests.services import nginx, program
from tests.tables import ROOT, as_csv, customers, required

AXE = ROOT / ".tools/axe/node_modules/axe-core/axe.min.js"
CUSTOMERS = as_csv(customers())


def test_a_dismissed_key_prompt_comes_back_and_the_key_goes_with_every_request(visit, guarded):
    page = visit(guarded)
    expect(page.get_by_role("dialog")).to_contain_text("close this tab")
    page.keyboard.press("Escape")
    press(page, "Enter the key")
    field(page, "API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("refused")
    field(page, "API key").fill(guarded.key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_be_hidden()
    uploaded(page, CUSTOMERS)
    press(page, "Train")
    expect(page.locator("figure img")).to_have_count(4)
    assert downloaded(page, "Download SQL").startswith(b"SELECT")
    expect(page.locator("#training")).to_contain_text("Bearer $GDSERVE_API_KEY")
    assert guarded.key not in page.content()


def test_plots_and_lists_come_back_after_an_outage(visit, server):
    job, page = server.api.train(CUSTOMERS, target="y"), visit(server)
    page.route(re.compile(r"/plots/|/v1/jobs\?"), lambda route: route.abort())
    page.evaluate("id => location.hash = id", job["id"])
    expect(page.get_by_text("The server does not answer.")).to_have_count(5)
    page.unroute_all()
    expect(page.locator("figure img")).to_have_count(4)
    expect(page.get_by_role("alert")).to_be_hidden()


def tab_to(page, name):
    for _ in range(80):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == name and not page.locator("nav :focus").count():
            return page.keyboard.press("Enter")
    pytest.fail(f"{name} cannot be reached by keyboard")


def test_it_works_by_keyboard_alone_at_the_width_of_a_phone(visit, server):
    tab_to(page := visit(server, width=340), "Use the example")
    expect(field(page, "Target")).to_be_focused()
    dataset = opened_id(page)
    tab_to(page, "Train")
    next_job(page, server, dataset)
    expect(page.locator("#opened h2")).to_be_focused()
    tab_to(page, "Predict")
    expect(page.locator("#prediction")).to_contain_text("likely")
    tab_to(page, "Give it a name")
    page.keyboard.type("by-keyboard\n")
    expect(page.get_by_text("Callers know it as by-keyboard.")).to_be_visible()
    expect(page.get_by_role("button", name="Give it a name")).to_be_focused()


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (340, "dark")])
def test_axe_finds_nothing_serious_in_any_view(visit, server, width, scheme):
    required(AXE.exists(), "axe-core")
    page = visit(server, width=width, color_scheme=scheme)
    page.evaluate(AXE.read_text())

    def check():
        found = page.evaluate("axe.run({ resultTypes: ['violations'] })")["violations"]
        serious = [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")]
        assert (serious, page.evaluate("document.documentElement.scrollWidth")) == ([], width)

    paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(re.findall(r"\d+", paper)[0]) < 50) == (scheme == "dark")
    choose(page, b"day,y\n01/02/2024,1\n03/04/2024,2\n")
    expect(page.get_by_role("alert")).to_be_visible()
    check()
    uploaded(page, CUSTOMERS)
    field(page, "Target").select_option("y")
    jobs = [train(page, server) for _ in range(2)]
    press(page, "Predict")
    choose(page, CUSTOMERS, button="Choose a file to score")
    for job in jobs:
        field(page, f"Compare job {job['id'][-6:]}").check()
    for part in ("#comparison canvas", "#prediction", "#scoring .lines"):
        expect(page.locator(part)).to_be_visible()
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    check()
    ok(server.api.put(f"/v1/models/{jobs[0]['model']['id']}/name", json={"name": "accessible"}))
    page.evaluate("id => location.hash = id", jobs[0]["dataset_id"])
    for kind in ("Datasets", "Models", "Names"):
        press(page.locator("#history"), kind)
        expect(table(page, kind)).to_be_visible()
        check()
    press(page, "Rename accessible")
    check()


def test_it_works_under_a_proxys_prefix(visit, launch):
    required(program("nginx"), "nginx")
    server = launch(root_path="/ml").start()
    with nginx(f"location /ml/ {{ proxy_pass {server.url}/; proxy_set_header Host $http_host; }}") as port:
        outside = SimpleNamespace(url=f"http://127.0.0.1:{port}/ml", api=server.api)
        uploaded(page := visit(outside, ""), CUSTOMERS)
        train(page, outside)
        expect(page.locator("figure img")).to_have_count(4)
        expect(page.locator("#training")).to_contain_text(f"{outside.url}/v1/train")
        page.get_by_role("link", name="API reference").click()
        expect(page.locator(".servers")).to_contain_text("/ml")


def test_the_api_reference_needs_neither_a_key_nor_the_internet(visit, guarded):
    page = visit(guarded, "/docs")
    operations = sum(map(len, ok(guarded.api.get("/openapi.json"))["paths"].values()))
    expect(page.locator(".opblock")).to_have_count(operations)


@pytest.mark.parametrize(("operation", "status"), [("jobs/train", "200"), ("datasets/create_dataset", "201")])
def test_try_it_out_takes_a_file_and_sends_nothing_made_up(visit, server, operation, status):
    press(page := visit(server, f"/docs#/{operation}"), "Try it out")
    page.locator("input[type=file]").set_input_files(
        {"name": "t.csv", "mimeType": "text/csv", "buffer": b"1,2\n2,5\n3,6\n"}
    )
    press(page, "Execute")
    expect(page.locator(".live-responses-table tbody .response-col_status")).to_have_text(status)


def test_the_page_may_load_only_its_own_files(server):
    for path in ("/", "/static/index.html"):
        policy = server.api.get(path).headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
    for path in ("/static/", "/static/absent.js", "/static/%2e%2e/settings.py", "/static/a%00"):
        refused(server.api.get(path), 404)
