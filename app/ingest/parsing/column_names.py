"""The usual names of the columns, without case, spaces or punctuation."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ColumnSpec:
    """Names in tiers, best first. One that starts with * matches any name that holds the rest."""

    tiers: Sequence[str] = ()
    required: bool = False
    several: bool = False  # every column that fits is used, whatever its tier
    nested: bool = False  # it is looked for within the columns too
    per_line: bool = False  # it is looked for beside a nested item first
    hints: str = ""  # names that are suggested, and never taken


def _ids(nouns: str, endings: str) -> str:
    return " ".join(f"{noun}{end} {end}{noun}" for noun in nouns.split() for end in endings.split())


def _first_of(names: str) -> list[str]:
    """Files often have several of these, so each name is a tier of its own."""
    return names.split()


_USERS = "user customer cust visitor client member buyer shopper account reviewer profile"
_ITEMS = "item product prod movie article content video book song track business stock"
ITEM_TIERS = [
    _ids(_ITEMS, "id key code no number") + " sku productsku itemsku lineitemsku asin isbn iid",
    _ITEMS.removesuffix(" stock") + " variantid variantsku",
]
ITEM_HINTS = """items products skus itemids productids guid gtin ean upc barcode productname
    lineitemname itemname artikel artikelnummer produit producto produto prodotto ref title"""
EVENT_COLUMNS = {
    "user": ColumnSpec(
        [_ids(_USERS, "id key code no number") + " uid", _USERS],
        required=True,
        nested=True,
        hints="""email customeremail username customername person reader sessionid deviceid
            distinctid kunde kundennummer cliente usuario klant utilisateur""",
    ),
    "item": ColumnSpec(ITEM_TIERS, required=True, nested=True, hints=ITEM_HINTS),
    "anonymous": ColumnSpec(_first_of("anonymousid userpseudoid anonid domainuserid")),
    "time": ColumnSpec(
        [
            "timestamp ts datetime eventtime eventtimestamp occurredat",
            "time date createdat created orderdate invoicedate purchasedate eventdate orderedat "
            "purchasedat transactiondate unixtime unixreviewtime",
            "*timestamp *datetime",
        ]
    ),
    "type": ColumnSpec(
        ["type event eventtype action interactiontype feedbacktype behaviortype", "eventname"]
    ),
    "rating": ColumnSpec(),  # a column of values that is said to hold ratings
    "value": ColumnSpec(
        ["value eventvalue", "rating stars quantity qty lineitemquantity"], per_line=True
    ),
    "event-id": ColumnSpec(["eventid interactionid"]),
    "order": ColumnSpec(
        _first_of(
            """orderid ordernumber orderno invoiceid invoicenumber invoiceno invoice transactionid
            basketid receiptid"""
        ),
        per_line=True,
    ),
    "price": ColumnSpec(_first_of("unitprice lineitemprice itemprice price"), per_line=True),
    "list-id": ColumnSpec(["listid"], per_line=True),
    # An order line's title is read only to tell fees from products.
    "title": ColumnSpec(
        _first_of("productname itemname lineitemname producttitle itemtitle title description"),
        per_line=True,
    ),
    "status": ColumnSpec(
        [
            "status orderstatus financialstatus paymentstatus orderstate poststatus itemstatus "
            "linestatus transactionstatus invoicestatus returnstatus"
        ],
        several=True,
    ),
    "cancelled": ColumnSpec(
        [
            f"{word} is{word} {word}at {word}on {word}date"
            for word in ("cancelled", "canceled", "refunded", "returned", "voided")
        ],
        several=True,
    ),
}
ITEM_COLUMNS = {
    "item": ColumnSpec([*ITEM_TIERS, "id"], required=True, nested=True, hints=ITEM_HINTS),
    "title": ColumnSpec(
        [
            "title",
            "name productname itemname lineitemname producttitle itemtitle movietitle",
            "description",
        ]
    ),
    "description": ColumnSpec(_first_of("description productdescription bodyhtml overview")),
    "group": ColumnSpec(["groupid", "itemgroupid"]),
    "parent": ColumnSpec(_first_of("parentsku parentid parent")),
    "reference": ColumnSpec(),  # what a variant may call its parent by, after `id:`
    "children": ColumnSpec(),  # lists a product's variants as sku=...
    "entry": ColumnSpec(),  # a row with nothing here is no item, such as one for a further image
    "translation": ColumnSpec(),  # a row with something here restates an item for one store view
    "recommendable": ColumnSpec(["recommendable"]),
    "categories": ColumnSpec(
        [
            "categories genres",
            "category genre productcategory",
            *_first_of(
                """categorypath categoryname productcategoryname itemcategory categoryl1 category1
                maincategory mastercategory producttype department"""
            ),
        ]
    ),
    "subcategories": ColumnSpec(
        [
            "subcategory productsubcategory categoryl2 category2 itemcategory2 genrel2",
            "categoryl3 category3 itemcategory3 genrel3",
        ],
        several=True,
    ),
    "available": ColumnSpec(
        [
            "available isavailable instock isinstock availability stockstatus active isactive "
            "enabled isenabled visible isvisible ispublished"
        ],
        several=True,
    ),
    "status": ColumnSpec(["status productstatus poststatus visibility"], several=True),
    "visible": ColumnSpec(),  # for a variant, its parent's counts instead
    "hidden": ColumnSpec(
        [
            f"{word} is{word}"
            for word in ("hidden", "disabled", "discontinued", "deleted", "archived", "soldout")
        ]
        + ["outofstock"],
        several=True,
    ),
    "stock": ColumnSpec(
        _first_of(
            """stock stockquantity stockqty stocklevel inventory inventoryquantity inventoryqty
            unitsinstock quantityinstock quantityavailable"""
        )
    ),
    "tracked": ColumnSpec(["managestock trackinventory inventorytracker"]),
    "backorders": ColumnSpec(["backorders backordersallowed allowbackorders inventorypolicy"]),
    "published": ColumnSpec(["publishedat publishdate publisheddate publicationdate", "published"]),
    "expires": ColumnSpec(["expiresat expires"]),
    "price": ColumnSpec(
        _first_of(
            "price unitprice regularprice itemprice productprice listprice pricevalue priceamount"
        ),
        nested=True,
    ),
    "sale-price": ColumnSpec(_first_of("saleprice specialprice discountedprice")),
    "sale-start": ColumnSpec(),
    "sale-end": ColumnSpec(),
    "sale-period": ColumnSpec(["salepriceeffectivedate"]),  # START/END
    "example-date": ColumnSpec(),  # shows whether the sale's dates have the day or the month first
}
# Other columns are left out unless named: an order export has its customers beside its titles.
ATTRIBUTES = {
    **{
        name: ColumnSpec([name])
        for name in ("brand", "color", "colour", "size", "region", "style", "attributes")
    },
    "rating": ColumnSpec(_first_of("rating averagerating avgrating stars")),
    "url": ColumnSpec(_first_of("url link producturl permalink")),
    "image": ColumnSpec(_first_of("image imagelink imageurl")),
}
