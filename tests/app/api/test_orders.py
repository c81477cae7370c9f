"""`similar`, `together`, baskets, audiences, and re-ranking with the caller's scores."""

import pytest

from tests.support import described
from tests.support.described import department_of, machines, supplies
from tests.support.lists import about, ask, history, ids, ok, post, put, refused, top, why_not
from tests.support.servers import api_server

ON_SQLITE = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def audience(client, item, **query):
    return [one["user_id"] for one in about(client, item, "audience", **query)["users"]]


def bought(client, user):
    return {event["item_id"] for event in history(client, user)}


@ON_SQLITE
@pytest.mark.parametrize("with_text", [True, False])
def test_similar_gives_alternatives_and_together_what_shares_an_order(
    database, settings, with_text
):
    described.install(database, settings, with_text=with_text)
    with api_server(settings) as shop:
        for department in described.DEPARTMENTS:
            machine = machines(department)[0]
            assert set(ids(about(shop, machine, "similar", k=3))) < set(machines(department))
            assert set(ids(about(shop, machine, "together", k=6))) == set(supplies(department))
        for kind in ("similar", "together"):
            assert not bought(shop, "c0") & set(ids(about(shop, "office-red", kind, user_id="c0")))
            assert why_not(shop, "office-red", similar_to="office-red")["status"] == "subject"
        assert why_not(shop, "office-toner", together_with="office-red")["rank"] <= 6


def test_together_follows_orders_at_once_and_forgets_returned_and_erased_ones(api):
    put(api, *({"item_id": name} for name in ("tent", "pegs", "mat", "soap")))

    def reasons():
        listed = about(api, "tent", "together", explain=True)
        assert listed["source"] == "orders"
        return {one["item_id"] for one in listed["items"] if one["reason"]["kind"] == "together"}

    post(api, "a", "tent", order_id=1, price=80)
    post(api, "a", "soap", order_id=2)
    post(api, "a", "pegs", order_id=1)
    post(api, "b", "tent", "mat")
    assert reasons() == {"pegs", "mat"}
    assert [(one["order_id"], one.get("price")) for one in history(api, "a")][:2] == [
        ("1", 80),
        ("2", None),
    ]
    ok(api.post("/users/c/merge", json={"from": "a"}))
    assert reasons() == {"pegs", "mat"}
    post(api, "c", "pegs", type="refund")
    assert reasons() == {"mat"}
    ok(api.delete("/users/b"))
    assert reasons() == set()


@ON_SQLITE
def test_the_basket_leads_whoever_the_customer_is_and_their_own_supplies_come_first(described_shop):
    shop, cart = described_shop, ["garden-red", "garden-oil"]
    rest = set(supplies("garden")) - set(cart)
    assert set(ids(ask(shop, basket=cart, k=5))) == rest
    assert set(ids(ask(shop, basket=cart, user_id="c0", k=3))) < rest  # who buys for an office
    own = bought(shop, "c2") & rest
    first = ask(shop, basket=cart, user_id="c2", k=1, explain=True)["items"][0]
    assert first["item_id"] in own
    assert (first["reason"]["kind"], sorted(first["reason"]["item_ids"])) == (
        "together",
        sorted(cart),
    )
    assert not own & set(ids(ask(shop, basket=cart, user_id="c2", seen="exclude")))
    assert why_not(shop, "garden-oil", basket=cart)["status"] == "subject"
    assert ask(shop, basket=["absent"])["source"] == "trending"
    assert ask(shop, basket=[], user_id="c2") == top(shop, "c2")
    page = ask(shop, basket=cart, k=3)
    assert not set(ids(page)) & set(ids(ask(shop, basket=cart, cursor=page["next_cursor"])))


def test_an_audience_is_those_who_buy_such_things(described_shop):
    shop = described_shop
    put(shop, {"item_id": "new", "title": "Purple fish tank"})
    for item in ("pets-red", "pets-flakes", "new"):
        assert {department_of(user) for user in audience(shop, item, k=20)} == {"pets"}
    # People buy flakes again, but nobody buys the same tank twice.
    assert "pets-flakes" in bought(shop, audience(shop, "pets-flakes")[0])
    assert not any("pets-red" in bought(shop, user) for user in audience(shop, "pets-red", k=20))
    assert all("pets-red" in bought(shop, user) for user in audience(shop, "pets-red", seen="only"))
    first, second, *_ = audience(shop, "new")
    post(shop, first, "new", type="dislike")
    ok(shop.delete(f"/users/{second}"))
    everyone = audience(shop, "new", k=1000)
    assert (len(everyone), {first, second} & set(everyone)) == (described.CUSTOMERS - 2, set())
    refused(shop.get("/items/absent/audience"), 404, "item")
    refused(shop.get("/items/new/audience?k=100001"), 422, "k")


@ON_SQLITE
def test_a_rerank_weighs_the_callers_scores_on_any_scale(described_shop):
    def reranked(items, **body):
        return described_shop.post("/users/c2/rerank", json={"items": items, **body})

    items = ["pets-net", "garden-oil", "office-paper", "absent"]
    theirs = [9.0, 8.5, 1.0, 2.0]
    assert ids(ok(reranked(items, scores=theirs, weight=0))) == [items[at] for at in (0, 1, 3, 2)]
    assert ids(ok(reranked(items, scores=theirs, weight=1))) == ids(ok(reranked(items)))
    assert ids(ok(reranked(items, scores=theirs)))[:2] == ["garden-oil", "pets-net"]
    scaled = [1000 * score - 5e4 for score in theirs]
    assert ids(ok(reranked(items, scores=scaled))) == ids(ok(reranked(items, scores=theirs)))
    assert ids(ok(reranked(items, weight=0))) == items
    put(described_shop, {"item_id": "pets-net", "available": False})
    answer = ok(reranked([*items, "absent"], scores=[*theirs, 99], weight=0))
    assert (ids(answer), answer["dropped"]) == (["garden-oil", "absent", "office-paper"], items[:1])
    assert ok(reranked([], scores=[]))["items"] == []
    refused(reranked(items, scores=[1]), 422, "scores")
    refused(reranked(items, weight=2), 422, "weight")
