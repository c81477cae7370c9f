import numpy as np

from deepcf.events import DAY, UNORDERED, Events, Role
from deepcf.trend import DailyCounts


def trend(items, moments, role=Role.CONSUMED):
    return DailyCounts.of(Events.of(0, items, moments, role)).trend(20)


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


def test_only_positives_count_and_views_count_less():
    scores = trend([0, 1, 2, 3], DAY, [Role.CONSUMED, Role.BROWSED, Role.UNDONE, Role.DISLIKED])
    assert scores[0] > scores[1] > scores[2] == scores[3] == 0
