"""`deepcf import-items`. It changes only the fields that the file has."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from app.ingest.parsing.columns import ITEM_COLUMNS, Finder
from app.ingest.parsing.item_rows import (
    ItemOptions,
    _ItemReader,
    _merged,
)
from app.ingest.sources.file import Source, open_table
from app.ingest.summary import Destination, FileSummary, naming
from app.schemas.records import ItemChange
from app.store.items import change_items, check_attribute_names

ITEMS_PER_COMMIT = 5_000


def import_items(path: Path, options: ItemOptions, destination: Destination) -> None:
    ledger, report = destination.ledger, destination.report
    source, finder = Source(path, options.encoding), Finder(ITEM_COLUMNS, options.columns)
    merged: dict[str, dict[str, Any]] = {}
    titles: dict[str, Counter[str]] = defaultdict(Counter)
    accepted = 0
    with naming(path):
        with open_table(source, finder.score) as table:
            reader = _ItemReader(table, finder, options)
        ledger.summary.files.append(
            FileSummary(file=str(path), columns=reader.chosen, notes=reader.notes)
        )
        with open_table(source, finder.score) as table:
            for rows in table.batches(reader.used):
                for row in rows:
                    try:
                        change = reader.read(row)
                        merged[change["item_id"]] = _merged(merged.get(change["item_id"]), change)
                    except ValueError as error:
                        ledger.reject(path, row, str(error), reader.names)
                        continue
                    accepted += 1
                    if change.get("title"):
                        titles[change["item_id"]][change["title"]] += 1
                report(f"reading {path.name}", source.share_read)
    with destination.database.read() as transaction:
        names = {name for change in merged.values() for name in change.get("attributes", ())}
        check_attribute_names(transaction, names)

    ids, changed = list(merged), 0
    for start in range(0, len(ids), ITEMS_PER_COMMIT):
        changes = [
            ItemChange(
                **merged[name]
                | ({"title": titles[name].most_common(1)[0][0]} if name in titles else {})
            )
            for name in ids[start : start + ITEMS_PER_COMMIT]
        ]
        with destination.database.write() as transaction:
            changed += change_items(transaction, changes, replace=False)
        report(f"storing {path.name}", start / len(ids))
    ledger.count(changed, out_of=accepted)
