"""Lists follow what everyone does, with no training, and no one user can steer them."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from app.jobs.train import TrainRequest, train_and_register
from app.settings import Settings
from deepcf.data.events import DAY
from tests.support.installations import shell_for
from tests.support.lists import ids, ok, post, refused, scores, top
from tests.support.planted import START
from tests.support.processes import wait_for
from tests.support.servers import api_server
from training.engine.progress import silent
from training.hyperparams.options import Options

END = (START + 100 * DAY) // 10**6
USERS = [f"u{user}" for user in range(40)]


def crowd(client, count, *items, at=END, name="reader"):
    """Each of so many people has these items in turn."""
    events = [
        {"user_id": f"{name}{user}", "item_id": item, "timestamp": at + step}
        for user in range(count)
        for step, item in enumerate(items)
    ]
    ok(client.post("/interactions", json=events))


def everyones_lists(client):
    lists = ok(client.post("/recommendations/batch", json={"user_ids": [*USERS, "nobody"]}))
    return lists["results"]


def test_an_item_that_appeared_a_minute_ago_competes_and_can_be_a_history(shop):
    crowd(shop, 30, "g0-3", "story", "sequel")
    post(shop, "fan", "g0-3", timestamp=END + 60)
    post(shop, "newcomer", "story", timestamp=END + 60)
    assert "story" in ids(top(shop, "fan", k=3))
    assert (top(shop, "newcomer")["source"], ids(top(shop, "newcomer"))[0]) == ("model", "sequel")
    assert "sequel" in ids(ok(shop.get("/items/story/similar", params={"k": 2})))


def test_invented_ids_reach_nobodys_list_and_erasing_the_sender_undoes_all(shop):
    before = everyones_lists(shop)
    real = [f"g{at % 4}-{at % 30}" for at in range(630)]
    junk = [item for at, one in enumerate(real) for item in (one, f"junk{at % 200}")]
    events = [
        {"user_id": "sender", "item_id": item, "timestamp": END + at}
        for at, item in enumerate(junk)
    ]
    ok(shop.post("/interactions", json=events))
    post(shop, "sender", *["invented"] * 80, type="view", timestamp=time.time() + 86_000)
    assert not any(item[0] != "g" for one in everyones_lists(shop) for item in ids(one))
    why = ok(shop.post("/recommendations/why-not", json={"user_id": "u0", "item_id": "junk1"}))
    assert why["status"] == "unconfirmed"
    ok(shop.delete("/users/sender"))
    for ours, earlier in zip(everyones_lists(shop), before, strict=True):
        assert ids(ours) == ids(earlier)
        assert scores(ours) == pytest.approx(scores(earlier), abs=1e-4)


def test_junk_does_not_evict_a_new_product(shop):
    ok(shop.put("/items", json=[{"item_id": "launch"}]))
    crowd(shop, 2, "g0-3", "launch")
    post(shop, "fan", "g0-3", timestamp=END + 60)
    before = scores(top(shop, "fan", k=200))["launch"]
    post(shop, "sender", *(f"junk{at}" for at in range(3000)), type="view", timestamp=END - 86_400)
    assert scores(top(shop, "fan", k=200))["launch"] == pytest.approx(before, abs=1e-3)


def test_training_does_not_confirm_an_invented_id(database, settings, planted, api):
    post(api, "sender", "g0-29", "junk", timestamp=END - 86_400 * 50)
    request = TrainRequest("itemknn", "cpu", Options(), force=True)
    version = train_and_register(database, settings, request, silent).version
    wait_for(lambda: top(api, "u0")["model_version"] == version)
    similar = ok(api.get("/items/g0-29/similar", params={"k": 200}))
    assert similar["items"][-1] == {"item_id": "junk", "score": None}


def test_a_window_counts_the_people_of_that_time_before_any_model(api):
    crowd(api, 20, "last week's", at=END - 5 * 86_400)
    crowd(api, 5, "this morning's", at=END - 4 * 3600)
    crowd(api, 3, "just now", at=END)
    for window, best in {"30m": "just now", "6h": "this morning's", "1w": "last week's"}.items():
        listed = ids(ok(api.get("/trending", params={"window": window})))
        assert (listed[0], len(listed)) == (best, 3)
    for window in ("6", "0h", "-1d", "1.5h", "6 hours"):
        refused(api.get("/trending", params={"window": window}), 422, "window")


def test_newest_goes_by_published_or_else_by_first_seen_and_survives_an_export(
    api, settings, tmp_path
):
    crowd(api, 3, "old seller", at=END)
    crowd(api, 3, "seen later", at=END + 99)
    post(api, "sender", "invented")
    items = [
        {"item_id": "old seller"},
        {"item_id": "just added"},
        {"item_id": "archive", "published": "2001-02-03"},
        {"item_id": "yesterday's", "published": time.time() - 86_400},
    ]
    ok(api.put("/items", json=items))
    listed = ok(api.get("/newest"))
    order = ["just added", "yesterday's", "seen later", "old seller", "archive", "invented"]
    assert (listed["source"], ids(listed)) == ("newest", order)
    first = ok(api.get("/newest", params={"k": 2}))
    assert ids(ok(api.get("/newest", params={"cursor": first["next_cursor"]}))) == order[2:]
    assert ids(ok(api.get("/newest", params={"max": "published:2001-02-03T00:00:00Z"}))) == [
        "archive"
    ]
    assert ids(ok(api.get("/newest", params={"min": "published:2001-02-04"}))) == ["yesterday's"]

    shell_for(settings, tmp_path).run("export", "--output", "all.jsonl")
    copy = Settings(home=tmp_path / "copy")
    shell_for(copy, tmp_path).run("import", "all.jsonl")
    with api_server(copy) as restored:
        assert ids(ok(restored.get("/newest"))) == order


def test_an_item_is_available_only_between_its_dates_with_no_further_write(api):
    soon = datetime.now(UTC) + timedelta(seconds=2)
    items = [
        {"item_id": "embargoed", "published": soon.isoformat(), "categories": ["a"]},
        {"item_id": "offer", "expires": soon.isoformat(), "categories": ["a"]},
        {"item_id": "next year's", "published": (soon + timedelta(days=365)).isoformat()},
    ]
    ok(api.put("/items", json=items))
    listed = ids(top(api, "u", category="a"))
    assert listed == ["offer"] or datetime.now(UTC) >= soon
    wait_for(lambda: ids(top(api, "u", category="a")) == ["embargoed"])
    reranked = ok(api.post("/users/u/rerank", json={"items": [one["item_id"] for one in items]}))
    assert reranked["dropped"] == ["offer", "next year's"]
    assert datetime.fromisoformat(ok(api.get("/items/offer"))["expires"]) == soon
    ok(api.patch("/items", json=[{"item_id": "offer", "expires": None}]))
    assert "offer" in ids(top(api, "u"))
    refused(api.put("/items", json=[{"item_id": "x", "expires": "soon"}]), 422, "expires")


def test_stock_that_has_stopped_selling_leaves_buy_it_again(shop):
    crowd(shop, 3, "discontinued", "g0-0", at=END - 95 * 86_400)
    assert ids(top(shop, "reader0", seen="only")) == ["g0-0"]
    asked = {"user_id": "reader0", "item_id": "discontinued", "seen": "only"}
    assert ok(shop.post("/recommendations/why-not", json=asked))["status"] == "dormant"
    post(shop, "someone", "discontinued", timestamp=END)
    assert "discontinued" in ids(top(shop, "reader0", seen="only"))
