"""`deepcf import`: checks every file, and then stores their rows."""

import sys
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from app.importing import export
from app.importing.event_file import MOST_TYPES_SHOWN, EventFile, EventOptions, Reading
from app.importing.summary import Destination, Ledger, naming
from app.store.database import Database
from app.store.interactions import Fate, add_interactions

ROWS_PER_COMMIT = 20_000
# The storing thread waits this long for the interpreter's lock after each statement.
SWITCH_SECONDS = 0.0002
REFUSED = {
    Fate.CONFLICT: "the event_id is already used for other content",
    Fate.ERASED: "the user was erased",
}


def import_events(paths: Sequence[Path], options: EventOptions, destination: Destination) -> None:
    ledger, report, files = destination.ledger, destination.report, []
    sys.setswitchinterval(SWITCH_SECONDS)
    for path in paths:
        with naming(path):
            files.append(EventFile(path, options, report))
            ledger.summary.files.append(files[-1].summary)
    for file in files:
        path = file.source.path
        # The next rows are read while the database stores the last.
        with naming(path), file.open() as table, ThreadPoolExecutor(1) as storer:
            storing: Future[None] | None = None
            while rows := list(islice(table.rows, ROWS_PER_COMMIT)):
                reading = file.read(rows)
                if storing:
                    storing.result()
                storing = storer.submit(_store, path, reading, destination.database, ledger)
                report(f"storing {path.name}", file.source.share_read)
            if storing:
                storing.result()
        shown = sorted(file.types, key=str)[:MOST_TYPES_SHOWN]
        ledger.summary.roles |= {name or "": destination.roles.of(name) for name in shown}


def _store(path: Path, reading: Reading, database: Database, ledger: Ledger) -> None:
    interactions, accepted, records, rejected = reading
    for row, reason in rejected:
        ledger.reject(path, row, reason)
    changed, refused = export.restore(database, [record for _, record in records])
    ledger.count(changed, out_of=len(records) - len(refused))
    for place, reason in refused.items():
        ledger.reject(path, records[place][0]._replace(cells=[]), reason)
    with database.write() as transaction:
        (fates,) = add_interactions(transaction, [interactions], all_or_nothing=False)
    stored = fates.count(Fate.STORED)
    ledger.count(stored, out_of=stored + fates.count(Fate.DUPLICATE))
    if stored < len(fates):
        for row, fate in zip(accepted, fates, strict=True):
            if fate is Fate.CONFLICT or fate is Fate.ERASED:
                # An erased user's row is not copied to yet another file.
                shown = row._replace(cells=[]) if fate is Fate.ERASED else row
                ledger.reject(path, shown, REFUSED[fate])
