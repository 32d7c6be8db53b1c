import pytest
from fewsight_client import errors

from tests.client.relay import lose_answer
from tests.jobs import endless_evaluation


def test_a_job_starts_once_and_is_followed_to_its_result(connect, relay, dataset):
    seen = []
    jobs = connect(progress=seen.append).jobs
    before = len(jobs.list("evaluate"))
    relay.fail("/jobs", lose_answer)
    job = jobs.start("evaluate", data=dataset, experiment="alone", method="none", episodes=3)
    result = jobs.wait(job)
    assert len(jobs.list("evaluate")) == before + 1
    assert result == jobs.get(job.id).result
    assert result["rows"][0]["accuracy"]["mean"] > 80
    assert (seen[-1].stage, seen[-1].done, seen[-1].total) == ("succeeded", 100, 100)


def test_waiting_can_time_out_and_raises_the_error_of_a_job_that_ended_badly(client, server):
    job = client.jobs.start(**endless_evaluation(server))
    with pytest.raises(TimeoutError, match=job.id):
        client.jobs.wait(job, timeout_s=0.05)
    assert client.jobs.cancel(job).state == "cancelled"
    with pytest.raises(errors.Cancelled):
        client.jobs.wait(job)
    with pytest.raises(errors.UnknownData):
        client.jobs.start("evaluate", data="absent")
