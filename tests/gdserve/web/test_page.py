"""The web page and /docs, in Chromium."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness import ENDLESS, environment, ok, refused
from tests.tables import as_csv, as_xy, customers, problem, required

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    required(program := shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens a page, which must raise no error, break no policy and ask nothing of another host."""
    context, faults = browser.new_context(permissions=["clipboard-read", "clipboard-write"]), []

    def open_page(server, path="/", width=1280):
        page = context.new_page()
        own = (server.url, "blob:", "data:")
        page.set_viewport_size({"width": width, "height": 900})
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.route(lambda url: not url.startswith(own), lambda route: (faults.append(route.request.url), route.abort()))
        page.goto(server.url + path)
        return page

    yield open_page
    context.close()
    assert not faults


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def trained(page, server):
    expect(page.locator("#job-status")).to_have_text("succeeded")
    expect(page.locator("#job img")).to_have_count(2)
    return server.api.job(page.url.partition("#")[2])["model"]


def downloaded(page, name):
    with page.expect_download() as download:
        press(page, name)
    return Path(download.value.path()).read_bytes()


def changes(image):
    expect(image).not_to_have_attribute("src", image.get_attribute("src"))


def test_the_example_is_trained_read_replayed_tried_and_exported(visit, server):
    page = visit(server)
    press(page, "Use the example")
    expect(page.get_by_role("table", name="Columns")).to_contain_text("sleep_hours")
    press(page, "Train")
    model = trained(page, server)
    shown = page.get_by_role("row", name="study_hours").last.get_by_role("cell").last.inner_text()
    assert float(shown) == pytest.approx(model["weights"]["study_hours"], rel=1e-4)
    for hours, outcome in (("20", "yes"), ("2", "no")):
        page.get_by_label("study_hours", exact=True).fill(hours)
        press(page, "Predict")
        expect(page.locator("#prediction")).to_contain_text(f"passed: {outcome}")
    assert downloaded(page, "Download ONNX") == server.api.get(f"/v1/models/{model['id']}/export/onnx").content
    assert downloaded(page, "Download the example").startswith(b"study_hours,")
    with page.expect_response(re.compile(r"fit\.svg\?epoch=0")):
        press(page, "Replay")
    changes(page.locator("#fit-plot img"))
    page.reload()
    expect(page.get_by_role("table", name="Weights")).to_be_visible()


DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.getElementById("drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def test_a_dropped_files_names_stay_text_on_the_page_and_in_the_copied_commands(visit, server, tmp_path):
    required(shutil.which("curl"), "curl")
    name, target, html = "it's; $(touch x),\".csv", "@y'; `touch x`", "<img src=x onerror=alert(1)>"
    table = as_csv([{target: row["y"], html: row["age"], "it's": row["plan"], "<z": 1} for row in customers()])
    page = visit(server)
    page.evaluate(DROP, [name, table.decode()])
    page.get_by_label("Target").select_option(target)
    page.get_by_label("Use <z").uncheck()
    press(page, "Train")
    model = trained(page, server)
    press(page, "Predict")
    expect(page.get_by_role("table", name="Weights")).to_contain_text(html)
    expect(page.locator("#job-notices")).to_contain_text(html)
    assert page.locator("img[src=x]").count() == 0

    def run_copied(command):
        page.locator(f"{command} button").click()
        expect(page.locator(f"{command} button")).to_have_text("Copied")
        copied = page.evaluate("navigator.clipboard.readText()")
        return json.loads(subprocess.check_output(["sh", "-c", copied], cwd=tmp_path, env=environment(no_proxy="*")))

    (tmp_path / name).write_bytes(table)
    again = run_copied("#train-command")["model"]
    assert (again["weights"], again["hyperparameters"]["exclude"]) == (model["weights"], ["<z"])
    assert run_copied("#predict-command")["model_id"] == model["id"]
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_refusals_and_failures_are_shown(visit, server):
    page = visit(server)
    page.set_input_files("#file", {"name": "empty.csv", "mimeType": "text/csv", "buffer": b""})
    expect(page.get_by_role("alert")).to_have_text(refused(server.api.post("/v1/datasets"), 422)["detail"])
    page.set_input_files("#file", {"name": "t.csv", "mimeType": "text/csv", "buffer": as_csv(customers("linear"))})
    page.get_by_text("More options").click()
    page.get_by_label("Learning rate").fill("fast")
    press(page, "Train")
    expect(page.get_by_role("alert")).to_contain_text("learning_rate cannot be")
    page.get_by_label("Learning rate").fill("90")
    press(page, "Train")
    expect(page.locator("#job-status")).to_have_text("failed")
    expect(page.locator("#job").get_by_role("alert")).to_contain_text("learning_rate")


def test_jobs_are_watched_cancelled_browsed_and_compared(visit, server):
    api = server.api
    dataset = api.upload(as_xy(*problem("logistic", rows=5000, columns=2)))
    done = [api.finished(api.submit(dataset, l2=penalty / 8))["id"] for penalty in range(1, 10)]
    watched, other = (api.submit(dataset, **ENDLESS) for _ in range(2))
    try:
        page = visit(server, f"/#{watched}")
        changes(page.locator("#fit-plot img"))
        press(page, f"Cancel {other[-6:]}")
        press(page, "Cancel")
        expect(page.locator("#job-status")).to_have_text("cancelled")
        assert api.finished(other)["status"] == "cancelled"
    finally:
        api.cancel(watched)
        api.cancel(other)
    page.get_by_label(f"Compare {done[-1][-6:]}").check()
    press(page, "Older")
    page.get_by_label(f"Compare {done[0][-6:]}").check()
    expect(page.locator("#comparison").get_by_role("row", name="l2").get_by_role("cell")).to_have_text(
        ["l2", "1.125", "0.125"]
    )
    expect(page.locator("#comparison img")).to_have_count(2)
    page.click(f"#open-{done[0]}")
    assert trained(page, server)["job_id"] == done[0]


def tab_to(page, name):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == name:
            return page.keyboard.press("Enter")
    pytest.fail(f"{name} cannot be reached by keyboard")


def test_it_works_by_keyboard_alone_at_the_width_of_a_phone(visit, server):
    page = visit(server, width=340)
    tab_to(page, "Use the example")
    expect(page.get_by_label("Target")).to_be_focused()
    tab_to(page, "Train")
    trained(page, server)
    tab_to(page, "Predict")
    expect(page.locator("#prediction")).to_contain_text("likely")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert page.evaluate("[...document.querySelectorAll('input, select')].every(e => e.labels.length || e.ariaLabel)")


def test_it_asks_for_a_key_and_sends_it_for_images_and_downloads(visit, guarded):
    page = visit(guarded)
    for key, note in (("wrong", "close this tab"), (guarded.key, "refused")):
        expect(page.get_by_role("dialog")).to_contain_text(note)
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
    press(page, "Use the example")
    press(page, "Train")
    expect(page.locator("#job img")).to_have_count(2)
    assert downloaded(page, "Download SQL").startswith(b"SELECT")
    expect(page.locator("#train-command")).to_contain_text("Bearer $GDSERVE_API_KEY")
    assert guarded.key not in page.content()


def test_the_api_reference_needs_neither_a_key_nor_the_internet(visit, guarded):
    page = visit(guarded, "/docs")
    operations = sum(map(len, ok(guarded.api.get("/openapi.json"))["paths"].values()))
    expect(page.locator(".opblock")).to_have_count(operations)


def test_the_page_may_load_only_its_own_files(server):
    for path in ("/", "/static/index.html"):
        policy = server.api.get(path).headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
    for path in ("/static/", "/static/absent.js", "/static/%2e%2e/settings.py", "/static/a%00"):
        refused(server.api.get(path), 404)
