"""When the worker trains unasked: once there is enough data, and again as more arrives."""

import time
from dataclasses import dataclass

from app.registry.versions import paused_by_rollback
from app.schemas.fields import now
from app.settings import Settings
from app.store import jobs, models
from app.store.engine.database import Transaction

# While events keep coming, as in an import, wait this long at most for them to stop.
MAX_WAIT_SECONDS = 300.0
# A trickle of less than this share of all events a second counts as having stopped.
SETTLED_FRACTION = 0.01
MICROSECONDS_AN_HOUR = 3_600_000_000
# After a failure, and with no model yet after too little data, the next attempt comes sooner.
RETRY_HOURS, FIRST_MODEL_HOURS = 0.1, 0.01


@dataclass
class RetrainPolicy:
    settings: Settings
    seen: int = 0
    due_since: float | None = None

    def is_due(self, transaction: Transaction) -> bool:
        """To be asked about once a second."""
        last = transaction.state.last_interaction
        settled, self.seen = last - self.seen <= SETTLED_FRACTION * last, last
        if not needs_training(transaction, self.settings):
            self.due_since = None
            return False
        self.due_since = self.due_since or time.monotonic()
        return settled or time.monotonic() - self.due_since > MAX_WAIT_SECONDS


def needs_training(transaction: Transaction, settings: Settings) -> bool:
    """Whether enough events have come since the last attempt, or any and enough time."""
    last, versions = transaction.state.last_interaction, models.list_versions(transaction)
    if jobs.next_job(transaction) or paused_by_rollback(transaction, settings, last):
        return False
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
    enough_time = _hours_since(when) >= (settings.retrain_hours if versions else FIRST_MODEL_HOURS)
    return enough_time or last - events >= settings.retrain_share * events


def _hours_since(moment: int) -> float:
    return (now() - moment) / MICROSECONDS_AN_HOUR
