"""Real workers, which are stopped, frozen and killed in the middle of a job."""

import os
import signal
from contextlib import ExitStack

from app.store import jobs
from app.store.models import list_versions
from deepcf.files import locked
from tests.support.installations import installed
from tests.support.processes import children, is_running, wait_for


def trainers_of(worker):
    """Its other child is Python's own resource tracker."""
    return children(worker, "spawn_main")


def trainer_of(worker):
    (trainer,) = wait_for(lambda: trainers_of(worker))
    return trainer


def test_a_job_outlives_its_workers_and_runs_once(tmp_path, postgres_url):
    with (
        installed(tmp_path, postgres_url, takeover_seconds=4) as installation,
        ExitStack() as stack,
    ):
        database, shell = installation.database, installation.shell
        installation.activate()  # so that nothing is due by the schedule

        def state():
            with database.read() as transaction:
                return jobs.get_job(transaction, job_id)

        def claimed_by(worker, other_than=None):
            wait_for(lambda: state().worker not in (None, other_than))
            return trainer_of(worker)

        # Holding this keeps each trainer from getting ahead of the test.
        with locked(installation.settings.home / "training.lock"):
            job_id = shell.json("jobs", "add", "--model", "itemknn")["id"]
            first = stack.enter_context(shell.start("worker"))
            trainer = claimed_by(first)
            first.terminate()
            assert (first.wait(60), is_running(trainer)) == (0, False)
            assert (state().status, state().attempts) == ("queued", 0)

            killed = stack.enter_context(shell.start("worker"))
            trainer, token = claimed_by(killed), state().worker
            last = stack.enter_context(shell.start("worker"))
            killed.kill()
            wait_for(lambda: not is_running(trainer))
            claimed_by(last, other_than=token)
            wait_for(lambda: state().progress.stage == "waiting for another training")

        wait_for(lambda: state().finished)
        with database.read() as transaction:
            assert len(list_versions(transaction)) == 2
            assert (state().status, state().version) == (
                "activated",
                transaction.state.active_model,
            )

        wait_for(lambda: not trainers_of(last))
        with locked(installation.settings.home / "training.lock"):
            for ending in ("cancelled", "failed"):
                with database.write() as transaction:
                    job_id = jobs.enqueue(transaction, jobs.JobSpec("itemknn")).id
                trainer = claimed_by(last)
                if ending == "cancelled":
                    shell.run("jobs", "cancel", job_id)
                else:
                    os.kill(trainer, signal.SIGKILL)
                wait_for(lambda trainer=trainer: state().finished and not is_running(trainer))
                assert state().status == ending
        assert "died with status -9" in shell.run("jobs", "list").stdout


def test_a_frozen_workers_trainer_ends_itself_and_the_job_is_run_afresh(tmp_path):
    def state():
        with installation.database.read() as transaction:
            return jobs.last_finished_job(transaction)

    with (
        installed(tmp_path, None, takeover_seconds=4, model="itemknn") as installation,
        installation.shell.start("worker") as worker,
    ):
        with locked(installation.settings.home / "training.lock"):
            trainer = trainer_of(worker)
            worker.send_signal(signal.SIGSTOP)
            wait_for(lambda: not is_running(trainer))
        worker.send_signal(signal.SIGCONT)
        job = wait_for(state)
    assert (job.status, job.attempts, job.spec.scheduled) == ("activated", 2, True)
