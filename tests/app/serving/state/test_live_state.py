"""A long-running server, a new one and the evaluator give the same lists for the same events."""

import secrets
from concurrent.futures import Future
from contextlib import closing, suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import ConflictError
from app.schemas.recommendations import Filters, RecommendQuery
from app.schemas.records import Interaction, ItemChange
from app.serving.process_pool import DbProcessPool
from app.serving.recommender import Recommender
from app.serving.state import live_state
from app.serving.state.cache import ServingCache
from app.store import event_arrays, users
from app.store.interactions import add_interactions
from app.store.items import change_items
from app.store.snapshot import read_snapshot
from deepcf.activity import window
from deepcf.activity.tables import HOUR
from deepcf.data.events import DAY, Events
from deepcf.data.histories import Histories, SeenWindow
from deepcf.ranking.constraints import RankRequest
from deepcf.ranking.ranker import Ranker
from tests.support.lists import ids
from tests.support.planted import START, planted_checkpoint
from tests.support.processes import wait_for
from training.data.splits import Split
from training.data.timeline import Timeline

END = START + 100 * DAY
person, item = st.sampled_from("abcde"), st.sampled_from(["g0-0", "g0-1", "g1-0", "x", "y", "z"])
event = st.tuples(
    person,
    item,
    st.sampled_from([None, None, None, "view", "dislike", "refund", "impression"]),
    st.none() | st.sampled_from([-50 * DAY, -HOUR, 0, 1, HOUR, DAY, 30 * DAY]).map(END.__add__),
)
change = st.one_of(
    *[st.tuples(st.just("events"), st.lists(event, min_size=1, max_size=6))] * 3,
    st.tuples(st.just("merge"), person, person),
    st.tuples(st.just("erase"), person),
    st.tuples(st.just("list"), item),
)


def store(database, rows):
    with database.write() as transaction:
        add_interactions(transaction, [rows], all_or_nothing=True)


def started(database, app_settings):
    recommender = Recommender(database, app_settings, None)
    recommender.refresh()
    recommender.use({"v": recommender.prepare(planted_checkpoint("deepcf-a-live"))}, "v")
    return recommender


def from_the_evaluator(database, name):
    """With the newer half of the events replayed."""
    checkpoint = planted_checkpoint("deepcf-a-live")
    with database.read() as transaction:
        snapshot, user = read_snapshot(transaction, {}), users.find_users(transaction, [name])
    events, size = snapshot.events, len(snapshot.item_ids)
    later = events.moment > END - 50 * DAY - 1
    timeline = Timeline(Split(events[~later], events[later], "replay", snapshot.catalogued), size)
    for moment in (END - HOUR, END + 1, END + DAY, 2**62):
        timeline.reveal_before(moment, 0)
    keys = np.array([snapshot.item_ids.index(one) for one in checkpoint.item_ids])
    owner = np.array([user[name].owner if user else -1], dtype=np.int32)
    history = Histories.of(events[events.user == owner], owner, returns=True)
    request = RankRequest(size, np.ones(size, dtype=bool))
    (ranked,) = Ranker(checkpoint.model, keys, timeline.trend).top(
        history, [request], SeenWindow(2**61)
    )
    return {snapshot.item_ids[key]: score for key, score in zip(*ranked[:2], strict=True)}


def scored(item_list):
    return {
        one["item_id"]: np.nan if one["score"] is None else one["score"]
        for one in item_list["items"]
    }


def test_replicas_and_the_evaluator_agree(database, planted, request):
    app_settings, filters = request.getfixturevalue("settings"), Filters(k=1000)

    @settings(max_examples=20)
    @given(st.lists(change, min_size=3, max_size=8))
    def agree(changes):
        prefix = secrets.token_hex(4)

        def named(item_id):
            return item_id if "-" in item_id else prefix + item_id

        for kind, *given_ in changes:
            if kind == "events":
                rows = [
                    Interaction(prefix + user, named(one), *rest) for user, one, *rest in given_[0]
                ]
                store(database, rows)
            elif kind == "erase":
                users.erase(database, prefix + given_[0])
            else:
                with suppress(ConflictError), database.write() as transaction:
                    if kind == "merge":
                        users.merge(transaction, *(prefix + user for user in given_))
                    else:
                        change_items(
                            transaction, [ItemChange(item_id=named(*given_))], replace=False
                        )
            running.recommend([RecommendQuery(filters, "u0")])
        names = ["u0", "nobody", prefix + "a"]
        queries = [RecommendQuery(filters, name) for name in names]
        queries += [RecommendQuery(filters, window=HOUR), RecommendQuery(filters, kind="newest")]
        lists = running.recommend(queries)
        with closing((new := started(database, app_settings)).poller):
            for ours, theirs in zip(lists, new.recommend(queries), strict=True):
                assert ids(ours) == ids(theirs)
                assert scored(ours) == pytest.approx(scored(theirs), abs=1e-4, nan_ok=True)
        for name, ours in zip(names, lists, strict=False):
            expected = from_the_evaluator(database, name)
            assert scored(ours) == pytest.approx(expected, abs=1e-4, nan_ok=True)
        assert running._cache.live.trend is first  # it followed every change without a rebuild

    with closing((running := started(database, app_settings)).poller):
        first = running._cache.live.trend
        agree()


def counts(database, cache):
    with database.read() as transaction:
        cache.refresh(transaction)
    activity = cache.live.trend.activity
    return activity.tables.counts[: len(activity)]


@pytest.mark.parametrize("change", ["flood", "long merge", "long pair", "window"])
def test_what_is_too_large_to_follow_is_built_again_in_the_background(
    database, monkeypatch, change
):
    monkeypatch.setattr(live_state, "MAX_NEW_EVENTS", 20)
    monkeypatch.setattr(live_state, "MAX_INLINE_REBUILD", 0)
    monkeypatch.setattr(live_state, "MAX_REREAD", 1)
    store(
        database, [Interaction(f"u{at % 3}", f"i{at % 4}", time=at * DAY // 4) for at in range(40)]
    )
    with closing(DbProcessPool(database)) as pool:
        counts(database, cache := ServingCache({}, pool))
        if change == "flood":
            store(database, [Interaction(f"v{at}", "i0", time=11 * DAY) for at in range(30)])
        elif change == "long merge":
            with database.write() as transaction:
                users.merge(transaction, "u0", "u1")
        elif change == "long pair":
            store(database, [Interaction("u0", "i0", "dislike", 11 * DAY)])
        else:
            cache.live._window = window.Window(DAY, 0)
            store(database, [Interaction("late", "i0", time=0)])
        wait_for(lambda: counts(database, cache) is not None and cache.live.stale)
        store(database, [Interaction("meanwhile", "i1", time=12 * DAY)])
        wait_for(lambda: counts(database, cache) is not None and not cache.live.stale, 60)
        assert counts(database, cache) == pytest.approx(counts(database, ServingCache({}, None)))


def test_a_failed_rebuild_is_logged_and_tried_again(database, monkeypatch, caplog):
    class Failing:
        calls = 0

        def submit(self, *_):
            self.calls += 1
            (future := Future()).set_exception(MemoryError())
            return future

    monkeypatch.setattr(live_state, "MAX_INLINE_REBUILD", -1)
    monkeypatch.setattr(live_state, "RETRY_SECONDS", 0)
    counts(database, cache := ServingCache({}, failing := Failing()))
    cache.live.stale = True
    for _ in range(3):
        counts(database, cache)
    assert (failing.calls, "MemoryError" in caplog.text) == (2, True)


@pytest.mark.parametrize("timed", [10, 60])
def test_a_server_and_a_training_choose_the_same_window(database, monkeypatch, timed):
    for module in (window, event_arrays):
        monkeypatch.setattr(module, "WINDOW_EVENTS", 25)
    rows = [Interaction(f"u{at}", "timed", time=at // 10 * DAY) for at in range(timed)]
    rows += [Interaction(f"v{at}", "untimed") for at in range(70)]
    store(
        database, rows + [Interaction(f"u{at}", "shown", "impression", 9 * DAY) for at in range(40)]
    )
    with database.read() as transaction:
        events = read_snapshot(transaction, {}).events
    expected = Timeline(Split(events, Events.of([], []), "time"), 3).trend.activity.tables.counts[
        :3
    ]
    assert 0 < expected[:, -1].sum() < len(events)
    assert counts(database, ServingCache({}, None)) == pytest.approx(expected)
