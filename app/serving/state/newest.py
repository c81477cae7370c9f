"""The order of `/newest`."""

import numpy as np

from app.serving.state.catalogue import Catalogue
from deepcf.activity.state import NO_KEYS, Activity
from deepcf.activity.tables import NEVER
from deepcf.arrays import Floats, Ints
from deepcf.data.events import EARLIEST_TIME


class NewestFirst:
    """By when an item was published, or else was first seen in the catalogue or in an event."""

    def __init__(self) -> None:
        self._times: Ints = NO_KEYS
        self._merit: Floats = np.zeros(0, dtype=np.float32)

    def merit(self, catalogue: Catalogue, activity: Activity) -> Floats:
        """As `RankRequest` takes it. It falls with the rank, so a boost divides the rank."""
        seen = np.minimum(catalogue.added, activity.tables.first_seen[: len(catalogue)])
        times = np.where(catalogue.published == NEVER, seen, catalogue.published)
        times = np.where(times == NEVER, EARLIEST_TIME, np.maximum(times, EARLIEST_TIME))
        if not np.array_equal(times, self._times):
            self._times, self._merit = times, np.empty(len(times), dtype=np.float32)
            self._merit[np.argsort(times, kind="stable")] = len(times) / np.arange(
                len(times), 0, -1
            )
        return self._merit
