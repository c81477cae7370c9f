import itertools
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from tests.support.lists import history, ids, post, top
from tests.support.processes import wait_for


def test_every_acknowledged_event_survives_a_kill(shell):
    acknowledged = []

    def keep_writing(client, user):
        with suppress(httpx.TransportError):
            for batch in range(300):
                post(client, user, *(f"{batch}-{part}" for part in range(3)))
                acknowledged.append((user, batch))

    with shell.serve() as (client, process), ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(keep_writing, client, user) for user in "abcd"]
        wait_for(lambda: len(acknowledged) > 100)
        os.killpg(process.pid, signal.SIGKILL)
    assert [writer.result() for writer in writers] == [None] * 4
    with shell.serve() as (client, _):
        stored = {(user, event["item_id"]) for user in "abcd" for event in history(client, user)}
    assert stored >= {
        (user, f"{batch}-{part}")
        for (user, batch), part in itertools.product(acknowledged, range(3))
    }
    assert len(stored) % 3 == 0


def test_each_worker_sees_the_last_write_and_all_stop_cleanly(shell, activate):
    activate()
    with shell.serve("--workers", 2) as (client, process):
        client.headers["Connection"] = "close"  # so that requests go to either worker
        for _ in range(25):
            best = ids(top(client, "u1"))[0]
            post(client, "u1", best)
            assert best not in ids(top(client, "u1"))
        process.terminate()
        assert process.wait(30) == 0


def test_the_demo_serves_its_own_shop_and_leaves_the_users_data_alone(shell, database):
    with shell.serve(command="demo") as (client, _):
        answer = top(client, "1", k=3)
    assert answer["source"] == "model"
    assert all("synthetic" in entry["title"] for entry in answer["items"])
    with database.read() as transaction:
        assert transaction.state.revision == 0
