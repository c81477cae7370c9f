"""A table's columns and the fields nested in them, found by name."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from app.ingest.parsing.column_names import ColumnSpec
from app.ingest.sources.table import Table
from app.schemas.roles import plain_name

# Google's prefix, and the type that RecBole puts after each name.
DECORATION = re.compile(r"^g:|:(token|float)(_seq)?$")


class Field(NamedTuple):
    name: str  # with dots, if it is nested
    at: int  # its column
    path: tuple[str, ...] = ()  # within that column
    has_fields: bool = False

    @property
    def place(self) -> tuple[int | str, ...]:
        return (self.at, *self.path)


def fields_of(table: Table) -> list[Field]:
    paths = [*((name,) for name in table.header), *table.nested]
    parents, places = (
        {path[:-1] for path in paths},
        {name: at for at, name in enumerate(table.header)},
    )
    return [
        Field(".".join(path), places[path[0]] if path[1:] else at, path[1:], path in parents)
        for at, path in enumerate(paths)
    ]


def columns_of(header: Sequence[str]) -> list[Field]:
    return [Field(name, at) for at, name in enumerate(header)]


@lru_cache(2**14)
def plain(name: str) -> str:
    return plain_name(DECORATION.sub("", name))


def last_name(name: str) -> str:
    """A warehouse may put its table's name in front: orders.user_id."""
    return plain(name.rpartition(".")[2])


def matching(spec: ColumnSpec, fields: Sequence[Field]) -> list[Field]:
    spellings, found = [_spellings(field.name) for field in fields], list[Field]()
    known = set().union(*spellings)
    for tier in spec.tiers:
        names = set(tier.split())
        for part in [name[1:] for name in names if name.startswith("*")]:
            names |= {name for name in known if part in name}
        if not names.isdisjoint(known):
            found += [field for field, own in zip(fields, spellings, strict=True) if own & names]
            if not spec.several:
                break
    return found


@lru_cache(2**14)
def _spellings(name: str) -> frozenset[str]:
    *above, last = name.split(".")
    # `products.id` is a product's id.
    joined = [plain(above[-1]).removesuffix("s") + plain(last)] if above else []
    return frozenset([plain(name), plain(last), *joined])


def named(name: str, fields: Sequence[Field]) -> list[Field]:
    """By its exact name, or else however it is spelled. A cell of text may have fields too."""
    found = [field for field in fields if field.name == name] or [
        field for field in fields if plain(field.name) == plain(name) != ""
    ]
    column, _, path = name.partition(".")
    if found or not (column and path):
        return found
    texts = [field for field in named(column, fields) if not field.has_fields]
    return [Field(name, field.at, (*field.path, *path.split("."))) for field in texts]
