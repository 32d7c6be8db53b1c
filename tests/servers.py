"""Real `fewsight` and Redis processes on loopback, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import pytest
import redis
from prometheus_client.parser import text_string_to_metric_families

BIN = Path(sys.executable).parent
KEY, OTHER_KEY = "first-test-key", "second-test-key"
MODES = [mode] if (mode := os.environ.get("FEWSIGHT_TEST_MODE")) else ["embedded", "distributed"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def environment(home, **settings):
    """This process's environment, with the small backbone and only the given settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("FEWSIGHT_")}
    settings = {"home": home, "backbone": "dinov2-small"} | settings
    return inherited | {f"FEWSIGHT_{name.upper()}": str(value) for name, value in settings.items()}


def fewsight(*arguments, home, cwd=None, **settings):
    """Run a command to its end."""
    command = [BIN / "fewsight", *map(str, arguments)]
    return subprocess.run(
        command, env=environment(home, **settings), cwd=cwd, capture_output=True, text=True, timeout=600
    )


def wait_until(condition, what, timeout_s=600):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Timed out waiting for {what}"
        time.sleep(0.1)
    return value


def require_program(name):
    if shutil.which(name) is None:
        (pytest.fail if os.environ.get("FEWSIGHT_TEST_STRICT") else pytest.skip)(f"{name} is not installed")


class Process:
    """A program that can be stopped, killed and started again."""

    def __init__(self, command, log, **options):
        self.command, self.log, self.options = list(map(str, command)), log, options

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.kill()

    def start(self):
        with self.log.open("ab") as log:
            self.process = psutil.Popen(self.command, stdout=log, stderr=log, **self.options)
        return self

    def children(self):
        return self.process.children(recursive=True) if self.process.poll() is None else []

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self.process.terminate()
        return self.process.wait(120)

    def kill(self):
        for process in (*self.children(), self.process):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def check_alive(self):
        assert self.process.poll() is None, self.log.read_text()


class Redis(Process):
    """Without options it is a broker: it keeps its data through a restart, and evicts nothing."""

    def __init__(self, folder, *options):
        require_program("redis-server")
        folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        where = ("--bind", "127.0.0.1", "--port", self.port, "--dir", folder)
        super().__init__(
            ["redis-server", *(options or ("--appendonly", "yes")), *where], folder / "redis.log"
        )

    def start(self):
        super().start()
        wait_until(self._answers, "Redis")
        return self

    def _answers(self):
        self.check_alive()
        with suppress(redis.RedisError):
            return self.client.ping()


class Server(Process):
    """`fewsight serve`. When distributed, it comes with a Redis and a worker for each name in `queues`."""

    def __init__(
        self,
        folder,
        *,
        mode="embedded",
        queues=("inference", "training"),
        wait_for="/readyz",
        cwd=None,
        variables=None,
        **settings,
    ):
        self.home, self.datasets = folder / "home", folder / "datasets"
        self.datasets.mkdir(parents=True, exist_ok=True)
        self.settings = {"api_keys": f"{KEY},{OTHER_KEY}", "datasets": self.datasets} | settings
        self.mode, self.wait_for, self.workers = mode, wait_for, []
        self.redis = Redis(folder / "redis") if mode == "distributed" else None
        if self.redis:
            self.settings["redis_url"] = self.redis.url
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._queues, self._parts = queues if self.redis else (), ExitStack()
        super().__init__(
            [BIN / "fewsight", "serve", "--port", self.port],
            folder / "server.log",
            env=environment(self.home, **self.settings) | (variables or {}),
            cwd=cwd,
        )

    def __enter__(self):
        try:
            if self.redis:
                self._parts.enter_context(self.redis)
            for queue in self._queues:
                self.add_worker(queue)
            self.start()
            self._parts.callback(self.kill)
            self.wait()
        except BaseException:
            self._parts.close()
            raise
        return self

    def __exit__(self, *exception):
        with self._parts:
            if self.process.poll() is None:
                self.stop()

    def add_worker(self, queue="inference"):
        worker = Process([BIN / "fewsight", "worker", "--queue", queue], self.log, **self.options)
        self.workers.append(self._parts.enter_context(worker))
        return worker

    def wait(self):
        with self.client(None) as client:
            wait_until(lambda: self._answers(client), self.wait_for)

    def client(self, key=KEY):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=600)

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        with self.client() as client:
            families = text_string_to_metric_families(client.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def wait_for_workers(self, count):
        wait_until(lambda: self.metric("fewsight_workers_ready", queue="inference") == count, "the workers")

    def _answers(self, client):
        for process in (self, *self.workers):
            process.check_alive()
        with suppress(httpx.TransportError):
            answer = client.get(self.wait_for)
            passing = ("not_ready", "no_worker", "broker_unavailable")
            assert answer.is_success or answer.json()["code"] in passing, self.log.read_text()[-5000:]
            return answer.is_success


def ended_job(client, accepted):
    """Follow a 202 to the end of its job."""
    assert accepted.status_code == 202, accepted.text

    def ended():
        job = client.get(accepted.headers["location"]).json()
        return job if job.get("state") in ("succeeded", "failed", "cancelled") else None

    return wait_until(ended, "the job's end")
