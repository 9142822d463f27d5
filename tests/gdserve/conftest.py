import pytest

from tests.harness import Process


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """A server that needs a key."""
    with Process(tmp_path_factory.mktemp("guarded"), api_keys="open-sesame") as process:
        process.key = "open-sesame"
        yield process
