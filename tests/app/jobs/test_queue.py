"""Claims fence jobs: whatever a worker does after losing one has no effect."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from app.errors import ConflictError
from app.jobs.worker import Worker
from app.registry.register import register
from app.store import jobs
from app.store.models import list_versions
from tests.support.planted import planted_checkpoint
from training.engine.progress import Progress


def write(database, change, *arguments, **named):
    with database.write() as transaction:
        return change(transaction, *arguments, **named)


def take(database):
    return write(database, jobs.claim, write(database, jobs.next_job), "itempop")


def test_of_many_workers_one_takes_a_job_and_the_queue_waits(database, settings):
    first, _ = (write(database, jobs.enqueue, jobs.JobSpec(name)) for name in ("eals", "bpr"))
    workers = [Worker(database, settings) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        claims = [lease for lease in pool.map(Worker.take_job, workers) if lease]
    assert [lease.job_id for lease in claims] == [first.id]


def test_of_many_workers_one_schedules_a_training(database, settings, planted):
    workers = [Worker(database, settings) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        claims = [lease for lease in pool.map(Worker.take_job, workers * 3) if lease]
    assert len(claims) == len(write(database, jobs.list_jobs)) == 1


def test_a_job_is_taken_over_only_once_its_heartbeat_stops(database, settings):
    write(database, jobs.enqueue, jobs.JobSpec("eals"))
    held, other = (
        take(database),
        Worker(database, settings.model_copy(update={"takeover_seconds": 0.05})),
    )
    for _ in range(3):
        assert write(database, jobs.renew, held, Progress("factors", 0.5))
        assert other.take_job() is None
        time.sleep(0.06)
    assert other.take_job().job_id == held.job_id
    assert not write(database, jobs.renew, held, Progress("factors", 0.6))


@pytest.mark.parametrize("loss", ["cancelled", "taken over"])
def test_a_lost_claim_registers_nothing(database, settings, planted, loss):
    job = write(database, jobs.enqueue, jobs.JobSpec("itemknn"))
    held = take(database)
    write(database, jobs.cancel, job.id) if loss == "cancelled" else take(database)
    before = write(database, jobs.get_job, job.id)
    checkpoint = replace(planted_checkpoint("itemknn"), origin=planted)
    with pytest.raises(ConflictError, match="cancelled or taken over"):
        register(database, settings, checkpoint, force=True, lease=held)
    write(database, jobs.release, held, counts=True)
    assert write(database, jobs.get_job, job.id) == before
    assert write(database, list_versions) == list(settings.checkpoints.iterdir()) == []


def test_a_job_that_keeps_being_cut_off_fails_but_shutdowns_do_not_count(database):
    job = write(database, jobs.enqueue, jobs.JobSpec("eals"))
    for counts in [False] * 5 + [True] * jobs.MAX_ATTEMPTS:
        write(database, jobs.release, take(database), counts=counts)
    assert take(database) is None
    assert write(database, jobs.get_job, job.id).status == "failed"


def test_the_workers_default_model_applies_unless_one_was_named(database):
    for named, trained in ((False, "itempop"), (True, "eals")):
        job = write(database, jobs.enqueue, jobs.JobSpec("eals", named=named))
        assert take(database).spec.model == trained
        assert write(database, jobs.cancel, job.id).to_response().model == trained


def test_only_the_newest_jobs_are_kept(database, monkeypatch):
    monkeypatch.setattr(jobs, "KEPT", 3)
    waiting, ended = write(database, jobs.enqueue, jobs.JobSpec("bpr")), []
    for _ in range(5):
        ended.append(write(database, jobs.enqueue, jobs.JobSpec("eals")).id)
        write(database, jobs.cancel, ended[-1])
    assert [job.id for job in write(database, jobs.list_jobs)] == [*ended[:1:-1], waiting.id]
