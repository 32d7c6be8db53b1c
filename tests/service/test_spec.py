import json
import subprocess
from pathlib import Path

from tests.servers import BIN, Server


def test_the_stored_spec_is_current(api):
    stored = json.loads((Path(__file__).parents[2] / "openapi" / "openapi.json").read_text())
    assert api.get("/openapi.json").json() == stored, "Run `make openapi`"


def test_the_examples_of_the_episode_routes_work(api):
    paths = api.get("/openapi.json").json()["paths"]
    for path in ("/episodes", "/augment", "/embed"):
        example = paths[path]["post"]["requestBody"]["content"]["application/json"]["example"]
        assert api.post(path, json=example).status_code == 200


def test_generated_requests_find_no_server_error(tmp_path):
    with Server(tmp_path, api_keys="") as server:
        options = {
            "--checks": "not_a_server_error,content_type_conformance,response_schema_conformance",
            "--phases": "examples,fuzzing",
            "--max-examples": "20",
            "--seed": "0",
            "--request-timeout": "120",
            "--suppress-health-check": "all",
        }
        command = [BIN / "schemathesis", "run", f"{server.url}/openapi.json", *map("=".join, options.items())]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-6000:] + run.stderr
