"""The package as a user gets it: built, and installed outside the checkout."""

import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

from tests.harness import environment
from tests.tables import ROOT, as_xy, noisy_line, required


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, env=environment(), check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as one commit, so that the test is of the code as it stands."""
    required(shutil.which("git"), "git")
    folder = tmp_path_factory.mktemp("repository")
    for name in ("gdcore", "service"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], [*identity, "commit", "--message=All"]):
        run("git", *step, cwd=folder)
    return folder


def install(source, folder):
    """Into a new environment, which borrows this one's libraries but not its editable gdserve."""
    venv.create(folder, symlinks=True)
    flags = ["--no-deps", "--no-compile"]
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", *flags, source, cwd=folder)
    libraries = next(folder.glob("lib/*/site-packages"))
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = "import importlib.util as u; print(*(u.find_spec(name).origin for name in ('gdserve', 'gdcore')))"
    assert all(
        Path(path).is_relative_to(folder) for path in run(folder / "bin/python", "-c", where, cwd=folder).split()
    )
    for compiled in (ROOT / "gdcore/kernels").glob("__pycache__/*.nb[ic]"):  # spares the time to compile them again
        (cache := libraries / "gdcore/kernels/__pycache__").mkdir(exist_ok=True)
        shutil.copy(compiled, cache)
    return folder / "bin/gdserve"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_installed_package_serves_the_page_and_trains(origin, repository, launch, tmp_path):
    source = f"git+{repository.as_uri()}"
    if origin == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", repository, cwd=tmp_path)
        (source,) = tmp_path.glob("*.whl")
    api = launch(command=(install(source, tmp_path / "environment"), "serve")).start().api

    web = ROOT / "service/gdserve/web"
    assert api.get("/").content == (web / "index.html").read_bytes()
    own = [f"/static/{file.relative_to(web)}" for file in web.rglob("*.*")]
    for path in (*own, *re.findall(r'"(/static/[^"]+)"', api.get("/docs").text)):
        assert api.get(path).status_code == 200
    X, y = noisy_line()
    model = api.fit(as_xy(X, y))
    assert [model["weights"]["c1"], model["bias"]] == pytest.approx(np.polyfit(X[:, 0], y, 1))
