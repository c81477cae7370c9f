import pytest

from tests.support import described
from tests.support.lists import ids, ok, post, top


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


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_the_demo_serves_its_own_shop_and_leaves_the_users_data_alone(shell, database):
    with shell.serve(command="demo") as (client, _):
        answer = top(client, "1", k=3)
    assert answer["source"] == "model"
    assert all("synthetic" in entry["title"] for entry in answer["items"])
    with database.read() as transaction:
        assert transaction.state.revision == 0


@pytest.mark.parametrize("database_url", [None])
def test_a_ready_server_has_no_kernel_left_to_compile(database, settings, shell, capfd):
    """On a new machine, each would hold up every request for seconds."""
    described.install(database, settings)
    shell.variables |= {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}
    pinned = {"explore": 0.3, "pins": [{"item_id": "pets-net", "position": 2}]}
    paths = ["/users/c1/recommendations?", "/users/x/recommendations?", "/trending?window=6h&"]
    paths += ["/items/pets-red/similar?", "/items/pets-red/together?", "/newest?"]
    paths += ["/placements/home/items?user_id=c1&"]
    with shell.serve() as (client, _):
        assert "[cache]" in capfd.readouterr().out
        ok(client.put("/placements/home", json=pinned))
        new = {"item_id": "new", "title": "blue fish tank", "categories": ["a"], "group_id": "g"}
        ok(client.put("/items", json=[new]))
        ok(client.get("/trending"))
        ok(client.patch("/items", json=[{"item_id": "new", "title": "red fish tank"}]))
        post(client, "c1", "new")
        post(client, "c1", "new", type="refund")
        for query in ("cap=category:1", "boost=category:a:2", "seen=only", "explain=true"):
            for path in paths:
                ok(client.get(path + query))
        ok(client.post("/recommendations", json={"basket": ["new"], "user_id": "c2"}))
        ok(client.post("/users/c1/rerank", json={"items": ["new", "pets-net", "x"]}))
        ok(client.get("/items/pets-net/audience"))
        ok(client.post("/users/c1/merge", json={"from": "c2"}))
        top(client, "c1")
    assert capfd.readouterr().out == ""
