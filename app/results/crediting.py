"""Keeps the credits and the experiments' figures in step with the events.

Whenever a person's orders, clicks or ids change, all of their results are worked out again and the
difference is stored. So late events, logins and returns need no cases of their own, and any number
of servers may do this at once.
"""

import math
import time
from collections.abc import Collection, Iterator, Mapping, Sequence

from app.results.attribution import CLICK_WINDOW, clicks_of, credits_of, purchases_of
from app.results.outcomes import outcomes_of
from app.schemas.fields import now
from app.schemas.list_ids import Served, ShownList, signer_for
from app.schemas.roles import Roles
from app.schemas.usual_types import RoleName
from app.store.engine.database import Database, Transaction
from app.store.event_types import read_roles
from app.store.id_map import changed_users
from app.store.removal import yielding
from app.store.results import experiments, lists, people
from app.store.results.prices import Prices
from app.store.results.progress import read_progress, set_progress, writing_results
from app.store.results.totals import Credit
from deepcf.data.events import DAY

# On SQLite, other writes wait for each of these transactions.
PEOPLE_PER_COMMIT, EVENTS_PER_STEP, LISTS_PER_COMMIT = 200, 20_000, 5_000


def record(database: Database, served: Sequence[Served]) -> None:
    with writing_results(database) as transaction:
        lists.record_lists(transaction, served)


def catch_up(
    database: Database, overrides: Mapping[str, RoleName], seconds: float = math.inf
) -> bool:
    """False if it ran out of time. It stops only where it has stored how far it came."""
    deadline = time.monotonic() + seconds
    return all(time.monotonic() < deadline for _ in _steps(database, overrides))


def sum_experiments(database: Database, moment: int | None = None) -> None:
    """Stores the day's sums for each running experiment, if anything has changed."""
    with database.read() as transaction:
        if (progress := read_progress(transaction)).changes == progress.summed:
            return
        running = experiments.running(transaction)
        sums = {one.id: experiments.current_sums(transaction, one) for one in running}
    with writing_results(database) as transaction:
        if read_progress(transaction).summed < progress.changes:
            for one in (one for one in experiments.running(transaction) if one.id in sums):
                experiments.save_sums(transaction, one.id, (moment or now()) // DAY, sums[one.id])
            set_progress(transaction, summed=progress.changes)


def prune(database: Database, overrides: Mapping[str, RoleName], before: int) -> Iterator[int]:
    """Deletes older lists and credits, but not their totals. It must precede pruning the events."""
    yield from (0 for _ in _steps(database, overrides))
    with writing_results(database) as transaction:
        set_progress(
            transaction, pruned_before=max(before, read_progress(transaction).pruned_before)
        )
    while True:
        with yielding(), writing_results(database) as transaction:
            if not lists.prune_some(transaction, before):
                return
        yield 0


def _steps(database: Database, overrides: Mapping[str, RoleName]) -> Iterator[None]:
    """Yields whenever there is more to do."""
    with database.read() as transaction:
        state, progress = transaction.state, read_progress(transaction)
        if not state.placements_changed:
            return
        roles, exposed = read_roles(transaction, overrides), people.has_new_exposures(transaction)
        keys = changed_users(transaction, progress.users_changed)
    done = progress.last_interaction if progress.roles_changed == state.roles_changed else 0
    while keys or done < state.last_interaction:
        first, done = done + 1, min(done + EVENTS_PER_STEP, state.last_interaction)
        with database.read() as transaction:
            keys += people.people_with_acts(transaction, roles, first, done)
        while keys:
            with yielding(), writing_results(database) as transaction:
                _recredit(transaction, roles, keys[-PEOPLE_PER_COMMIT:])
            del keys[-PEOPLE_PER_COMMIT:]
        with writing_results(database) as transaction:
            marks = {"users_changed": state.users_changed, "roles_changed": state.roles_changed}
            set_progress(transaction, last_interaction=done, **marks)
        if done < state.last_interaction:
            yield
    while exposed:
        with yielding(), writing_results(database) as transaction:
            new = people.new_exposures(transaction, PEOPLE_PER_COMMIT)
            people.save_exposures(transaction, [one._replace(counted=True) for one, _ in new])
            _recredit(transaction, roles, [key for _, key in new if key is not None])
        if exposed := len(new) == PEOPLE_PER_COMMIT:
            yield


def _recredit(transaction: Transaction, roles: Roles, keys: Collection[int]) -> None:
    persons, standing = people.read_people(transaction, roles, keys)
    acts = [act for person in persons for act in person.acts]
    prices = Prices(transaction, {act.item_key for act in acts if act.price is None})
    own_lists = _lists_of(transaction, persons)
    listed = {key for own in own_lists for shown in own.values() for key in shown.keys}
    groups = people.groups_of(transaction, listed) if any(act.group_id for act in acts) else {}
    running = {one.id for one in experiments.running(transaction)}
    found, changed = dict[int, Credit](), list[people.Exposure]()
    for person, shown in zip(persons, own_lists, strict=True):
        purchases = purchases_of(person.acts, roles, prices.at)
        clicks = clicks_of(person.acts, roles, shown)
        found |= {one.seq: one for one in credits_of(clicks, purchases, shown, groups)}
        exposures = [one for one in person.exposures if one.experiment in running]
        changed += (
            one for one in outcomes_of(exposures, purchases, clicks) if one not in exposures
        )
    horizon, stored = read_progress(transaction).pruned_before, {act.seq for act in acts}
    # The click that earned such a credit may have been pruned.
    for one in standing:
        if one.purchase and one.seq in stored and one.time < horizon + CLICK_WINDOW:
            found.setdefault(one.seq, one)
    old, new = ([one for one in some if one.time >= horizon] for some in (standing, found.values()))
    people.replace_credits(transaction, old, new)
    people.save_exposures(transaction, changed)


def _lists_of(
    transaction: Transaction, persons: Sequence[people.Person]
) -> list[dict[str | None, ShownList]]:
    """For each, the lists that their events name and that were theirs, or nobody's."""
    signer, found = signer_for(transaction.state.erasure_key), []
    for person in persons:
        tags = {0, *map(signer.user_tag, person.ids)}
        named = {text: signer.read(text) for text in {act.list_id for act in person.acts} if text}
        found.append({text: one for text, one in named.items() if one and one.user_tag in tags})
    cut = {one.number for own in found for one in own.values() if one.may_be_cut}
    whole = lists.whole_lists(transaction, cut) if cut else {}
    return [{text: whole.get(one.number, one.shown) for text, one in own.items()} for own in found]
