"""A synthetic shop: every product, customer and order in it is generated."""

import numpy as np

from app.schemas.fields import now
from app.schemas.records import Interaction, ItemChange
from app.store.engine.database import Database
from app.store.interactions import add_interactions
from app.store.items import change_items
from deepcf.data.events import DAY

DEPARTMENTS = {
    "coffee": "espresso beans, filter papers, hand grinder, moka pot, milk jug, travel mug",
    "baking": "bread flour, dried yeast, loaf tin, rolling pin, proofing basket, cooling rack",
    "garden": "potting soil, tomato seeds, trowel, watering can, pruning shears, plant pot",
    "cycling": "inner tube, chain oil, helmet, floor pump, front light, saddle bag",
    "camping": "gas canister, trail mix, tent, sleeping bag, head torch, camp stove",
    "drawing": "sketchbook, pencil set, ink pen, watercolours, brush set, easel",
}
RANGES = {"basic": 1.0, "classic": 1.8, "compact": 1.4, "pro": 3.0}
# The first products of each department get used up, and are bought again.
CONSUMABLES = 2
CUSTOMERS, DAYS = 600, 180


def synthetic_shop(seed: int = 0) -> tuple[list[ItemChange], list[Interaction]]:
    """Each customer favours two departments and one range. Their ids are 1, 2, 3..."""
    rng = np.random.default_rng(seed)
    items, facts = [], []
    for department, (category, products) in enumerate(DEPARTMENTS.items()):
        for place, product in enumerate(products.split(", ")):
            price = rng.uniform(4, 30)
            for level, (name, markup) in enumerate(RANGES.items()):
                items.append(
                    ItemChange(
                        item_id=f"{name}-{product.replace(' ', '-')}",
                        title=f"{name.title()} {product} (synthetic)",
                        categories=[category],
                        attributes={"price": round(price * markup, 2), "range": name},
                    )
                )
                facts.append((department, level, place < CONSUMABLES))
    department_of, range_of, consumable = np.array(facts).T
    appeal, today, events = rng.lognormal(0, 0.4, len(items)), now(), []
    for customer in range(1, CUSTOMERS + 1):
        taste = appeal * np.where(range_of == rng.integers(len(RANGES)), 8, 1)
        for department, liking in zip(rng.permutation(len(DEPARTMENTS)), (40, 12), strict=False):
            taste[department_of == department] *= liking
        for days_ago in np.sort(rng.uniform(0, DAYS, rng.integers(2, 8)))[::-1]:
            moment = today - int(days_ago * DAY)
            for item in rng.choice(
                len(items), rng.integers(1, 4), replace=False, p=taste / taste.sum()
            ):
                events.append(Interaction(str(customer), items[item].item_id, "purchase", moment))
                taste[item] *= 1.5 if consumable[item] else 0.02
    return items, events


def seed_demo(database: Database) -> bool:
    """Fills an empty database, and says whether it still needs a model."""
    with database.write() as transaction:
        if not transaction.state.last_interaction:
            items, events = synthetic_shop()
            change_items(transaction, items, replace=True)
            add_interactions(transaction, [events], all_or_nothing=True)
        return transaction.state.active_model is None
