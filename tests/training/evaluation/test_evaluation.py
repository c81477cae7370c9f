from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from deepcf.config import ModelConfig
from deepcf.data.events import DAY, UNORDERED, Events, Role
from deepcf.models.baselines import ItemPop
from tests.support.planted import ITEMS, planted_events
from training.data.splits import Split, split_by_time, split_for_validation, split_last
from training.data.validation import ValidationCases
from training.engine.context import RunContext
from training.evaluation.compare import compare, sample_negatives
from training.evaluation.evaluator import entrant_of
from training.evaluation.holdout import HoldoutEvaluator
from training.evaluation.metrics import mean_with_ci
from training.hyperparams.options import Options

events_of = st.lists(
    st.tuples(
        st.integers(0, 4),
        st.integers(0, 6),
        st.sampled_from([UNORDERED, *range(6)]),
        st.sampled_from([0, 0, 0, 1, 2, 3]),
    ),
    min_size=1,
    max_size=40,
).map(lambda rows: Events.of(*zip(*rows, strict=True)))


def fixed(scores):
    model = ItemPop(ModelConfig(), len(scores), 1)
    model.counts, model.confirmed = torch.tensor(scores).float(), torch.ones(len(scores)).bool()
    return {"fixed": entrant_of(model)}


def test_metrics_match_a_case_worked_by_hand():
    train = Events.of([0, 1, 1, 2, 2, 2, 2, 2], [0, 4, 5, 0, 1, 2, 3, 4])
    evaluator = HoldoutEvaluator(
        Split(train, Events.of([0, 0, 0, 1, 9], [0, 2, 5, 3, 1]), "file"), 6, k=2
    )
    scores = evaluator.summarize(evaluator.evaluate(fixed([6, 5, 4, 3, 2, 1])))
    new, everything, repeats = scores.models["fixed"].views.values()
    second = 1 / np.log2(3)
    # User 0 is shown 1 and 2 and wanted 2 and 5. User 1 is shown 0 and 1 and wanted 3.
    assert (new.users, scores.new_users, new.hit_rate.value, new.recall.value) == (2, 1, 0.5, 0.25)
    assert new.ndcg.value == pytest.approx(second / (1 + second) / 2)
    assert new.coverage.value == 3 / 6
    assert everything.ndcg.value == pytest.approx(1 / (1 + second) / 2)
    assert (repeats.users, repeats.ndcg.value) == (1, 1.0)


def test_a_constant_scorer_gets_nothing_from_ties():
    split = split_last(planted_events(), 0)
    evaluator = HoldoutEvaluator(split, ITEMS, negatives=sample_negatives(split, 50, 0))
    results = evaluator.evaluate(fixed([1] * ITEMS))["fixed"]
    assert not results["new"].hits.any()
    assert not results["sampled"].hits.any()


def test_sampled_candidates_are_distinct_unobserved_and_seeded():
    events = planted_events()
    first, again, other = (sample_negatives(split_last(events, 0), 99, seed) for seed in (1, 1, 2))
    for user in first.users:
        assert (
            len(set(first.of(user)) - set(events.item[events.user == user]))
            == len(first.of(user))
            == 99
        )
    assert np.array_equal(first.items, again.items)
    assert not np.array_equal(first.items, other.items)


@pytest.mark.parametrize("copies", [1, 4])
def test_the_interval_holds_the_true_mean_95_times_in_100_however_often_a_user_is_asked(copies):
    samples, users = np.random.default_rng(0).random((2000, 200)) < 0.3, np.arange(200)
    intervals = [mean_with_ci(one.repeat(copies), users.repeat(copies)) for one in samples]
    assert np.mean([one.low <= 0.3 <= one.high for one in intervals]) == pytest.approx(
        0.95, abs=0.02
    )


@given(events_of)
def test_no_split_trains_on_a_users_future_or_loses_an_event(events):
    for split in (
        split_by_time(events, 0.3),
        split_last(events, 0),
        split_for_validation(events, 0),
    ):
        assert sorted([*split.train.pair, *split.holdout.pair]) == sorted(events.pair)
        for user, moment in zip(split.holdout.user, split.holdout.moment, strict=True):
            earlier = (
                split.train.moment
                if split.method != "last"
                else split.train.moment[split.train.user == user]
            )
            assert (earlier <= moment).all()


@given(events_of)
def test_no_question_has_its_answer_in_its_history(events):
    events = replace(events, item=np.arange(len(events), dtype=np.int32))
    split = split_for_validation(events, 0)
    cases = ValidationCases.of(split, 0, 100)
    assert np.isin(cases.targets.events.item, split.holdout.item).all()
    assert not np.isin(cases.targets.cells(99), cases.histories.cells(99)).any()


def test_nothing_from_the_test_period_reaches_training_or_any_signal(monkeypatch):
    """Whatever happens in the test period, every weight, signal and list stays the same."""
    events, seen = planted_events(), []
    late = events.moment > split_by_time(events).train.moment.max()
    other_future = Events.of(
        events.user,
        np.where(late, np.where(events.user % 2, ITEMS, np.roll(events.item, 1)), events.item),
        events.moment + late * 400 * DAY,
        np.where(late & (events.item % 4 == 0), Role.DISLIKED, events.role),
        np.where(late & (events.item % 4 == 1), -1, events.value),
    )

    class Watched(HoldoutEvaluator):
        def evaluate(self, entrants, **options):
            results = super().evaluate(entrants, **options)
            ((model, _),), new = entrants.values(), results["deepcf-a-live"]["new"]
            lists = dict(zip(new.users.tolist(), new.shown.tolist(), strict=True))
            seen.append((model.state_dict(), self.trend.scores(), lists))
            return results

    monkeypatch.setattr("training.evaluation.protocols.HoldoutEvaluator", Watched)
    for version in (events, other_future):
        compare(
            split_by_time(version), ITEMS + 1, {"deepcf-a-live": Options(epochs=2)}, RunContext()
        )
    (weights, trend, lists), (other_weights, other_trend, other_lists) = seen
    assert all(torch.equal(weights[name], other_weights[name]) for name in weights)
    assert np.array_equal(trend, other_trend)
    assert len(both := lists.keys() & other_lists.keys()) > 50
    assert all(lists[user] == other_lists[user] for user in both)
