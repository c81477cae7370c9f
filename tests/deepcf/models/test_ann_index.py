"""A large catalogue's way of finding candidates, tried on a small one."""

import sys

import numpy as np
import pytest

from deepcf.checkpoint import Checkpoint
from deepcf.data.events import Events
from deepcf.data.histories import Histories, SeenWindow
from deepcf.models.cold_start import ColdStartModel
from deepcf.models.live import ann_index
from deepcf.models.live import model as live
from deepcf.models.live.features import FeatureExtractor
from deepcf.ranking.constraints import RankRequest
from deepcf.ranking.ranker import Ranker
from tests.support.planted import GROUP_SIZE, ITEMS, START, planted_checkpoint, planted_events

HISTORIES, CLOCK = Histories.of(planted_events()).take(np.arange(40)), SeenWindow(START * 2)
KEYS = np.arange(ITEMS)


def ranker_of(model):
    return Ranker(model, np.arange(model.n_items), lambda: np.ones(model.n_items, np.float32))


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
    assert model.has_ann_index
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
    ranker = Ranker(indexed.model, keys, lambda: np.zeros(360, np.float32))
    history, wanted = Histories.of(Events.of(0, [300], START)), [0, 60, 118, 301, 359]
    (listed,) = ranker.top(history, [RankRequest(9, np.isin(np.arange(360), wanted))], CLOCK)
    assert sorted(listed.items) == wanted
    assert np.isfinite(listed.scores).all()


def test_a_filter_or_a_rerank_does_not_change_a_score(indexed):
    history = HISTORIES.take(np.array([3]))
    (listed,) = indexed.top(history, [RankRequest(5, KEYS // GROUP_SIZE != 3)], CLOCK)
    (reranked,) = indexed.rerank(history, [listed.items])
    assert reranked.scores == pytest.approx(listed.scores, abs=1e-5)


def test_a_new_item_is_found_beside_its_stand_ins_or_under_a_filter(indexed):
    extended = ranker_of(ColdStartModel(indexed.model, np.array([[0, 1], [90, 91]]), np.ones(2)))
    history, keys = Histories.of(Events.of(0, [2, 3, 4], START)), np.arange(ITEMS + 2)
    assert extended.top(history, [RankRequest(3, keys >= 0)], CLOCK)[0].items[0] == ITEMS
    assert extended.top(history, [RankRequest(3, keys > ITEMS)], CLOCK)[0].items.tolist() == [
        ITEMS + 1
    ]


def test_hashed_signals_equal_plain_ones():
    size, rng = 5000, np.random.default_rng(0)
    signals = FeatureExtractor(planted_checkpoint("deepcf-a-live").model.config, size)
    for table in (signals.together, signals.nearby):
        table.items.random_(size)
        table.weights.uniform_()
    histories = Histories.of(Events.of([0] * 4 + [1] * 2, rng.integers(0, size, 6), np.arange(6)))
    candidates, gmf = np.tile(np.arange(size), (2, 1)), np.zeros((2, size), dtype=np.float32)
    hashed, plain = (signals.transform(histories, hashed=hashed) for hashed in (True, False))
    assert hashed.tables.size > plain.tables.size == 0
    features = [one.of_candidates(signals.item.numpy(), gmf, candidates) for one in (hashed, plain)]
    np.testing.assert_allclose(*features)
    assert sorted(set(hashed.top_related(1, 50))) == sorted(set(plain.top_related(1, 50)))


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
