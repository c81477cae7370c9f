"""The direct way to the busiest routes gives what FastAPI's own would."""

import multiprocessing
from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.api import shortcut
from tests.support.lists import ids, ok, post, refused, scores, top
from tests.support.processes import wait_for
from tests.support.servers import api_server

TERMS = """k=3 k=+4 k=2.0 k=0 k= k seen=only seen= explain=1 explain=maybe explain= exclude=g0-1
    exclude= category=a category=%FF cursor= cursor=x boost=a:b:2 cap=category:1 min=a:1 colour=1"""


@pytest.fixture
def database_url():
    return None


@pytest.fixture
def long_way(settings, shop, monkeypatch):
    with ExitStack() as stack:
        with monkeypatch.context() as patch:
            patch.setattr(shortcut, "WAYS", {})
            client = stack.enter_context(api_server(settings))
        yield client


@settings(max_examples=150)
@given(
    st.sampled_from(
        [
            "/users/u1/recommendations",
            "/users/%FF/recommendations",
            "/items/g0-1/similar",
            "/trending",
        ]
    ),
    st.lists(st.sampled_from(TERMS.split()), max_size=3),
)
def test_every_query_gets_the_same_answer_both_ways(shop, long_way, path, terms):
    direct, usual = (client.get(f"{path}?{'&'.join(terms)}") for client in (shop, long_way))
    assert (direct.status_code, direct.json()) == (usual.status_code, usual.json())


def test_large_writes_are_checked_stored_and_survive_the_death_of_their_process(shop):
    events = [{"user_id": "big", "item_id": f"i{at}", "event_id": f"e{at}"} for at in range(900)]
    assert ok(shop.post("/interactions", json=events)) == {"stored": 900, "duplicates": 0}
    refused(shop.post("/interactions", json=[*events, {"user_id": "big"}]), 422, "900.item_id")
    clash = events[0] | {"item_id": "other"}
    refused(shop.post("/interactions", json=[*events, clash]), 409, "900.event_id")
    for process in multiprocessing.active_children():
        process.kill()
    changes = [{"item_id": f"i{at}", "title": "t" * 40} for at in range(900)]
    wait_for(lambda: shop.patch("/items", json=changes).status_code != 503)
    assert top(shop, "big", seen="only")["items"][0]["title"] == "t" * 40


def test_why_not_names_what_keeps_an_item_out(shop):
    def why(item, **filters):
        body = {"user_id": "new", "item_id": item} | filters
        return ok(shop.post("/recommendations/why-not", json=body))

    post(shop, "new", "g1-1", "g1-2")
    post(shop, "new", "g1-3", type="dislike")
    ok(shop.patch("/items", json=[{"item_id": "g1-4", "available": False}, {"item_id": "bare"}]))
    statuses = {"g1-1": "seen", "g1-3": "disliked", "g1-4": "unavailable", "nothing": "unknown"}
    assert {item: why(item)["status"] for item in statuses} == statuses
    assert why("bare")["status"] == "unscored"
    assert why("g1-5", category=["mugs"])["status"] == "filtered"
    assert why("g1-1", seen="include")["status"] == "ranked"
    listed = top(shop, "new", k=50)
    for rank in (2, 50):
        found = why(item := ids(listed)[rank - 1])
        assert (found["status"], found["rank"]) == ("ranked", rank)
        assert found["score"] == pytest.approx(scores(listed)[item], abs=1e-5)
