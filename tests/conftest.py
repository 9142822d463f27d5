import pytest
from hypothesis import settings

from tests.harness import Process
from tests.services import ObjectStore, Postgres, program
from tests.tables import required

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def postgres():
    required(program("initdb"), "PostgreSQL")
    server = Postgres()
    yield server
    server.close()


@pytest.fixture(scope="session")
def object_store():
    required(program("weed"), "SeaweedFS")
    server = ObjectStore()
    yield server
    server.close()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Process(tmp_path_factory.mktemp("embedded")) as process:
        yield process
    assert "fault=" not in process.log


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, postgres, object_store):
    """An API process, and a worker beside it."""
    shared = {"database_url": postgres.new_database(), **object_store.new_prefix()}
    with (
        Process(tmp_path_factory.mktemp("api"), workers=0, **shared) as front,
        Process(tmp_path_factory.mktemp("worker"), command=Process.WORKER, **shared) as worker,
    ):
        yield front
    assert "fault=" not in front.log + worker.log


@pytest.fixture(scope="session", params=["server", "cluster"])
def api(request):
    """A client of a running service, on each back end in turn."""
    return request.getfixturevalue(request.param).api


@pytest.fixture(params=["sqlite", "postgresql"])
def either_database(request):
    """The settings of a server of the test's own, on each back end in turn."""
    if request.param == "sqlite":
        return {}
    return {"database_url": request.getfixturevalue("postgres").new_database()}


@pytest.fixture
def launch(tmp_path):
    """Makes processes of this test's own, and kills them after it."""
    processes = []

    def make(name="server", **options):
        processes.append(Process(tmp_path / name, **options))
        return processes[-1]

    yield make
    for process in processes:
        process.__exit__()
