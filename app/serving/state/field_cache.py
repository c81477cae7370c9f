"""The attributes of the items that lists have lately returned with `fields`."""

from collections.abc import Callable, Collection, Iterable, Mapping

from pydantic_core import to_json

from app.store.items import Fields

type ReadFields = Callable[[Collection[int]], Mapping[int, Fields]]
CACHED_BYTES, ENTRY_BYTES = 32 * 2**20, 512


class FieldCache:
    """The catalogue keeps only hashes of values, since most items are never listed."""

    def __init__(self) -> None:
        self._by_key: dict[int, Fields] = {}
        self._size = 0

    def load(self, keys: Iterable[int], read: ReadFields) -> Mapping[int, Fields]:
        """What it gives has these keys, until the next call."""
        if self._size > CACHED_BYTES:
            self._by_key, self._size = {}, 0
        if missing := {key for key in keys if key not in self._by_key}:
            self._by_key.update(found := read(missing))
            self._size += ENTRY_BYTES * len(found) + 2 * len(to_json(found))
        return self._by_key

    def forget(self, keys: Iterable[int]) -> None:
        for key in self._by_key.keys() & keys if self._by_key else ():
            del self._by_key[key]
