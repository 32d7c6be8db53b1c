"""Faults, with real processes. The long versions are in benchmarks/scaling."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.scaling import chaos, gpu, overload
from tests.jobs import (
    ASYNC,
    HOOKS,
    Gate,
    endless_evaluation,
    fatal_image,
    held_images,
    new_images,
    offline_processes,
    runs_offline_job,
    under_way,
)
from tests.photos import problem
from tests.servers import Redis, Server, ended_job, fewsight, wait_until
from workers.jobs.runners.distributed import broker_queue


@pytest.fixture(scope="module")
def users_folder(tmp_path_factory):
    """Holds modules with the names of ours, which no process may import."""
    folder = tmp_path_factory.mktemp("project")
    for name in ("models", "workers", "service"):
        (folder / f"{name}.py").write_text("raise SystemExit('The working folder was imported')")
    return folder


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, users_folder):
    """One worker. A test leaves it ready."""
    folder = tmp_path_factory.mktemp("cluster")
    options = {"queues": ["inference"], "variables": HOOKS, "cwd": users_folder, "max_pending": 8}
    with Server(folder, mode="distributed", **options) as server:
        yield server


@pytest.fixture
def client(cluster):
    with cluster.client() as made:
        yield made


def test_no_request_is_lost_or_misdelivered_through_every_fault(tmp_path):
    outcome = chaos.run(tmp_path, requests=120, clients=16, rounds=1, frozen_s=1)
    assert outcome["right answers"] == 120
    assert outcome["asynchronous jobs completed"] > 20


def test_the_api_process_never_loads_torch(cluster, client):
    assert client.post("/embed", json=new_images()).status_code == 200
    for process in (cluster.process, cluster.workers[0].process):
        assert not any("libtorch" in mapped.path for mapped in process.memory_maps())
    assert any("libtorch" in mapped.path for mapped in cluster.workers[0].children()[0].memory_maps())


def test_a_request_sent_as_the_workers_child_is_killed_is_answered_by_the_next(cluster):
    gpu.run(cluster)


def test_an_input_that_kills_its_worker_fails_alone_after_three_tries(cluster, client):
    with Gate(cluster) as gate:
        innocent = client.post("/embed", json=held_images(40), headers=ASYNC)
        under_way(client, innocent)
        poison = client.post("/embed", json=fatal_image(), headers=ASYNC)
        gate.admit_until(lambda: client.get(poison.headers["location"]).json()["attempts"] > 1, "a death")
    failed, answered = ended_job(client, poison), ended_job(client, innocent)
    assert (failed["error"]["code"], failed["error"]["status"], failed["attempts"]) == ("worker_lost", 503, 3)
    assert answered["state"] == "succeeded"
    cluster.wait()


def test_jobs_outlive_the_worker_redis_and_the_api_and_overload_is_refused(cluster, client):
    seen = new_images()
    digest = client.post("/embed", json=seen).json()["sha256"][0]
    with Gate(cluster):
        running = client.post("/embed", json=held_images(), headers=ASYNC)
        under_way(client, running)
        cluster.workers[0].process.terminate()
        wait_until(lambda: client.get("/readyz").status_code == 503, "the worker to begin stopping")
    assert cluster.workers[0].process.wait(120) == 0
    assert client.get(running.headers["location"]).json()["state"] == "succeeded"
    problem(client.get("/readyz"), 503, "no_worker")

    # The new worker can answer these only from what the old one left in the cache.
    queued = [client.post("/embed", json={"images": [{"sha256": digest}]}, headers=ASYNC) for _ in range(8)]
    refused = client.post("/embed", json=seen)
    problem(refused, 429, "overloaded")
    assert refused.headers["retry-after"]
    assert cluster.metric("fewsight_queue_depth", queue="inference") == 8

    wait_until(lambda: not cluster.redis.client.info("persistence")["aof_buffer_length"], "Redis's log")
    cluster.redis.kill()
    problem(client.post("/embed", json=seen), 503, "broker_unavailable")
    problem(client.get("/readyz"), 503, "broker_unavailable")
    assert (client.get("/healthz").status_code, cluster.metric("fewsight_store_up")) == (200, 0)
    cluster.kill()
    for process in (cluster.redis, cluster.workers[0], cluster):
        process.start()
    cluster.wait()
    assert {ended_job(client, job)["state"] for job in queued} == {"succeeded"}


def test_a_worker_goes_on_after_redis_dies_between_a_delivery_and_its_acknowledgement(cluster, client):
    [child] = cluster.workers[0].children()
    child.suspend()  # the parent acknowledges a message when the child says that it has begun
    accepted = client.post("/embed", json=new_images(), headers=ASYNC)
    wait_until(lambda: not cluster.redis.client.llen(broker_queue("inference")), "the delivery")
    cluster.redis.stop()
    child.resume()
    time.sleep(1)
    cluster.redis.start()
    wait_until(lambda: client.get(accepted.headers["location"]).json().get("result"), "the answer", 60)


def test_a_flood_is_answered_or_refused_and_leaves_nothing_in_redis(cluster):
    def job_keys():
        return {key for kind in ("record", "bundle") for key in cluster.redis.client.keys(f"*:{kind}:*")}

    before = job_keys()
    refused = cluster.metric("fewsight_http_requests_total", status="429")
    [child] = cluster.workers[0].children()
    child.suspend()
    with ThreadPoolExecutor(1) as thread:
        flood = thread.submit(asyncio.run, overload.flood(cluster, rate=200, seconds=0.5))
        wait_until(
            lambda: cluster.metric("fewsight_http_requests_total", status="429") > refused, "a refusal"
        )
        child.resume()
    outcomes, _ = flood.result()
    assert outcomes.keys() == {"/episodes 200", "/episodes 429", "/healthz 200"}
    wait_until(lambda: job_keys() <= before, "the jobs to be forgotten", 30)


def test_flushing_a_redis_that_is_both_broker_and_cache_costs_a_waiting_client_nothing(cluster, client):
    with ThreadPoolExecutor(1) as thread, Gate(cluster):
        sent = thread.submit(client.post, "/embed", json=held_images(40))
        wait_until(lambda: cluster.metric("fewsight_jobs_running"), "the job to start")
        cluster.redis.client.flushall()
    assert len(sent.result().json()["features"]) == 40


def test_a_second_api_process_serves_the_jobs_of_the_first(cluster, client, tmp_path):
    with Server(tmp_path, redis_url=cluster.redis.url) as second, second.client() as other:
        assert ended_job(other, client.post("/embed", json=new_images(), headers=ASYNC))["result"]
        assert other.post("/embed", json=new_images()).status_code == 200


def test_a_stopped_trainer_hands_its_job_back_without_using_up_a_try(cluster, client):
    trainer = cluster.add_worker("training")
    accepted = client.post("/jobs", json=endless_evaluation(cluster))
    under_way(client, accepted)
    assert trainer.stop() == 0
    cluster.workers.remove(trainer)
    job = client.get(accepted.headers["location"]).json()
    assert (job["state"], job["attempts"]) == ("queued", 0)


def test_an_embedded_server_that_is_killed_finishes_its_jobs_after_a_restart(tmp_path, users_folder):
    with Server(tmp_path, cwd=users_folder, wait_for="/healthz") as server, server.client() as client:
        accepted = [client.post("/jobs", json=endless_evaluation(server))]
        orphan = wait_until(lambda: offline_processes(server), "the job's process")[0]
        accepted.append(client.post("/embed", json=new_images(8), headers=ASYNC))
        server.process.kill()
        wait_until(lambda: not runs_offline_job(orphan), "the job's process to follow")
        (server.datasets / "apart.npz").replace(server.datasets / "pipe.npz")
        server.start().wait()
        jobs = [ended_job(client, each) for each in accepted]
    assert (jobs[0]["state"], jobs[0]["attempts"]) == ("succeeded", 2)
    assert len(jobs[1]["result"]["features"]) == 8


def test_readiness_gives_the_reason_while_the_models_cannot_be_loaded(tmp_path):
    with Server(tmp_path, backbone="absent", wait_for="/healthz") as server, server.client() as client:
        wait_until(lambda: client.get("/readyz").json()["code"] != "not_ready", "the first try")
        assert "absent" in problem(client.get("/readyz"), 503, "unknown_backbone")


@pytest.mark.parametrize(
    ("settings", "named"), [({}, "FEWSIGHT_REDIS_URL"), ({"redis_url": "secret@host"}, "redis://HOST")]
)
def test_a_worker_without_a_usable_redis_url_says_so(tmp_path, settings, named):
    result = fewsight("worker", home=tmp_path, **settings)
    assert (result.returncode, named in result.stderr, "secret" in result.stderr) == (2, True, False)


def test_a_worker_whose_models_cannot_be_loaded_takes_no_job_and_still_stops(tmp_path):
    options = {"mode": "distributed", "queues": ["inference"], "backbone": "absent", "wait_for": "/healthz"}
    with Server(tmp_path, **options) as server, server.client() as client:
        accepted = client.post("/embed", json=new_images(), headers=ASYNC)
        wait_until(lambda: client.get("/readyz").json()["code"] == "unknown_backbone", "the first try")
        assert server.workers[0].stop() == 0
        assert client.get(accepted.headers["location"]).json()["state"] == "queued"


def test_a_worker_that_cannot_use_its_device_exits(tmp_path):
    with Redis(tmp_path) as redis:
        result = fewsight("worker", home=tmp_path, redis_url=redis.url, device="cuda:99")
    assert (result.returncode, "FEWSIGHT_DEVICE" in result.stderr) == (2, True)
