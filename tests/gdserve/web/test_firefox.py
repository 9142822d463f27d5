"""The whole way once in Firefox, by WebDriver: Playwright drives only a Firefox of its own."""

import shutil
import subprocess
from contextlib import suppress

import httpx
import pytest

from tests.harness import Client, eventually, free_port, ok
from tests.tables import as_csv, customers, required


@pytest.fixture
def firefox():
    """Sends one command to a session."""
    required(
        shutil.which("geckodriver") and (binary := shutil.which("firefox-esr") or shutil.which("firefox")), "Firefox"
    )
    driver = Client(f"http://127.0.0.1:{(port := free_port())}")

    def is_up():
        with suppress(httpx.TransportError):
            return driver.get("/status").is_success

    with subprocess.Popen(
        ["geckodriver", "--port", str(port), "--websocket-port", "0"], stdout=subprocess.DEVNULL
    ) as process:
        try:
            eventually(is_up)
            wanted = {"moz:firefoxOptions": {"binary": binary, "args": ["-headless"]}, "timeouts": {"implicit": 20_000}}
            session = (
                "/session/"
                + ok(driver.post("/session", json={"capabilities": {"alwaysMatch": wanted}}))["value"]["sessionId"]
            )
            yield lambda command, **content: ok(driver.post(f"{session}/{command}", json=content))["value"]
            driver.delete(session)
        finally:
            process.kill()


def test_a_file_is_trained_on_read_tried_scored_and_compared(firefox, server, tmp_path):
    (file := tmp_path / "for-firefox.csv").write_bytes(as_csv(customers()))

    def find(path):
        return "element/" + firefox("element", using="xpath", value=path).popitem()[1]

    def type_into(path, text):
        firefox(f"{find(path)}/value", text=text)

    firefox("url", url=server.url)
    type_into("//input[@aria-label='Choose a file']", str(file))
    for count in (1, 2):
        firefox(find("//button[.='Train'][not(@aria-disabled)]") + "/click")
        find(f"(//*[@id='history']//tr[contains(., '{file.name}')][contains(., 'succeeded')])[{count}]")
    job = server.api.job(firefox("execute/sync", script="return location.hash.slice(1)", args=[]))
    find(f"//*[@id='opened'][contains(., '{job['id'][-6:]}')]//img")
    find("//table[@aria-label='Weights'][contains(., 'the baseline')]")
    for keys in ("70,5", "\ue007"):  # Enter apart: unlike a keyboard, one command lets nothing run between its keys
        type_into("//*[@id='predict']//label[.='age']/following::input[1]", keys)
    chance = max(
        server.api.predict(job["model"]["id"], {"age": 70.5} | dict.fromkeys(("spend", "plan", "joined")))[
            "probabilities"
        ][0]
    )
    find(f"//*[@id='prediction'][contains(., '{chance:.1%}')]")
    type_into("//input[@aria-label='Choose a file to score']", str(file))
    find("//button[.='Save the result']")
    for place in (1, 2):
        firefox(find(f"(//*[@id='history']//input)[{place}]") + "/click")
    find("//*[@id='comparison']//canvas")
