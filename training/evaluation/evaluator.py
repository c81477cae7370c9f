"""What the ways of evaluating share. Each ranks through the same code that serves lists."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from deepcf.activity.trend import Trend
from deepcf.arrays import Bools, Ints, distinct
from deepcf.config import Seen
from deepcf.data.histories import Histories
from deepcf.models.base import Model
from deepcf.ranking.ranker import Ranker
from training.data.splits import Split
from training.evaluation.metrics import ListResults
from training.evaluation.results import Evaluation, ModelScores, View
from training.evaluation.variety import Variety

K = 10
SEEN: dict[View, Seen] = {"new": "exclude", "all": "include", "repeats": "only"}
# With fewer repeats than this, the other views would say the same as the first.
NOTABLE_REPEATS = 0.01
Results = dict[str, dict[View, ListResults]]  # by the model's name


class Entrant(NamedTuple):
    model: Model[Any]
    keys: Ints  # the split's number for each of the model's items


def entrant_of(model: Model[Any]) -> Entrant:
    """Of a model in training, whose items are the split's first."""
    model.prepare()
    return Entrant(model, np.arange(model.n_items))


class Evaluator(ABC):
    new_users = 0  # who are left out

    def __init__(self, split: Split, n_items: int, k: int) -> None:
        self.split, self.n_items, self.k = split, n_items, k
        self.trained: Bools = np.bincount(split.train.item, split.train.weight, n_items) > 0
        self.listable = self.trained.copy()
        self.listable[split.catalogued] = True
        # By view: question << 32 | item.
        self.targets: dict[View, Ints] = {}

    @abstractmethod
    def evaluate(self, entrants: Mapping[str, Entrant], *, with_popular: bool = False) -> Results:
        """`with_popular` adds the baseline POPULAR, where it applies."""

    def ranker(self, entrant: Entrant, trend: Trend) -> Ranker:
        return Ranker(*entrant, trend, self.split.descriptions.content)

    def summarize(self, results: Results) -> Evaluation:
        variety = Variety(self.split, self.n_items)
        shown = [one.shown.ravel() for views in results.values() for one in views.values()]
        n_items = np.count_nonzero(
            np.union1d(np.flatnonzero(self.trained), np.concatenate([[-1], *shown])) >= 0
        )
        models = {
            name: ModelScores(
                views={
                    view: own.metrics(
                        int(n_items),
                        variety,
                        {other: results[other][view] for other in results if other != name},
                    )
                    for view, own in views.items()
                }
            )
            for name, views in results.items()
        }
        return Evaluation(
            split=self.split.method,
            k=self.k,
            train_events=len(self.split.train),
            test_events=len(self.split.holdout),
            new_users=self.new_users,
            models=models,
        )


def cells_of(histories: Histories, which: Bools) -> Ints:
    """Of some events: row << 32 | item, sorted and distinct."""
    return distinct(histories.row[which].astype(np.int64) << 32 | histories.events.item[which])


def views_of(wanted: Ints, seen: Ints, consumed: Ints) -> dict[View, Ints]:
    """What counts as a hit under each `seen` setting. All three are as `cells_of` gives them."""
    views: dict[View, Ints] = {"new": wanted[~np.isin(wanted, seen)]}
    if len(repeats := wanted[np.isin(wanted, consumed)]) > NOTABLE_REPEATS * len(wanted):
        views |= {"all": wanted, "repeats": repeats}
    return views
