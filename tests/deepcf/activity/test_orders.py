import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deepcf.activity.orders import MAX_LINES, Orders, Shared, follow
from deepcf.activity.state import Activity
from deepcf.data.events import DAY, Events, Role

ITEMS = 5
ROLES = st.sampled_from([Role.CONSUMED] * 5 + [Role.BROWSED, Role.UNDONE, Role.DISLIKED])
LINES = st.tuples(
    st.integers(0, 2), st.integers(0, ITEMS - 1), st.integers(1, 3), ROLES, st.integers(0, 2)
)


def events_of(lines):
    users, items, days, roles, orders = zip(*lines, strict=True)
    return Events.of(users, items, np.array(days) * DAY, roles, order=orders)


def shared(orders, *basket, size=ITEMS):
    items, features = orders.shared_with(np.array(basket), Activity(np.zeros(size, bool)))
    dense = np.zeros((size, len(Shared)))
    dense[items] = features
    return dense


def companions(lines, item=0):
    found = shared(Orders(events_of(lines)), item, size=MAX_LINES + 1)[:, Shared.MEAN]
    return set(np.flatnonzero(found)) - {item}


def test_an_order_id_outranks_the_time_and_a_step_is_an_order_without_one():
    bought = Role.CONSUMED
    assert companions([(0, 0, 1, bought, 7), (0, 1, 2, bought, 7), (0, 2, 1, bought, 8)]) == {1}
    assert companions([(0, 0, 1, bought, 0), (0, 1, 2, bought, 0), (0, 2, 1, bought, 0)]) == {2}
    assert companions([(0, 0, 1, bought, 7), (1, 1, 1, bought, 7)]) == set()


def test_views_returned_lines_and_huge_orders_do_not_count():
    order = [(0, item, 1, Role.CONSUMED, 7) for item in range(MAX_LINES + 1)]
    assert companions([*order[:3], (0, 3, 1, Role.BROWSED, 7), (0, 2, 2, Role.UNDONE, 9)]) == {1}
    assert len(companions(order[:-1])) == MAX_LINES - 1
    assert companions(order) == set()


@given(st.lists(st.lists(LINES, min_size=1, max_size=6), min_size=1, max_size=8), st.integers(0, 3))
def test_followed_in_any_order_it_equals_what_is_built_at_once(batches, erased):
    activity, orders, lines = Activity(np.zeros(ITEMS, bool)), Orders(Events.of([], [])), []
    for turn, batch in enumerate(batches):
        lines += batch
        stored = events_of(lines)
        follow(
            activity, orders, events_of(batch), lambda some, s=stored: s[np.isin(s.pair, some.pair)]
        )
        if turn == 1:
            for state in (activity, orders):
                state.forget(np.array([erased]))
            lines = [line for line in lines if line[0] != erased]
    whole = Orders(events_of(lines) if lines else Events.of([], []))
    for basket in ([0], [1, 2], [3, 4, 0]):
        assert shared(orders, *basket) == pytest.approx(shared(whole, *basket), abs=1e-4)
