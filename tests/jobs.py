"""Jobs that do not end until the test lets them, so that it can watch, cancel or kill them."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from tests.photos import item, noise, saved
from tests.servers import wait_until

ASYNC = {"Prefer": "respond-async"}
HOOKS = {"PYTHONPATH": str(Path(__file__).parent / "hooks")}  # the `variables` of a server with a gate


def new_images(count=1):
    """A body for /embed that no cache can answer."""
    return {"images": [item(noise(int.from_bytes(os.urandom(8)))) for _ in range(count)]}


def held_images(count=1):
    """The same, with images whose decoding waits at the server's `Gate`."""
    return {"images": [item(saved(Image.frombytes("RGB", (137, 1), os.urandom(411)))) for _ in range(count)]}


def fatal_image():
    """A body for /embed that kills the worker's process."""
    return {"images": [item(noise(0, 131))]}


class Gate:
    """Closed within a `with` block. The server must have been started with `HOOKS`."""

    def __init__(self, server):
        self._folder = server.home / "gate"

    def __enter__(self):
        self._folder.mkdir(parents=True)
        return self

    def __exit__(self, *exception):
        shutil.rmtree(self._folder.rename(self._folder.with_name("open")))

    def admit_until(self, condition, what):
        """Let one image through each time that the condition is false."""
        return wait_until(lambda: condition() or (self._folder / "permit").touch(), what)


def evaluation(server, **fields):
    """A body for POST /jobs that needs no model. Its classes are far apart."""
    features = np.eye(6).repeat(20, axis=0) + np.random.default_rng(0).normal(0, 0.01, (120, 6))
    np.savez(server.datasets / "apart.npz", features=features, labels=np.array(list("abcdef")).repeat(20))
    return {"kind": "evaluate", "data": "apart.npz", "episodes": 4} | fields


def endless_evaluation(server):
    """Its data is a named pipe that nobody writes to, so opening it never returns."""
    if not (server.datasets / "pipe.npz").exists():
        os.mkfifo(server.datasets / "pipe.npz")
    return evaluation(server, data="pipe.npz")


def under_way(client, accepted, attempt=1):
    """The job, once this attempt at it is running."""
    assert accepted.status_code == 202, accepted.text

    def started():
        job = client.get(accepted.headers["location"]).json()
        assert job["state"] in ("queued", "running"), job
        return job if (job["state"], job["attempts"]) == ("running", attempt) else None

    return wait_until(started, "the job to start")


def offline_processes(server):
    processes = [child for parent in (server, *server.workers) for child in parent.children()]
    return [process for process in processes if runs_offline_job(process)]


def runs_offline_job(process):
    with suppress(psutil.Error):
        return "workers.jobs.executors.child_process" in process.cmdline()
    return False
