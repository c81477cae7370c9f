import json
from datetime import UTC, datetime, timedelta

from tests.support.lists import history, ids, ok, post, top
from tests.support.processes import wait_for


def ago(days):
    return (datetime.now(UTC) - timedelta(days)).isoformat()


def items_of(client, user):
    return sorted(one["item_id"] for one in history(client, user))


def test_prune_deletes_older_events_from_a_running_server(api, shell, importer):
    importer.events("user,item\nann,untimed\n")
    post(api, "ann", "old", timestamp="2024-12-31T23:59:59Z")
    post(api, "ann", "new", timestamp="2025-01-01T00:00:00Z")
    post(api, "bob", "old", timestamp="2020-01-01T00:00:00Z")
    assert len(ids(top(api, "ann", seen="only"))) == 3
    assert shell.json("prune", "--before", "2025-01-01") == {"deleted": 2}
    assert sorted(ids(top(api, "ann", seen="only"))) == items_of(api, "ann") == ["new", "untimed"]
    assert ok(api.get("/overview/users"))["matches"] == ["ann"]
    assert "future" in shell.run("prune", "--before", "2999-01-01", status=1).stderr


def test_the_worker_deletes_what_is_too_old_and_an_import_does_not_bring_it_back(api, shell):
    (shell.folder / "events.csv").write_text(
        f"user,item,ts\nann,old,{ago(32)}\nann,new,{ago(29)}\n"
    )
    shell.run("import", "events.csv")
    shell.variables["DEEPCF_RETAIN_DAYS"] = "30"
    with shell.start("worker"):
        wait_for(lambda: items_of(api, "ann") == ["new"])
    summary = shell.json("import", "events.csv")
    assert (summary["stored"], summary["skipped"]) == (0, 1)


def test_a_persons_export_has_all_of_their_ids_and_nobody_else(api, shell):
    for user in ("ann", "visitor", "bob", "other visitor"):
        post(api, user, "mug")
    ok(api.post("/users/ann/merge", json={"from": "visitor"}))
    ok(api.post("/users/bob/merge", json={"from": "other visitor"}))
    records = map(json.loads, shell.run("export", "--user", "visitor").stdout.splitlines())
    assert [(one["user_id"], one.get("from")) for one in records] == [
        ("ann", None),
        ("visitor", None),
        ("ann", "visitor"),
    ]
