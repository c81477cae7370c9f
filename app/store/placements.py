"""Placements, each with its latest versions."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, delete, func, insert, select, tuple_

from app import limits
from app.errors import ConflictError, LimitError, NotFoundError
from app.schemas.fields import iso_time, now
from app.schemas.placements import Definition, Placement, StoredPlacement
from app.store.engine.database import Transaction
from app.store.results.experiments import refuse_if_tested
from app.store.results.progress import start_from_now
from app.store.schema import placements

_columns = placements.c
IN_FORCE = tuple_(_columns.name, _columns.version).in_(
    select(_columns.name, func.max(_columns.version)).group_by(_columns.name)
)


class PlacementVersion(NamedTuple):
    name: str
    version: int
    saved: int
    definition: dict[str, Any]

    def parsed(self) -> Placement:
        return Placement.of(self.name, Definition.model_validate(self.definition))

    def to_response(self) -> StoredPlacement:
        head = {"name": self.name, "version": self.version, "saved": iso_time(self.saved)}
        return {**head, **self.definition, "fallback": self.definition.get("fallback")}  # type: ignore[typeddict-item]


def no_placement(name: str) -> NotFoundError:
    return NotFoundError(f"There is no placement {name!r}; see `deepcf placements list`.")


def in_force(transaction: Transaction) -> list[PlacementVersion]:
    """By name."""
    return sorted(_select(transaction, IN_FORCE))


def all_versions(transaction: Transaction) -> Iterator[PlacementVersion]:
    for current in in_force(transaction):
        yield from reversed(versions_of(transaction, current.name))


def versions_of(transaction: Transaction, name: str) -> list[PlacementVersion]:
    """Newest first."""
    if not (found := _select(transaction, _columns.name == name)):
        raise no_placement(name)
    return found


def save(transaction: Transaction, name: str, definition: Definition) -> PlacementVersion:
    """Adds a version, unless the one in force is the same."""
    stored, latest = definition.stored(), _select(transaction, _columns.name == name, most=1)
    if latest and latest[0].definition == stored:
        return latest[0]
    return _add(
        transaction, PlacementVersion(name, latest[0].version + 1 if latest else 1, now(), stored)
    )


def roll_back(transaction: Transaction, name: str, version: int | None) -> PlacementVersion:
    """Saves an earlier version again, by default the one before."""
    current, *earlier = versions_of(transaction, name)
    wanted = current.version - 1 if version is None else version
    for one in (current, *earlier):
        if one.version == wanted:
            return save(transaction, name, Definition.model_validate(one.definition))
    if version is None:
        raise ConflictError(f"The placement {name!r} has no earlier version.")
    raise NotFoundError(f"No version {version} of the placement {name!r} is kept.")


def restore(transaction: Transaction, exported: PlacementVersion) -> bool:
    """False if it is there already, or is older than all that are kept."""
    kept = {one.version: one for one in _select(transaction, _columns.name == exported.name)}
    if same := kept.get(exported.version):
        if same.definition != exported.definition:
            raise ConflictError("another placement has that name")
        return False
    if kept and exported.version < min(kept):
        return False
    if any(one.saved > exported.saved for one in kept.values()):
        raise ConflictError("a later placement has that name")
    _add(transaction, exported)
    return True


def remove(transaction: Transaction, name: str) -> None:
    """With all of its versions."""
    refuse_if_tested(transaction, [name])
    if not transaction.connection.execute(delete(placements).where(_columns.name == name)).rowcount:
        raise no_placement(name)
    transaction.set_state(placements_changed=transaction.state.revision)


def _add(transaction: Transaction, new: PlacementVersion) -> PlacementVersion:
    connection = transaction.connection
    refuse_if_tested(transaction, [new.name])
    others = select(func.count(_columns.name.distinct())).where(_columns.name != new.name)
    if connection.execute(others).scalar_one() >= limits.PLACEMENTS:
        raise LimitError(f"name: there are {limits.PLACEMENTS} placements, which is the limit.")
    if not transaction.state.placements_changed:
        start_from_now(transaction)
    connection.execute(insert(placements), new._asdict())
    old = _columns.version <= new.version - limits.PLACEMENT_VERSIONS
    connection.execute(delete(placements).where(_columns.name == new.name, old))
    transaction.set_state(placements_changed=transaction.state.revision)
    return new


def _select(
    transaction: Transaction, which: ColumnElement[bool], most: int | None = None
) -> list[PlacementVersion]:
    query = select(placements).where(which).order_by(_columns.version.desc()).limit(most)
    return list(map(PlacementVersion._make, transaction.connection.execute(query)))
