"""Jobs as a client sees them, in both modes."""

import http.client
import io
import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import numpy as np
import pytest

from tests.jobs import (
    ASYNC,
    Gate,
    endless_evaluation,
    evaluation,
    held_images,
    new_images,
    offline_processes,
    under_way,
)
from tests.photos import QUERY_LABELS, episode, item, labels, problem
from tests.servers import KEY, OTHER_KEY, ended_job, wait_until


def admit_until_cancelled(server, gate, before):
    gate.admit_until(
        lambda: server.metric("fewsight_jobs_total", state="cancelled") > before, "the work to stop"
    )


def test_an_asynchronous_request_ends_with_the_body_that_waiting_returns(api):
    waited = api.post("/episodes", json=episode()).json()
    accepted = api.post("/episodes", json=episode(), headers={"Prefer": "wait=5, Respond-Async"})
    assert accepted.headers["preference-applied"] == "respond-async"
    job = ended_job(api, accepted)
    assert (job["state"], job["progress"], job["error"]) == ("succeeded", 1, None)
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    assert job["result"] | {"timings_ms": {}} == waited | {"timings_ms": {}}
    assert api.delete(accepted.headers["location"]).json()["state"] == "succeeded"


def test_an_asynchronous_npz_is_fetched_from_the_jobs_result(api):
    accepted = api.post("/embed", json=new_images(2), headers=ASYNC | {"Accept": "application/x-npz"})
    assert ended_job(api, accepted)["result"] is None
    assert (
        np.load(io.BytesIO(api.get(accepted.headers["location"] + "/result").content))["features"].shape[0]
        == 2
    )


def test_a_failed_job_holds_the_error_that_waiting_returns(api):
    body = {"images": [item(b"not an image")]}
    waited, accepted = api.post("/embed", json=body), api.post("/embed", json=body, headers=ASYNC)
    job = ended_job(api, accepted)
    assert (job["state"], job["error"], job["result"]) == ("failed", waited.json(), None)
    problem(api.get(accepted.headers["location"] + "/result"), 422, "unreadable_image")


def test_a_job_is_invisible_to_other_keys(server, api):
    location = api.post("/embed", json=new_images(), headers=ASYNC).headers["location"]
    with server.client(OTHER_KEY) as other:
        for response in (other.get(location), other.delete(location), other.get(f"{location}/result")):
            problem(response, 404, "unknown_job")
    assert api.get(location).json()["state"] != "cancelled"


@pytest.mark.parametrize("job_id", ["0" * 32, "..%5Cx", "%00", "é" * 90, "x" * 5000])
def test_an_unknown_job_is_not_found(api, job_id):
    problem(api.get(f"/jobs/{job_id}"), 404, "unknown_job")


def test_requests_with_one_idempotency_key_run_once_even_when_they_race(server, api):
    body, headers = new_images(), {"Idempotency-Key": uuid.uuid4().hex}
    with ThreadPoolExecutor(6) as threads:
        answers = list(threads.map(lambda _: api.post("/embed", json=body, headers=headers), range(6)))
    assert {answer.status_code for answer in answers} == {200}
    assert len({answer.content for answer in answers}) == 1  # with its timings, which no two runs share
    assert (
        ended_job(api, api.post("/embed", json=body, headers=headers | ASYNC))["result"] == answers[0].json()
    )
    problem(api.post("/embed", json=new_images(), headers=headers), 422, "idempotency_key_reused")
    with server.client(OTHER_KEY) as other:
        assert other.post("/embed", json=new_images(), headers=headers).status_code == 200


def test_a_huge_request_starves_no_small_one_and_stops_when_cancelled(server, api):
    before = server.metric("fewsight_jobs_total", state="cancelled")
    with ThreadPoolExecutor(1) as thread, Gate(server) as gate:
        accepted = api.post("/embed", json=held_images(2000), headers=ASYNC)
        under_way(api, accepted)
        small = thread.submit(api.post, "/embed", json=new_images())
        gate.admit_until(small.done, "the small request")
        assert small.result().status_code == 200
        problem(api.get(accepted.headers["location"] + "/result"), 409, "job_unfinished")
        assert api.delete(accepted.headers["location"]).json()["state"] == "cancelled"
        admit_until_cancelled(server, gate, before)
    assert api.get(accepted.headers["location"]).json()["progress"] < 0.5


def test_work_is_dropped_when_its_client_leaves(server, api):
    cancelled = server.metric("fewsight_jobs_total", state="cancelled")
    computed = server.metric("fewsight_batch_size_sum")
    body = json.dumps(held_images(2000))
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    with Gate(server) as gate:
        with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
            connection.request("POST", "/embed", body, headers)
            gate.admit_until(lambda: server.metric("fewsight_batch_size_sum") > computed, "the work to start")
        admit_until_cancelled(server, gate, cancelled)
    assert server.metric("fewsight_batch_size_sum") < computed + 1000


def test_an_offline_job_runs_and_is_listed_for_its_key(server, api):
    job = ended_job(api, api.post("/jobs", json=evaluation(server)))
    assert job["result"]["rows"][0]["accuracy"]["mean"] == 100
    assert api.get("/jobs", params={"limit": 1}).json() == {"jobs": [job | {"result": None}]}
    assert job["id"] not in api.get("/jobs", params={"kind": ["pretrain", "meta_train"]}).text
    problem(api.get(f"/jobs/{job['id']}/files/curves.png"), 404, "not_found")
    with server.client(OTHER_KEY) as other:
        assert job["id"] not in other.get("/jobs").text


@pytest.mark.parametrize(
    ("fields", "code", "named"),
    [
        ({"kind": "episode"}, "invalid_input", "pretrain"),
        ({"ways": 1}, "invalid_input", "ways"),
        ({"data": "absent"}, "unknown_data", "absent"),
        ({"data": ".."}, "outside_datasets", ".."),
    ],
)
def test_a_bad_offline_job_is_refused_before_it_is_queued(server, api, fields, code, named):
    assert named in problem(api.post("/jobs", json=evaluation(server, **fields)), 422, code)


def test_a_killed_offline_job_runs_again_and_a_cancelled_one_stops(server, api):
    accepted = api.post("/jobs", json=endless_evaluation(server))
    queued = api.post("/jobs", json=evaluation(server))
    try:
        under_way(api, accepted)
        assert labels(api.post("/episodes", json=episode())) == QUERY_LABELS
        assert api.delete(queued.headers["location"]).json()["attempts"] == 0
        wait_until(lambda: offline_processes(server), "the first process")[0].kill()
        under_way(api, accepted, attempt=2)
        wait_until(lambda: offline_processes(server), "the second process")
    finally:
        assert api.delete(accepted.headers["location"]).json()["state"] == "cancelled"
    wait_until(lambda: not offline_processes(server), "the process to end")


def test_metrics_count_requests_stages_batches_and_cache_hits(server, api):
    wanted = [
        ("fewsight_http_requests_total", {"route": "/embed", "status": "200"}, 2),
        ("fewsight_stage_seconds_count", {"kind": "embed", "stage": "images"}, 2),
        ("fewsight_batch_size_sum", {}, 3),
        ("fewsight_cache_hits_total", {"entry": "features"}, 3),
    ]
    targets = [(name, labels, server.metric(name, **labels) + more) for name, labels, more in wanted]
    body = new_images(3)
    for _ in range(2):
        api.post("/embed", json=body)
    wait_until(
        lambda: all(server.metric(name, **labels) >= to for name, labels, to in targets), "metrics", 30
    )
    assert 'fewsight_queue_depth{queue="inference"} 0' in api.get("/metrics").text
    problem(httpx.get(server.url + "/metrics"), 401, "unauthorized")


def test_logs_are_json_that_follows_a_request_and_holds_no_key_or_image(server, api):
    body, request_id = new_images(), uuid.uuid4().hex
    response = api.post("/embed", json=body, headers={"X-Request-ID": request_id})
    assert response.headers["x-request-id"] == request_id
    assert api.get("/healthz", headers={"X-Request-ID": '"}, {'}).headers["x-request-id"].isalnum()

    def entries():
        return [json.loads(line) for line in server.log.read_text().splitlines() if request_id in line]

    wait_until(lambda: len(entries()) == 2, "the log")
    assert {entry["message"] for entry in entries()} == {"request", "job"}
    assert KEY not in server.log.read_text()
    assert body["images"][0]["image"][40:100] not in server.log.read_text()
