"""Feeds our own parsers with atheris. It is run by hand: `python -m tests.support.fuzz CORPUS`.

Any input must be read, rejected row by row, or refused with a sentence.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["app"]):
    from app.ingest.parsing.columns import ITEM_COLUMNS, ColumnDetector
    from app.ingest.parsing.event_rows import EventFile, EventOptions
    from app.ingest.parsing.item_rows import ItemOptions, ItemParser
    from app.ingest.parsing.timestamps import TimeParser
    from app.ingest.parsing.values import NumberParser
    from app.ingest.rejects import describe
    from app.ingest.sources.file import FileSource, open_table
    from app.ingest.type_check import roles_to_store, scales_to_store
    from app.schemas.cursor import read_cursor
    from app.schemas.fields import checked_time
    from app.schemas.roles import Roles
    from app.schemas.rules import Boost, Cap
    from deepcf.errors import DeepCFError


def read_events(path):
    file = EventFile(path, EventOptions(), Roles({}), lambda *_: None)
    with suppress(DeepCFError):
        roles_to_store(file.types, Roles({}))
        scales_to_store([file.types], Roles({}), set())
    with file.open() as table:
        for rows in table.batches(file.used):
            for row, reason in file.read(rows).rejected:
                describe(path, row.line, reason, dict(zip(file.names, row.cells, strict=False)))


def read_items(path):
    detector = ColumnDetector(ITEM_COLUMNS, {})
    with open_table(FileSource(path), detector.score) as table:
        reader = ItemParser(table, detector, ItemOptions())
    with open_table(FileSource(path), detector.score) as table:
        for rows in table.batches(reader.used):
            for row in rows:
                with suppress(ValueError):
                    reader.read(row)


def read_value(text):
    times = (TimeParser(chosen).read for chosen in (None, "day-first", "excel", "unix"))
    for read in (*times, NumberParser(None).read, checked_time, read_cursor):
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
