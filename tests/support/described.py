"""A planted shop with a catalogue. An order is one machine with two of its supplies.

So the machines of a department are alternatives, and never share an order. Customers keep to one
department, and buy their supplies again.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from app.registry.register import register
from app.schemas.records import Interaction, ItemChange
from app.store.interactions import add_interactions
from app.store.items import change_items
from app.store.snapshot import read_snapshot
from deepcf.data.events import DAY
from deepcf.data.provenance import Provenance
from tests.support.installations import throwaway
from tests.support.planted import START
from training.engine.context import RunContext
from training.hyperparams.options import Options
from training.pipeline import train

DEPARTMENTS = {
    "office": ("laser printer", ["toner", "paper", "labels", "envelopes", "staples", "folders"]),
    "coffee": ("espresso maker", ["beans", "descaler", "filters", "syrup", "cups", "tamper"]),
    "garden": ("lawn mower", ["blade", "oil", "gloves", "seed", "rake", "fertiliser"]),
    "pets": ("fish tank", ["flakes", "gravel", "pump", "net", "heater", "weed"]),
}
COLOURS = ["red", "green", "black", "white", "grey", "pink", "gold", "navy"]
CUSTOMERS, ORDERS_EACH = 240, 4


def machines(department):
    return [f"{department}-{colour}" for colour in COLOURS]


def supplies(department):
    return [f"{department}-{name}" for name in DEPARTMENTS[department][1]]


def department_of(customer):
    return list(DEPARTMENTS)[int(customer.removeprefix("c")) % len(DEPARTMENTS)]


def catalogue(*, with_text=True):
    return [
        ItemChange(item_id=item_id, **{"title": title} if with_text else {})
        for department, (machine, names) in DEPARTMENTS.items()
        for item_id, title in zip(
            machines(department) + supplies(department),
            [f"{colour} {machine}" for colour in COLOURS] + names,
            strict=True,
        )
    ]


def orders():
    rng, rows = np.random.default_rng(0), []
    for customer in (f"c{number}" for number in range(CUSTOMERS)):
        own = rng.choice(supplies(department_of(customer)), 3, replace=False)
        for machine in rng.choice(machines(department_of(customer)), ORDERS_EACH, replace=False):
            moment = START + int(rng.integers(100 * DAY))
            rows += [
                Interaction(customer, str(item), "purchase", moment, order_id=str(moment))
                for item in (machine, *rng.choice(own, 2, replace=False))
            ]
    return rows


def stock(database, *, with_text=True):
    with database.write() as transaction:
        change_items(transaction, catalogue(with_text=with_text), replace=True)
        add_interactions(transaction, [orders()], all_or_nothing=True)


@cache
def snapshot(*, with_text=True):
    with throwaway("sqlite", events=False) as installation:
        stock(installation.database, with_text=with_text)
        with installation.database.read() as transaction:
            return read_snapshot(transaction, {})


@cache
def checkpoint(*, with_text=True):
    return train(snapshot(with_text=with_text), "deepcf-a-live", Options(), RunContext())


def install(database, settings, *, with_text=True):
    stock(database, with_text=with_text)
    with database.read() as transaction:
        origin = Provenance(database=transaction.state.database_id)
    register(
        database, settings, replace(checkpoint(with_text=with_text), origin=origin), force=True
    )
