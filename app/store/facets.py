"""The catalogue's categories and attribute values, to choose a filter from."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from sqlalchemy import select

from app.schemas.rules import CATEGORY, ancestors_of
from app.store.engine.database import Transaction
from app.store.items import fields_of
from app.store.schema import attribute_names

SAMPLED_ITEMS, ITEMS_PER_QUERY = 20_000, 1_000
MAX_CATEGORIES, MAX_VALUES = 1_000, 100


@dataclass(frozen=True)
class Facet:
    name: str
    numeric: bool
    values: list[str]


@dataclass(frozen=True)
class Facets:
    categories: list[str]
    attributes: list[Facet]


def facets(transaction: Transaction) -> Facets:
    """The commonest first, in an even sample of a large catalogue. Every name is there."""
    size = transaction.state.next_item
    keys, counts = (
        range(0, size, size // SAMPLED_ITEMS + 1),
        defaultdict[str, Counter[str]](Counter),
    )
    numeric = set()
    for start in range(0, len(keys), ITEMS_PER_QUERY):
        for fields in fields_of(transaction, keys[start : start + ITEMS_PER_QUERY]).values():
            for name, held in fields.items():
                for value in held if type(held) is list else [held]:
                    if type(value) in (int, float):
                        numeric.add(name)
                    counts[name][str(value).lower() if type(value) is bool else str(value)] += 1
    categories = counts.pop(CATEGORY, Counter())
    for path, count in list(categories.items()):
        categories.update(dict.fromkeys(ancestors_of(path), count))
    names = transaction.connection.scalars(select(attribute_names.c.name))
    return Facets(
        _commonest(categories, MAX_CATEGORIES),
        [
            Facet(name, name in numeric, _commonest(counts[name], MAX_VALUES))
            for name in sorted(set(names) - {CATEGORY})
        ],
    )


def _commonest(counts: Counter[str], most: int) -> list[str]:
    return [value for value, _ in counts.most_common(most)]
