import csv

import pytest

from app.ingest.events import import_events
from app.ingest.items import import_items
from app.ingest.parsing.event_rows import EventOptions
from app.ingest.parsing.item_rows import ItemOptions
from app.ingest.summary import ImportContext, ImportReport, Summary
from app.store.history import all_interactions
from app.store.items import all_items


class Importer:
    def __init__(self, database, folder):
        self.database, self.folder = database, folder

    def file(self, content, name="file"):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def events(self, *contents, **options):
        paths = [self.file(content, f"file{at}") for at, content in enumerate(contents)]
        return self._run(import_events, paths, EventOptions(**options))

    def items(self, content, **options):
        return self._run(import_items, self.file(content), ItemOptions(**options))

    def stored(self):
        with self.database.read() as transaction:
            return list(all_interactions(transaction))

    def catalogue(self):
        with self.database.read() as transaction:
            return {item.id: item for item in all_items(transaction)}

    def rejects(self):
        with (self.folder / "rejects.csv").open(newline="") as file:
            return {int(row["line"]): row["reason"] for row in csv.DictReader(file)}

    def _run(self, function, what, options):
        with ImportReport(Summary(), self.folder / "rejects.csv") as report:
            function(what, options, ImportContext(self.database, {}, report, lambda *_: None))
        self.summary = summary = report.summary
        return summary.read, summary.stored, summary.duplicates, summary.rejected


@pytest.fixture
def importer(database, tmp_path):
    return Importer(database, tmp_path)
