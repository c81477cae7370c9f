from collections import Counter

import pytest

from tests.support.lists import ids, ok, post, refused, scores, top
from tests.support.planted import ITEM_IDS, group_of

LISTS = [
    "/users/u0/recommendations",
    "/users/nobody/recommendations",
    "/items/g0-9/similar",
    "/items/g0-9/together",
    "/trending",
]


def number(item):
    return int(item[3:])


@pytest.fixture
def stocked(shop):
    entries = [
        {
            "item_id": item,
            "title": f"Title of {item}",
            "categories": [f"group {group_of(item)}", "all"],
            "attributes": {
                "price": number(item),
                "style": f"{item[:2]}:{number(item) // 5}",
                "region": ["eu", "us"][: 1 + number(item) % 2],
            },
        }
        for item in ITEM_IDS
    ]
    assert ok(shop.put("/items", json=entries)) == {"changed": len(ITEM_IDS)}
    return shop


def test_put_replaces_but_keeps_availability_and_patch_changes_what_is_given(api):
    full = {
        "item_id": "a/b",
        "title": "Mug",
        "categories": ["x"],
        "available": False,
        "attributes": {"p": 1, "q": True},
    }
    ok(api.patch("/items", json=[full]))
    assert ok(api.patch("/items", json=[full])) == {"changed": 0}
    ok(api.patch("/items", json=[{"item_id": "a/b", "attributes": {"p": None, "r": "s"}}]))
    assert ok(api.get("/items/a%2Fb")) == full | {"attributes": {"q": True, "r": "s"}}
    ok(api.put("/items", json=[{"item_id": "a/b", "title": "Cup"}]))
    assert ok(api.get("/items/a%2Fb")) == full | {
        "title": "Cup",
        "categories": [],
        "attributes": {},
    }
    refused(api.get("/items/other"), 404, "No item")


@pytest.mark.parametrize("path", LISTS)
def test_a_sold_out_or_deleted_item_is_gone_from_the_next_list_and_k_is_filled(shop, path):
    first, second, *rest = ids(ok(shop.get(path)))
    ok(shop.patch("/items", json=[{"item_id": first, "available": False}]))
    ok(shop.delete(f"/items/{second}"))
    after = ids(ok(shop.get(path)))
    assert (after[:8], len(after)) == (rest, 10)
    post(shop, "someone", second)
    ok(
        shop.patch(
            "/items", json=[{"item_id": item, "available": True} for item in (first, second)]
        )
    )
    assert {first, second} & set(ids(ok(shop.get(path, params={"k": 1000})))) == {first}
    refused(shop.get(f"/items/{second}"), 404, "No item")


@pytest.mark.parametrize("path", LISTS)
def test_filters_combine_before_the_cut(stocked, path):
    filters = {
        "category": ["group 2", "group 3"],
        "attribute": "region:us",
        "min": "price:21",
        "max": "price:25",
        "exclude": "g2-23",
    }
    answer = ok(stocked.get(path, params=filters))
    assert set(ids(answer)) == {"g2-21", "g2-25", "g3-21", "g3-23", "g3-25"}
    assert answer["items"][0]["title"] == f"Title of {ids(answer)[0]}"
    assert len(ids(ok(stocked.get(path, params=filters | {"k": 4})))) == 4
    assert ids(ok(stocked.get(path, params={"attribute": ["style:g1:0", "price:3.0"]}))) == ["g1-3"]
    assert ids(ok(stocked.get(path, params={"category": "unknown"}))) == []


def test_a_changed_attribute_holds_from_the_next_call(stocked):
    assert len(ids(top(stocked, "u0", min="price:100"))) == 0
    ok(stocked.patch("/items", json=[{"item_id": "g3-1", "attributes": {"price": 100}}]))
    assert ids(top(stocked, "u0", min="price:100")) == ["g3-1"]


@pytest.mark.parametrize("user", ["u0", "nobody"])
def test_boosts_and_caps_change_the_order_and_never_a_score(stocked, user):
    plain = scores(top(stocked, user, k=1000))
    boosted, capped = (
        top(stocked, user, boost="category:group 3:1000000"),
        top(stocked, user, k=20, cap="style:1"),
    )
    assert {group_of(item) for item in ids(boosted)} == {3}
    best_of_each = {}
    for item in plain:
        best_of_each.setdefault((group_of(item), number(item) // 5), item)
    assert ids(capped) == list(best_of_each.values())[:20]
    for answer in (boosted, capped):
        assert scores(answer) == pytest.approx(
            {item: plain[item] for item in ids(answer)}, abs=1e-5
        )


def test_a_cap_looks_as_far_down_as_it_must_and_still_fills_k(stocked):
    ok(
        stocked.patch(
            "/items",
            json=[
                {"item_id": item, "categories": [f"group {group_of(item)}"]} for item in ITEM_IDS
            ],
        )
    )
    listed = [group_of(item) for item in ids(top(stocked, "u0", k=6, cap="category:1"))]
    assert (Counter(listed[:4]), listed[4:]) == (Counter(range(4)), [0, 0])


@pytest.mark.parametrize("user", ["u0", "nobody"])
def test_pages_never_overlap_or_skip_while_events_arrive(shop, user):
    eligible, shown, cursor = ids(top(shop, user, k=1000)), [], {}
    while cursor is not None:
        page = top(shop, user, k=25, **cursor)
        shown += ids(page)
        post(shop, user, shown[len(shown) % 7])
        cursor = {"cursor": page["next_cursor"]} if "next_cursor" in page else None
    assert sorted(shown) == sorted(eligible)


def test_reasons_name_the_items_that_matter(shop):
    post(shop, "new", "g1-4", "g1-5", "g2-4", "g2-5")
    for entry in top(shop, "new", explain=True)["items"]:
        assert entry["reason"]["kind"] == "history"
        assert group_of(entry["reason"]["item_ids"][0]) == group_of(entry["item_id"])
    assert {
        entry["reason"]["kind"] for entry in top(shop, "new", explain=True, seen="only")["items"]
    } == {"repeat"}
    assert {entry["reason"]["kind"] for entry in top(shop, "nobody", explain=True)["items"]} == {
        "trend"
    }
    assert "reason" not in top(shop, "new")["items"][0]


def test_unsold_stock_is_scored_and_does_not_crowd_a_list(stocked):
    ok(stocked.put("/items", json=[{"item_id": f"unsold {at}"} for at in range(500)]))
    listed = top(stocked, "u2", k=1000)
    assert None not in scores(listed).values()
    assert not any(item.startswith("unsold") for item in ids(listed)[:18])


def test_a_new_item_is_placed_by_its_first_events_and_counts_in_a_history(shop):
    for user in range(1, 120, 4):
        post(shop, f"u{user}", "fresh")
    listed = top(shop, "u201")
    assert "fresh" in ids(listed)
    assert "fresh" not in ids(top(shop, "u202"))
    reranked = ok(shop.post("/users/u201/rerank", json={"items": ["g0-1", "fresh"]}))
    assert scores(reranked)["fresh"] == pytest.approx(scores(listed)["fresh"], abs=1e-5)
    post(shop, "new", "fresh")
    assert {group_of(item) for item in ids(top(shop, "new"))} == {1}
