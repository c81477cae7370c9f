"""The storage suite, which runs on both databases."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.schemas.fields import checked_value
from app.schemas.records import Interaction, fingerprint
from app.store import users
from app.store.daily_counts import counts_by_type
from app.store.history import all_interactions
from app.store.interactions import WriteStatus, add_interactions
from app.store.snapshot import read_snapshot
from deepcf.data.events import DAY, UNORDERED, Role

STORED, DUPLICATE = WriteStatus.STORED, WriteStatus.DUPLICATE
texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=8)
rows = st.builds(
    Interaction,
    user_id=texts,
    item_id=texts,
    type=st.none() | st.sampled_from(["view", "refund"]) | texts,
    time=st.none() | st.integers(-2 * 10**15, 17 * 10**14),
    value=st.none() | st.floats(-1e15, 1e15).map(checked_value),
    order_id=st.none() | texts,
    list_id=st.none() | texts,
    price=st.none() | st.floats(0, 1e15).map(checked_value),
    event_id=st.none(),
    ordered=st.just(False),
    occurrence=st.just(0),
    time_given=st.just(True),
    fingerprint=st.none(),
)


def add(database, *groups):
    with database.write() as transaction:
        return add_interactions(transaction, groups, all_or_nothing=True)


def stored(database):
    with database.read() as transaction:
        return list(all_interactions(transaction))


@given(st.lists(rows, max_size=8, unique_by=lambda row: row[:5]))
def test_any_rows_come_back_exactly_once_and_the_counts_agree(database, some):
    with database.write() as transaction:
        add_interactions(transaction, [some], all_or_nothing=True)
        assert add_interactions(transaction, [some], all_or_nothing=True) == [
            [DUPLICATE] * len(some)
        ]
        assert list(all_interactions(transaction)) == some
        assert counts_by_type(transaction) == Counter(row.type or "" for row in set(some))
        transaction.connection.rollback()


def test_two_purchases_stay_two_and_a_retry_stays_one(database):
    first = Interaction("u", "i", "purchase", 1, 2.0)
    others = [
        first._replace(time=2),
        first._replace(value=3.0),
        first._replace(type="view"),
        first._replace(event_id="e"),
    ]
    assert add(database, [first, *others, first]) == [[STORED] * 5 + [DUPLICATE]]


def test_a_conflict_holds_back_its_own_group_alone(database):
    first = Interaction("u", "i", time=1, event_id="e1")
    innocent = Interaction("new user", "new item", time=1, event_id="e2")
    statuses = add(
        database,
        [first],
        [innocent, first._replace(item_id="j")],
        [first, innocent._replace(item_id="k")],
    )
    assert statuses == [
        [STORED],
        [WriteStatus.HELD_BACK, WriteStatus.CONFLICT],
        [DUPLICATE, STORED],
    ]
    assert [row.item_id for row in stored(database)] == ["i", "k"]


def test_a_retry_without_a_time_is_a_duplicate_whenever_it_comes(database):
    first = Interaction("u", "i", time=1, event_id="e", time_given=False)
    assert add(database, [first], [first._replace(time=2)]) == [[STORED], [DUPLICATE]]
    assert add(database, [first._replace(time=3, time_given=True)]) == [[WriteStatus.CONFLICT]]


def test_a_retry_under_the_merged_id_is_a_duplicate(database):
    first = Interaction("guest", "i", time=1, event_id="e")
    add(database, [first])
    with database.write() as transaction:
        users.merge(transaction, "member", "guest")
    assert add(database, [first._replace(user_id="member")]) == [[DUPLICATE]]


def test_a_failed_transaction_stores_nothing(database):
    def fail():
        with database.write() as transaction:
            add_interactions(transaction, [[Interaction("u", "i")]], all_or_nothing=True)
            raise RuntimeError

    with pytest.raises(RuntimeError):
        fail()
    assert stored(database) == []


def test_a_batch_may_pass_the_limit_on_parameters(database):
    many = [Interaction(f"u{at}", f"i{at}", time=at, event_id=f"e{at}") for at in range(70_000)]
    assert add(database, many) == [[STORED] * len(many)]


def test_concurrent_writers_of_overlapping_rows_store_each_once(database):
    some = [Interaction(f"u{at % 7}", f"i{at}", time=at) for at in range(200)]
    orders = [
        [some[at] for at in np.random.default_rng(seed).permutation(200)[:150]]
        for seed in range(12)
    ]
    with ThreadPoolExecutor(6) as pool:
        statuses = [
            status
            for (group,) in pool.map(lambda order: add(database, order), orders)
            for status in group
        ]
    assert (
        statuses.count(STORED)
        == len(stored(database))
        == len({row for order in orders for row in order})
    )


def test_a_reader_sees_one_instant(database):
    with database.read() as transaction:
        add(database, [Interaction("u", "i")])
        assert list(all_interactions(transaction)) == []


def test_untimed_events_come_first_and_roles_apply_on_reading(database):
    timed = Interaction("u", "timed", "Wish List", -DAY)
    add(
        database,
        [
            timed,
            Interaction("u", "b", ordered=True),
            Interaction("u", "a", ordered=True),
            Interaction("u", "set"),
        ],
    )
    with database.read() as transaction:
        snapshot = read_snapshot(transaction, {"wishlist": "disliked"})
    assert [snapshot.item_ids[item] for item in snapshot.events.item] == ["set", "b", "a", "timed"]
    assert snapshot.events.moment[0] == UNORDERED
    assert snapshot.events.role[-1] == Role.DISLIKED


def test_a_user_key_is_never_reused(database):
    add(database, [Interaction("first", "i", time=1)])
    users.erase(database, "first")
    add(database, [Interaction("second", "i", time=1)])
    with database.read() as transaction:
        assert read_snapshot(transaction, {}).events.user.tolist() == [1]


def test_the_fingerprint_is_part_of_the_stored_format():
    assert fingerprint("é", "view", 1, 2.0, "e", 3) == -1037396165788697452
