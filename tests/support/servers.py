"""Throwaway servers: PostgreSQL, S3, and the API on a thread of the test's own process."""

import os
import secrets
import shutil
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psycopg
import pytest
import uvicorn

from app.api.factory import create_app
from tests.support.processes import Shell, accepts, answers, free_port, wait_for


def missing(what):
    """Skips the test, except in CI, where everything must be there."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


@dataclass
class Postgres:
    folder: Path
    programs: Path
    port: int

    def url(self, database):
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}"

    @contextmanager
    def database(self):
        """Gives the URL of a new, empty one."""
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        yield self.url(name)
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")

    def run(self, program, *arguments):
        user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        command = [self.programs / program, "--pgdata", self.folder / "data", *arguments]
        subprocess.run(command, user=user, cwd=self.folder, check=True, capture_output=True)

    def start(self):
        options = f"-p {self.port} -k {self.folder} -c listen_addresses=127.0.0.1 -c fsync=off"
        self.run("pg_ctl", "--wait", "--log", self.folder / "log", "--options", options, "start")

    def stop(self):
        self.run("pg_ctl", "--mode", "immediate", "stop")


@contextmanager
def postgres_server(parent=None):
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    if not found[0]:
        missing("PostgreSQL")
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
        server = Postgres(Path(folder), Path(found[0]).resolve().parent, free_port())
        server.run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def pgbouncer(postgres):
    """In transaction mode, with few connections to the server. Gives its port."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    port = free_port()
    config, users = postgres.folder / "pgbouncer.ini", postgres.folder / "pgbouncer.users"
    users.write_text('"postgres" ""\n')
    config.write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = trust\n"
        f"auth_file = {users}\npool_mode = transaction\ndefault_pool_size = 4\n"
        "server_round_robin = 1\n"
    )
    as_user = ["--user", "nobody"] if os.geteuid() == 0 else []
    shell = Shell(postgres.folder)
    with shell.start("--quiet", *as_user, config, program=program or missing("PgBouncer")):
        wait_for(lambda: accepts(port))
        yield port


@dataclass
class S3:
    port: int
    log: Path

    def url(self, prefix, bucket="models"):
        where = f"endpoint_override=127.0.0.1:{self.port}&scheme=http&region=us-east-1"
        return f"s3://tester:top%2Fsecret@{bucket}/{prefix}?{where}"


@contextmanager
def s3_server(folder):
    """Moto's, with one bucket."""
    port = free_port()
    command = f"exec moto_server --host 127.0.0.1 --port {port} >moto.log 2>&1"
    with (
        Shell(folder).start("-c", command, program="sh") as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30) as client,
    ):
        wait_for(lambda: process.poll() is not None or answers(client, "/moto-api/data.json"))
        client.put("/models").raise_for_status()
        yield S3(port, folder / "moto.log")


@contextmanager
def api_server(settings, **options):
    port = free_port()
    server = uvicorn.Server(
        uvicorn.Config(
            create_app(settings, **options),
            port=port,
            log_config=None,
            ws="none",
            proxy_headers=False,
        )
    )
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        wait_for(lambda: server.started or not thread.is_alive())
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30, verify=False) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()
