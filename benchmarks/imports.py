"""How fast each kind of source is imported, and with how much memory, at two sizes."""

import argparse
import csv
import json
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.installation import Installation

ITEMS, LINES_PER_ORDER, ORDERS_PER_USER, REFUNDED_ONE_IN = 20_000, 3, 5, 25
SHOPIFY_OTHERS = {f"Billing field {at}": "some words" for at in range(60)}
CONTEXT = {
    "ip": "192.0.2.1",
    "locale": "en-GB",
    "library": {"name": "analytics.js", "version": "1.70.0"},
    "page": {"path": "/p", "referrer": "", "title": "A product", "url": "https://example.com/p"},
    "userAgent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko)",
}


class Line(NamedTuple):
    order: int
    user: str
    item: str
    time: datetime


def lines(count: int) -> Iterator[Line]:
    items = (ITEMS ** np.random.default_rng(0).random(count)).astype(int)
    for at in range(count):
        order = at // LINES_PER_ORDER
        when = datetime.fromtimestamp(1_700_000_000 + order * 30, UTC)
        yield Line(order, f"u{order // ORDERS_PER_USER}", f"i{items[at] * 3 + at % 3}", when)


def orders(count: int) -> Iterator[list[Line]]:
    return (list(own) for _, own in groupby(lines(count), lambda line: line.order))


def write_csv(path: Path, rows: Iterator[dict[str, Any]]) -> list[object]:
    first = next(rows)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(first))
        writer.writeheader()
        writer.writerow(first)
        writer.writerows(rows)
    return [path]


def write_text(path: Path, *parts: Iterable[str]) -> list[object]:
    with path.open("w") as file:
        for part in parts:
            file.writelines(part)
    return [path]


def plain(path: Path, count: int) -> list[object]:
    header = ("user_id", "item_id", "timestamp")
    rows = ((one.user, one.item, int(one.time.timestamp())) for one in lines(count))
    return write_csv(path, (dict(zip(header, row, strict=True)) for row in rows))


def shopify_orders(path: Path, count: int) -> list[object]:
    def rows() -> Iterator[dict[str, Any]]:
        for own in orders(count):
            status = "paid" if own[0].order % REFUNDED_ONE_IN else "refunded"
            for one in own:
                row = {"Name": f"#{one.order}", "Email": f"{one.user}@example.com"}
                row["Created at"] = f"{one.time:%Y-%m-%d %H:%M:%S %z}"
                row |= {"Lineitem quantity": 1, "Lineitem name": f"Product {one.item}"}
                row |= {"Lineitem price": 12.5, "Lineitem sku": one.item}
                yield row | (
                    {"Financial Status": status, **SHOPIFY_OTHERS} if one is own[0] else {}
                )

    return write_csv(path, rows())


def segment(path: Path, count: int) -> list[object]:
    """An event for each line, which is the slow case."""
    events = (
        {
            "type": "track",
            "event": "Product Viewed",
            "messageId": f"ajs-{hash((at, one.order)):x}",
            "userId": one.user if one.order % 2 else None,
            "anonymousId": f"a-{one.user}",
            "timestamp": one.time.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "context": CONTEXT,
            "properties": {"product_id": one.item, "name": "A product", "price": 12.5},
        }
        for at, one in enumerate(lines(count))
    )
    return write_text(path, (json.dumps(event) + "\n" for event in events))


def ga4(path: Path, count: int) -> list[object]:
    parameters = [{"key": f"key{at}", "value": {"string_value": "text"}} for at in range(8)]
    events = (
        {
            "event_timestamp": str(int(own[0].time.timestamp() * 1e6)),
            "event_name": "purchase",
            "event_params": parameters,
            "user_pseudo_id": own[0].user,
            "ecommerce": {"transaction_id": str(own[0].order)},
            "items": [{"item_id": one.item, "price": 12.5, "quantity": "1"} for one in own],
        }
        for own in orders(count)
    )
    return write_text(path, (json.dumps(event) + "\n" for event in events))


def query(path: Path, count: int) -> list[object]:
    with closing(sqlite3.connect(path)) as shop, shop:
        shop.execute("CREATE TABLE lines (order_id, user_id, sku, created_at)")
        rows = ((*one[:3], one.time.isoformat()) for one in lines(count))
        shop.executemany("INSERT INTO lines VALUES (?, ?, ?, ?)", rows)
    return ["--from", f"sqlite:///{path}", "--query", "SELECT * FROM lines"]


def products(count: int) -> Iterator[dict[str, str]]:
    for at in range(count):
        named = {
            "id": f"i{at}",
            "title": f"Product number {at}",
            "description": "Some words. " * 10,
        }
        yield named | {"price": f"{at % 500}.50", "brand": f"Brand {at % 90}"}


def plain_items(path: Path, count: int) -> list[object]:
    return write_csv(path, (one | {"category": "Kitchen > Tea"} for one in products(count)))


def merchant(path: Path, count: int) -> list[object]:
    more = {"availability": "in_stock", "product_type": "Kitchen &gt; Tea"}
    entries = (
        "".join(f"<g:{name}>{text}</g:{name}>" for name, text in fields.items())
        for one in products(count)
        for fields in [one | more | {"price": one["price"] + " EUR"}]
    )
    start = '<rss xmlns:g="http://base.google.com/ns/1.0"><channel>\n'
    return write_text(path, [start], map("<item>{}</item>\n".format, entries), ["</channel></rss>"])


def shopify_products(path: Path, count: int) -> list[object]:
    def rows() -> Iterator[dict[str, Any]]:
        for at, one in enumerate(products(count)):
            row = {"Handle": f"h{at // 3}", "Variant SKU": one["id"], "Variant Price": one["price"]}
            first = {"Title": one["title"], "Body (HTML)": one["description"], "Type": "Tea"}
            yield row | ({} if at % 3 else first | {"Vendor": one["brand"], "Status": "active"})

    return write_csv(path, rows())


SOURCES: dict[str, tuple[str, Callable[[Path, int], list[object]]]] = {
    "Plain CSV": ("import", plain),
    "Shopify's orders": ("import", shopify_orders),
    "Segment's events": ("import", segment),
    "GA4's events": ("import", ga4),
    "A query on SQLite": ("import", query),
    "A plain CSV catalogue": ("import-items", plain_items),
    "A Merchant feed in XML": ("import-items", merchant),
    "Shopify's products": ("import-items", shopify_products),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--only", default="", help="a part of a source's name")
    arguments = parser.parse_args()
    shop = Installation(arguments.folder.resolve() / "home")
    print("| Source | Rows | Rows a second | Again | Peak memory |")
    for name, (command, write) in SOURCES.items():
        for count in arguments.rows if arguments.only in name else ():
            shutil.rmtree(shop.home, ignore_errors=True)
            shop.run("types", "list")
            source = write(shop.home / "source", count)
            (first, memory, _), (again, *_) = (shop.measure(command, *source) for _ in range(2))
            rates = f"{count / first:,.0f} | {count / again:,.0f}"
            print(f"| {name} | {count:,} | {rates} | {memory:.0f} MiB |", flush=True)


if __name__ == "__main__":
    main()
