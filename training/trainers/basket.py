"""Fits the network that completes baskets, by replaying the held-out orders."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from deepcf.activity.orders import MAX_LINES, order_keys
from deepcf.arrays import Ints, distinct
from deepcf.data.events import Events
from deepcf.data.histories import Histories
from deepcf.models.base import Model
from deepcf.models.layers.basket_network import FIRST_OWN, INITIAL_WEIGHTS, BasketNetwork
from deepcf.models.related.basket import BasketCompletion
from deepcf.ranking.ranker import Ranker
from training.data.splits import Split
from training.data.timeline import Timeline
from training.engine import distributed
from training.engine.context import RunContext
from training.engine.loop import FitConfig, Objective, fit
from training.engine.progress import Progress
from training.trainers.logit import Choices, Prior, fit_logit

MIN_ORDERS, MAX_ORDERS, EVENTS_PER_ORDER = 30, 2_400, 150  # which bounds its share of the time
MAX_GIVEN = 5
# An example has the likeliest candidates, and a sample of the rest, which must stay below those.
LIKELIEST, CANDIDATES = 150, 200
# With fewer orders than this, only the plain weights are fitted.
ENOUGH_ORDERS, STOPPING_EVERY = 500, 6
EPOCHS, BATCH, RATE, DECAY, PATIENCE = 20, 32, 0.01, 0.2, 6
PRIOR = Prior(
    INITIAL_WEIGHTS,
    {"own.": 1.0},
    optional=(("vector.",), ("trend.14", "trend.90")),
    kept=("order.", "pair.", "text."),
)


class Completion(Objective):
    """A softmax loss, on each basket both with its customer and without."""

    def __init__(self, network: BasketNetwork, examples: Choices) -> None:
        super().__init__(network, steps=-(-len(examples.target) // BATCH))
        self.examples = examples

    def batches(self, epoch: int) -> Iterator[Tensor]:
        yield from torch.randperm(len(self.examples.target)).tensor_split(self.steps)

    def forward(self, batch: Tensor) -> Tensor:
        features, log_count, target = _also_as_guests(self.examples.at(batch))
        log_chance: Tensor = (self.network(features) + log_count).log_softmax(1)
        return -(log_chance * target).sum() / target.sum()

    @torch.no_grad()
    def score(self) -> float:
        """How much likelier the targets are than by chance."""
        return math.exp(-self.forward(torch.arange(len(self.examples.target)))) * CANDIDATES


def fit_baskets(model: Model[Any], split: Split, run: RunContext) -> None:
    if len(found := _replay(model, split, run)) < MIN_ORDERS:
        return
    examples, network = Choices(*map(torch.stack, zip(*found, strict=True))), model.basket
    start = network.weights.data
    network.weights.data = fit_logit(
        _also_as_guests(examples), PRIOR, start, torch.ones_like(start)
    )
    if len(found) >= ENOUGH_ORDERS:
        stops = torch.arange(len(found)) % STOPPING_EVERY == 0
        network.centre = examples.features.mean((0, 1))
        fit(
            Completion(network.requires_grad_(), examples.at(~stops)),
            FitConfig("baskets", EPOCHS, RATE, DECAY, PATIENCE, run.deadline_at(0.1)),
            replace(run.on_cpu(), resume_folder=None),
            lambda averaged: Completion(averaged, examples.at(stops)).score(),
        )
        network.requires_grad_(False)


def _also_as_guests(examples: Choices) -> Choices:
    doubled = Choices(*(torch.cat([tensor, tensor]) for tensor in examples))
    doubled.features[len(examples.target) :, :, FIRST_OWN:] = 0
    return doubled


@torch.no_grad()
def _replay(model: Model[Any], split: Split, run: RunContext) -> list[Choices]:
    """Each example is a few lines of an order, and its targets are the others."""
    rng, deadline = np.random.default_rng(run.seed), run.deadline_at(0.1)
    most = int(np.clip(len(split.train) // EVENTS_PER_ORDER, ENOUGH_ORDERS // 2, MAX_ORDERS))
    orders = list(_orders(split.holdout, most, rng)) if split.is_replay else []
    if len(orders) < MIN_ORDERS:
        return []
    timeline = Timeline(split, split.n_items, with_orders=True)
    ranker = Ranker(model, np.arange(model.n_items), timeline.trend, split.descriptions.content)
    assert timeline.orders is not None
    scorer, examples = BasketCompletion(model, timeline.orders), []
    everything = Events.join(
        [split.train[np.isin(split.train.user, split.holdout.user)], split.holdout]
    )
    for order in orders:
        user, moment = order.user[0], order.moment[0]
        timeline.reveal_before(int(moment), int(user))
        items = rng.permutation(distinct(order.item))
        given, wanted = np.split(items, [rng.integers(1, min(len(items) - 1, MAX_GIVEN) + 1)])
        own = everything[slice(*everything.user.searchsorted([user, user + 1]))]
        own = own[own.moment < moment]
        history = Histories.of(Events.join([own, Events.of(user, given, moment)]))
        examples += _example(ranker, scorer, ranker.indexed(history, scorer), given, wanted)
        run.report(Progress("orders", len(examples) / len(orders)))
        if distributed.broadcast(time.monotonic() > deadline):
            break
    return examples


def _orders(events: Events, most: int, rng: np.random.Generator) -> Iterator[Events]:
    """A sample of those with several items, in time order."""
    lines = events[events.consumed]
    _, first, numbers = np.unique(order_keys(lines), return_index=True, return_inverse=True)
    sizes = np.bincount(distinct(replace(lines, user=numbers).pair) >> 32)
    chosen = rng.permutation(np.flatnonzero((sizes > 1) & (sizes <= MAX_LINES)))[:most]
    for number in chosen[np.lexsort((lines.user[first[chosen]], lines.moment[first[chosen]]))]:
        yield lines[numbers == number]


def _example(
    ranker: Ranker, scorer: BasketCompletion, history: Histories, given: Ints, wanted: Ints
) -> list[Choices]:
    """It gives none if no target is among the best candidates."""
    allowed = ranker.confirmed().copy()
    allowed[given] = False
    (basket,) = query = scorer.encode(history, ranker.live)
    candidates = scorer.retrieve(query, 0, allowed, 0)
    features = basket.features(candidates)
    merit = features @ list(INITIAL_WEIGHTS.values()) + 1.5 * features[:, FIRST_OWN]
    best, rest = np.split(np.argsort(-merit), [LIKELIEST])
    stride = len(rest) // (CANDIDATES - LIKELIEST) + 1
    counts = np.append(np.ones(len(best)), np.full(len(rest[::stride]), stride))
    best = np.append(best, rest[::stride])
    if not (hit := np.isin(candidates[best], wanted) & (counts == 1)).any():
        return []
    padding = (0, CANDIDATES - len(best))
    arrays = (
        np.pad(features[best], (padding, (0, 0))),
        np.pad(np.log(counts), padding, constant_values=-60),
        np.pad(hit * min(len(wanted), 10) ** 0.3 / len(wanted), padding),
    )
    return [Choices(*(torch.from_numpy(array).float() for array in arrays))]
