"""A table of records whose keys may differ, as JSON, XML and queries give them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from app.ingest.sources.table import MAX_COLUMNS, Row, Table, new_row
from deepcf.errors import DeepCFError

# A batch at a time, with their line numbers or their places.
type Records = Iterator[list[tuple[int, object]]]
type Keys = dict[str, Keys]
# Past these, further nested fields are not noticed.
MAX_LEVELS, MAX_KEYS, MAX_FIELDS = 5, 1_000, 20_000


class Broken(NamedTuple):
    """In place of a record that could not be read."""

    fault: str


def table_of(read: Callable[[], Records]) -> Table:
    """Reads them all once for their keys, as an optional one may first appear in the last."""
    keys: Keys = {}
    room = MAX_FIELDS
    for records in read():
        objects = [record for _, record in records if type(record) is dict]
        room = _note_keys(objects, keys, 1, room)
        if len(keys) > MAX_COLUMNS:
            raise DeepCFError(
                f"its records have more than the limit of {MAX_COLUMNS:,} different keys."
            )
    header = list(keys)

    def batches(columns: Sequence[int] | None) -> Iterator[list[Row]]:
        names = header if columns is None else [header[at] for at in columns]
        return ([_row(*record, names) for record in records] for records in read())

    nested = [path for path in _paths(keys, ()) if len(path) > 1]
    return Table(header, batches, spreadsheet=False, nested=nested)


def _note_keys(objects: list[dict[str, Any]], keys: Keys, level: int, room: int) -> int:
    """Adds to `keys`, and returns how many more nested fields there is room for."""
    within: dict[str, list[Any]] = {}
    for one in objects:
        if not one.keys() <= keys.keys():
            new = [key for key in one if key not in keys]
            if level > 1:
                room -= len(new := new[: min(room, MAX_KEYS - len(keys))])
            keys.update({key: {} for key in new})
        for key, value in one.items():
            if type(value) is dict:
                within.setdefault(key, []).append(value)
            elif type(value) is list and value and type(value[0]) is dict:
                within.setdefault(key, []).extend(value)
    for key, values in within.items() if level < MAX_LEVELS else ():
        if key in keys:
            inner = [value for value in values if type(value) is dict]
            room = _note_keys(inner, keys[key], level + 1, room)
    return room


def _paths(keys: Keys, above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for key, inner in keys.items():
        yield (*above, key)
        yield from _paths(inner, (*above, key))


def _row(line: int, record: object, names: list[str]) -> Row:
    if type(record) is dict:
        return new_row((line, [*map(record.get, names)], None))
    return Row(line, (), record.fault if isinstance(record, Broken) else "is not a JSON object")
