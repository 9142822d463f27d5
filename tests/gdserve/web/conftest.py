import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.tables import required

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    required(program := shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens a page, which must raise no error, break no policy and ask nothing of another host."""
    contexts, faults = [], []

    def open_page(server, path="/", width=1280, **settings):
        permissions, viewport = ["clipboard-read", "clipboard-write"], {"width": width, "height": 900}
        contexts.append(browser.new_context(permissions=permissions, viewport=viewport, **settings))
        page, own = contexts[-1].new_page(), (server.url, "blob:", "data:")
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(server.url + path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
