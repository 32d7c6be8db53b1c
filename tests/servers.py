"""Real `fewsight` processes for tests."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx

BIN = Path(sys.executable).parent
KEY, OTHER_KEY = "first-test-key", "second-test-key"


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


class Server:
    def __init__(self, folder, *, wait_for="/readyz", **settings):
        self.home, self.datasets, self.log = folder / "home", folder / "datasets", folder / "server.log"
        self.datasets.mkdir(parents=True, exist_ok=True)
        self.settings = {"api_keys": f"{KEY},{OTHER_KEY}", "datasets": self.datasets} | settings
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.wait_for = wait_for

    def __enter__(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [BIN / "fewsight", "serve", "--port", str(self.port)],
                env=environment(self.home, **self.settings),
                stdout=log,
                stderr=log,
            )
        try:
            wait_until(self._answers, self.wait_for)
        except BaseException:
            self.process.kill()
            raise
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()

    def client(self, key=KEY):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=600)

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return httpx.get(self.url + self.wait_for).is_success
        except httpx.TransportError:
            return False
