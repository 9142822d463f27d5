import base64
import hashlib
import hmac
import json
import re
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.harness import ENDLESS, eventually, refused
from tests.tables import as_xy, noisy_line

LINE = as_xy(*noisy_line())
KEY = b"a key that only this test knows"


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            status = self.server.status
            self.server.calls.append((self.path, self.headers, body, status))
            self.send_response(status)
            self.send_header("location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.calls, listener.status, listener.host = [], 204, f"127.0.0.1:{listener.server_port}"
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield listener
        listener.shutdown()


def test_webhooks_are_signed_sent_for_every_end_and_retried_across_a_restart(launch, receiver):
    server = launch(webhook_hosts=receiver.host, webhook_secret="whsec_" + base64.b64encode(KEY).decode()).start()
    api, hook = server.api, {"webhook_url": f"http://{receiver.host}/hook"}
    succeeded = api.train(LINE, **hook)
    api.send_train(LINE, learning_rate=99, **hook)
    api.cancel(api.submit(succeeded["dataset_id"], **ENDLESS, **hook))
    eventually(lambda: len(receiver.calls) == 3)
    messages = {}
    for _, headers, body, _ in receiver.calls:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        assert (
            headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(KEY, signed, hashlib.sha256)).decode()
        )
        messages[json.loads(body)["type"]] = json.loads(body)["data"]
    assert (set(messages), messages["job.succeeded"]) == ({"job.succeeded", "job.failed", "job.cancelled"}, succeeded)

    receiver.calls, receiver.status = [], 307
    api.train(LINE, **hook)
    eventually(lambda: len(receiver.calls) == 2)
    server.kill()
    receiver.status = 200
    server.start()
    eventually(lambda: receiver.calls[-1][3] == 200)
    assert len({(path, headers["webhook-id"]) for path, headers, *_ in receiver.calls}) == 1

    for url in (
        "http://127.0.0.1:1/",
        f"http://{receiver.host}@127.0.0.2/",
        f"http://localhost:{receiver.server_port}",
    ):
        refused(api.send_train(LINE, webhook_url=url), 422, "webhook_not_allowed")
    refused(api.send_train(LINE, webhook_url=f"file://{receiver.host}/x"), 422, "invalid_option")


def test_no_webhook_goes_anywhere_by_default(server, receiver):
    refused(server.api.send_train(LINE, webhook_url=f"http://{receiver.host}/"), 422, "webhook_not_allowed")


def test_a_private_authority_is_trusted_through_ssl_cert_file_and_a_failure_names_its_cause(launch, receiver, tmp_path):
    certificate, subject = tmp_path / "own.pem", ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", certificate, "-out", certificate]
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files], check=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate)
    accept = receiver.get_request
    receiver.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), ("127.0.0.1", 0))
    server = launch(webhook_hosts=receiver.host, webhook_secret="whsec_" + base64.b64encode(KEY).decode()).start()
    server.api.train(LINE, webhook_url=f"https://{receiver.host}/secret-path")
    eventually(lambda: re.search("webhook=failed .*CERTIFICATE_VERIFY_FAILED", server.log))
    server.kill()
    server.variables["SSL_CERT_FILE"] = certificate
    server.start()
    eventually(lambda: receiver.calls)
    assert "secret-path" not in server.log
