import pytest

from deepcf.errors import DeepCFError
from tests.support.lists import ids, top


def test_an_item_gets_its_most_frequent_title_and_nothing_of_its_buyers(importer):
    content = "SKU,Description,User\nA,lost,1\nA,Mug ,2\nA,,3\nA,,4\nA,,5\nA,Mug,6\nB,,7\n,Cup,8\n"
    assert importer.items(content) == (8, 2, 5, 1)
    assert [(item.title, item.attributes) for item in importer.catalogue().values()] == [
        ("Mug", None),
        (None, None),
    ]


def test_only_the_fields_that_the_file_has_are_changed(importer):
    importer.items(
        "id;name;genres;price;size;Made in\n7;Up;Comedy|Family;9,50;07;DE\n", attributes=["Made in"]
    )
    assert importer.items("sku,in_stock\n7,no\n8,perhaps\n") == (2, 1, 0, 1)
    assert importer.catalogue()["7"][2:7] == (
        "Up",
        ["Comedy", "Family"],
        {"price": 9.5, "size": "07", "Made in": "DE"},
        False,
        False,
    )


def test_json_keeps_its_own_types(importer):
    importer.items(
        '[{"item_id": 1, "categories": ["a|b"], "available": false, '
        '"attributes": {"p": 1.5, "r": ["eu"]}}]'
    )
    assert importer.catalogue()["1"][3:6] == (["a|b"], {"p": 1.5, "r": ["eu"]}, False)


def test_movielens_movies_need_no_header(importer):
    importer.items(
        "3::Léon, the film: part 1 (1994)::Crime|Drama\n".encode("latin-1"), encoding="latin-1"
    )
    assert importer.catalogue()["3"][2:4] == ("Léon, the film: part 1 (1994)", ["Crime", "Drama"])


def test_a_bad_price_or_a_total_row_is_rejected_and_spoils_no_other(importer):
    assert importer.items("sku;price\n;EUR\na;1,50\nb;#DIV/0!\nTotal;1,50\n") == (4, 1, 0, 3)
    assert {name: item.attributes for name, item in importer.catalogue().items()} == {
        "a": {"price": 1.5}
    }


def test_an_items_rows_add_up_attribute_by_attribute(importer):
    importer.items("item_id,price,color\nmug,9.5,\nmug,,blue\n")
    assert importer.catalogue()["mug"].attributes == {"price": 9.5, "color": "blue"}


def test_too_many_attribute_names_are_refused_before_any_item_is_stored(importer, monkeypatch):
    monkeypatch.setattr("app.ingest.items.ITEMS_PER_COMMIT", 100)
    lines = (f'{{"item_id": {at}, "attributes": {{"a{at}": 1}}}}' for at in range(1001))
    with pytest.raises(DeepCFError, match="1,000 different names"):
        importer.items("\n".join(lines))
    assert importer.catalogue() == {}


def test_dates_are_read_and_a_published_flag_or_year_is_not_taken_for_one(importer):
    text = "sku,published_at,expires\n7,25/12/2020,2999-01-01T00:00:00Z\n8,,never\n"
    assert importer.items(text) == (2, 1, 0, 1)
    described = importer.catalogue()["7"].described()
    assert described["published"] == "2020-12-25T00:00:00Z"
    assert described["expires"] == "2999-01-01T00:00:00Z"
    for flag in ("TRUE", "-1", "1998"):
        assert importer.items(f"sku,Published\nbook {flag},{flag}\n") == (1, 1, 0, 0)
        assert importer.catalogue()[f"book {flag}"].published is None


def test_a_sync_takes_away_what_the_feed_lacks_but_not_most_of_the_catalogue(importer):
    importer.items("sku\na\nb\nc\nd\n")
    assert "3 of the 4" in importer.refusal("items", "sku\na\n", sync=True)
    importer.items("sku,price\na,1\nb,1\nc,unreadable\n", sync=True)
    assert (importer.on_sale(), importer.summary.made_unavailable) == (["a", "b", "c"], 1)
    importer.items("sku\nd\n", sync=True, force=True)
    assert importer.on_sale() == ["d"]


def test_an_item_is_in_every_category_above_its_own(importer, api):
    importer.items("sku,category\na,Kitchen > Tea > Green\nb,Kitchen\nc,Kitchenware\n")
    for category, expected in (("Kitchen", "ab"), ("Kitchen > Tea", "a"), ("Tea", "")):
        assert sorted(ids(top(api, "ann", category=category))) == list(expected)
