import time
from contextlib import closing

import pytest

from tests.servers import wait_until
from workers.jobs.records import Job, Progress, WorkerStatus, loading
from workers.jobs.runners.distributed import CeleryRunner, Presence, broker_queue
from workers.jobs.supervisor import SWEEP_S, Supervisor
from workers.settings import Settings

LEASE_S = 5


@pytest.fixture
def runner(redis):
    with closing(CeleryRunner(redis.url, Settings())) as made:
        yield made


@pytest.fixture
def sweep(runner):
    """Lets this many seconds pass for the supervisor, at once."""
    supervisor = Supervisor(runner, Settings(lease_s=LEASE_S))
    return lambda seconds: [supervisor.sweep() for _ in range(round(seconds / SWEEP_S))]


def add(runner, job):
    runner.store.swap(None, job)
    return job


def appear(runner, not_ready=None):
    presence = Presence(runner.store)
    presence.enter("alive")
    presence.announce(WorkerStatus(id="alive", queue="inference", not_ready=not_ready, metrics=""), 600)
    wait_until(runner.workers, "the subscription")


def test_a_job_whose_message_was_lost_is_sent_again_once(runner, sweep, new_job, redis):
    job = add(runner, new_job())
    sweep(20)
    assert runner.waiting("inference") == {job.id}
    assert redis.client.llen(broker_queue("inference")) == 1


def test_the_message_of_a_cancelled_job_is_withdrawn(runner, sweep, new_job):
    job = add(runner, new_job())
    runner.send(job)
    runner.store.update(job.id, Job.cancelled)
    sweep(SWEEP_S)
    assert runner.waiting("inference") == set()


def test_a_dead_workers_job_is_taken_back_soon_and_a_silent_ones_when_its_lease_ends(runner, sweep, new_job):
    appear(runner)
    dead, silent, busy = (
        add(runner, new_job().claimed("claim", name)) for name in ("dead", "alive", "alive")
    )
    sweep(3)
    assert runner.waiting("inference") == {dead.id}
    runner.store.update(busy.id, lambda job: job.renewed("claim", Progress()))
    sweep(3)
    assert runner.waiting("inference") == {dead.id, silent.id}
    assert runner.store.get(busy.id).state == "running"


def test_a_job_past_its_deadline_fails_whether_it_waits_or_runs(runner, sweep, new_job):
    late = [new_job(deadline=time.time() - 1), new_job(deadline=time.time() - 1).claimed("claim", "worker")]
    in_time = add(runner, new_job(deadline=time.time() + 600))
    for job in late:
        add(runner, job)
    sweep(SWEEP_S)
    assert {runner.store.get(job.id).failure.code for job in late} == {"deadline_exceeded"}
    assert runner.store.unfinished() == [in_time]


def test_with_no_worker_a_waiting_client_is_told_and_a_kept_job_stays(runner, sweep, new_job):
    waited, kept = add(runner, new_job(kept=False)), add(runner, new_job())
    sweep(LEASE_S + 1)
    assert runner.store.get(waited.id).failure.code == "no_worker"
    assert runner.store.unfinished() == [kept]


def test_a_client_waits_for_a_worker_that_is_loading(runner, sweep, new_job):
    appear(runner, loading())
    waited = add(runner, new_job(kept=False))
    sweep(3 * LEASE_S)
    assert runner.store.unfinished() == [waited]
