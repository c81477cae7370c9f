import csv
from operator import attrgetter

import pytest

from app.ingest.events import import_events
from app.ingest.items import import_items
from app.ingest.parsing.options import EventOptions, ItemOptions
from app.ingest.summary import ImportContext, ImportReport, Summary
from app.ingest.undo import undo_import
from app.store.history import all_interactions
from app.store.items import all_items
from deepcf.errors import DeepCFError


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
        return self._run(import_items, [self.file(content)], ItemOptions(**options))

    def inputs(self, *inputs, **options):
        return self._run(import_events, inputs, EventOptions(**options))

    def undo(self, import_id):
        return undo_import(self.database, import_id, lambda *_: None)

    def refusal(self, command, content, **options):
        """The message of an import that must store nothing."""
        before = self.stored(), self.catalogue()
        with pytest.raises(DeepCFError) as refused:
            getattr(self, command)(content, **options)
        assert (self.stored(), self.catalogue()) == before
        return str(refused.value)

    def fields(self, *names):
        return list(map(attrgetter(*names), self.stored()))

    def on_sale(self):
        items = self.catalogue().values()
        return sorted(item.id for item in items if item.available and not item.deleted)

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
