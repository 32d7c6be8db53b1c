import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models import errors
from workers.jobs.records import MAX_ATTEMPTS, Failure, Progress

CHANGES = {
    "claim": lambda job, claim: job.claimed(claim, "worker"),
    "renew": lambda job, claim: job.renewed(claim, Progress(done=0.5)),
    "succeed": lambda job, claim: job.succeeded(claim, "application/json"),
    "hand back": lambda job, claim: job.handed_back(claim),
    "lose": lambda job, claim: job.lost(claim),
    "cancel": lambda job, claim: job.cancelled(),
    "fail": lambda job, claim: job.failed(errors.Unavailable("Late.")),
}


@settings(max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(list(CHANGES)), st.sampled_from("ab")), max_size=30))
def test_in_any_order_of_events_an_end_is_final_and_only_the_holder_can_succeed(new_job, events):
    job = new_job()
    for name, claim in events:
        before, job = job, CHANGES[name](job, claim)
        assert job is before or (not before.ended and job.revision != before.revision)
        assert 0 <= job.attempts <= MAX_ATTEMPTS["inference"]
        assert (job.failure is not None) == (job.state in ("failed", "cancelled"))
        if job is not before and name in ("renew", "succeed", "hand back", "lose"):
            assert (before.state, before.claim) == ("running", claim)


@pytest.mark.parametrize(("queue", "tries"), [("inference", 3), ("training", 2)])
def test_a_job_that_keeps_losing_its_worker_fails_after_a_few_tries(new_job, queue, tries):
    job = new_job(queue=queue)
    for _ in range(tries):
        job = job.claimed("polite", "worker").handed_back("polite")
        assert job.state == "queued"
        job = job.claimed("doomed", "worker").lost("doomed")
    assert (job.state, job.failure.code, job.attempts) == ("failed", "worker_lost", tries)


def test_an_error_keeps_its_category_and_code_across_processes():
    class TooWide(errors.LimitExceeded):
        code = "too_wide"

    error = Failure.model_validate_json(Failure.of(TooWide("Crop it.")).model_dump_json()).error()
    assert (type(error), error.code, error.detail) == (errors.LimitExceeded, "too_wide", "Crop it.")
