"""What every model promises, on planted data."""

from typing import get_args

import numpy as np
import pytest
import torch

from deepcf.checkpoint import Checkpoint
from deepcf.config import ModelName
from deepcf.data.events import Events, Role
from deepcf.data.histories import Histories, SeenWindow
from deepcf.ranking.constraints import RankRequest
from tests.support.planted import (
    GROUP_SIZE,
    GROUPS,
    ITEMS,
    START,
    all_scores,
    planted_checkpoint,
    planted_events,
    ranker_of,
    trend_of,
)

SAME_FOR_EVERYONE = {"trending", "itempop", "buy-again"}
FROM_HISTORY = {"deepcf-a-live", "itemknn", "pairs"}
EVERYTHING = np.ones(ITEMS, dtype=bool)
CLOCK = SeenWindow(START * 2)


@pytest.fixture(params=get_args(ModelName))
def checkpoint(request):
    return planted_checkpoint(request.param)


@pytest.fixture
def histories():
    return Histories.of(planted_events())


def top(checkpoint, histories, k=10, allowed=EVERYTHING):
    return ranker_of(checkpoint.model).top(
        histories, [RankRequest(k, allowed)] * len(histories), CLOCK
    )


def test_it_finds_the_planted_answer(checkpoint, histories):
    items = np.stack([ranked.items for ranked in top(checkpoint, histories, k=5)])
    if checkpoint.name in SAME_FOR_EVERYONE:
        assert np.mean(items % GROUP_SIZE < 10) > 0.9
    else:
        assert np.mean(items // GROUP_SIZE == histories.users[:, None] % GROUPS) > 0.9


def test_lists_are_full_distinct_unseen_and_best_first(checkpoint, histories):
    for user, ranked in enumerate(top(checkpoint, histories)):
        assert ranked.source == "model"
        assert len(set(ranked.items)) == 10
        assert not np.isin(ranked.items, histories.events.item[histories.row == user]).any()
        assert np.isfinite(ranked.scores).all()
        assert (np.diff(ranked.scores) <= 0).all()


def test_a_narrow_filter_gives_every_eligible_item(checkpoint, histories):
    (ranked,) = top(
        checkpoint, histories.take(np.array([0])), allowed=np.arange(ITEMS) >= ITEMS - 3
    )
    assert sorted(ranked.items) == [ITEMS - 3, ITEMS - 2, ITEMS - 1]


def test_a_score_does_not_depend_on_the_batch_or_the_other_candidates(checkpoint, histories):
    listed = top(checkpoint, histories)[7]
    some = listed.items[[6, 2]]
    (reranked,) = ranker_of(checkpoint.model).rerank(histories.take(np.array([7])), [some])
    assert reranked.scores == pytest.approx(listed.scores[[2, 6]], abs=1e-4)


def test_the_list_is_the_best_of_scoring_every_item(checkpoint, histories):
    scores = all_scores(ranker_of(checkpoint.model), histories)
    scores = scores.clone().index_put_(
        (torch.tensor(histories.row), torch.tensor(histories.events.item)), torch.tensor(-np.inf)
    )
    listed = np.stack([ranked.scores for ranked in top(checkpoint, histories)])
    assert listed == pytest.approx(scores.topk(10).values.numpy(), abs=1e-4)


def test_a_checkpoint_and_a_history_reproduce_the_scores(checkpoint, histories, tmp_path):
    checkpoint.save(tmp_path / "saved")
    loaded = Checkpoint.load(tmp_path / "saved")
    assert (loaded.name, loaded.item_ids, loaded.scores) == (
        checkpoint.name,
        checkpoint.item_ids,
        checkpoint.scores,
    )
    for before, after in zip(top(checkpoint, histories), top(loaded, histories), strict=True):
        assert after.scores == pytest.approx(before.scores, abs=1e-5)


def test_a_user_with_no_history_gets_the_fallback(checkpoint):
    (ranked,) = top(checkpoint, Histories.of(Events.of([], []), np.array([9999])), k=2)
    assert (ranked.source, ranked.items.tolist()) == (
        "trending",
        np.argsort(-trend_of().scores())[:2].tolist(),
    )


def test_a_new_user_is_served_from_their_history_or_by_the_fallback(checkpoint):
    items = np.array([3, 4, 5]) + GROUP_SIZE
    (ranked,) = top(checkpoint, Histories.of(Events.of(9999, items, START + np.arange(3))))
    if checkpoint.name in FROM_HISTORY:
        assert (ranked.items // GROUP_SIZE == 1).all()
    assert (ranked.source == "model") == (checkpoint.name in FROM_HISTORY | SAME_FOR_EVERYONE)


def test_it_stores_its_scores_beside_the_yardsticks(checkpoint):
    assert set(checkpoint.scores["models"]) == {
        checkpoint.name,
        "trending",
        "popular",
        "pairs",
        "buy-again",
        "itemknn",
    }


def test_a_model_of_orders_alone_reads_a_visitors_views_in_full_and_a_customers_in_part():
    model = planted_checkpoint("deepcf-a-live").model

    def vector(*roles):
        events = Events.of(0, [1, 2, 40], 0, list(roles))
        return model.encoder.encode(Histories.of(events), model.normed)

    bought, viewed = Role.CONSUMED, Role.BROWSED
    torch.testing.assert_close(vector(viewed, viewed, viewed), vector(bought, bought, bought))
    in_part, in_full = (vector(bought, bought, role) @ model.q[40] for role in (viewed, bought))
    assert in_part < in_full
