import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.lists import ids, ok

ITEMS = {
    "sencha": (["Kitchen > Tea", "Gifts"], {"brand": "acme", "price": 4, "tags": ["eu", "new"]}),
    "assam": (["Kitchen > Tea"], {"brand": "leaf", "price": 9.5}),
    "pan": (["Kitchen"], {"brand": "acme", "tags": ["eu"]}),
    "card": (["Gifts"], {"price": 4}),
    "bare": ([], {}),
}
CATEGORIES = st.lists(st.sampled_from(["Kitchen", "Kitchen > Tea", "Gifts", "Gift"]), max_size=2)
MATCHES = st.lists(st.sampled_from(["brand:acme", "tags:eu", "tags:new", "price:4"]), max_size=2)


@pytest.fixture
def stocked(api):
    entries = [{"item_id": one, "categories": c, "attributes": a} for one, (c, a) in ITEMS.items()]
    ok(api.put("/items", json=entries))
    return api


def is_in(item, category):
    return any(f"{own} >".startswith(f"{category} >") for own in ITEMS[item][0])


def has(item, rule):
    name, _, value = rule.partition(":")
    held = ITEMS[item][1].get(name)
    return value in (held if isinstance(held, list) else [str(held)])


def test_exclusions_and_all_of_agree_with_a_plain_reading_and_why_not_names_them(stocked):
    @given(CATEGORIES, CATEGORIES, MATCHES)
    def check(required, excluded, without):
        rules = {
            "require_category": required,
            "exclude_category": excluded,
            "exclude_attribute": without,
        }
        failed = {
            item: {f"require_category={one}" for one in required if not is_in(item, one)}
            | {f"exclude_category={one}" for one in excluded if is_in(item, one)}
            | {f"exclude_attribute={one}" for one in without if has(item, one)}
            for item in ITEMS
        }
        listed = ok(stocked.get("/trending", params=rules))
        assert set(ids(listed)) == {item for item in ITEMS if not failed[item]}
        assert ("warnings" in listed) == ("Gift" in required + excluded)
        asked = {"history": [], "item_id": "sencha", **rules}
        answer = ok(stocked.post("/recommendations/why-not", json=asked))
        assert (set(answer["rules"]), answer["listed"]) == (failed["sencha"], not failed["sencha"])

    check()


def test_each_mistyped_rule_is_named_until_an_item_matches_it(stocked):
    rules = {
        "category": ["Gifts", "Kitchn"],
        "attribute": ["brand:acme", "brnad:acme"],
        "max": "brand:5",
        "boost": "brand:akme:2",
        "cap": "style:1",
    }
    assert ok(stocked.get("/newest", params=rules))["warnings"] == [
        "category=Kitchn: no item has the category “Kitchn”.",
        "boost=brand:akme:2: no item has the brand “akme”.",
        "attribute=brnad:acme: no item has the attribute “brnad”.",
        "max=brand:5: no item has a number for “brand”.",
        "cap=style:1: no item has a value for “style”.",
    ]
    ok(stocked.patch("/items", json=[{"item_id": "bare", "categories": ["Kitchn"]}]))
    assert len(ok(stocked.get("/newest", params=rules))["warnings"]) == 4


def test_fields_are_returned_as_stored_and_follow_a_change(stocked):
    def fields():
        listed = ok(stocked.get("/trending", params={"fields": ["price", "tags", "category"]}))
        return {entry["item_id"]: entry["attributes"] for entry in listed["items"]}

    assert fields()["sencha"] == {"price": 4, "tags": ["eu", "new"], "category": ITEMS["sencha"][0]}
    assert fields()["bare"] == {}
    ok(stocked.patch("/items", json=[{"item_id": "bare", "attributes": {"price": 1.25}}]))
    assert fields()["bare"] == {"price": 1.25}
    facets = ok(stocked.get("/overview/facets"))
    assert facets["categories"][0] == "Kitchen"
    assert facets["attributes"][0] == {
        "name": "brand",
        "numeric": False,
        "values": ["acme", "leaf"],
    }
