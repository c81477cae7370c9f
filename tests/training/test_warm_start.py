from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from deepcf.data.provenance import Provenance
from tests.support.planted import news_events
from training import warm_start
from training.data.snapshot import Snapshot
from training.engine.context import RunContext
from training.evaluation.challenger import ActiveModel
from training.evaluation.results import Evaluation
from training.hyperparams.options import Options
from training.pipeline import train

LIVE, EVENTS = "deepcf-a-live", news_events(1200)
OLD = EVENTS.user < 1000
IDS, ORIGIN = [str(item) for item in range(EVENTS.item.max() + 1)], Provenance(rewrites="none")
NOW = Snapshot(EVENTS, IDS, ORIGIN)


@pytest.fixture(autouse=True)
def _even_for_little_data(monkeypatch):
    monkeypatch.setattr(warm_start, "MIN_EVENTS", 0)


@cache
def active():
    checkpoint = train(Snapshot(EVENTS[OLD], IDS, ORIGIN), LIVE, Options(), RunContext())
    return ActiveModel("v1", checkpoint, np.array(checkpoint.item_ids, dtype=int), EVENTS[~OLD])


def test_a_retraining_starts_from_the_active_model_and_learns_the_new_items():
    checkpoint = train(NOW, LIVE, Options(), RunContext(), active())
    scores = Evaluation.model_validate(checkpoint.scores)
    assert checkpoint.lineage == active().checkpoint.lineage.model_copy(update={"warm_starts": 1})
    assert {epoch.stage for epoch in scores.models[LIVE].curve} - {"head"} == {"warm start"}
    assert sorted(map(int, checkpoint.item_ids)) == np.unique(EVENTS.item).tolist()
    assert scores.against_active.users >= 30
    assert scores.ndcg_delta(LIVE).low > 0


@pytest.mark.parametrize("reason", ["erasure", "age", "growth", "options", "asked", "few", "worse"])
def test_it_starts_from_scratch_instead(monkeypatch, reason):
    snapshot, options, champion = NOW, Options(), active()
    if reason == "erasure":
        snapshot = replace(NOW, origin=Provenance(rewrites="one removal"))
    elif reason == "options":
        options = Options(epochs=1)
    elif reason == "few":
        champion = replace(champion, later=champion.later[-30:])
    elif reason == "worse":
        monkeypatch.setattr("training.evaluation.results.ActiveComparison.lost", True)
    elif reason != "asked":
        monkeypatch.setattr(warm_start, "MAX_AGE_DAYS" if reason == "age" else "MAX_GROWTH", 0)

    def stop(progress):
        if progress.stage == "encoder":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(
            snapshot,
            LIVE,
            options,
            RunContext(report=stop),
            champion,
            from_scratch=reason == "asked",
        )
