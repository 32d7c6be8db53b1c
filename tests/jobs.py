"""Requests that stay busy for long enough to be watched, cancelled or killed."""

import os
from contextlib import suppress

import numpy as np
import psutil

from tests.photos import item, noise
from tests.servers import wait_until

ASYNC = {"Prefer": "respond-async"}


def new_images(count=1):
    """A body for /embed that no cache can answer."""
    return {"images": [item(noise(int.from_bytes(os.urandom(8)))) for _ in range(count)]}


def evaluation(server, **fields):
    """A body for POST /jobs that needs no model. Its classes are far apart."""
    features = np.eye(6).repeat(20, axis=0) + np.random.default_rng(0).normal(0, 0.01, (120, 6))
    np.savez(server.datasets / "apart.npz", features=features, labels=np.array(list("abcdef")).repeat(20))
    return {"kind": "evaluate", "data": "apart.npz", "episodes": 4} | fields


def endless_evaluation(server):
    return evaluation(server, episodes=100_000, classifier="svm")


def under_way(client, accepted, attempt=1):
    """The job, once this attempt at it has reported a stage."""
    assert accepted.status_code == 202, accepted.text

    def started():
        job = client.get(accepted.headers["location"]).json()
        assert job["state"] in ("queued", "running"), job
        return job if (job["state"], job["attempts"]) == ("running", attempt) and job["stage"] else None

    return wait_until(started, "the job to start")


def offline_processes(server):
    processes = [child for parent in (server, *server.workers) for child in parent.children()]
    return [process for process in processes if runs_offline_job(process)]


def runs_offline_job(process):
    with suppress(psutil.Error):
        return "workers.jobs.executors.child_process" in process.cmdline()
    return False
