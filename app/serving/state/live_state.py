"""Keeps the live state in step with the database."""

import logging
import time
from collections.abc import Mapping
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

import numpy as np

from app.schemas.roles import Roles
from app.schemas.usual_types import RoleName
from app.serving.process_pool import DbProcessPool
from app.store.engine.database import Database, State, Transaction
from app.store.event_arrays import (
    current_window,
    events_after,
    events_in,
    events_of,
    events_of_pairs,
    have_more_events,
)
from app.store.event_types import read_roles
from app.store.id_map import changed_users
from deepcf.activity.orders import Orders, follow
from deepcf.activity.state import Activity
from deepcf.activity.trend import Trend
from deepcf.activity.window import Window
from deepcf.arrays import Bools, distinct
from deepcf.data.events import Events

log = logging.getLogger("deepcf")
# A worker that is further behind than this many interactions does not read them one by one.
MAX_NEW_EVENTS = 50_000
# Up to this many interactions, the state is built again at once and not in the background.
MAX_INLINE_REBUILD = 30_000
# Following a change may read this many older events. Requests wait for that.
MAX_REREAD = 5_000
# After building it in the background, a worker waits this many times as long as that took.
PAUSE_FACTOR, RETRY_SECONDS = 9, 5.0
WINDOW_CHECK_SECONDS = 1.0


class Built(NamedTuple):
    activity: Activity
    orders: Orders
    window: Window
    state: State
    seconds: float


class LiveState:
    """It equals what a new worker would build, unless it is `stale` and soon to be replaced."""

    def __init__(self, overrides: Mapping[str, RoleName], pool: DbProcessPool | None) -> None:
        self._overrides, self._pool = overrides, pool
        self.trend, self.stale = Trend(Activity(np.zeros(0, dtype=bool))), False
        self.orders, self._window = Orders(Events.of([], [])), Window()
        self._state: State | None = None
        self._rebuild: Future[Built] | None = None
        self._paused_until = 0.0
        self._window_checked = (0.0, -1)  # when, and at which revision

    def follow(
        self, transaction: Transaction, roles: Roles, catalogued: Bools, new: Events | None
    ) -> None:
        """`new` has the events since the last call, if the caller has read them."""
        state = transaction.state
        if self._state is not None:
            self._catch_up(transaction, roles, catalogued, new)
            self._check_window(transaction, roles)
        inline = self._pool is None or state.last_interaction <= MAX_INLINE_REBUILD
        if self._state is None or (self.stale and inline):
            self._use(_build(transaction, roles), transaction, roles, catalogued)
        elif built := self._built_apart(state):
            self._use(built, transaction, roles, catalogued)

    def _use(self, built: Built, transaction: Transaction, roles: Roles, catalogued: Bools) -> None:
        built.activity.set_catalogue(catalogued)
        self.trend, self._window, self._state = Trend(built.activity), built.window, built.state
        self.orders, self.stale, self._rebuild = built.orders, False, None
        self._catch_up(transaction, roles, catalogued, None)

    def _catch_up(
        self, transaction: Transaction, roles: Roles, catalogued: Bools, new: Events | None
    ) -> None:
        old, state, activity = self._state, transaction.state, self.trend.activity
        assert old is not None
        if (old.items_changed, old.next_item) != (state.items_changed, state.next_item):
            activity.set_catalogue(catalogued)
        behind = state.last_interaction - old.last_interaction
        self.stale |= old.roles_changed != state.roles_changed or behind > MAX_NEW_EVENTS
        if 0 < behind <= MAX_NEW_EVENTS:
            new = events_after(transaction, roles, old.last_interaction) if new is None else new
            read_pairs = partial(self._read_pairs, transaction, roles)
            follow(activity, self.orders, self._window.select(new), read_pairs)
        if old.users_changed != state.users_changed:
            users = changed_users(transaction, old.revision)
            for state_of_users in (activity, self.orders):
                state_of_users.forget(np.array(users, dtype=np.int32))
            if have_more_events(transaction, users, MAX_REREAD):
                self.stale = True
            else:
                events = self._window.select(events_of(transaction, roles, users))
                activity.replace(events)
                self.orders.replace(events)
        self._state = state

    def _read_pairs(self, transaction: Transaction, roles: Roles, some: Events) -> Events:
        events = events_of_pairs(transaction, roles, distinct(some.pair), len(some) + MAX_REREAD)
        self.stale |= events is None
        return some[:0] if events is None else self._window.select(events)

    def _check_window(self, transaction: Transaction, roles: Roles) -> None:
        (checked, revision), now = self._window_checked, time.monotonic()
        due = self._pool is None or now > checked + WINDOW_CHECK_SECONDS
        if due and revision != transaction.state.revision:
            self.stale |= current_window(transaction, roles) != self._window
            self._window_checked = now, transaction.state.revision

    def _built_apart(self, state: State) -> Built | None:
        """Starts a rebuild in the background if one is due, and gives it once it is done."""
        if self._rebuild is None:
            if self.stale and self._pool and time.monotonic() > self._paused_until:
                self._rebuild = self._pool.submit(_build_in_pool, self._overrides)
        elif self._rebuild.done():
            if error := self._rebuild.exception():
                log.warning("Building the live state failed, and will be tried again: %r", error)
                self._rebuild, self._paused_until = None, time.monotonic() + RETRY_SECONDS
            elif self._rebuild.result().state.revision <= state.revision:
                built, self._rebuild = self._rebuild.result(), None
                self._paused_until = time.monotonic() + PAUSE_FACTOR * built.seconds
                return built
        return None


def _build(transaction: Transaction, roles: Roles) -> Built:
    started, window = time.monotonic(), current_window(transaction, roles)
    events, state = events_in(transaction, roles, window), transaction.state
    activity = Activity.of(events, np.zeros(state.next_item, dtype=bool))
    return Built(activity, Orders(events), window, state, time.monotonic() - started)


def _build_in_pool(database: Database, overrides: Mapping[str, RoleName]) -> Built:
    with database.read() as transaction:
        return _build(transaction, read_roles(transaction, overrides))
