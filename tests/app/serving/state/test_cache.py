"""What a worker has cached always equals what a new worker would read."""

import secrets
import sqlite3
from concurrent.futures import Future
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.schemas.records import Interaction, ItemChange
from app.serving.process_pool import DbProcessPool
from app.serving.state import history_cache
from app.serving.state.cache import ServingCache
from app.serving.state.history_cache import unpack
from app.store.interactions import add_interactions
from app.store.items import change_items
from app.store.users import erase
from tests.support.lists import ids, post, top

ROLES = {}


def store(database, rows):
    with database.write() as transaction:
        add_interactions(transaction, [rows], all_or_nothing=True)


def read(database, copy, *users):
    with database.read() as transaction:
        copy.refresh(transaction)
        return copy.histories.read(transaction, users)


def fresh(database, *users):
    return read(database, ServingCache(ROLES, None), *users)


@pytest.fixture
def pool(database):
    with closing(DbProcessPool(database)) as started:
        yield started


event = st.tuples(
    st.sampled_from("ab"),
    st.sampled_from("xy"),
    st.sampled_from(
        [None, None, "view", "dislike", "refund", "rating", "cart", "cart_remove", "?"]
    ),
    st.none() | st.integers(0, 9),
    st.sampled_from([None, None, 2.0, 3.0, -1.0]),
)


@given(st.lists(st.lists(event, min_size=1, max_size=2), max_size=6))
def test_histories_that_were_kept_up_equal_ones_read_whole(database, writes):
    copy, prefix = ServingCache(ROLES, None), secrets.token_hex(4)
    users = [prefix + name for name in "ab"]
    for rows in writes:
        store(database, [Interaction(prefix + user, *rest) for user, *rest in rows])
        assert read(database, copy, *users) == fresh(database, *users)


def test_a_long_history_is_read_apart_and_misses_nothing(database, pool, monkeypatch):
    monkeypatch.setattr(history_cache, "MAX_INLINE_EVENTS", 10)
    store(database, [Interaction("long", str(at), time=at) for at in range(30)])
    store(database, [Interaction(f"short{at % 3}", str(at), time=at) for at in range(12)])
    copy, users = ServingCache(ROLES, pool), ["long", "short0", "short1", "short2"]
    first = read(database, copy, *users)
    assert [isinstance(first[user], Future) for user in users] == [True, False, False, False]
    first["long"].result()
    store(database, [Interaction("long", "meanwhile", time=99)])
    second = read(database, copy, *users)
    assert second == fresh(database, *users)
    assert len(unpack([second["long"]]).events) == 31


@pytest.mark.parametrize("erased", [False, True])
def test_histories_that_were_read_ahead_miss_nothing_that_came_since(database, erased):
    store(database, [Interaction(user, "x", time=1) for user in "abc"])
    copy, loaded = ServingCache(ROLES, None), history_cache.load_histories(database, ROLES, "abc")
    store(database, [Interaction("a", "y", time=2), Interaction("b", "x", "dislike", 2)])
    if erased:
        erase(database, "c")
    with database.read() as transaction:
        copy.refresh(transaction)
        copy.adopt(transaction, loaded)
    assert len(copy.histories._entries) == (0 if erased else 2)
    assert read(database, copy, *"abc") == fresh(database, *"abc")


values = st.sampled_from(["red", "1", 1, 2.5, True, -1, -2])
change = st.fixed_dictionaries(
    {"item_id": st.sampled_from("abcde")},
    optional={
        "categories": st.lists(st.sampled_from(["red", "1"]), max_size=2),
        "attributes": st.dictionaries(
            st.sampled_from(["x", "y"]), st.none() | values | st.lists(values, max_size=2)
        ),
    },
)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@given(st.lists(st.lists(change, max_size=3), max_size=5))
def test_filters_that_were_kept_up_equal_ones_built_whole(database, writes):
    copy = ServingCache(ROLES, None)
    read(database, copy)
    for changes in writes:
        with database.write() as transaction:
            change_items(transaction, [ItemChange(**one) for one in changes], replace=False)
        whole = ServingCache(ROLES, None)
        assert read(database, copy) == read(database, whole)
        for name in ("category", "x", "y"):
            attribute = copy.catalogue.attribute(name)
            np.testing.assert_equal(tuple(attribute), tuple(whole.catalogue.attribute(name)))
            assert (
                sorted(attribute.having(["-1"])) == attribute.keys[attribute.numbers == -1].tolist()
            )
            many = ["red", *map(str, range(10, 20))]
            assert sorted(attribute.having(many)) == sorted(attribute.having(["red"]))


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_database_that_went_back_in_time_is_read_afresh(database, api):
    post(api, "u", "old")
    backup, live = sqlite3.connect(":memory:"), sqlite3.connect(database.backend.file)
    with closing(backup), closing(live):
        live.backup(backup)
        post(api, "u", "lost")
        assert len(ids(top(api, "u", seen="include"))) == 2
        backup.backup(live)
    assert ids(top(api, "u", seen="include")) == ["old"]
