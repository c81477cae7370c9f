"""Python values as paths and bodies that fit the server's limits."""

import json
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Any
from urllib.parse import quote

from deepcf_client.schemas import Event, Id

ROWS_PER_REQUEST, USERS_PER_BATCH, BODY_BYTES = 10_000, 1_000, 16 * 2**20


def segment(name: Id) -> str:
    """An id as one part of a path. Dots are escaped too, or `..` would lead to another route."""
    if name in ("", None):
        raise ValueError("An id cannot be empty.")
    return quote(str(name), safe="").replace(".", "%2E")


def encoded(body: object) -> bytes:
    return json.dumps(body, separators=(",", ":"), allow_nan=False, default=_plain).encode()


def listed(rows: object) -> list[Any]:
    """One row, or any iterable of them."""
    return (
        list(rows) if isinstance(rows, Iterable) and not isinstance(rows, Mapping | str) else [rows]
    )


def identified(event: Event) -> Event:
    """With a new `event_id`, if the server could not otherwise tell a retry from a new event.

    An event with a timestamp gets none. The server knows it by its content, and an id would make
    it differ from the same event in an earlier run or an imported file.
    """
    if event.get("event_id") is None and event.get("timestamp") is None:
        return {**event, "event_id": uuid.uuid4().hex}
    return event


def parts(rows: Sequence[object], most_rows: int, most_bytes: int) -> Iterator[slice]:
    """Each part, as a JSON array, is within both limits. A row too large for any goes alone."""
    start, size = 0, len("[")
    for at, row in enumerate(rows):
        length = len(encoded(row)) + len(",")
        if at > start and (at - start == most_rows or size + length > most_bytes):
            yield slice(start, at)
            start, size = at, len("[")
        size += length
    yield slice(start, len(rows))


def _plain(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON.")
