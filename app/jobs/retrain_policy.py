"""When the worker trains unasked: once there is enough data, and again as more arrives."""

import math
import time
from dataclasses import dataclass

import numpy as np

from app.registry.checkpoints import Checkpoints
from app.registry.versions import paused_by_rollback
from app.schemas.fields import now
from app.settings import Settings
from app.store import jobs, models
from app.store.engine.database import Transaction
from app.store.event_arrays import events_after
from app.store.event_types import read_roles
from app.store.id_map import item_ids_of
from app.store.items import fee_items

# While events keep coming, as in an import, wait this long at most for them to stop.
MAX_WAIT_SECONDS = 300.0
# A trickle of less than this share of all events a second counts as having stopped.
SETTLED_FRACTION = 0.01
MICROSECONDS_AN_HOUR = 3_600_000_000
# After a failure, and with no model yet after too little data, the next attempt comes sooner.
RETRY_HOURS, FIRST_MODEL_HOURS = 0.1, 0.01
# It also trains, at most so often, once this share of the traffic is on untrained items.
UNTRAINED_HOURS, UNTRAINED_SHARE = 0.5, 0.3
# That share is measured among the latest events, if enough people sent them, and not too often.
LATEST_EVENTS, ENOUGH_PEOPLE, LOOK_SECONDS = 2_000, 50, 10.0


@dataclass
class RetrainPolicy:
    settings: Settings
    seen: int = 0
    due_since: float | None = None
    known: tuple[str, frozenset[str]] = ("", frozenset())  # a version, and its items' ids
    # The last look at untrained items: when, for which version and attempt, up to which event,
    # and their share.
    looked: tuple[float, object, int, float] = (-math.inf, None, 0, 0.0)

    def is_due(self, transaction: Transaction) -> bool:
        """To be asked about once a second."""
        last = transaction.state.last_interaction
        settled, self.seen = last - self.seen <= SETTLED_FRACTION * last, last
        if not self.needs_training(transaction):
            self.due_since = None
            return False
        self.due_since = self.due_since or time.monotonic()
        return settled or time.monotonic() - self.due_since > MAX_WAIT_SECONDS

    def needs_training(self, transaction: Transaction) -> bool:
        """Whether enough events have come since the last attempt, or any and enough time.

        It takes less time where much of the traffic is on items that the active model lacks.
        """
        settings, last = self.settings, transaction.state.last_interaction
        if jobs.next_job(transaction) or paused_by_rollback(transaction, settings, last):
            return False
        versions = models.list_versions(transaction)
        attempts = [(one.created, one.last_interaction) for one in versions[:1]]
        if job := jobs.last_finished_job(transaction):
            unlearned = not versions or last > versions[0].last_interaction
            recent = not versions or job.created > versions[0].created
            if job.status == "failed" and unlearned and recent:
                return _hours_since(job.finished or job.created) >= RETRY_HOURS
            attempts.append((job.created, job.last_interaction))
        when, events = max(attempts, default=(0, 0))
        if last <= events:
            return False
        if _hours_since(when) >= (settings.retrain_hours if versions else FIRST_MODEL_HOURS):
            return True
        if last - events >= settings.retrain_share * events:
            return True
        rested = _hours_since(when) >= UNTRAINED_HOURS
        return rested and self._untrained_share(transaction, events) >= UNTRAINED_SHARE

    def _untrained_share(self, transaction: Transaction, since: int) -> float:
        """Of the latest traffic, with each person counting the same."""
        version, last = transaction.state.active_model, transaction.state.last_interaction
        when, point, until, share = self.looked
        if version is None:
            return 0.0
        if point == (version, since) and (last == until or time.monotonic() < when + LOOK_SECONDS):
            return share
        if self.known[0] != version:
            self.known = version, Checkpoints(self.settings).item_ids(version)
        roles = read_roles(transaction, self.settings.roles)
        events = events_after(transaction, roles, max(since, last - LATEST_EVENTS))
        events = events[(events.weight > 0) & ~np.isin(events.item, fee_items(transaction))]
        ids = item_ids_of(transaction, events.item.tolist())
        untrained = [ids[key] not in self.known[1] for key in events.item.tolist()]
        people = np.unique(events.user, return_inverse=True)[1]
        shares = np.bincount(people, untrained) / np.bincount(people)
        share = float(shares.mean()) if len(shares) >= ENOUGH_PEOPLE else 0.0
        self.looked = time.monotonic(), (version, since), last, share
        return share


def _hours_since(moment: int) -> float:
    return (now() - moment) / MICROSECONDS_AN_HOUR
