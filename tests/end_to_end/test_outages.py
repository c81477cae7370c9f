"""The database stops, and the disk fills. The server says so, and recovers with no restart."""

import os
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from app.jobs.train import TrainRequest, train_and_register
from tests.support.installations import DATABASES, installed
from tests.support.lists import history, ok, refused, top
from tests.support.processes import answers, wait_for
from tests.support.servers import postgres_server
from tests.support.traffic import traffic
from training.engine.progress import silent
from training.hyperparams.options import Options


@pytest.fixture
def disk():
    """A real file system of its own, which is small."""
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=128m,mode=777", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("mounting a small file system needs root on Linux")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    try:
        with (disk / "ballast").open("wb", buffering=0) as file, suppress(OSError):
            while True:
                file.write(bytes(2**20))
        assert os.statvfs(disk).f_bavail == 0
        yield
    finally:
        (disk / "ballast").unlink()


def test_postgresql_stops_and_starts_under_a_server_and_a_worker(tmp_path, postgres, postgres_url):
    with installed(tmp_path, postgres_url, retrain_share=1000) as installation:
        version, shell = installation.activate(), installation.shell
        with shell.start("worker") as worker, shell.serve() as (client, _):
            with traffic(client.base_url) as clients:
                postgres.stop()
                try:
                    for path in ("/health/ready", "/trending", "/models", "/jobs"):
                        refused(client.get(path), 503, "database")
                    refused(client.post("/jobs"), 503, "database")
                    ok(client.get("/health/live"))
                    wait_for(lambda: len(clients.setbacks) > 30)
                finally:
                    postgres.start()
                wait_for(lambda: answers(client))
                clients.goes_on()
                job = ok(client.post("/jobs"))
                wait_for(lambda: ok(client.get(f"/jobs/{job['id']}"))["status"] != "queued")
            clients.audit(client)
            assert (set(clients.setbacks), set(clients.lists)) == ({503}, {version})
            assert worker.poll() is None


@pytest.mark.parametrize("kind", DATABASES)
def test_a_full_disk_refuses_writes_and_loses_nothing(disk, kind):
    with ExitStack() as stack:
        url = (
            stack.enter_context(postgres_server(disk)).url("postgres") if kind != "sqlite" else None
        )
        installation = stack.enter_context(installed(disk, url))
        version = installation.activate()
        client, _ = stack.enter_context(installation.shell.serve())
        # More than any room that the database has already taken for itself.
        large = [
            {"user_id": "large", "item_id": "g0-0", "event_id": f"{at}".zfill(250)}
            for at in range(10_000)
        ]
        with traffic(client.base_url) as clients:
            with filled(disk):
                refused(client.post("/interactions", json=large), 503, "disk")
                # Ready is about lists, which need no room.
                assert ok(client.get("/health/ready"))["model_version"] == version
                assert top(client, "u1")["source"] == "model"
                assert history(client, "large") == []
                request = TrainRequest("itemknn", "cpu", Options())
                with pytest.raises(OSError, match="No space"):
                    train_and_register(
                        installation.database, installation.settings, request, silent
                    )
                with pytest.raises(OSError, match="No space"):
                    installation.activate()
                assert [path.name for path in installation.settings.checkpoints.iterdir()] == [
                    version
                ]
            assert ok(client.post("/interactions", json=large))["stored"] == len(large)
            clients.goes_on()
        clients.audit(client)
        assert set(clients.setbacks) <= {503}
