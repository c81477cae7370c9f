import numpy as np
import pytest
import torch

from deepcf.config import ModelConfig
from deepcf.data.events import DAY, Events, Role
from deepcf.models.baselines import Trending
from deepcf.models.live.model import DeepCFLive
from tests.support.planted import ITEMS, START, news_events, planted_checkpoint, planted_events
from training.data.splits import Split, split_by_time
from training.engine.context import RunContext
from training.evaluation.compare import compare
from training.evaluation.evaluator import entrant_of
from training.evaluation.replay import ReplayEvaluator
from training.hyperparams.options import Options
from training.pipeline import train_model

LIVE = "deepcf-a-live"


def test_each_step_is_asked_for_and_only_then_revealed():
    train = Events.of([0, 1, 2, 3], [0, 0, 0, 1], START)
    # Item 2 is new. Users 0 to 3 have it in turn, and then user 9 on their first visit.
    holdout = Events.of([0, 1, 2, 3, 9], [2] * 5, START + 1 + np.arange(5))
    evaluator = ReplayEvaluator(Split(train, holdout, "replay", np.array([0, 1])), 3, k=1)
    views = evaluator.evaluate({"trending": entrant_of(Trending(ModelConfig(), 2, 1))})["trending"]
    assert views["new"].shown.ravel().tolist() == [1, 1, 1, 0]
    assert views["first-visits"].hits.tolist() == [[True]]


def other_future(events, cut):
    late = events.moment > cut
    return Events.of(
        events.user,
        np.where(late, np.roll(events.item, 1), events.item),
        events.moment,
        np.where(late & (events.item % 4 == 0), Role.BROWSED, events.role),
    )


@pytest.mark.parametrize("where", ["in the evaluation", "in the head's examples"])
def test_nothing_from_a_step_or_after_it_reaches_a_feature(monkeypatch, where):
    """Whatever happens after some moment, every feature until the step after it stays the same."""
    events, cut, seen, features = planted_events(), START + 95 * DAY, [], DeepCFLive.features
    model = planted_checkpoint(LIVE).model

    def watched(self, query, *_):
        items = np.tile(np.arange(self.n_items), (len(query.p), 1))
        rows = features(self, query, items, items < 0).flatten(1)
        if query.live.activity.tables.latest.max() <= cut:
            seen[-1].append(torch.cat([rows, torch.from_numpy(query.batch_features.user)], 1)[0])
        return features(self, query, *_)

    monkeypatch.setattr(DeepCFLive, "features", watched)
    monkeypatch.setattr("training.trainers.live.head_fit.STEPS_TOGETHER", 1)
    # Validation chooses between two encoders, and may well choose otherwise in another future.
    monkeypatch.setattr("training.trainers.live.trainer.FEW_EVENTS", 0)
    for version in (events, other_future(events, cut)):
        seen.append([])
        if where == "in the evaluation":
            split = split_by_time(version, method="replay")
            ReplayEvaluator(split, ITEMS).evaluate({LIVE: entrant_of(model)})
        else:
            train_model(version, LIVE, Options(epochs=1), RunContext())
    assert len(seen[0]) == len(seen[1]) > 100
    torch.testing.assert_close(*map(torch.stack, seen), atol=1e-5, rtol=0)


def test_on_a_news_site_the_model_beats_every_live_baseline_with_items_it_never_saw():
    events = news_events()
    models = dict.fromkeys([LIVE, "trending", "pairs"], Options())
    scores = compare(
        split_by_time(events, 0.2, "replay"), events.item.max() + 1, models, RunContext()
    )
    views = scores.models[LIVE].views
    assert views["new-items"].lists > views["known-items"].lists
    assert views["new"].ndcg_over.keys() == {"trending", "pairs", "popular"}
    assert all(lead.low > 0 for lead in views["new"].ndcg_over.values())
    assert (
        views["first-visits"].ndcg.value
        > 0.85 * scores.models["popular"].views["first-visits"].ndcg.value
    )
    assert "on a replay of the held-out events" in scores.verdict(LIVE)
