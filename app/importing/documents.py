"""JSON Lines, and JSON with an array of objects at the top or under one key."""

import io
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import ijson

from app.importing.tables import Row, Table
from deepcf.errors import DeepCFError

# A line this long is taken for a whole document, which is then read as a stream.
LONGEST_LINE = 2**20
MOST_KEYS = 1_000


class _Broken(NamedTuple):
    text: str
    fault: str


def read_json(text: io.TextIOWrapper) -> Table:
    """Reads the file once for its keys, as an optional one may first appear on the last line."""
    keys: dict[str, Any] = {}
    for _, record in _records(text):
        if isinstance(record, dict):
            keys.update(record)
        if len(keys) > MOST_KEYS:
            raise DeepCFError(
                f"its records have more than the limit of {MOST_KEYS:,} different keys."
            )
    header = list(keys)
    return Table(
        header, (_row(line, record, header) for line, record in _records(text)), spreadsheet=False
    )


def _row(line: int, record: object, header: list[str]) -> Row:
    if isinstance(record, dict):
        return Row(line, [*map(record.get, header)])
    if isinstance(record, _Broken):
        return Row(line, [record.text], record.fault)
    return Row(line, [record], "is not a JSON object")


def _records(text: io.TextIOWrapper) -> Iterator[tuple[int, object]]:
    """With their line numbers or, in an array, their places."""
    text.seek(0)
    head = [line for _ in range(20) if (line := text.readline(LONGEST_LINE)).strip()]
    text.seek(0)
    parsed = [_parse(line) for line in head]
    # An array may hold one object a line too, but then it opens on a line of its own.
    opens_array = (
        head[0].strip().lstrip("\ufeff") == "{"
        or head[0].strip().endswith("[")
        or head[0].lstrip().startswith("[")
    )
    if not opens_array and any(isinstance(one, dict) and not _wraps(one) for one in parsed):
        yield from ((at, _parse(line)) for at, line in enumerate(text, 1) if line.strip())
        return
    try:
        prefix = _array_prefix(text)
        text.seek(0)
        yield from enumerate(ijson.items(_Utf8(text), prefix, multiple_values=True), 1)
    except ijson.JSONError as error:
        cause = str(error).splitlines()[0]
        raise DeepCFError(f"it is not valid JSON ({cause}); export it again.") from error


def _parse(line: str) -> object:
    try:
        return json.loads(line.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return _Broken(line.rstrip("\r\n"), "is not valid JSON")


def _wraps(record: dict[str, Any]) -> bool:
    """Whether this is an envelope such as {"events": [{...}]}, with nothing that could be an id."""
    has_array = any(
        value and isinstance(value, list) and isinstance(value[0], dict)
        for value in record.values()
    )
    return has_array and not any("id" in key.lower() for key in record)


def _array_prefix(text: io.TextIOWrapper) -> str:
    """Where the first array of objects lies. With none, each document is a record."""
    events = ijson.parse(_Utf8(text), multiple_values=True)
    for prefix, event, _ in events:
        if event == "start_map" and prefix.rpartition(".")[2] == "item":
            return str(prefix)
        if event == "end_map" and not prefix:
            break
    return ""


class _Utf8(NamedTuple):
    """ijson reads bytes, and only UTF-8."""

    text: io.TextIOWrapper

    def read(self, size: int) -> bytes:
        return self.text.read(size).encode(errors="surrogatepass")
