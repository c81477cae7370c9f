"""A synthetic shop: every product, customer and order in it is generated."""

from urllib.parse import quote

import numpy as np

from app.schemas.fields import now
from app.schemas.placements import Definition, presets
from app.schemas.records import Interaction, ItemChange
from app.store import placements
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
MORE_PLACEMENTS = {
    "again": Definition(kind="buy-again", k=8),
    "recent": Definition(kind="recently-viewed", k=8),
    "together": Definition(kind="together", k=6),
}


def synthetic_shop(seed: int = 0) -> tuple[list[ItemChange], list[Interaction]]:
    """Each customer favours two departments and one range. Their ids are 1, 2, 3..."""
    rng = np.random.default_rng(seed)
    items, facts = [], []
    for department, (category, products) in enumerate(DEPARTMENTS.items()):
        for place, product in enumerate(products.split(", ")):
            price = rng.uniform(4, 30)
            for level, (name, markup) in enumerate(RANGES.items()):
                item_id = f"{name}-{product.replace(' ', '-')}"
                shown = {
                    "url": f"/shop/?item={item_id}",
                    "image": _tile(product, department, level),
                }
                items.append(
                    ItemChange(
                        item_id=item_id,
                        title=f"{name.title()} {product} (synthetic)",
                        categories=[category],
                        attributes={"price": round(price * markup, 2), "range": name, **shown},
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


def _tile(product: str, department: int, level: int) -> str:
    """A picture in the department's colour, which is darker for a dearer range."""
    colour = f"hsl({20 + 60 * department} 45% {88 - 7 * level}%)"
    initials = "".join(word[0] for word in product.split()).upper()
    return "data:image/svg+xml," + quote(
        f"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 10 10'><path d='M0 0h10v10H0' "
        f"fill='{colour}'/><text x='5' y='6.2' font-size='3.4' font-family='sans-serif' "
        f"text-anchor='middle' opacity='.6'>{initials}</text></svg>"
    )


def seed_demo(database: Database) -> bool:
    """Fills an empty database, and says whether it still needs a model."""
    with database.write() as transaction:
        items, events = synthetic_shop()
        if not transaction.state.placements_changed:  # also in the folder of an earlier release
            change_items(transaction, items, replace=True)
            for name, definition in (presets() | MORE_PLACEMENTS).items():
                placements.save(transaction, name, definition)
        if not transaction.state.last_interaction:
            add_interactions(transaction, [events], all_or_nothing=True)
        return transaction.state.active_model is None
