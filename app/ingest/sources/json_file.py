"""JSON Lines, and JSON with an array of objects at the top or under one key."""

import json
from functools import partial
from typing import Any, TextIO

import ijson
import numpy as np

from app.ingest.sources.records import Broken, Records, table_of
from app.ingest.sources.table import (
    BATCH_CHARACTERS,
    MAX_COLUMNS,
    HeaderScore,
    Table,
    line_blocks,
    too_long,
)
from deepcf.errors import DeepCFError

# A line this long is taken for a whole document, which is then read as a stream.
DOCUMENT_LINE = 2**20
MAX_RECORD_LENGTH, MAX_DEPTH = 2**24, 64
TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH} levels"
STEPS = np.zeros(256, dtype=np.int8)
STEPS[list(b"[{")], STEPS[list(b"]}")] = 1, -1


def read_json(text: TextIO, score: HeaderScore) -> Table:
    return table_of(partial(_records, text, score))


def _records(text: TextIO, score: HeaderScore) -> Records:
    text.seek(0)
    head = [line for _ in range(20) if (line := text.readline(DOCUMENT_LINE)).strip()]
    text.seek(0)
    # An array may hold one object a line too, but then it opens on a line of its own.
    first = head[0].strip().lstrip("\ufeff") if head else "{"
    opens_array = first == "{" or first.endswith("[") or first.startswith("[")
    parsed = map(_parse, head)
    if not opens_array and any(isinstance(one, dict) and not _wraps(one, score) for one in parsed):
        count = 1
        for lines in line_blocks(text, MAX_RECORD_LENGTH):
            yield [(at, _parse(line)) for at, line in enumerate(lines, count) if line.strip()]
            count += len(lines)
        return
    try:
        prefix, depth = _find_records(text)
        text.seek(0)
        stream, batch, start = _Stream(text, depth), [], 0
        for record in enumerate(ijson.items(stream, prefix, multiple_values=True), 1):
            batch.append(record)
            if stream.position - start > BATCH_CHARACTERS:
                yield batch
                batch, start = [], stream.position
        yield batch
    except UnicodeError:
        raise
    except (ijson.JSONError, ValueError, ArithmeticError, SystemError) as error:
        cause = str(error).partition("\n")[0][:100]
        raise DeepCFError(f"it is not valid JSON ({cause}); export it again.") from error


def _parse(line: str) -> object:
    if line.count("[") + line.count("{") > MAX_DEPTH:
        depths, _ = _Nesting().depths(line.encode(errors="surrogatepass"))
        if depths.max(initial=0) > MAX_DEPTH:
            return Broken(TOO_DEEP)
    try:
        return json.loads(line.removeprefix("\ufeff"))
    except ValueError:
        return Broken("is not valid JSON")


def _wraps(record: dict[str, Any], score: HeaderScore) -> bool:
    """Whether this is an envelope such as {"events": [{...}]}, with nothing that could be an id."""
    others = [
        key
        for key, value in record.items()
        if not (value and isinstance(value, list) and isinstance(value[0], dict))
    ]
    has_id = any("id" in key.lower() for key in record)
    return len(others) < len(record) and not (has_id or score(others[:MAX_COLUMNS]))


def _find_records(text: TextIO) -> tuple[str, int]:
    """The path and depth of the first array of objects. With none, each document is a record."""
    path: list[str] = []
    for event, value in ijson.basic_parse(_Stream(text, MAX_DEPTH), multiple_values=True):
        if event == "start_map" and path[-1:] == ["item"]:
            return ".".join(path), len(path)
        if event in ("start_map", "start_array"):
            path.append("item" if event == "start_array" else "")
        elif event == "map_key":
            path[-1] = value
        elif event in ("end_map", "end_array"):
            path.pop()
            if not path and event == "end_map":
                break
    return "", 0


class _Nesting:
    """Follows brackets and braces outside strings, through any number of parts of a text."""

    def __init__(self) -> None:
        self._depth, self._quoted, self._escaping = 0, False, b""

    def depths(self, part: bytes) -> tuple[np.ndarray, np.ndarray]:
        """The depth after each bracket or brace, and its place in the part."""
        plain = (self._escaping + part).replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
        self._escaping = b"\\" * plain.endswith(b"\\")
        codes = np.frombuffer(plain, np.uint8)
        quotes, places = np.flatnonzero(codes == ord('"')), np.flatnonzero(STEPS[codes])
        places = places[quotes.searchsorted(places) % 2 == self._quoted]
        depths = self._depth + STEPS[codes[places]].cumsum()
        self._quoted ^= bool(len(quotes) % 2)
        self._depth = int(depths[-1]) if len(depths) else self._depth
        return depths, places


class _Stream:
    """The text as UTF-8 for ijson, which has no limits of its own. Records lie at `depth`."""

    def __init__(self, text: TextIO, depth: int) -> None:
        self._text, self._depth, self._nesting = text, depth, _Nesting()
        self.position = self._record_start = 0

    def read(self, size: int) -> bytes:
        part = self._text.read(size).encode(errors="surrogatepass")
        depths, places = self._nesting.depths(part)
        if depths.max(initial=0) > MAX_DEPTH:
            raise DeepCFError(f"it {TOO_DEEP}; flatten its records.")
        if len(between := places[depths <= self._depth]):
            self._record_start = self.position + int(between[-1])
        self.position += len(part)
        if self.position - self._record_start > MAX_RECORD_LENGTH:
            raise too_long("a record", MAX_RECORD_LENGTH)
        return part
