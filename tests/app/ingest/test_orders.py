"""Order ids, prices, guests and fees in an order export."""

import io

import pytest

from app.ingest.export import write_export
from app.ingest.fees import is_fee
from app.store.snapshot import read_snapshot
from tests.support.installations import throwaway
from tests.support.lists import about, ask, ids, ok, put, top, why_not
from tests.support.servers import api_server

ORDERS = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID
1,mug,BLUE MUG,1,2024-01-01 10:00,2.50,ann
1,POST,POSTAGE,1,2024-01-01 10:00,18,ann
2,mug,BLUE MUG,1,2024-01-02 10:00,2.50,
2,tray,TEA TRAY,1,2024-01-02 10:00,free,
3,mug,adjustment,1,2024-01-02 10:00,0,
,mug,BLUE MUG,1,2024-01-03 10:00,2.50,
4,album,POSTAGE STAMP ALBUM,1,2024-01-04 10:00,9,bob
"""


def details(importer):
    return [(row.user_id, row.item_id, row.order_id, row.price) for row in importer.stored()]


def test_a_line_with_an_order_and_no_user_is_a_guests(importer, settings, shell):
    assert importer.events(ORDERS) == (7, 6, 0, 1)
    assert (importer.rejects(), importer.summary.guest_rows) == ({7: "the user is missing"}, 3)
    assert details(importer)[1:5] == [
        ("ann", "POST", "1", 18),
        (None, "mug", "2", 2.5),
        (None, "tray", "2", None),
        (None, "mug", "3", 0),
    ]
    assert any("without their price" in note for note in importer.summary.files[0].notes)
    assert importer.events(ORDERS) == (7, 0, 6, 1)
    importer.items(ORDERS.replace("free", ""))
    with api_server(settings) as client:
        assert ids(ok(client.get("/trending")))[0] == "mug"
        assert ids(about(client, "mug", "together"))[0] == "tray"
        assert ok(client.get("/overview/totals"))["users"]["count"] == 2
        assert sorted(ok(client.get("/overview/users"))["matches"]) == ["ann", "bob"]
        assert {one["user_id"] for one in about(client, "tray", "audience")["users"]} == {
            "ann",
            "bob",
        }
    assert shell.json("recommend", "--all", "--output", "lists.jsonl") == {"users": 2}


def test_a_file_of_guests_alone_must_be_said_to_have_no_users(importer):
    lines = "order_id,sku\n1,mug\n2,mug\n"
    with pytest.raises(Exception, match="--user-column"):
        importer.events(lines)
    assert importer.events(lines, columns={"user": ""}) == (2, 2, 0, 0)
    assert importer.events("order_id,sku\n2,mug\n", columns={"user": ""}) == (1, 0, 1, 0)


def test_the_order_and_price_take_no_part_in_duplicates_and_a_stored_event_gains_them(importer):
    assert importer.events(ORDERS, columns={"order": "", "price": ""}) == (7, 3, 0, 4)
    assert importer.events(ORDERS) == (7, 3, 3, 1)
    assert details(importer)[0] == ("ann", "mug", "1", 2.5)
    assert importer.events(ORDERS.replace("2.50", "3").replace("\n1,", "\n9,")) == (7, 0, 6, 1)
    assert details(importer)[0] == ("ann", "mug", "1", 2.5)
    assert importer.events("user,item,order_id\ncy,mug,5\ncy,mug,6\n") == (2, 2, 0, 0)


def test_all_of_it_survives_an_export(importer):
    importer.events(ORDERS)
    importer.items(
        'id,title,description,item_group_id,recommendable\nmug,Mug,"<b>Blue</b>",cups,yes\n'
    )
    text = io.StringIO()
    with importer.database.read() as transaction:
        write_export(transaction, text)
    with throwaway("sqlite", events=False) as other:
        twin = type(importer)(other.database, importer.folder)
        assert twin.events(text.getvalue())[3] == 0
        assert (details(twin), twin.catalogue()) == (details(importer), importer.catalogue())
    mug = importer.catalogue()["mug"]
    assert (mug.description, mug.group_id, mug.recommendable) == ("<b>Blue</b>", "cups", True)


@pytest.mark.parametrize("command", ["events", "items"])
def test_a_fee_is_named_and_never_listed_until_the_shop_overrules_it(importer, settings, command):
    importer.events(ORDERS.replace("Description", "Note") if command == "items" else ORDERS)
    if command == "items":
        importer.items(ORDERS)
    assert importer.summary.fees == {"POST": "POSTAGE"}
    with importer.database.read() as transaction:
        snapshot = read_snapshot(transaction, {})
    assert snapshot.item_ids.index("POST") not in snapshot.events.item
    with api_server(settings) as client:
        ok(client.put("/items", json=[{"item_id": "POST", "title": "POSTAGE", "available": True}]))
        for answer in (
            top(client, "bob"),
            about(client, "mug", "together"),
            ask(client, basket=["mug"]),
        ):
            assert "POST" not in ids(answer)
        assert why_not(client, "POST", user_id="bob")["status"] == "not-recommendable"
        put(client, {"item_id": "POST", "recommendable": True})
        getattr(importer, command)(ORDERS)
        assert importer.summary.fees == {}
        assert "POST" in ids(top(client, "bob"))


def test_an_item_in_a_category_is_a_product_whatever_its_title(importer):
    importer.items("id,title,genres\n1,Delivery,Drama\n2,Shipping,\n")
    assert importer.summary.fees == {"2": "Shipping"}


def test_only_a_whole_title_makes_a_fee():
    fees = "DOTCOM POSTAGE|Next Day Carriage|Bank Charges|Shipping & Handling|送料"
    products = "Carriage clock|Shipping box|Special Delivery|Fitbit Charge|Express|Port|"
    assert all(map(is_fee, fees.split("|")))
    assert not any(map(is_fee, products.split("|")))
