"""The live state, against a plain count of the same events."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deepcf.activity import window
from deepcf.activity.pairs import Pair
from deepcf.activity.state import Activity
from deepcf.activity.tables import ALL_TIME, HOUR, MINUTE, USER
from deepcf.activity.trend import Trend
from deepcf.activity.view import LiveView
from deepcf.activity.window import Window
from deepcf.data.events import DAY, UNORDERED, Events, Role
from deepcf.data.histories import Histories, SeenWindow
from deepcf.models.live.live_features import item_features
from deepcf.ranking.constraints import NO_ITEMS, RankRequest
from deepcf.ranking.ranker import Ranker
from tests.support.planted import trend_of

ITEMS, KEYS = 6, np.array([4, 1, 2])
NOON = 18_000 * DAY + 12 * HOUR
event = st.tuples(
    st.integers(0, 5),
    st.integers(0, ITEMS - 1),
    st.sampled_from([0, 1, MINUTE, HOUR, 12 * HOUR, DAY, 2 * DAY, 400 * DAY]).map(NOON.__add__)
    | st.just(UNORDERED),
    st.sampled_from([Role.CONSUMED] * 4 + [Role.BROWSED, Role.UNDONE, Role.DISLIKED]),
)


def events_of(rows):
    return Events.of(*np.array(rows, dtype=np.int64).reshape(-1, 4).T)


def everything(view):
    trend = view.trend
    pairs = view.pairs(Histories.of(Events.of(np.arange(ITEMS) + 99, np.arange(ITEMS))))
    derived = view.tracked(item_features), trend.scores(), trend.within(HOUR), trend.leaders()[:2]
    return [trend.activity.clock % DAY, *derived, *pairs]


@given(st.lists(st.lists(event, min_size=1, max_size=8) | st.integers(0, 5), max_size=12))
def test_it_is_the_same_however_the_events_arrived_and_whoever_was_erased(changes):
    trend, stored = Trend(Activity(np.arange(ITEMS) < 3)), []
    view = LiveView(trend, KEYS)

    def read_pairs(some):
        events = events_of(stored)
        return events[np.isin(events.pair, some.pair)]

    for change in changes:
        if isinstance(change, int):
            stored = [row for row in stored if row[0] != change]
            trend.activity.forget(np.array([change]))
            assert not change or change not in trend.activity.tables.entries[:, USER]
        else:
            stored += change
            trend.activity.add(events_of(change), read_pairs)
        whole = Trend(Activity.of(events_of(stored), np.arange(ITEMS) < 3))
        for ours, theirs in zip(everything(view), everything(LiveView(whole, KEYS)), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


def people(item, count, moment, role=Role.CONSUMED, first=None):
    first = 1000 * item if first is None else first
    return Events.of(first + np.arange(count), [item] * count, moment, role)


def trend(*parts, **options):
    return trend_of(Events.join(parts), 20, **options)


def best(scores, count=2):
    return np.argsort(-scores, kind="stable")[:count].tolist()


def test_counts_halve_with_each_half_life():
    counts = trend(people(0, 8, NOON), people(1, 3, NOON + HOUR)).activity.tables.counts
    assert counts[0, [0, 1, 2, ALL_TIME]] == pytest.approx([8 / 64, 4, 8 / 2 ** (1 / 6), 8])


def test_a_busy_site_follows_the_last_minutes_and_a_quiet_one_the_last_weeks():
    def steady(gap):
        items = np.where(np.arange(3000) < 2950, 0, 1 + np.arange(3000) % 10)
        return trend(Events.of(np.arange(3000), items, NOON + np.arange(3000) * gap))

    news = trend(people(0, 900, NOON), people(1, 60, NOON + 3 * HOUR))
    assert best(news.scores()) == [1, 0]
    assert best(steady(HOUR).scores(), 1) == [0]


def test_an_idle_year_erases_nothing():
    days = np.repeat(np.arange(70), 100)
    old = Events.of(
        np.arange(7000), np.where(days < 60, 0, 1 + np.arange(7000) % 3), NOON + days * DAY
    )
    before = best(trend(old).scores(), 4)
    assert before[-1] == 0
    after = trend(old, people(17, 5, NOON + 500 * DAY))
    assert after.activity.clock == NOON + 500 * DAY
    assert best(after.scores()[:17], 4) == before
    assert not after.dormant(np.arange(4)).any()


def test_events_dated_tomorrow_do_not_move_the_clock():
    today = [people(0, 30, NOON - HOUR), people(1, 30, NOON)]
    one_client = Events.of(99_999, np.arange(20), NOON + DAY)
    assert trend(*today, one_client).activity.clock == NOON
    many = trend(*today, people(2, 10, NOON + DAY))
    many.activity.set_time(NOON)
    assert many.activity.clock == NOON
    assert many.scores()[:2] == pytest.approx(trend(*today).scores()[:2], rel=1e-3)


def test_it_counts_people_by_their_strongest_role():
    again = Events.of(7, [0] * 80, NOON + np.arange(80), Role.BROWSED)
    both = Events.of(8, [1, 1], [NOON, NOON + 1], [Role.CONSUMED, Role.BROWSED])
    returned = Events.of(9, [2, 2], [NOON, NOON + 1], [Role.CONSUMED, Role.UNDONE])
    scores = trend(again, both, returned, people(3, 1, NOON, Role.DISLIKED)).scores()
    assert scores[1] == pytest.approx(2 * scores[0], rel=1e-3)
    assert scores[0] > scores[2] == 0 > scores[3] > -1


def test_an_item_outside_the_catalogue_needs_three_people_to_outrank_anything():
    events = Events.join([people(0, 3, NOON), people(1, 2, NOON), people(2, 1, NOON)])
    ranker = Ranker(None, NO_ITEMS, Trend(Activity.of(events, np.arange(4) == 3)))
    nobody, boost = Histories.of(events[:0], np.array([9])), np.float32([0, 9, 0, 0])
    for log_boost in (None, boost):
        request = RankRequest(4, np.ones(4, dtype=bool), log_boost=log_boost)
        (ranked,) = ranker.top(nobody, [request], SeenWindow(NOON))
        assert ranked.items.tolist() == [0, 3, 1, 2]
        assert (np.diff(ranked.scores) <= 0).all()


def test_untimed_events_count_as_popularity_but_not_as_trend():
    scores = trend(
        people(0, 500, UNORDERED), people(1, 250, UNORDERED), people(2, 100, NOON)
    ).scores()
    assert scores[2] > scores[0] > scores[1] > 0


def test_a_window_counts_only_the_people_in_it():
    live = trend(people(0, 50, NOON - 7 * HOUR), people(1, 4, NOON - HOUR), people(2, 3, NOON))
    assert best(live.within(6 * HOUR), 3) == [1, 2, 0]
    assert best(live.within(DAY), 3) == [0, 1, 2]


def test_pairs_count_what_followed_above_what_went_before_and_never_the_user_themselves():
    visits = Events.of(np.arange(12) // 3, [1, 0, 2] * 4, NOON + np.arange(12))
    view = LiveView(trend(visits), np.arange(20))
    for user, others in ((99, 4), (0, 3)):
        pairs = view.pairs(Histories.of(Events.of(user, [0], NOON)))
        found = dict(zip(pairs.items.tolist(), pairs.counts[:, Pair.LAST_QUARTER], strict=True))
        assert found.pop(0) == 0
        assert found == pytest.approx({2: others, 1: 0.3 * others}, rel=1e-3)


def test_stock_that_has_stopped_selling_is_dormant():
    daily = Events.of(np.arange(300), [0] * 300, NOON + np.arange(300) // 3 * DAY)
    live = trend(daily, people(1, 5, NOON), people(2, 5, NOON + 60 * DAY), people(3, 5, UNORDERED))
    assert live.dormant(np.arange(5)).tolist() == [False, True, False, False, False]


def test_the_window_holds_the_newest_whole_days_or_a_sample_of_untimed_people(monkeypatch):
    monkeypatch.setattr(window, "WINDOW_EVENTS", 25)
    timed = Events.of(np.arange(100), [0] * 100, NOON + np.arange(100) // 10 * DAY)
    both = Events.join([timed, people(1, 100, UNORDERED)])
    assert Window.of(both).select(both).user.tolist() == list(range(70, 100))
    few = Events.join([timed[:10], people(1, 100, UNORDERED)])
    assert np.bincount(Window.of(few).select(few).item).tolist() == [10, 13]
