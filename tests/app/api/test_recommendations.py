import time

import pytest

from app.settings import Settings
from deepcf.checkpoint import WEIGHTS
from tests.support.lists import history, ids, ok, post, refused, scores, top
from tests.support.planted import ITEM_IDS, group_of
from tests.support.processes import wait_for
from tests.support.servers import api_server


def groups(answer):
    return {group_of(item) for item in ids(answer)}


def test_before_any_model_everyone_gets_what_is_trending(api):
    assert top(api, "anyone") == {"model_version": None, "source": "trending", "items": []}
    post(api, "a", "rare", "common")
    post(api, "b", "common")
    assert ids(top(api, "anyone")) == ids(ok(api.get("/trending"))) == ["common", "rare"]
    assert ids(top(api, "b")) == ["rare"]
    reranked = ok(api.post("/users/b/rerank", json={"items": ["unknown", "rare", "common"]}))
    assert (ids(reranked), reranked["source"]) == (["common", "rare", "unknown"], "trending")


def test_three_events_personalise_a_new_user_and_the_next_one_changes_the_list(shop):
    assert top(shop, "new")["source"] == "trending"
    post(shop, "new", "g2-4", "g2-5", "g2-6")
    first = top(shop, "new")
    assert (first["source"], groups(first)) == ("model", {2})
    post(shop, "new", ids(first)[0])
    assert ids(first)[0] not in ids(top(shop, "new"))


def test_every_route_gives_an_item_the_same_score(shop):
    listed = top(shop, "u1", k=15)
    others = [
        ok(shop.post("/users/u1/rerank", json={"items": ids(listed)[::-1] + ITEM_IDS})),
        ok(shop.post("/recommendations", json={"user_id": "u1", "k": 40, "seen": "include"})),
        ok(shop.post("/recommendations/batch", json={"user_ids": ["u2", "u1"], "k": 15}))[
            "results"
        ][1],
    ]
    for other in others:
        assert {item: scores(other)[item] for item in ids(listed)} == pytest.approx(
            scores(listed), abs=1e-5
        )


@pytest.mark.parametrize("name", ["deepcf-a-live", "deepcf-a"])
def test_rerank_keeps_seen_items_puts_unknown_ones_last_and_names_the_unavailable(
    settings, activate, name
):
    activate(name)
    with api_server(settings) as api:
        assert groups(top(api, "u1", k=5)) == {1}
        seen = history(api, "u1")[0]["item_id"]
        ok(api.patch("/items", json=[{"item_id": "g3-3", "available": False}]))
        answer = ok(
            api.post("/users/u1/rerank", json={"items": ["z", "g3-3", "g0-29", seen, "a", seen]})
        )
        assert (set(ids(answer)[:2]), ids(answer)[2:], answer["dropped"]) == (
            {seen, "g0-29"},
            ["z", "a"],
            ["g3-3"],
        )
        assert [score is None for score in scores(answer).values()] == [False, False, True, True]
        assert ids(ok(api.post("/users/u1/rerank", json={"items": []}))) == []


def test_a_visit_is_personal_and_stores_nothing(shop):
    visit = ok(shop.post("/recommendations", json={"history": ["g3-1", "unknown", "g3-2"]}))
    assert groups(visit) == {3}
    assert not {"g3-1", "g3-2"} & set(ids(visit))
    before, own = history(shop, "u0"), top(shop, "u0")
    both = ok(shop.post("/recommendations", json={"user_id": "u0", "history": ids(own)[:2]}))
    assert groups(both) == {0}
    assert not set(ids(own)[:2]) & set(ids(both))
    assert (history(shop, "u0"), top(shop, "u0")) == (before, own)


def test_similar_items_are_of_the_same_group(shop):
    similar = ok(shop.get("/items/g1-3/similar?seen=include"))
    assert groups(similar) == {1}
    assert "g1-3" not in ids(similar)
    assert ok(shop.get("/items/unknown/similar"))["source"] == "trending"


def test_a_batch_answers_in_order(shop):
    users = [f"u{at}" for at in range(70)]
    results = ok(
        shop.post("/recommendations/batch", json={"user_ids": [*users, "nobody"], "k": 3})
    )["results"]
    assert [groups(one) for one in results[:-1]] == [{at % 4} for at in range(70)]
    assert results[-1]["source"] == "trending"


def test_seen_items_are_left_out_allowed_or_all_there_is(shop):
    had = {event["item_id"] for event in history(shop, "u2")}
    assert set(ids(top(shop, "u2", k=1000))) == set(ITEM_IDS) - had
    assert set(ids(top(shop, "u2", k=1000, seen="include"))) == set(ITEM_IDS)
    assert set(ids(top(shop, "u2", k=1000, seen="only"))) == had


def test_each_role_has_its_effect_on_what_may_be_listed(shop):
    def listed(**filters):
        return set(ids(top(shop, "new", k=1000, **filters)))

    earlier = time.time() - 90_000
    post(shop, "new", "g0-1", type="view")
    post(shop, "new", "g0-2", type="Add to cart", timestamp=earlier)
    post(shop, "new", "g0-3", type="refund")
    post(shop, "new", "g0-4", type="dislike")
    post(shop, "new", "g0-5", "g0-6", type="purchase", value=2, timestamp=earlier)
    post(shop, "new", "g0-5", type="purchase", value=-2)
    assert set(ITEM_IDS) - listed() == {"g0-1", "g0-3", "g0-4", "g0-5", "g0-6"}
    assert set(ITEM_IDS) - listed(seen="include") == {"g0-3", "g0-4", "g0-5"}
    assert listed(seen="only") == {"g0-6"}
    post(shop, "new", "g0-3", "g0-4", "g0-5", type="view")
    assert listed(seen="include") == set(ITEM_IDS)


def test_settings_change_a_role_and_let_a_consumed_item_return(tmp_path, monkeypatch):
    monkeypatch.setenv("DEEPCF_ROLES", "skip=disliked, view=consumed")
    monkeypatch.setenv("DEEPCF_REPEAT_AFTER_DAYS", "30")
    with api_server(Settings.load()) as api:
        for item, kind, days in (
            ("skipped", "skip", 90),
            ("old", "purchase", 31),
            ("recent", "view", 29),
        ):
            post(api, "u", item, type=kind, timestamp=time.time() - days * 86_400)
        assert ids(top(api, "u")) == ["old"]


def test_trending_follows_new_events_without_training(shop):
    before = ids(ok(shop.get("/trending?k=5")))
    post(shop, "one", "g0-27", "g1-28", "g2-29")
    assert ids(ok(shop.get("/trending?k=5"))) == before
    ok(shop.post("/interactions", json=[{"user_id": at, "item_id": "craze"} for at in range(150)]))
    assert ids(ok(shop.get("/trending?k=1"))) == ["craze"]


def test_a_running_server_picks_up_each_activated_model_that_loads(api, activate, settings, caplog):
    for name in ("itemknn", "deepcf-a"):
        version = activate(name)
        wait_for(lambda version=version: top(api, "u1")["model_version"] == version)
    assert ok(api.get("/health/ready"))["model_version"] == version
    (settings.checkpoints / version / WEIGHTS).rename(settings.home / "moved")
    with api_server(settings) as other:
        refused(other.get("/health/ready"), 503, "missing or damaged")
        assert top(other, "u1")["source"] == "trending"
    assert top(api, "u1")["source"] == "model"


def test_a_write_on_one_server_shows_in_the_next_read_on_another(shop, settings):
    with api_server(settings) as other:
        for _ in range(5):
            best = ids(top(other, "u3"))[0]
            post(shop, "u3", best)
            assert best not in ids(top(other, "u3"))


def test_a_database_outage_is_a_503_and_heals_by_itself(tmp_path, postgres, postgres_url):
    with api_server(Settings(home=tmp_path, database_url=postgres_url)) as api:
        post(api, "u", "i")
        postgres.stop()
        try:
            for response in (
                api.get("/trending"),
                api.get("/health/ready"),
                api.post("/interactions", json=[]),
            ):
                refused(response, 503, "database")
            ok(api.get("/health/live"))
        finally:
            postgres.start()
        assert ids(top(api, "other")) == ["i"]


def test_why_not_names_what_keeps_an_item_out(shop):
    def why(item, **filters):
        body = {"user_id": "new", "item_id": item} | filters
        return ok(shop.post("/recommendations/why-not", json=body))

    post(shop, "new", "g1-1", "g1-2")
    post(shop, "new", "g1-3", type="dislike")
    ok(shop.patch("/items", json=[{"item_id": "g1-4", "available": False}, {"item_id": "bare"}]))
    statuses = {"g1-1": "seen", "g1-3": "disliked", "g1-4": "unavailable", "nothing": "unknown"}
    assert {item: why(item)["status"] for item in statuses} == statuses
    assert why("bare")["status"] == "ranked"
    assert why("g1-5", category=["mugs"])["status"] == "filtered"
    assert why("g1-1", seen="include")["status"] == "ranked"
    listed = top(shop, "new", k=50)
    for rank in (2, 50):
        found = why(item := ids(listed)[rank - 1])
        assert (found["status"], found["rank"]) == ("ranked", rank)
        assert found["score"] == pytest.approx(scores(listed)[item], abs=1e-5)
