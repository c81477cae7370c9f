"""The histories that a worker has lately served, kept in step with the database."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from app.schemas.roles import Roles
from app.schemas.usual_types import RoleName
from app.serving.process_pool import DbProcessPool
from app.store.engine.database import Database, State, Transaction
from app.store.event_arrays import events_after, events_of, have_more_events
from app.store.event_types import read_roles
from app.store.id_map import User, find_people
from deepcf.arrays import Ints, offsets_of, run_starts
from deepcf.data.events import UNORDERED, Events, Role
from deepcf.data.histories import Histories

EVENT = np.dtype(
    [("item", "i4"), ("moment", "i8"), ("role", "i1"), ("value", "f4"), ("action", "i1")]
)
ROLE_OFFSET: int = EVENT.fields["role"][1]  # type: ignore[index]
DISLIKED, UNDONE = int(Role.DISLIKED), int(Role.UNDONE)
CACHED_BYTES, ENTRY_BYTES, CACHED_USERS = 192 * 2**20, 400, 200_000
# Reading more events than this would hold up the batch, so another process does it.
MAX_INLINE_EVENTS = 4_000

# The user's revision, the newest moment of their events, and those in effect as EVENTs. Plain
# tuples of plain values, because the garbage collector would pause to visit anything else.
type Entry = tuple[int, int, bytes]


class PackedHistory(NamedTuple):
    owner: int
    events: bytes
    main_id: str | None = None  # if the id that asked for it was merged into that one
    arms: str | None = None  # those that a merge has fixed


class Loaded(NamedTuple):
    """What another process has read."""

    entries: dict[int, Entry]  # by owner
    state: State


NO_HISTORY = PackedHistory(-1, b"")


def unpack(histories: Sequence[PackedHistory]) -> Histories:
    owners, parts, *_ = zip(*histories, strict=True)
    users, lengths = np.array(owners, np.int32), np.array(list(map(len, parts))) // EVENT.itemsize
    rows = np.frombuffer(b"".join(parts), EVENT)
    columns = {name: rows[name].copy() for name in EVENT.names or ()}
    events = Events(users.repeat(lengths), order=np.zeros(len(rows), np.int32), **columns)
    return Histories(users, offsets_of(lengths), events)


def pack(events: Events) -> bytes:
    rows = np.empty(len(events), EVENT)
    for name in EVENT.names or ():
        rows[name] = getattr(events, name)
    return rows.tobytes()


class HistoryCache:
    """New events are appended. Any other change raises the user's revision."""

    def __init__(self, roles: Roles, pool: DbProcessPool | None) -> None:
        self._roles, self._pool = roles, pool
        # By id: the owner, their revision, the `users_changed` at which those were read, and
        # the last two fields of a `PackedHistory`.
        self._users = LRUCache[str, tuple[int, int, int, str | None, str | None]](CACHED_USERS)
        self._entries = LRUCache[int, Entry](
            CACHED_BYTES, lambda entry: min(len(entry[2]) + ENTRY_BYTES, CACHED_BYTES)
        )
        self._loading = LRUCache[User, Future[Loaded]](64)

    def extend(self, events: Events) -> None:
        """Takes every interaction that was stored since the last call."""
        starts = np.flatnonzero(run_starts(events.user)).tolist()
        packed, moments = pack(events), events.moment.tolist()
        users, weights = events.user.tolist(), events.weight.tolist()
        for start, end in pairwise([*starts, len(events)]):
            if users[start] in self._entries:
                revision, newest, before = self._entries.pop(users[start])
                # Later positives change nothing that came before, except a dislike or a return.
                roles = before[ROLE_OFFSET :: EVENT.itemsize]
                reversed_ = DISLIKED in roles or UNDONE in roles
                if moments[start] > newest and all(weights[start:end]) and not reversed_:
                    more = packed[start * EVENT.itemsize : end * EVENT.itemsize]
                    self._entries[users[start]] = (revision, moments[end - 1], before + more)

    def adopt(self, transaction: Transaction, loaded: Loaded) -> None:
        """With the events that have come since. If those are many, it takes nothing."""
        last = loaded.state.last_interaction
        if 0 <= (behind := transaction.state.last_interaction - last) < MAX_INLINE_EVENTS:
            self._entries.update(loaded.entries)
            if behind:
                since = events_after(transaction, self._roles, last)
                self.extend(since[np.isin(since.user, list(loaded.entries))])

    def cached(self, user_ids: Collection[str], users_changed: int) -> dict[str, PackedHistory]:
        """The histories that need no query."""
        found = {}
        for name in user_ids:
            try:
                owner, revision, checked, main_id, arms = self._users[name]
                entry = self._entries[owner]
            except KeyError:
                continue
            if checked == users_changed and entry[0] == revision:
                found[name] = PackedHistory(owner, entry[2], main_id, arms)
        return found

    def read(
        self, transaction: Transaction, user_ids: Collection[str]
    ) -> dict[str, PackedHistory | Future[Loaded]]:
        """Of the users who exist. Given a future, ask again once it is done."""
        changed = transaction.state.users_changed
        found: dict[str, PackedHistory | Future[Loaded]] = {**self.cached(user_ids, changed)}
        if not (missing := [name for name in user_ids if name not in found]):
            return found
        people = find_people(transaction, missing)
        entries: dict[int, Entry | Future[Loaded]] = {}
        stale, extras = {}, {}
        for name, (owner, revision, main_id, arms) in people.items():
            extras[name] = (None if main_id == name else main_id, arms)
            self._users[name] = (owner, revision, changed, *extras[name])
            if (entry := self._entries.get(owner)) and entry[0] == revision:
                entries[owner] = entry
            else:
                stale[owner] = User(owner, owner, revision)
        for owner, loaded in self._load(transaction, list(stale.values())).items():
            entries[owner] = loaded
            if not isinstance(loaded, Future):
                self._entries[owner] = loaded
        for name, (owner, *_) in people.items():
            one = entries[owner]
            found[name] = (
                one if isinstance(one, Future) else PackedHistory(owner, one[2], *extras[name])
            )
        return found

    def _load(
        self, transaction: Transaction, users: list[User]
    ) -> dict[int, Entry | Future[Loaded]]:
        if not users:
            return {}
        if self._pool is None:
            return {**_entries_of(transaction, self._roles, users)}
        if len(users) == 1 and users[0] in self._loading:
            return {users[0].owner: self._collect(transaction, users[0])}
        if not any(user in self._loading for user in users):
            if not have_more_events(transaction, [user.owner for user in users], MAX_INLINE_EVENTS):
                return {**_entries_of(transaction, self._roles, users)}
            if len(users) == 1:
                self._loading[users[0]] = self._pool.submit(_load_in_pool, self._roles, users)
                return {users[0].owner: self._loading[users[0]]}
        half = len(users) // 2
        return self._load(transaction, users[:half]) | self._load(transaction, users[half:])

    def _collect(self, transaction: Transaction, user: User) -> Entry | Future[Loaded]:
        """Had the user's revision changed meanwhile, nobody would ask for this one."""
        future, last = self._loading[user], transaction.state.last_interaction
        if not future.done() or (
            not future.exception() and future.result().state.last_interaction > last
        ):
            return future
        self._entries.pop(user.owner, None)
        self.adopt(transaction, self._loading.pop(user).result())
        entry = self._entries.get(user.owner)
        return entry or _entries_of(transaction, self._roles, [user])[user.owner]


def _entries_of(transaction: Transaction, roles: Roles, users: list[User]) -> dict[int, Entry]:
    users = sorted(users)
    owners: Ints = np.array([user.owner for user in users])
    events = events_of(transaction, roles, owners.tolist())
    newest = np.append(UNORDERED, events.moment)[np.searchsorted(events.user, owners, "right")]
    histories = Histories.of(events, owners, returns=True)
    packed, offsets = pack(histories.events), (histories.offsets * EVENT.itemsize).tolist()
    # A user with no events left has nothing to come after.
    newest[~np.isin(owners, events.user)] = UNORDERED
    return {
        user.owner: (user.revision, moment, packed[start:end])
        for user, moment, (start, end) in zip(
            users, newest.tolist(), pairwise(offsets), strict=True
        )
    }


def _load_in_pool(database: Database, roles: Roles, users: list[User]) -> Loaded:
    with database.read() as transaction:
        return Loaded(_entries_of(transaction, roles, users), transaction.state)


def load_histories(
    database: Database, overrides: Mapping[str, RoleName], user_ids: Collection[str]
) -> Loaded:
    with database.read() as transaction:
        people = find_people(transaction, user_ids).values()
        users = list({User(one.key, one.key, one.revision) for one in people})
        roles = read_roles(transaction, overrides)
        return Loaded(_entries_of(transaction, roles, users) if users else {}, transaction.state)
