from tests.support.lists import ids, post, top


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
