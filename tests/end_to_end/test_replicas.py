"""Two servers and a worker that share only PostgreSQL and an S3 bucket."""

from contextlib import ExitStack

import httpx
import pytest

from app.registry.storage import open_storage
from app.settings import Settings
from tests.support.installations import shell_for
from tests.support.lists import ok, scores, top
from tests.support.planted import planted_interactions
from tests.support.processes import answers, free_port, wait_for
from tests.support.traffic import traffic


def test_replicas_start_together_read_each_others_writes_and_follow_each_model(
    tmp_path, postgres_url, s3
):
    def machine(name):
        settings = Settings(
            home=tmp_path / name,
            database_url=postgres_url,
            checkpoint_url=s3.url("replicas"),
            model="itemknn",
            retrain_share=1000,
        )
        return shell_for(settings, tmp_path)

    def all_serve(version):
        wait_for(lambda: {top(one, "u1")["model_version"] for one in replicas} == {version})
        assert scores(top(left, "u1")) == pytest.approx(scores(top(right, "u1")), abs=1e-5)

    with ExitStack() as stack:
        # All three find the database empty, and migrate it.
        processes, replicas = [stack.enter_context(machine("worker").start("worker"))], []
        for name in ("left", "right"):
            port = free_port()
            processes.append(stack.enter_context(machine(name).start("serve", "--port", port)))
            replicas.append(
                stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30))
            )
        wait_for(lambda: all(map(answers, replicas)) or any(one.poll() for one in processes))
        assert [process.poll() for process in processes] == [None] * 3
        left, right = replicas
        events = [
            {"user_id": row.user_id, "item_id": row.item_id, "timestamp": row.time // 1000}
            for row in planted_interactions()
        ]
        ok(left.post("/interactions", json=events))
        first = wait_for(lambda: top(right, "u1")["model_version"])
        all_serve(first)

        with traffic(left.base_url, right.base_url, pause=0.1) as clients:
            job = ok(left.post("/jobs", json={"force": True}))
            second = wait_for(lambda: ok(right.get(f"/jobs/{job['id']}"))["version"])
            all_serve(second)
            for replica, path, version in (
                (right, "rollback", first),
                (left, f"{second}/activate", second),
            ):
                ok(replica.post(f"/models/{path}"))
                all_serve(version)
                clients.goes_on()
        clients.audit(right)
    assert (clients.setbacks, set(clients.lists)) == ([], {first, second})
    assert set(open_storage(s3.url("replicas")).last_changes()) == {first, second}
