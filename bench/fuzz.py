"""Schemathesis over the whole OpenAPI document: no 5xx, and no reply that breaks its schema."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.harness import Process
from tests.tables import customers

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def _configuration(server):
    """Real ids in most paths, so that requests get past the 404."""
    job = server.api.train(customers(), target="y", name="live")
    ids = {"datasets": job["dataset_id"], "jobs": job["id"], "models": job["model"]["id"]}
    block = '[[operations]]\ninclude-path-regex = "^/v1/{}/"\nexclude-method = "DELETE"\nparameters = {{ id = "{}" }}\n'
    return "\n".join(block.format(kind, id) for kind, id in ids.items()) + block.replace("{{ id", "{{ name").format(
        "names", "live"
    )


def fuzz(server, examples, seed):
    (server.folder / "schemathesis.toml").write_text(_configuration(server))
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--checks", CHECKS]
    command += ["--max-examples", str(examples), "--seed", str(seed), "--request-timeout", "90", "--no-color"]
    command += [
        "--suppress-health-check",
        "all",
        "--phases",
        "examples,fuzzing" + ",coverage,stateful" * (examples > 20),
    ]
    return subprocess.run(command, cwd=server.folder, capture_output=True, text=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Process(folder) as process:
        report = fuzz(process, examples=200, seed=int(sys.argv[1]) if sys.argv[1:] else 0)
        print(report.stdout, report.stderr, *(line for line in process.log.splitlines() if "fault=" in line), sep="\n")
    sys.exit(report.returncode)
