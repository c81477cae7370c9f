"""Each role's effect on lists, and setting roles."""

import time

import pytest

from app import limits
from tests.support.lists import history, ids, ok, post, refused, scores, top
from tests.support.planted import group_of
from tests.support.servers import api_server

ON_SQLITE = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
# What an item has become for a user: in a default list, in buy it again, and trending.
FRESH, HAD, WATCHED, KEPT_OUT = (
    (True, False, False),
    (False, True, True),
    (True, False, True),
    (False,) * 3,
)
STORIES = {
    "impression": FRESH,
    "view_item_list, Product List Viewed, skip, unheard-of, 👍": FRESH,
    "begin_checkout": WATCHED,
    "Order Completed": HAD,
    "hide": KEPT_OUT,
    "Order Cancelled": KEPT_OUT,
    "purchase, Order Cancelled": KEPT_OUT,
    "purchase 3, return": KEPT_OUT,
    "purchase 3, return 3": KEPT_OUT,
    "purchase 3, purchase -3": KEPT_OUT,
    "purchase 3, return 1": HAD,
    "purchase, purchase, refund": HAD,
    "purchase, return, purchase": HAD,
    "purchase, like, return": (False, False, True),
    "purchase, rating 5, return": (False, False, True),
    "like, like, unlike": KEPT_OUT,
    "like, purchase, unlike": HAD,
    "add_to_cart, remove_from_cart": FRESH,
    "add_to_cart 2, add_to_cart -2": FRESH,
    "view, add_to_cart, remove_from_cart": WATCHED,
    "add_to_cart, purchase, remove_from_cart, remove_from_cart 1": HAD,
    "add_to_wishlist, remove_from_wishlist": FRESH,
    "rating 2": KEPT_OUT,
    "rating -1": KEPT_OUT,
    "rating 2.5": HAD,
    "review": HAD,
    "purchase, review 1": KEPT_OUT,
    "rating 1, view": KEPT_OUT,
    "rating 1, rating 4": HAD,
}


def test_what_each_story_makes_of_an_item(api):
    days_ago, found = time.time() - 3 * 86_400, {}
    for number, story in enumerate(STORIES):
        name = f"s{number}"
        for at, step in enumerate(story.split(", ")):
            kind, _, value = step.rpartition(" ") if step[-1].isdigit() else (step, "", None)
            post(api, name, name, type=kind, value=value and float(value), timestamp=days_ago + at)
            top(api, name)  # so that the server follows step by step
        trend = scores(top(api, "stranger", k=100))[name]
        lists = (ids(top(api, name, k=100, seen=seen)) for seen in ("exclude", "only"))
        found[story] = (*(name in listed for listed in lists), trend > 0)
    assert found == STORIES


@ON_SQLITE
def test_ratings_rank_by_their_stars_and_a_visitor_counts_once(api):
    for user in range(6):
        for item, stars in {"leaky": 1, "fair": 3, "fine": 5}.items():
            post(api, user, item, type="rating", value=stars)
    post(api, "zed", *["mat"] * 350, type="view")
    ok(api.put("/items", json=[{"item_id": "unsold"}, {"item_id": "mat"}]))
    assert ids(top(api, "stranger")) == ["fine", "fair", "mat", "unsold", "leaky"]


@ON_SQLITE
def test_low_ratings_move_the_list_and_a_return_is_explained(shop):
    def share(user, stars):
        post(shop, user, "g0-1", "g0-2", "g1-1", "g1-2")
        if stars:
            post(shop, user, "g1-3", "g1-4", "g1-5", type="rating", value=stars)
        return sum(group_of(item) == 1 for item in ids(top(shop, user, k=20)))

    assert share("low", 1) < share("none", None) < share("high", 5)
    post(shop, "none", "g0-1", type="return")
    question = {"user_id": "none", "item_id": "g0-1"}
    assert ok(shop.post("/recommendations/why-not", json=question))["status"] == "returned"


def test_an_unknown_type_is_stored_and_named_and_a_role_covers_its_past(api, settings):
    assert post(api, "u", "a", type="Lent out") == {
        "stored": 1,
        "duplicates": 0,
        "unknown_types": ["Lent out"],
    }
    large = [{"user_id": at, "item_id": "a", "type": "lent_out"} for at in range(1000)]
    assert ok(api.post("/interactions", json=large))["unknown_types"] == ["lent_out"]
    unset = {"name": "lent_out", "role": None, "scale": None, "source": None, "events": 1001}
    assert ok(api.get("/types")) == {"types": [unset]}
    with api_server(settings) as replica:
        assert (len(history(api, "u")), ids(top(replica, "u", seen="only"))) == (1, [])
        stored = ok(api.put("/types/LENT-OUT", json={"role": "consumed"}))
        assert stored == unset | {"role": "consumed", "source": "stored"}
        assert ids(top(replica, "u", seen="only")) == ["a"]
        assert scores(top(replica, "stranger"))["a"] > 0
    assert "unknown_types" not in post(api, "u", "b", type="lent out")


def test_a_scale_decides_what_a_past_rating_meant(api):
    post(api, "u", "a", type="rating", value=4)
    assert ids(top(api, "u", seen="only")) == ["a"]
    assert ok(api.put("/types/rating", json={"role": "rated", "scale": 10}))["scale"] == 10
    assert ids(top(api, "u", seen="include")) == []
    assert ok(api.put("/types/rating", json={"role": "rated"}))["scale"] == 10
    refused(api.put("/types/rating", json={"role": "liked"}), 422, "role")
    refused(api.put("/types/view", json={"role": "browsed", "scale": 5}), 422, "scale")
    refused(api.put("/types/rating", json={"role": "rated", "scale": 0}), 422, "scale")


@ON_SQLITE
def test_the_setting_overrides_a_stored_role(settings):
    with api_server(settings.model_copy(update={"roles": {"lent": "browsed"}})) as api:
        assert "unknown_types" not in post(api, "u", "a", type="lent")
        stored = ok(api.put("/types/lent", json={"role": "consumed"}))
        assert (stored["role"], stored["source"]) == ("browsed", "DEEPCF_ROLES")


def test_types_past_the_limit_are_refused_but_never_a_usual_one(api):
    def events(*names):
        return [{"user_id": "u", "item_id": "i", "type": f"t{name}"} for name in names]

    ok(api.post("/interactions", json=events(*range(limits.EVENT_TYPES))))
    refused(api.post("/interactions", json=events(0, "more")), 422, "500 event types")
    refused(api.put("/types/more", json={"role": "ignored"}), 422, "500 event types")
    ok(api.put("/types/t7", json={"role": "ignored"}))
    ok(api.post("/interactions", json=events(0)))
    post(api, "v", "i", type="purchase")
    ok(api.delete("/users/u"))
    ok(api.post("/interactions", json=events("more")))


def test_attribute_names_past_the_limit_are_refused_until_some_are_gone(api):
    def item(name):
        return {"item_id": f"i{name}", "attributes": {f"a{name}": 1, "a0": 2}}

    ok(api.put("/items", json=list(map(item, range(limits.ATTRIBUTE_NAMES)))))
    refused(api.patch("/items", json=[item("more")]), 422, "1,000 different names")
    refused(api.get("/items/imore"), 404, "No item")
    ok(api.patch("/items", json=[item(5) | {"item_id": "other"}]))
    ok(api.delete("/items/i7"))
    ok(api.patch("/items", json=[item("more")]))
