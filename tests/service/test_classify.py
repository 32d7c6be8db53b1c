import csv
import io
import json
import socket
import subprocess
import sys

import diskcache
import pytest

from tests.photos import QUERIES, SUPPORT
from tests.servers import fewsight


@pytest.fixture
def folder(tmp_path):
    files = {
        "support/=pagoda()/A.JPG": SUPPORT["pagoda"],
        "support/fleur d'été/day 1/a.Jpeg": SUPPORT["flower"],
        "support/fleur d'été/.DS_Store": b"x",
        "support/[bold]person/a.png": SUPPORT["person"],
        "support/[bold]person/Thumbs.db": b"x",
        "-in/a, b.jpg": QUERIES[0],
        "-in/deep/er/b.JPG": QUERIES[1],
        "c": QUERIES[2],
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    return tmp_path


def classify(folder, *options):
    return fewsight("classify", *options, "--", "support", "-in", "c", home=folder / "home", cwd=folder)


def test_csv_is_safe_for_spreadsheets_and_a_bad_query_fails_alone(folder):
    (folder / "-in/empty.jpg").touch()
    (folder / "support/stray.jpg").write_bytes(QUERIES[0])
    run = classify(folder, "--format", "csv")
    assert [(row["id"], row["label"], row["error"]) for row in csv.DictReader(io.StringIO(run.stdout))] == [
        ("'-in/a, b.jpg", "fleur d'été", ""),
        ("'-in/deep/er/b.JPG", "[bold]person", ""),
        ("'-in/empty.jpg", "", "unreadable_image"),
        ("c", "'=pagoda()", ""),
    ]
    assert run.returncode == 1
    assert "empty.jpg" in run.stderr
    assert "stray.jpg" in run.stderr


def test_a_second_run_answers_from_the_disk_cache(folder):
    table = classify(folder, "--method", "none")
    assert table.returncode == 0, table.stderr
    assert "[bold]person" in table.stdout
    with diskcache.Cache(folder / "home" / "cache") as cache:
        assert sum(key.startswith("features:") for key in cache) == 6
    # With weights that cannot be loaded, only the cache can answer.
    (folder / "broken/dinov2-small").mkdir(parents=True)
    (folder / "broken/dinov2-small/model.safetensors").touch()
    arguments = ["classify", "support", "c", "--method", "none", "--format", "json"]
    run = fewsight(*arguments, home=folder / "home", cwd=folder, local_models=folder / "broken")
    assert json.loads(run.stdout)["predictions"][0]["label"] == "=pagoda()"


def test_a_bad_example_is_named(folder):
    (folder / "support/=pagoda()/cut.jpg").write_bytes(QUERIES[0][:3000])
    run = classify(folder)
    assert (run.returncode, run.stdout) == (2, "")
    assert "cut.jpg" in run.stderr
    assert "Traceback" not in run.stderr


def test_a_bad_setting_is_named(tmp_path):
    run = fewsight("serve", home=tmp_path, cache_mb="lots")
    assert run.returncode == 2
    assert run.stderr.startswith("Error: FEWSIGHT_CACHE_MB")


def test_a_port_in_use_is_a_plain_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = fewsight("serve", "--port", str(taken.getsockname()[1]), home=tmp_path)
    assert run.returncode == 2
    assert run.stderr.startswith("Error: Cannot listen: Address already in use")


def test_a_mistyped_folder_of_weights_is_not_passed_over(folder):
    run = fewsight("classify", "support", "c", home=folder / "home", cwd=folder, local_models=folder / "no")
    assert run.returncode == 2
    assert "FEWSIGHT_LOCAL_MODELS" in run.stderr


def test_help_imports_nothing_heavy():
    script = (
        "import sys, service.cli.main; print({'numpy', 'torch', 'fastapi', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
