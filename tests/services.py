"""Real PostgreSQL, PgBouncer, SeaweedFS and nginx on loopback."""

import itertools
import json
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from textwrap import dedent

import httpx
import psutil
import psycopg

from tests.harness import eventually, free_port


def program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or (str(debian[-1]) if debian else None)


def seaweed_ports():
    return {
        f"{part}.{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("port", "port.grpc")
    }


class Postgres:
    def __init__(self):
        self.port, self.folder, self._numbers = free_port(), Path(tempfile.mkdtemp()), itertools.count()
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--username=test", "--auth=trust", "--no-sync", "--encoding=UTF8", "--no-locale")
        self.start()

    def _run(self, name, *arguments):
        command = [program(name), "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c max_connections=200"
        self._run("pg_ctl", "--wait", "-l", self.folder / "log", "-o", options, "start")

    def stop(self):
        self._run("pg_ctl", "--wait", "--mode=immediate", "stop")

    @contextmanager
    def frozen(self):
        """Its sockets stay open, and nothing answers on them."""
        parent = psutil.Process(int((self.folder / "data" / "postmaster.pid").read_text().split()[0]))
        parent.suspend()
        try:
            for child in parent.children():
                child.suspend()
            yield
        finally:
            for process in (*parent.children(), parent):
                process.resume()

    def new_database(self):
        name = f"test{next(self._numbers)}"
        with psycopg.connect(f"postgresql://test@127.0.0.1:{self.port}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)


class ObjectStore:
    def __init__(self):
        self.folder, self._numbers = Path(tempfile.mkdtemp()), itertools.count()
        self.ports = seaweed_ports()
        self.variables = {
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
            "AWS_ENDPOINT": f"http://127.0.0.1:{self.ports['s3.port']}",
            "AWS_REGION": "us-east-1",
        }
        keys = {"accessKey": "test", "secretKey": self.variables["AWS_SECRET_ACCESS_KEY"]}
        identity = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.start()

    def start(self):
        flags = {"dir": self.folder, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false"}
        flags |= {"master.volumeSizeLimitMB": 64, "volume.max": 200, "s3": "true", "s3.port.iceberg": 0}
        flags |= {"s3.config": self.folder / "s3.json", **self.ports}
        with (self.folder / "log").open("a") as log:
            command = [program("weed"), "server", *(f"-{name}={value}" for name, value in flags.items())]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder)
        eventually(self._stores, 90)

    def _stores(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]
        try:
            httpx.get(self.variables["AWS_ENDPOINT"], trust_env=False)
            probe = f"http://127.0.0.1:{self.ports['filer.port']}/buckets/test/probe"
            return httpx.put(probe, content=bytes(5000), trust_env=False).is_success
        except httpx.HTTPError:
            return False

    def stop(self):
        self.process.kill()
        self.process.wait()

    def new_prefix(self):
        return {"storage_url": f"s3://test/run{next(self._numbers)}", **self.variables}

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)


@contextmanager
def _listening(port, files, command):
    """`command` runs in a new folder that holds `files`."""
    with tempfile.TemporaryDirectory() as folder:
        if user := "nobody" if os.geteuid() == 0 else None:
            shutil.chown(folder, user)
        for name, text in files.items():
            Path(folder, name).write_text(text)
        with subprocess.Popen(command, cwd=folder, user=user, stderr=subprocess.DEVNULL) as process:
            try:
                eventually(lambda: any(one.laddr.port == port for one in psutil.Process(process.pid).net_connections()))
                yield port
            finally:
                process.kill()


def pgbouncer(postgres):
    """It lends a connection for one transaction, and another for the next."""
    settings = f"""
        [databases]
        * = host=127.0.0.1 port={postgres.port}
        [pgbouncer]
        listen_addr = 127.0.0.1
        listen_port = {(port := free_port())}
        unix_socket_dir =
        auth_type = trust
        auth_file = users
        pool_mode = transaction
        server_round_robin = 1
    """
    return _listening(port, {"ini": dedent(settings), "users": '"test" ""'}, [program("pgbouncer"), "ini"])


def nginx(locations):
    folders = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    server = f"server {{ listen 127.0.0.1:{(port := free_port())}; {locations} }}"
    settings = f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {folders} {server} }}"
    return _listening(port, {"conf": settings}, [program("nginx"), "-p", ".", "-c", "conf", "-e", "log"])
