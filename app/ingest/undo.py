"""`deepcf imports undo`. It can be interrupted and run again."""

from dataclasses import dataclass, field

import numpy as np

from app.errors import ConflictError
from app.ingest.summary import ProgressCallback
from app.store.engine.database import Database, Transaction
from app.store.event_types import forget_unused_scales
from app.store.imports import (
    Import,
    event_parts,
    get_import,
    joined,
    list_imports,
    set_status,
    take_item_changes,
)
from app.store.items import revert_items
from app.store.removal import hide_orphans, remove_events
from deepcf.arrays import Ints


@dataclass
class Undone:
    import_id: int
    kind: str
    removed: int = 0  # events, or changes to items
    kept: int = 0  # of its events, as they also came another way
    kept_for: list[int] = field(default_factory=list)  # the imports that have some of those
    repeats: list[int] = field(default_factory=list)  # imports of the same events, undone with it


def undo_import(database: Database, import_id: int, progress: ProgressCallback) -> Undone:
    with database.write() as transaction:
        wrong = get_import(transaction, import_id)
        if wrong.status == "undone":
            raise ConflictError(f"The import {import_id} is undone already.")
        others = [
            one for one in list_imports(transaction) if one.kind == wrong.kind and one != wrong
        ]
        if wrong.kind == "items":
            _refuse_if_overlaid(wrong, others)
        set_status(transaction, [import_id], "undoing")
    undone, item_keys = Undone(import_id, wrong.kind), set[int]()
    if wrong.kind == "events":
        with database.read() as transaction:
            seqs = _only_from(transaction, others, undone)
        for removed in remove_events(database, seqs, item_keys):
            undone.removed += removed
            progress("removing events", undone.removed / len(seqs))
    while wrong.kind == "items":
        with database.write() as transaction:
            if not (changes := take_item_changes(transaction, import_id)):
                break
            undone.removed += revert_items(transaction, changes)
        item_keys.update(before.key for before, _ in changes)
        progress("restoring items", undone.removed / wrong.stored)
    hide_orphans(database, item_keys)
    with database.write() as transaction:
        forget_unused_scales(transaction)
        set_status(transaction, [import_id, *undone.repeats], "undone")
    return undone


def _refuse_if_overlaid(wrong: Import, others: list[Import]) -> None:
    """A later file may have had the same values, which it then did not need to store."""
    later = [
        one.id for one in others if one.id > wrong.id and one.status != "undone" and one.stored
    ]
    if later and wrong.stored:
        raise ConflictError(
            f"Later imports have changed the catalogue; undo them first, starting with {later[0]}, "
            "and then import the right file again."
        )


def _only_from(transaction: Transaction, others: list[Import], undone: Undone) -> Ints:
    """The import's events that no other has, and that did not first come over HTTP."""
    own = joined(event_parts(transaction, undone.import_id))
    imported, shared = np.zeros(len(own), bool), np.zeros(len(own), bool)

    def places(seqs: Ints) -> Ints:
        at = own.searchsorted(seqs)
        return at.compress(own.take(at, mode="clip") == seqs)

    for import_id in [undone.import_id, *(one.id for one in others)] if len(own) else ():
        for part in event_parts(transaction, import_id):
            imported[places(part.seqs[part.seqs >= part.first_new])] = True
    for other in (one for one in others if one.stands and len(own)):
        theirs = joined(event_parts(transaction, other.id))
        if other.id > undone.import_id and not other.stored and np.array_equal(theirs, own):
            undone.repeats.append(other.id)
        elif len(both := places(theirs)):
            shared[both] = True
            undone.kept_for.append(other.id)
    undone.kept = int(np.count_nonzero(shared | ~imported))
    return own[imported & ~shared]
