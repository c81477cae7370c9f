import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from deepcf.data.events import DAY, UNORDERED, Events, Role
from deepcf.data.histories import Histories, SeenWindow
from tests.support.planted import START, all_scores, planted_checkpoint, ranker_of

CONSUMED, BROWSED, UNDONE, DISLIKED = Role.CONSUMED, Role.BROWSED, Role.UNDONE, Role.DISLIKED
NONE = np.nan


@pytest.mark.parametrize(
    ("story", "in_effect"),
    [
        ([(CONSUMED, 6), (CONSUMED, -6)], []),
        ([(CONSUMED, 6), (CONSUMED, -2)], [0]),
        ([(CONSUMED, 2), (CONSUMED, 3), (CONSUMED, -3)], [0]),
        ([(CONSUMED, -6), (CONSUMED, 6)], [1]),
        ([(CONSUMED, NONE), (UNDONE, -1)], []),
        ([(BROWSED, NONE), (CONSUMED, 1), (CONSUMED, -5)], [0]),
        ([(CONSUMED, 0)], [0]),
        ([(UNDONE, NONE)], []),
        ([(CONSUMED, NONE), (DISLIKED, NONE)], [1]),
        ([(DISLIKED, NONE), (BROWSED, NONE)], [1]),
        ([(DISLIKED, NONE), (CONSUMED, 1), (CONSUMED, -1)], [0]),
    ],
)
def test_returns_and_dislikes_decide_what_stands(story, in_effect):
    roles, values = zip(*story, strict=True)
    events = Events.of(1, [7] * len(story), range(len(story)), roles, values)
    assert Histories.of(events).events.moment.tolist() == in_effect


def test_a_return_touches_only_its_own_user_and_item():
    events = Events.of([1, 1, 1, 2], [7, 8, 7, 7], [0, 1, 2, 0], value=[1, 1, -1, 1])
    in_effect = Histories.of(events).events
    assert list(zip(in_effect.user, in_effect.item, strict=True)) == [(1, 8), (2, 7)]


@pytest.mark.parametrize(
    ("role", "moment", "repeat_after", "seen"),
    [
        (CONSUMED, UNORDERED, None, True),
        (CONSUMED, START - 31 * DAY, 30 * DAY, False),
        (CONSUMED, START - 29 * DAY, 30 * DAY, True),
        (BROWSED, START - DAY + 1, None, True),
        (BROWSED, START - DAY, None, False),
        (BROWSED, UNORDERED, None, False),
    ],
)
def test_how_long_an_item_stays_seen(role, moment, repeat_after, seen):
    assert Histories.of(Events.of(1, [7], moment, role)).seen(SeenWindow(START, repeat_after)) == [
        seen
    ]


def live_scores(items, moments, role=CONSUMED):
    ranker = ranker_of(planted_checkpoint("deepcf-a-live").model)
    return all_scores(ranker, Histories.of(Events.of(0, items, moments, role)))[0]


@given(st.permutations([(3, 0), (40, 1), (41, 1), (70, 1), (5, 2), (6, 2)]))
def test_the_stored_order_of_simultaneous_events_does_not_matter(events):
    items, steps = np.array(events).T
    expected = live_scores([3, 40, 41, 70, 5, 6], START + np.array([0, 1, 1, 1, 2, 2]))
    assert torch.equal(live_scores(items, START + steps), expected)


def test_a_purchase_counts_for_more_than_a_view_and_a_dislike_counts_against():
    def leaning(role):
        scores = live_scores([1, 2, 31, 32], START, [CONSUMED, CONSUMED, role, role])
        return scores[33:60].mean() - scores[3:30].mean()

    assert leaning(CONSUMED) > leaning(BROWSED) > leaning(DISLIKED)
