"""Items that share a `group_id`."""

import pytest

from tests.support.described import machines
from tests.support.lists import about, ask, ids, ok, post, put, top, why_not

MOWERS = machines("garden")


def group(client, items, name="mower"):
    put(client, *({"item_id": item, "group_id": name} for item in items))


def mowers_in(answer):
    return [name for name in ids(answer) if name in MOWERS]


def test_a_list_has_one_item_of_a_group_and_none_of_one_that_was_seen(described_shop):
    shop = described_shop
    group(shop, MOWERS)
    post(shop, "u", "garden-oil")
    (best,) = mowers_in(page := top(shop, "u"))
    assert best == mowers_in(top(shop, "u", variants=True, diversity=0))[0]
    assert mowers_in(top(shop, "u", k=50, cursor=page["next_cursor"])) == []
    other = next(name for name in MOWERS if name != best)
    assert why_not(shop, other, user_id="u")["status"] == "variant"
    put(shop, {"item_id": best, "available": False})
    assert len(mowers_in(top(shop, "u"))) == 1

    post(shop, "u", best)
    assert mowers_in(top(shop, "u", k=100)) == []
    assert why_not(shop, other, user_id="u")["status"] == "variant"
    assert len(mowers_in(top(shop, "u", k=100, seen="include"))) == 1
    assert len(mowers_in(top(shop, "u", k=100, variants=True))) == len(MOWERS) - 1
    assert (
        mowers_in(about(shop, other, "similar", k=100))
        == mowers_in(ask(shop, basket=[other]))
        == []
    )
    assert len(ok(shop.post("/users/u/rerank", json={"items": MOWERS}))["items"]) == len(MOWERS) - 1


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("filters", [{}, {"cap": "category:2"}, {"diversity": 0.5}])
def test_groups_larger_than_the_candidates_still_give_a_full_list(api, filters):
    sizes = [
        {"item_id": f"{n}-{size}", "group_id": n, "categories": [n % 3], "title": f"shirt {n}"}
        for n in range(12)
        for size in range(150)
    ]
    put(api, *sizes)
    for path in ("/trending", "/newest", "/items/0-0/similar"):
        listed = ids(ok(api.get(path, params=filters)))
        assert len({name.partition("-")[0] for name in listed}) == len(listed) == 10
