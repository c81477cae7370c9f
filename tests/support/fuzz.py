"""Feeds our own parsers with atheris. It is run by hand: `python -m tests.support.fuzz CORPUS`.

Any input must be read, rejected row by row, or refused with a sentence.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["app"]):
    from app.ingest.parsing.event_columns import event_detector
    from app.ingest.parsing.event_file import EventFile
    from app.ingest.parsing.item_columns import item_detector
    from app.ingest.parsing.item_file import ItemFile
    from app.ingest.parsing.options import EventOptions, ItemOptions
    from app.ingest.parsing.timestamps import TimeParser
    from app.ingest.parsing.values import PriceParser
    from app.ingest.rejects import describe
    from app.ingest.sources.file import FileSource
    from app.ingest.spool import Spool
    from app.ingest.summary import ImportReport, Summary
    from app.ingest.type_check import roles_to_store, scales_to_store
    from app.schemas.cursor import read_cursor
    from app.schemas.fields import checked_time
    from app.schemas.roles import Roles
    from app.schemas.rules import Boost, Cap
    from deepcf.errors import DeepCFError


def read_events(path):
    options = EventOptions()
    with Spool.open() as spool, FileSource(path).open(event_detector(options).score) as table:
        file = EventFile(path.name, table, options, Roles({}), spool)
        list(file.check())
        with suppress(DeepCFError):
            roles_to_store(file.types, Roles({}))
            scales_to_store([file.types], Roles({}), set())
        for cells, _ in file.batches():
            for rejected in file.parser.read(cells, None).rejected:
                describe(path.name, *rejected)


def read_items(path):
    options, report = ItemOptions(), ImportReport(Summary(), path.with_name("rejects"))
    with Spool.open() as spool, FileSource(path).open(item_detector(options).score) as table:
        file = ItemFile(path.name, table, options, spool, report)
        list(file.check())
        list(file.changes())


def read_value(text):
    times = (TimeParser(chosen).read for chosen in (None, "day-first", "excel", "unix"))
    for read in (*times, PriceParser(None).read, checked_time, read_cursor):
        with suppress(ValueError):
            read(text)
    for form in (Boost, Cap):
        with suppress(ValueError):
            form.parse(text)


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "file"

        def read(data):
            if b"\n" not in data:
                read_value(data.decode(errors="surrogateescape"))
            path.write_bytes(data)
            for read_file in (read_events, read_items):
                with suppress(DeepCFError):
                    read_file(path)

        atheris.Setup(sys.argv, read)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
