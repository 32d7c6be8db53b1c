"""The Compose files and the Dockerfile, as far as they can be run without a Docker engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.jobs import evaluation, new_images
from tests.servers import (
    BIN,
    KEY,
    Process,
    Server,
    ended_job,
    environment,
    free_port,
    require_program,
    wait_until,
)
from workers.settings import Settings

ROOT = Path(__file__).parents[1]


def compose_config(*files, **variables):
    plugin = (
        shutil.which("docker") and not subprocess.run(["docker", "compose"], capture_output=True).returncode
    )
    if not plugin:
        require_program("docker-compose")
    command = ["docker", "compose"] if plugin else ["docker-compose"]
    command += [part for file in ("docker-compose.yml", *files) for part in ("--file", ROOT / file)]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("FEWSIGHT_")}
    return subprocess.run(
        [*command, "config", "--format", "json"], env=inherited | variables, capture_output=True, text=True
    )


def services(*files):
    result = compose_config(*files, FEWSIGHT_API_KEYS=KEY)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


def stages():
    """The text of each stage of the Dockerfile."""
    parts = re.split(r"^FROM \S+ AS (\S+)$", (ROOT / "Dockerfile").read_text(), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def test_compose_refuses_to_start_without_an_api_key():
    result = compose_config()
    assert result.returncode != 0
    assert "FEWSIGHT_API_KEYS" in result.stderr


def test_compose_publishes_only_the_api_and_only_on_loopback():
    published = {name: service["ports"] for name, service in services().items() if "ports" in service}
    assert {name: [port["host_ip"] for port in ports] for name, ports in published.items()} == {
        "api": ["127.0.0.1"]
    }


def test_every_image_that_compose_builds_is_a_stage_that_drops_root():
    built = [service for files in ((), ("docker-compose.gpu.yml",)) for service in services(*files).values()]
    targets = {service["build"]["target"] for service in built if "build" in service}
    assert targets == {"api", "worker", "worker-cuda"}
    assert all("\nUSER fewsight\n" in stages()[target] for target in targets)


def test_the_gpu_override_gives_each_worker_one_gpu_and_keeps_its_settings():
    for name, service in services("docker-compose.gpu.yml").items():
        if name in ("worker", "trainer"):
            [device] = service["deploy"]["resources"]["reservations"]["devices"]
            assert (device["device_ids"], device["capabilities"]) == (["0"], ["gpu"])
            assert service["environment"].keys() >= {"FEWSIGHT_DEVICE", "FEWSIGHT_REDIS_URL"}


class LocalStack:
    """Compose's commands, environments and health checks, with hosts and volumes moved to this machine."""

    def __init__(self, folder):
        self.folder, self.services, self.datasets = folder, services(), folder / "datasets"
        self.datasets.mkdir()
        self.ports = {name: str(free_port()) for name in ("api", "broker", "cache")}
        self.moves = {
            "^/data$": str(folder / "data"),
            "^/datasets$": str(self.datasets),
            r"^0\.0\.0\.0$": "127.0.0.1",
            r"(?<![\d])8000\b": self.ports["api"],
            "broker:6379": f"127.0.0.1:{self.ports['broker']}",
            "cache:6379": f"127.0.0.1:{self.ports['cache']}",
        }

    def process(self, name):
        command = self._moved(name, self.services[name]["command"])
        if command[0] == "redis-server":
            command += ["--bind", "127.0.0.1", "--port", self.ports[name]]
        (self.folder / name).mkdir()
        return Process(command, self.folder / "log", env=self._environment(name), cwd=self.folder / name)

    def healthy(self, name):
        command = self._moved(name, self.services[name]["healthcheck"]["test"][1:])
        return subprocess.run(command, env=self._environment(name), capture_output=True).returncode == 0

    def _moved(self, name, words):
        for pattern, local in (self.moves | {"^6379$": self.ports.get(name, "")}).items():
            words = [re.sub(pattern, local, word) for word in words]
        return words

    def _environment(self, name):
        given = {key: value for key, value in self.services[name].get("environment", {}).items() if value}
        moved = dict(zip(given, self._moved(name, given.values()), strict=True))
        return environment("") | moved | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}


def test_the_compose_files_own_commands_serve_requests_and_pass_its_health_checks(tmp_path):
    require_program("redis-server")
    stack = LocalStack(tmp_path)
    url, headers = f"http://127.0.0.1:{stack.ports['api']}", {"Authorization": f"Bearer {KEY}"}
    with ExitStack() as running, httpx.Client(base_url=url, headers=headers, timeout=600) as client:
        for name in ("broker", "cache"):
            running.enter_context(stack.process(name))
            wait_until(lambda name=name: stack.healthy(name), name, 30)
        assert not stack.healthy("worker")
        *_, api = [running.enter_context(stack.process(name)) for name in ("worker", "trainer", "api")]
        wait_until(lambda: api.check_alive() or "Uvicorn running" in api.log.read_text(), "the API")
        assert client.post("/embed", json=new_images()).status_code == 200
        assert ended_job(client, client.post("/jobs", json=evaluation(stack)))["state"] == "succeeded"
        assert [name for name in stack.services if not stack.healthy(name)] == []
        assert httpx.post(f"{url}/embed", json=new_images()).status_code == 401


@pytest.mark.skipif(
    not os.environ.get("FEWSIGHT_TEST_INSTALL"), reason="Set FEWSIGHT_TEST_INSTALL to download"
)
def test_the_api_images_install_steps_make_a_working_server_without_torch(tmp_path):
    source, venv = tmp_path / "source", tmp_path / "venv"
    source.mkdir()
    for name in re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    for stage in ("wheel", "api-packages", "api"):
        for step in re.findall(r"^RUN (?:--mount\S+ )?(.+)$", stages()[stage], re.MULTILINE):
            step = step.replace("/opt/fewsight", str(venv)).replace("/wheels", str(tmp_path / "wheels"))
            subprocess.run(re.sub("^python", sys.executable, step), shell=True, cwd=source, check=True)
    assert not list(venv.glob("lib/*/site-packages/torch"))

    server = Server(tmp_path, mode="distributed", queues=["inference"], cwd=tmp_path)
    server.command[0] = str(venv / "bin" / "fewsight")
    with server, server.client() as client:
        assert client.post("/embed", json=new_images()).status_code == 200
        for route in ("/", "/docs", "/openapi.json", "/backbones", "/base-sets", "/classifiers", "/metrics"):
            assert client.get(route).status_code == 200, route


def test_the_operations_page_lists_every_setting_and_no_other():
    page = (ROOT / "docs" / "operations.md").read_text().partition("## Settings")[2].partition("## Jobs")[0]
    listed = set(re.findall(r"^\| `([A-Z_]*[A-Z])` \|", page, re.MULTILINE))
    assert listed == {name.upper() for name in Settings.model_fields}
