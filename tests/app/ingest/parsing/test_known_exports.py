"""The exports that need no options. Each has a few of its format's columns."""

import json

import pytest

DAY = "2025-03-11"
NOON = 1741694400_000_000


@pytest.fixture
def database_url():
    return None


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_shopifys_order_lines_take_their_orders_user_time_and_status(importer):
    assert importer.events(
        "Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem price,"
        "Lineitem sku,Cancelled at,Billing City\n"
        f"#1,a@example.com,paid,{DAY} 07:00:00 -0500,2,Cup,4.50,CUP,,Oslo\n"
        "#1,,,,1,Pan,20.00,PAN,,\n"
        f"#2,b@example.com,refunded,{DAY} 08:00:00 -0500,1,Cup,4.50,CUP,,Oslo\n"
        f"#2,b@example.com,,{DAY} 08:00:00 -0500,1,Pan,20.00,PAN,,\n"
        f"#3,c@example.com,paid,{DAY} 09:00:00 -0500,1,Cup,4.50,CUP,{DAY} 10:00:00 -0500,Oslo\n"
        f"#3,c@example.com,,{DAY} 09:00:00 -0500,1,Pan,20.00,PAN,,\n"
    ) == (6, 2, 0, 0)
    assert importer.fields("user_id", "item_id", "time", "value", "order_id", "price") == [
        ("a@example.com", "CUP", NOON, 2, "#1", 4.5),
        ("a@example.com", "PAN", NOON, 1, "#1", 20),
    ]
    summary = importer.summary
    assert (summary.skipped, summary.unused_columns) == (4, ["Billing City"])
    assert summary.files[0].format == "Shopify's orders"


WOO = "order_id,order_number,order_date,paid_date,status,order_total,customer_id"
WOO_ORDERS = [f"1,1,{DAY} 12:00:00,,wc-completed,9,7", f"2,2,{DAY} 12:00:00,,wc-failed,9,8"]
WOO_GUEST = f"3,3,{DAY} 12:00:00,,processing,9,0"


@pytest.mark.parametrize(
    "content",
    [
        f"{WOO},item_sku,item_quantity\n"
        f"{WOO_ORDERS[0]},CUP,2\n{WOO_ORDERS[0]},PAN,1\n{WOO_ORDERS[1]},CUP,1\n{WOO_GUEST},PAN,1\n",
        f"{WOO},Product Item 1 SKU,Product Item 1 Quantity,Product Item 2 SKU,"
        f"Product Item 2 Quantity\n{WOO_ORDERS[0]},CUP,2,PAN,1\n{WOO_ORDERS[1]},CUP,1,,\n"
        f"{WOO_GUEST},PAN,1,,\n",
        f"{WOO},line_item_1,line_item_2\n"
        f"{WOO_ORDERS[0]},name:Cup|sku:CUP|quantity:2,name:Pan|sku:PAN|quantity:1\n"
        f"{WOO_ORDERS[1]},name:Cup|sku:CUP|quantity:1,\n{WOO_GUEST},name:Pan|sku:PAN|quantity:1,\n",
        json.dumps(
            [
                {
                    "id": number,
                    "order_key": f"wc_order_{number}",
                    "status": status,
                    "customer_id": customer,
                    "date_created_gmt": f"{DAY}T12:00:00",
                    "line_items": [{"id": 9, "sku": sku, "quantity": n} for sku, n in bought],
                }
                for number, status, customer, bought in [
                    (1, "completed", 7, [("CUP", 2), ("PAN", 1)]),
                    (2, "pending", 8, [("CUP", 1)]),
                    (3, "processing", 0, [("PAN", 1)]),
                ]
            ]
        ),
    ],
    ids=["a row a line", "lines side by side", "a cell a line", "the REST API"],
)
def test_woocommerces_orders_are_the_same_in_each_layout(importer, content):
    assert importer.events(content) == (4, 3, 0, 0)
    assert importer.fields("user_id", "item_id", "time", "value", "order_id") == [
        ("7", "CUP", NOON, 2, "1"),
        ("7", "PAN", NOON, 1, "1"),
        (None, "PAN", NOON, 1, "3"),
    ]


def test_segments_events_have_several_items_and_fall_back_on_the_anonymous_id(importer):
    common = {"type": "track", "anonymousId": "a1", "timestamp": f"{DAY}T12:00:00.000Z"}
    products = [{"product_id": "CUP", "quantity": 2, "price": 4.5}, {"sku": "PAN"}]
    order = {"order_id": "o1", "products": products}
    content = lines(
        common | {"messageId": "1", "event": "Product Viewed", "properties": {"product_id": 5}},
        common | {"messageId": "2", "event": "Newsletter Opened", "properties": {}},
        common | {"messageId": "3", "type": "identify", "userId": "ann", "traits": {}},
        common
        | {"messageId": "4", "event": "Order Completed", "userId": "ann", "properties": order},
    )
    assert importer.events(content) == (5, 3, 0, 0)
    assert importer.fields("user_id", "item_id", "type", "value", "event_id", "order_id") == [
        ("a1", "5", "Product Viewed", None, "1", None),
        ("ann", "CUP", "Order Completed", 2, "4", "o1"),
        ("ann", "PAN", "Order Completed", None, "4#2", "o1"),
    ]
    assert importer.events(content) == (5, 0, 3, 0)
    refund = {"event": "Order Refunded", "userId": "ann", "properties": {"order_id": "o1"}}
    importer.events(lines(common | {"messageId": "5"} | refund))
    assert importer.fields("item_id", "type", "value")[3:] == [
        ("CUP", "refund", 2),
        ("PAN", "refund", 1),
    ]


def test_ga4s_export_has_microseconds_and_its_own_word_for_nothing(importer):
    common = {"event_timestamp": str(NOON + 7), "user_pseudo_id": "12.30"}
    assert importer.events(
        lines(
            common | {"event_name": "session_start", "items": []},
            common | {"event_name": "view_item", "items": [{"item_id": "(not set)"}]},
            common
            | {"event_name": "purchase", "ecommerce": {"transaction_id": "T1"}}
            | {"items": [{"item_id": "CUP", "quantity": "2", "price": 4.5}]},
        )
    ) == (3, 1, 0, 0)
    assert importer.fields("user_id", "item_id", "time", "value", "order_id", "price") == [
        ("12.30", "CUP", NOON + 7, 2, "T1", 4.5)
    ]


def test_in_gorse_read_means_shown(importer):
    common = {"UserId": "ann", "Timestamp": f"{DAY}T12:00:00Z", "Comment": "", "Value": 0}
    importer.events(
        lines(*(common | {"FeedbackType": kind, "ItemId": kind} for kind in ("read", "star")))
    )
    assert importer.fields("item_id", "type", "value") == [
        ("read", "impression", None),
        ("star", "like", None),
    ]
    item = {"ItemId": "a", "IsHidden": True, "Categories": ["Tea"], "Labels": ["x"], "Comment": "y"}
    importer.items(lines(item))
    assert importer.catalogue()["a"][2:6] == (None, ["Tea"], {"labels": ["x"]}, False)


def test_personalizes_and_recboles_files(importer):
    importer.events("USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE\n1,a,1741694400,Watch\n")
    importer.events(
        "user_id:token\titem_id:token\trating:float\ttimestamp:float\n2\tb\t4\t1741694400\n"
    )
    assert importer.fields("user_id", "item_id", "type", "time", "value") == [
        ("1", "a", "Watch", NOON, None),
        ("2", "b", "rating", NOON, 4),
    ]
    importer.items("ITEM_ID,GENRES,CREATION_TIMESTAMP\na,Drama|Crime,1741694400\n")
    importer.items(
        "item_id:token\tmovie_title:token_seq\tclass:token_seq\nb\tOld Mill\tDrama Crime\n"
    )
    a, b = importer.catalogue().values()
    assert (a.categories, a.published) == (["Drama", "Crime"], NOON)
    assert (b.title, b.categories) == ("Old Mill", ["Drama", "Crime"])


def test_shopifys_variants_take_after_their_handles_first_row(importer):
    assert importer.items(
        "Handle,Title,Vendor,Type,Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,"
        "Variant Inventory Policy,Variant Price,Image Src,Status\n"
        "cup,Cup,Acme,Cups,CUP-S,shopify,3,deny,4.00,https://example.com/1.png,active\n"
        "cup,,,,'007,shopify,0,deny,5.00,,\n"
        "cup,,,,CUP-L,shopify,0,continue,6.00,,\n"
        "cup,,,,,,,,,https://example.com/2.png,\n"
        "pan,Pan,Acme,Pans,,,0,deny,20.00,,active\n"
        "lid,Lid,Acme,Pans,LID-S,,9,deny,2.00,,draft\n"
        "lid,,,,LID-L,,9,deny,3.00,,\n"
    ) == (7, 6, 0, 0)
    assert importer.on_sale() == ["CUP-L", "CUP-S", "pan"]
    variant = importer.catalogue()["007"]
    assert (variant.title, variant.categories, variant.group_id) == ("Cup", ["Cups"], "cup")
    assert variant.attributes == {"brand": "Acme", "image": "https://example.com/1.png", "price": 5}


def test_woocommerces_variations_name_their_parent_and_a_sale_has_dates(importer):
    importer.items(
        "ID,Type,SKU,Name,Published,Visibility in catalog,In stock?,Sale price,Regular price,"
        "Date sale price ends,Categories,Parent\n"
        "2,variation,CUP-S,Cup - S,1,visible,1,3,4,2999-01-01,,id:1\n"
        '1,variable,CUP,Cup,1,visible,1,,,,"Kitchen > Tea, Pots\\, pans &amp; lids",\n'
        "3,variation,CUP-L,Cup - L,1,visible,0,3,5,2020-01-01,,CUP\n"
        "4,simple,,Pan,-1,visible,1,,9,,Uncategorized,\n"
        "5,simple,LID,Lid,1,hidden,1,,9,,,\n"
    )
    items = importer.catalogue()
    assert importer.on_sale() == ["CUP", "CUP-S"]
    assert [items[name].attributes["price"] for name in ("CUP-S", "CUP-L")] == [3, 5]
    assert {items[name].group_id for name in ("CUP", "CUP-S", "CUP-L")} == {"CUP"}
    assert items["CUP-L"].categories == ["Kitchen > Tea", "Pots, pans & lids"]
    assert not items["4"].categories


def test_magentos_variants_are_as_visible_as_their_product(importer):
    importer.items(
        "sku,store_view_code,attribute_set_code,product_type,categories,name,product_online,"
        "visibility,price,is_in_stock,configurable_variations\n"
        "CUP-S,,Default,simple,,Cup S,1,Not Visible Individually,4,1,\n"
        'CUP,,Default,configurable,"Root/Kitchen/Tea,Root/Gifts",Cup,1,"Catalog, Search",4,1,'
        '"sku=CUP-S,size=S"\n'
        "CUP,de,Default,configurable,,Tasse,,,,,\n"
        "LID,,Default,simple,,Lid,1,Not Visible Individually,2,1,\n"
        'PAN,,Default,simple,,Pan,2,"Catalog, Search",9,1,\n'
    )
    items = importer.catalogue()
    assert importer.on_sale() == ["CUP", "CUP-S"]
    assert (items["CUP"].title, items["CUP-S"].group_id) == ("Cup", "CUP")
    assert items["CUP-S"].categories == ["Kitchen > Tea", "Gifts"]


GOOGLE = 'xmlns:g="http://base.google.com/ns/1.0"'
FEED = [
    {"id": "CUP", "title": "Cup & lid", "link": "https://example.com/c", "price": "4.50 EUR"}
    | {"availability": "in stock", "product_type": "Kitchen > Tea", "sale_price": "4.00 EUR"},
    {"id": "PAN", "title": "Pan", "link": "https://example.com/p", "price": "1200.00 EUR"}
    | {"availability": "out_of_stock", "product_type": "Kitchen", "sale_price": ""},
]


def entries(tag):
    fields = ("".join(f"<g:{k}><![CDATA[{v}]]></g:{k}>" for k, v in one.items()) for one in FEED)
    return "".join(f"<{tag}>{text}</{tag}>" for text in fields)


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(map("\t".join, [FEED[0], *(one.values() for one in FEED)])),
        f'\n<?xml version="1.0"?><rss {GOOGLE}><channel><title>Shop</title>{entries("item")}'
        "</channel></rss>",
        f'<feed xmlns="http://www.w3.org/2005/Atom" {GOOGLE}>{entries("entry")}</feed>'.encode(
            "utf-16"
        ),
    ],
    ids=["TSV", "RSS", "Atom"],
)
def test_a_merchant_feed_is_the_same_in_each_form(importer, content):
    assert importer.items(content) == (2, 2, 0, 0)
    assert [item[1:6] for item in importer.catalogue().values()] == [
        ("CUP", "Cup & lid", ["Kitchen > Tea"], {"url": FEED[0]["link"], "price": 4}, True),
        ("PAN", "Pan", ["Kitchen"], {"url": FEED[1]["link"], "price": 1200}, False),
    ]


def test_an_xml_entity_is_never_expanded(importer):
    secret = importer.file("a secret", "secret")
    for value in (f'SYSTEM "{secret.as_uri()}"', '"text"'):
        declared = f"<!DOCTYPE rss [<!ENTITY e {value}>]>"
        feed = f"{declared}<rss><channel><item><id>&e;</id></item></channel></rss>"
        assert "entities" in importer.refusal("items", feed)
