"""One server process's cache of the database, which follows it by revision number."""

from collections.abc import Mapping

from app.schemas.experiments import Experiment, Variant
from app.schemas.fields import now
from app.schemas.placements import Placement
from app.schemas.roles import Roles
from app.schemas.usual_types import RoleName
from app.serving.process_pool import DbProcessPool
from app.serving.state.catalogue import Catalogue
from app.serving.state.history_cache import HistoryCache, Loaded
from app.serving.state.live_state import MAX_NEW_EVENTS, LiveState
from app.store.engine.database import State, Transaction
from app.store.event_arrays import events_after
from app.store.event_types import read_roles
from app.store.items import item_pages
from app.store.placements import PlacementVersion, in_force
from app.store.results.experiments import running


class ServingCache:
    """Not thread-safe: one thread serves from it, and hands slow reading to `pool`."""

    def __init__(self, overrides: Mapping[str, RoleName], pool: DbProcessPool | None) -> None:
        self._overrides, self._pool, self.roles = overrides, pool, Roles(overrides)
        self.catalogue, self.histories = Catalogue(), HistoryCache(self.roles, pool)
        self.live = LiveState(overrides, pool)
        self.placements: dict[str, Placement] = {}
        self.tests: dict[str, tuple[Experiment, list[Variant]]] = {}  # by placement
        self._versions: dict[str, PlacementVersion] = {}
        self.state: State | None = None

    def refresh(self, transaction: Transaction) -> None:
        old, new, new_events = self.state, transaction.state, None
        if old is None or (old.items_changed, old.next_item) != (new.items_changed, new.next_item):
            pages = item_pages(transaction, old and old.revision)
            self.catalogue.update(pages, new.next_item, new.first_model)
        if old is None or old.roles_changed != new.roles_changed:
            self.roles = read_roles(transaction, self._overrides)
        if old is None or old.placements_changed != new.placements_changed:
            self._read_placements(transaction)
        if old is None or not _can_follow(old, new):
            # An erased user leaves every cache, asked about or not.
            self.histories = HistoryCache(self.roles, self._pool)
        elif new.last_interaction > old.last_interaction:
            new_events = events_after(transaction, self.roles, old.last_interaction)
            self.histories.extend(new_events)
        self.live.follow(transaction, self.roles, self.catalogue.catalogued, new_events)
        self.state = new

    def adopt(self, transaction: Transaction, loaded: Loaded) -> None:
        """Takes histories from another process. It must have been refreshed in this transaction."""
        then, state = loaded.state, transaction.state
        if then.database_id == state.database_id and _can_follow(then, state):
            self.histories.adopt(transaction, loaded)

    def _read_placements(self, transaction: Transaction) -> None:
        versions = {one.name: one for one in in_force(transaction)}
        self.placements = {
            name: self.placements[name] if one == self._versions.get(name) else one.parsed()
            for name, one in versions.items()
        }
        self._versions = versions
        self.tests = {
            name: (experiment, experiment.variants_of(self.placements[name]))
            for experiment in running(transaction)
            for name in experiment.definition.placements
        }

    def read_clock(self) -> int:
        """The time now. Items come and go with it."""
        moment = now()
        self.catalogue.set_time(moment)
        self.live.trend.activity.set_time(moment)
        return moment


def _can_follow(old: State, new: State) -> bool:
    """Whether all that changed in the events is a few new ones."""
    same = (old.removals, old.roles_changed) == (new.removals, new.roles_changed)
    return same and new.last_interaction - old.last_interaction <= MAX_NEW_EVENTS
