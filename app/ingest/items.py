"""`deepcf import-items`. It changes only the fields that the file has."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import PurePath

import numpy as np

from app.ingest.checking import checked_files
from app.ingest.fees import is_fee, report_fees
from app.ingest.parsing.item_columns import item_detector
from app.ingest.parsing.item_file import ItemFile
from app.ingest.parsing.options import ItemOptions
from app.ingest.sources.inputs import Input, name_of
from app.ingest.spool import Spool
from app.ingest.summary import ImportContext
from app.schemas.records import ItemChange
from app.store.engine.database import Transaction
from app.store.id_map import find_items
from app.store.imports import ImportLog
from app.store.items import change_items, check_attribute_names, keys_on_sale, make_unavailable
from deepcf.arrays import Ints
from deepcf.errors import DeepCFError

ITEMS_PER_COMMIT = 5_000
MOST = 0.5


def import_items(inputs: Sequence[Input], options: ItemOptions, target: ImportContext) -> None:
    summary = target.report.summary
    with Spool.open() as spool:
        start = partial(ItemFile, options=options, spool=spool, report=target.report)
        files = list(checked_files(inputs, options, item_detector(options).score, start, target))
        with target.database.read() as transaction:
            check_attribute_names(transaction, set().union(*(one.attribute_names for one in files)))
            lacking = _lacking(transaction, files, options).tolist() if options.sync else []
        with ImportLog.open(target.database, "items", map(name_of, inputs)) as log:
            summary.import_id = log.id
            for file in files:
                _store(file, options, log, target)
            for keys in _batches(lacking):
                with target.database.write() as transaction:
                    summary.made_unavailable += make_unavailable(transaction, keys, log.add_items)


def _store(file: ItemFile, options: ItemOptions, log: ImportLog, target: ImportContext) -> None:
    # In a sync, an item that has come back is available again, unless its row says otherwise.
    defaults, changed, done = {"available": True} if options.sync else {}, 0, 0
    for batch in _batches(file.changes()):
        changes = [ItemChange(**defaults | change) for change in batch]
        with target.database.write() as transaction:
            changed += change_items(transaction, changes, replace=False, record=log.add_items)
        titled = {one.item_id: one.title or "" for one in changes if not one.categories}
        report_fees({name: title for name, title in titled.items() if is_fee(title)}, target)
        target.progress(
            f"storing {PurePath(file.name).name}", (done := done + len(batch)) / file.accepted
        )
    target.report.count(changed, out_of=file.accepted)


def _lacking(transaction: Transaction, files: list[ItemFile], options: ItemOptions) -> Ints:
    """The items on sale that no file has. Raises if the sync would take away most of them."""
    present, staying = (np.zeros(transaction.state.next_item, bool) for _ in range(2))
    for file in files:
        rows = ((one["item_id"], one.get("available", True)) for one in file.changes())
        for batch in map(dict, _batches(rows)):
            for name, key in find_items(transaction, batch).items():
                present[key], staying[key] = True, batch[name]
        rejected = list(find_items(transaction, file.rejected_ids).values())
        present[rejected] = staying[rejected] = True
    catalogued, others = (keys_on_sale(transaction, catalogued=one) for one in (True, False))
    counted = catalogued if len(catalogued) else others
    going = np.count_nonzero(~staying[counted])
    if going > MOST * len(counted) and not options.force:
        raise DeepCFError(
            f"Nothing was imported: this sync would make {going:,} of the {len(counted):,} "
            "available items unavailable; check that the feed is whole and has the same ids, or "
            "give --force."
        )
    on_sale = np.concatenate([catalogued, others])
    return on_sale.compress(~present[on_sale])


def _batches[One](values: Iterable[One]) -> Iterator[list[One]]:
    rest = iter(values)
    return iter(lambda: list(islice(rest, ITEMS_PER_COMMIT)), [])
