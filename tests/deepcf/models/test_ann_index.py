"""A large catalogue's way of finding candidates, tried on a small one."""

import sys

import numpy as np
import pytest

from deepcf.activity.view import LiveView
from deepcf.checkpoint import Checkpoint
from deepcf.data.events import DAY, Events
from deepcf.data.histories import Histories, SeenWindow
from deepcf.models.live import ann_index
from deepcf.models.live import model as live
from deepcf.models.live.batch_features import candidate_features
from deepcf.models.live.features import FeatureExtractor
from deepcf.models.live.live_features import item_features
from deepcf.ranking.constraints import RankRequest
from deepcf.ranking.ranker import Ranker
from tests.support.planted import (
    GROUP_SIZE,
    ITEMS,
    START,
    planted_checkpoint,
    planted_events,
    ranker_of,
    trend_of,
)

HISTORIES, CLOCK = Histories.of(planted_events()).take(np.arange(40)), SeenWindow(START * 2)
KEYS = np.arange(ITEMS)


@pytest.fixture
def exact():
    return ranker_of(planted_checkpoint("deepcf-a-live").model)


@pytest.fixture
def indexed(monkeypatch, tmp_path):
    monkeypatch.setattr(live, "MIN_INDEXED_ITEMS", ITEMS)
    monkeypatch.setattr(live, "CANDIDATES_PER_SOURCE", 12)
    monkeypatch.setattr(ann_index, "PROBED_FRACTION", 0.3)
    monkeypatch.setattr(ann_index, "MAX_SCANNED_ITEMS", 70)
    planted_checkpoint("deepcf-a-live").save(tmp_path / "saved")
    model = Checkpoint.load(tmp_path / "saved").model
    assert model.index
    return ranker_of(model)


@pytest.mark.parametrize(
    "ask",
    [
        RankRequest(5, KEYS >= 0),
        RankRequest(5, KEYS % 4 > 0),
        RankRequest(5, KEYS % 2 > 0),
        RankRequest(5, KEYS % 40 == 0),
        RankRequest(5, KEYS >= 0, "only"),
        RankRequest(110, KEYS >= 0),
        RankRequest(5, KEYS >= 0, log_boost=(KEYS % GROUP_SIZE > 26) * np.float32(13)),
    ],
    ids=["all", "most", "half", "few", "repeats", "long", "boosted"],
)
def test_lists_are_as_full_and_nearly_the_same_as_without_an_index(indexed, exact, ask):
    ours, theirs = (one.top(HISTORIES, [ask] * len(HISTORIES), CLOCK) for one in (indexed, exact))
    assert [len(set(one.items)) for one in ours] == [len(one.items) for one in theirs]
    assert all(ask.allowed[one.items].all() for one in ours)
    shared = [np.isin(a.items, b.items) for a, b in zip(ours, theirs, strict=True)]
    assert np.concatenate(shared).mean() > 0.9


def test_a_filter_finds_its_items_whatever_their_keys(indexed):
    keys = np.concatenate([np.arange(300, 360), np.arange(59, -1, -1) * 2])
    ranker = Ranker(indexed.model, keys, trend_of(Events.of([], []), 360))
    history, wanted = Histories.of(Events.of(0, [300], START)), [0, 60, 118, 200, 301, 359]
    (listed,) = ranker.top(history, [RankRequest(9, np.isin(np.arange(360), wanted))], CLOCK)
    assert sorted(listed.items) == wanted
    assert np.isfinite(listed.scores).all()


def test_a_filter_or_a_rerank_does_not_change_a_score(indexed):
    history = HISTORIES.take(np.array([3]))
    (listed,) = indexed.top(history, [RankRequest(5, KEYS // GROUP_SIZE != 3)], CLOCK)
    (reranked,) = indexed.rerank(history, [listed.items])
    assert reranked.scores == pytest.approx(listed.scores, abs=1e-5)


def test_an_untrained_item_is_found_by_its_pairs_or_under_a_filter(indexed):
    users = np.repeat(np.arange(1000, 1040), 2)
    later = Events.of(users, [2, ITEMS] * 40, START + 100 * DAY + np.arange(80))
    ranker = ranker_of(indexed.model, Events.join([planted_events(), later]), ITEMS + 2)
    history, keys = Histories.of(Events.of(2000, [2], START + 100 * DAY)), np.arange(ITEMS + 2)
    assert ITEMS in ranker.top(history, [RankRequest(3, keys >= 0)], CLOCK)[0].items
    (alone,) = ranker.top(history, [RankRequest(3, keys > ITEMS)], CLOCK)
    assert (alone.items.tolist(), np.isfinite(alone.scores).all()) == ([ITEMS + 1], True)


def test_a_catalogue_of_mostly_unsold_stock_is_not_scored_whole(exact, monkeypatch):
    monkeypatch.setattr(live, "CANDIDATES_PER_SOURCE", 40)
    ranker, size = ranker_of(exact.model, n_items=50_000), len(HISTORIES)
    assert ranker.model.retrieves(ranker.live)
    ours = ranker.top(HISTORIES, [RankRequest(5, np.ones(50_000, dtype=bool))] * size, CLOCK)
    theirs = exact.top(HISTORIES, [RankRequest(5, KEYS >= 0)] * size, CLOCK)
    assert [one.items.tolist() for one in ours] == [one.items.tolist() for one in theirs]


def test_hashed_signals_equal_plain_ones():
    size, rng = 5000, np.random.default_rng(0)
    signals = FeatureExtractor(planted_checkpoint("deepcf-a-live").model.config, size)
    for table in (signals.together, signals.nearby):
        table.items.random_(size)
        table.weights.uniform_()
    histories = Histories.of(Events.of([0] * 4 + [1] * 2, rng.integers(0, size, 6), np.arange(6)))
    candidates, gmf = np.tile(np.arange(size), (2, 1)), np.zeros((2, size), dtype=np.float32)
    view = LiveView(trend_of(n_items=size), np.arange(size))
    hashed, plain = (signals.transform(histories, view, hashed=hashed) for hashed in (True, False))
    assert hashed.tables.size > plain.tables.size == 0
    rest = signals.item.numpy(), item_features(view, candidates.ravel()), view.scratch
    features = [candidate_features(one, candidates, gmf > 0, gmf, *rest) for one in (hashed, plain)]
    np.testing.assert_allclose(*features)
    allowed = np.arange(plain.related.shape[2]) % 3 > 0
    assert set(hashed.top_related(1, allowed, 50)) == set(plain.top_related(1, allowed, 50))


def test_without_faiss_an_indexed_checkpoint_scores_every_item(
    indexed, exact, monkeypatch, tmp_path
):
    monkeypatch.setattr(live, "HAS_FAISS", False)
    monkeypatch.setitem(
        sys.modules, "deepcf.models.live.ann_index", None
    )  # importing it would fail
    model, asks = (
        Checkpoint.load(tmp_path / "saved").model,
        [RankRequest(5, KEYS >= 0)] * len(HISTORIES),
    )
    assert model.export_serving_state() == {}
    lists = [ranker.top(HISTORIES, asks, CLOCK) for ranker in (ranker_of(model), exact)]
    assert [one.items.tolist() for one in lists[0]] == [one.items.tolist() for one in lists[1]]


@pytest.mark.parametrize("source", ["leaders", "youngest"])
def test_the_sources_that_suit_everyone_go_on_past_what_a_filter_leaves_out(source):
    items = np.repeat(np.arange(50), np.arange(50) + 2)  # each is later, and has more people
    events = Events.of(np.arange(len(items)), items, START + items * 1_000_000)
    view = LiveView(trend_of(events, 50), np.arange(50))
    best = getattr(view.trend, source)()
    assert view.first_allowed(best, np.arange(50) < 9, 3).tolist() == [8, 7, 6]
