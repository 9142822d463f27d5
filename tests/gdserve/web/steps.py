"""What a user does on the page."""

import json
import subprocess
from pathlib import Path

from playwright.sync_api import expect

from tests.harness import environment

DROP = """(target, [name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    target.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def field(within, label):
    return within.get_by_label(label, exact=True)


def table(page, name):
    return page.get_by_role("table", name=name, exact=True)


def choose(page, content, name="t.csv", button="Choose a file"):
    field(page, button).set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})


def uploaded(page, content, name="t.csv"):
    choose(page, content, name)
    expect(page.get_by_role("heading", name=f"The first rows of {name}")).to_be_visible()


def set_option(page, label, value):
    control = field(page.locator("#training"), label)
    control.wait_for(state="attached")
    for summary in control.locator("xpath=ancestor::details[not(@open)]/summary").all()[:1] * 2:
        if summary.count():
            summary.click()
    control.select_option(value) if control.evaluate("one => one.tagName") == "SELECT" else control.fill(value)


def opened_id(page):
    return page.evaluate("location.hash.slice(1)")


def train(page, server, status="succeeded", button="Train"):
    before = opened_id(page)
    press(page, button)
    return next_job(page, server, before, status)


def next_job(page, server, before, status="succeeded"):
    expect(page).not_to_have_url(f"{server.url}/#{before}")
    expect(page.locator("#opened")).to_contain_text(opened_id(page)[-6:])
    expect(page.locator("#job-status")).to_have_text(status)
    return server.api.job(opened_id(page))


def downloaded(page, name):
    with page.expect_download() as download:
        press(page, name)
    return Path(download.value.path()).read_bytes()


def run_copied(page, section, folder):
    press(page.locator(section), "Copy")
    expect(page.locator(section).get_by_role("button", name="Copied")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    return json.loads(subprocess.check_output(["sh", "-c", copied], cwd=folder, env=environment(no_proxy="*")))


def number(text):
    return float(text.replace(",", ""))
