from sqlalchemy import select

from app.store.schema import metadata
from tests.support.lists import history, ids, ok, post, refused, top
from tests.support.planted import group_of
from tests.support.servers import api_server


def merge(api, user, other):
    return api.post(f"/users/{user}/merge", json={"from": other})


def test_a_merge_is_immediate_safe_to_repeat_and_covers_later_events(shop):
    post(shop, "guest", "g3-1", "g3-2", "g3-3")
    assert top(shop, "member")["source"] == "trending"
    assert [ok(merge(shop, "member", "guest")) for _ in range(2)] == [
        {"merged": True},
        {"merged": False},
    ]
    listed = top(shop, "member")
    assert {group_of(item) for item in ids(listed)} == {3}
    post(shop, "guest", ids(listed)[0])
    assert ids(listed)[0] not in ids(top(shop, "member"))
    assert top(shop, "guest") == top(shop, "member")
    assert len(history(shop, "member")) == 4


def test_merges_chain_but_never_cycle_or_steal(api):
    post(api, "a", "i")
    ok(merge(api, "b", "a"))
    ok(merge(api, "c", "b"))
    assert len(history(api, "c")) == 1
    assert ok(merge(api, "b", "a")) == {"merged": False}
    refused(merge(api, "a", "c"), 409, "cycle")
    refused(merge(api, "x", "x"), 409, "cycle")
    refused(merge(api, "x", "a"), 409, "already merged")


def test_erasure_leaves_no_trace_in_the_database_the_files_or_another_server(
    shop, settings, database
):
    post(shop, "secret-guest", "g1-1", event_id="secret-event")
    post(shop, "secret-member", "g1-2", "only theirs")
    ok(merge(shop, "secret-member", "secret-guest"))
    with api_server(settings) as other:
        assert top(other, "secret-guest")["source"] == "model"
        assert ok(shop.delete("/users/secret-member")) == {
            "interactions": 3,
            "merged_ids": ["secret-guest"],
        }
        assert top(other, "secret-guest") == top(other, "secret-member") == top(other, "nobody")
        assert top(other, "nobody", k=1000)["items"][-1] == {"item_id": "only theirs", "score": 0.0}
    with database.read() as transaction:
        tables = [
            transaction.connection.execute(select(table)).all()
            for table in metadata.tables.values()
        ]
    assert "secret" not in repr(tables)
    assert not [
        path
        for path in settings.home.rglob("*")
        if path.is_file() and b"secret" in path.read_bytes()
    ]


def test_an_erased_users_old_events_stay_out_and_new_ones_start_afresh(api):
    post(api, "u", "i", timestamp=1000)
    ok(api.delete("/users/u"))
    assert post(api, "u", "i", timestamp=1000) == {"stored": 0, "duplicates": 1}
    post(api, "u", "j")
    assert [event["item_id"] for event in history(api, "u")] == ["j"]


def test_a_slash_in_an_id_never_reaches_another_user_or_route(api):
    post(api, "a", "i")
    first = history(api, "a")[0]["id"]
    assert ok(api.delete(f"/users/a%2Finteractions%2F{first}")) == {
        "interactions": 0,
        "merged_ids": [],
    }
    assert ok(api.delete("/users/a%2F"))["interactions"] == 0
    assert len(history(api, "a")) == 1
