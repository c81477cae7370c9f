"""The distinct user and item pairs that the by-id models learn from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from deepcf.arrays import Bools, Ints, offsets_of, positions_in_runs
from deepcf.data.histories import Histories
from deepcf.models.id_based.base import IdBasedModel


@dataclass(frozen=True)
class Pairs:
    """Sorted by the model's user index, then by item."""

    user: Ints
    item: Ints
    was_holdout: Bools
    shape: tuple[int, int]

    @classmethod
    def of(
        cls, model: IdBasedModel, histories: Histories, was_holdout: Bools | None = None
    ) -> Self:
        events, users = histories.events, model.encode(histories).numpy()[histories.row]
        cells, liked = users * model.n_items + events.item, events.weight > 0
        distinct = np.unique(cells[liked])
        has_holdout = np.isin(distinct, [] if was_holdout is None else cells[liked & was_holdout])
        return cls(*np.divmod(distinct, model.n_items), has_holdout, (model.n_users, model.n_items))

    @property
    def offsets(self) -> Ints:
        return offsets_of(np.bincount(self.user, minlength=self.shape[0]))

    @property
    def gaps(self) -> Ints:
        """For each pair, how many unobserved items come before it, as a key that sorts by user."""
        return self.user * (self.shape[1] + 1) + self.item - positions_in_runs(self.user)
