"""Carts, audiences and mailings on Online Retail, from a server trained before its last 28 days."""

import argparse
import random
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from deepcf_client import Client

from benchmarks.datasets import rows_of
from benchmarks.installation import Installation
from benchmarks.lists import gains, ids_of, show

GIVEN, DRAWS, ORDER_SIZES = 3, 3, range(4, 31)
AUDIENCE, MIN_BUYERS = 100, 5
Rows = list[dict[str, str]]
Cases = list[tuple[str, list[str], set[str]]]  # the customer, the cart and the rest of the order


def split(rows: Rows) -> tuple[Rows, Rows]:
    end = datetime.fromisoformat(max(row["InvoiceDate"] for row in rows))
    cut = str(end - timedelta(28))
    return [r for r in rows if r["InvoiceDate"] < cut], [r for r in rows if r["InvoiceDate"] >= cut]


def grouped(rows: Rows, key: str, value: str) -> dict[str, set[str]]:
    """Of the lines with a customer and a positive quantity."""
    groups = defaultdict[str, set[str]](set)
    for row in rows:
        if row["CustomerID"] not in ("", "NA") and float(row["Quantity"]) > 0:
            groups[row[key]].add(row[value])
    return groups


def by_order(lists: list[list[str]], cases: Cases) -> np.ndarray:
    return gains(lists, [rest for *_, rest in cases]).reshape(-1, DRAWS).mean(1)


def pair_counts(past: Rows, cases: Cases) -> None:
    """The plain baseline. An order counts by 1 / its size, with a half-life of 60 days."""
    orders, own = grouped(past, "InvoiceNo", "StockCode"), defaultdict[str, Counter[str]](Counter)
    lines, end = {row["InvoiceNo"]: row for row in past}, max(row["InvoiceDate"] for row in past)
    ids = sorted(set().union(*orders.values()))
    places, counts = {name: at for at, name in enumerate(ids)}, np.zeros((len(ids), len(ids)))
    for order, items in orders.items():
        age = datetime.fromisoformat(end) - datetime.fromisoformat(lines[order]["InvoiceDate"])
        at = [places[name] for name in items]
        counts[np.ix_(at, at)] += 0.5 ** (age / timedelta(60)) / len(items)
        own[lines[order]["CustomerID"]].update(items)
    shares = counts / (counts.diagonal()[:, None] + 0.1)
    for name, known in {"Pair counts": False, "Pair counts and own purchases": True}.items():
        lists = []
        for user, cart, _ in cases:
            given = [places[item] for item in cart if item in places]
            scores = np.log(shares[given].sum(0) + 0.01)
            for item, times in own[user].items() if known else ():
                scores[places[item]] += np.log1p(times)
            scores[given] = -np.inf
            lists.append([ids[at] for at in np.argsort(-scores)[:10]])
        show(name, by_order(lists, cases))


def carts(client: Client, past: Rows, later: Rows) -> None:
    rng, customers, cases = random.Random(0), grouped(later, "InvoiceNo", "CustomerID"), []
    for order, items in grouped(later, "InvoiceNo", "StockCode").items():
        if len(items) in ORDER_SIZES:
            for cart in (rng.sample(sorted(items), GIVEN) for _ in range(DRAWS)):
                cases.append((*customers[order], cart, items - set(cart)))
    for name, known in {"Cart alone": False, "Cart with the customer": True}.items():
        lists = [client.recommend(user if known else None, basket=cart) for user, cart, _ in cases]
        show(name, by_order(list(map(ids_of, lists)), cases))
    pair_counts(past, cases)


def audiences(client: Client, past: Rows, later: Rows) -> None:
    """The share of an audience that went on to buy the item."""
    before, buyers = (grouped(rows, "StockCode", "CustomerID") for rows in (past, later))
    lines = Counter(user for users in before.values() for user in users)
    active = [user for user, _ in lines.most_common()]
    items = [item for item in buyers if len(buyers[item]) >= MIN_BUYERS and item in before]
    for name, seen in {"Audience": None, "Audience with no past buyers": "exclude"}.items():
        ours, theirs = [], []
        for item in items:
            audience = {one["user_id"] for one in client.audience(item, k=AUDIENCE, seen=seen)}
            busiest = [user for user in active if not (seen and user in before[item])][:AUDIENCE]
            ours.append(len(audience & buyers[item]) / AUDIENCE)
            theirs.append(len(buyers[item].intersection(busiest)) / AUDIENCE)
        show(name, np.array(ours))
        show("The most active customers", np.array(theirs))


def mailings(client: Client, past: Rows, later: Rows) -> None:
    before, bought = (grouped(rows, "CustomerID", "StockCode") for rows in (past, later))
    users = [user for user in bought if user in before and bought[user] - before[user]]
    for name, options in {"Mailing": {}, "Mailing with diversity=0": {"diversity": 0}}.items():
        lists = client.recommend_many(users, **options)
        show(name, gains(list(map(ids_of, lists)), [bought[user] - before[user] for user in users]))
        starts = ([tuple(e.get("title", "").split()[:2]) for e in one["items"]] for one in lists)
        crowded = [Counter(row).most_common(1)[0][1] >= 5 for row in starts]
        show("Five titles start with the same two words", np.array(crowded))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="If it is trained already, that is used.")
    parser.add_argument("--validation", action="store_true", help="Use the 28 days before.")
    arguments = parser.parse_args()
    shop = Installation(arguments.folder.resolve())
    past, later = split(rows_of("online-retail/online_retail.csv.gz"))
    past, later = split(past) if arguments.validation else (past, later)
    if not (shop.home / "checkpoints").exists():
        shop.run("import", shop.write("orders.csv", past), "--type", "purchase")
        shop.run("import-items", "orders.csv")
        shop.run("train")
    with shop.client() as client:
        carts(client, past, later)
        audiences(client, past, later)
        mailings(client, past, later)


if __name__ == "__main__":
    main()
