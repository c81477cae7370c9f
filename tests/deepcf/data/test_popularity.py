import numpy as np

from deepcf.data.events import DAY, UNORDERED, Events, Role
from deepcf.data.histories import Histories
from deepcf.data.popularity import DailyCounts


def trend(items, moments, role=Role.CONSUMED, users=None):
    users = range(len(items)) if users is None else users
    return DailyCounts.of(Histories.of(Events.of(users, items, moments, role))).trend(20)


def test_a_few_events_today_do_not_upend_an_old_export():
    old = np.repeat(np.arange(10), np.arange(10, 0, -1) * 30)
    days = np.random.default_rng(0).integers(0, 3000, len(old))
    before = trend(old, days * DAY)
    after = trend([*old, 17, 18, 19], [*(days * DAY), *[9000 * DAY] * 3])
    assert np.argsort(-after)[:10].tolist() == np.argsort(-before)[:10].tolist()


def test_a_busy_recent_week_beats_an_old_best_seller():
    days = np.repeat(np.arange(70), 300)
    scores = trend(np.where(days < 60, 0, 1), days * DAY)
    assert scores[1] > scores[0]


def test_untimed_events_count_as_popularity_but_not_as_trend():
    scores = trend([0] * 500 + [1] * 250 + [2] * 100, [UNORDERED] * 750 + [DAY] * 100)
    assert scores[2] > scores[0] > scores[1] > 0


def test_views_count_less_and_dislikes_count_against():
    scores = trend([0, 1, 2, 3], DAY, [Role.CONSUMED, Role.BROWSED, Role.UNDONE, Role.DISLIKED])
    assert scores[0] > scores[1] > scores[2] == 0 > scores[3] > -1


def test_it_counts_people_and_not_events():
    moments = np.arange(350) * DAY // 10
    scores = trend([0] * 350 + [1], [*moments, moments[-1]], Role.BROWSED, [0] * 350 + [1])
    assert scores[0] == scores[1]


def test_a_returned_purchase_does_not_count():
    assert trend([0, 0], [DAY, 2 * DAY], [Role.CONSUMED, Role.UNDONE], [7, 7])[0] == 0
