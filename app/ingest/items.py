"""`deepcf import-items`. It changes only the fields that the file has."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from app.ingest.fees import is_fee, report_fees
from app.ingest.parsing.columns import ITEM_COLUMNS, ColumnDetector
from app.ingest.parsing.item_rows import (
    ItemOptions,
    ItemParser,
    merge_changes,
)
from app.ingest.sources.file import FileSource, open_table
from app.ingest.summary import FileSummary, ImportContext, with_file_context
from app.schemas.records import ItemChange
from app.store.items import change_items, check_attribute_names

ITEMS_PER_COMMIT = 5_000


def import_items(path: Path, options: ItemOptions, target: ImportContext) -> None:
    report, progress = target.report, target.progress
    source = FileSource(path, options.encoding)
    detector = ColumnDetector(ITEM_COLUMNS, options.columns)
    merged: dict[str, dict[str, Any]] = {}
    titles: dict[str, Counter[str]] = defaultdict(Counter)
    accepted = 0
    with with_file_context(path):
        with open_table(source, detector.score) as table:
            reader = ItemParser(table, detector, options)
        report.summary.files.append(
            FileSummary(file=str(path), columns=reader.chosen, notes=reader.notes)
        )
        with open_table(source, detector.score) as table:
            for rows in table.batches(reader.used):
                for row in rows:
                    try:
                        change = reader.read(row)
                        merged[change["item_id"]] = merge_changes(
                            merged.get(change["item_id"]), change
                        )
                    except ValueError as error:
                        report.reject(path, row, str(error), reader.names)
                        continue
                    accepted += 1
                    if change.get("title"):
                        titles[change["item_id"]][change["title"]] += 1
                progress(f"reading {path.name}", source.share_read)
    with target.database.read() as transaction:
        names = {name for change in merged.values() for name in change.get("attributes", ())}
        check_attribute_names(transaction, names)

    for name, counts in titles.items():
        merged[name]["title"] = counts.most_common(1)[0][0]

    ids, changed = list(merged), 0
    for start in range(0, len(ids), ITEMS_PER_COMMIT):
        changes = [ItemChange(**merged[name]) for name in ids[start : start + ITEMS_PER_COMMIT]]
        with target.database.write() as transaction:
            changed += change_items(transaction, changes, replace=False)
        titled = {one.item_id: one.title or "" for one in changes if not one.categories}
        report_fees({name: title for name, title in titled.items() if is_fee(title)}, target)
        progress(f"storing {path.name}", start / len(ids))
    report.count(changed, out_of=accepted)
