import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from models.errors import InvalidInput
from service.cli.main import app
from tests.models.evaluation.worlds import made_up_classes
from tests.servers import OTHER_KEY, ended_job


def write_classes(folder):
    vectors = {}
    for seed, (prefix, classes) in enumerate({"base": 30, "novel": 10}.items()):
        features, labels, named = made_up_classes(prefix, classes, seed=seed)
        np.savez(folder / f"{prefix}.npz", features=features, labels=labels)
        vectors |= named
    np.savez(folder / "vectors.npz", names=list(vectors), vectors=list(vectors.values()))


@pytest.fixture
def command(tmp_path, monkeypatch):
    write_classes(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEWSIGHT_HOME", str(tmp_path / "home"))
    return lambda line: CliRunner().invoke(app, line, catch_exceptions=False)


def test_a_built_base_set_is_listed_and_evaluated_as_a_table_json_and_plot(command, tmp_path):
    assert "30 classes, 900 examples" in command("base-set build mine base.npz --names vectors.npz").stdout
    assert re.search(r"mine +features only +vectors +30 +900", command("base-set list").stdout)

    line = "evaluate novel.npz --base-set mine --names vectors.npz --ways 4 --shots 1,3 --episodes 10"
    rows = json.loads(command(f"{line} --json").stdout)["rows"]
    table = command(f"{line} --plot plots/out.svg").stdout.splitlines()
    assert table[0].startswith("4-way 1/3-shot, 10 episodes of 60 queries")
    assert len(rows) == 6
    for row, text in zip(rows, table[2:], strict=True):
        assert text.startswith(row["name"])
        assert "{mean:.2f} ± {half_width:.2f}".format(**row["accuracy"]) in text
    assert "<svg" in (tmp_path / "plots/out.svg").read_text()


def test_the_papers_literal_schedule_is_reachable_from_evaluate(command):
    command("base-set build mine base.npz --names vectors.npz")
    line = "evaluate novel.npz --base-set mine --names vectors.npz --episodes 4 --method stda-paper --json"
    tuned, literal = (
        json.loads(command(f"{line} --experiment alone {settings}").stdout)
        for settings in ("", "--paper literal --paper steps=20")
    )
    assert literal["request"]["paper"].items() >= {"start": "random", "steps": 20}.items()
    assert literal["rows"][0]["accuracy"]["mean"] < tuned["rows"][0]["accuracy"]["mean"] - 10


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate absent", "no file or folder 'absent'"),
        ("evaluate novel.npz --shots few", "--shots 'few'"),
        ("evaluate novel.npz --plot out.doc", r"\.png"),
        ("evaluate novel.npz --episodes 1 --plot base.npz/out.png", "Cannot write the plot"),
        ("evaluate novel.npz --experiment tsne", "--plot"),
        ("evaluate novel.npz --split cifar_fs:test", "lacks 20"),
        ("base-set build mine base.npz --names glvoe", "takes siglip2, glove or a file"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(command, line, message):
    with pytest.raises(InvalidInput, match=message):
        command(line)


def finished(api, **job):
    record = ended_job(api, api.post("/jobs", json=job))
    assert record["state"] == "succeeded", record
    return record["result"]


def test_a_key_builds_lists_and_evaluates_its_own_base_set_over_http(server, api):
    write_classes(server.datasets)
    built = finished(api, kind="base_set", name="made-up", data="base.npz", names="vectors.npz")
    assert built.pop("warnings") == []
    assert built in api.get("/base-sets").json()["base_sets"]
    with server.client(OTHER_KEY) as other:
        assert "made-up" not in other.get("/base-sets").text
    result = finished(
        api, kind="evaluate", data="novel.npz", base_set="made-up", names="vectors.npz", episodes=20
    )
    assert result["rows"][0]["accuracy"]["mean"] > 50


def test_the_documented_scikit_learn_example_runs(server, api, tmp_path):
    page = (Path(__file__).parents[2] / "docs/base-sets.md").read_text(encoding="utf-8")
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    authorised = f'headers={{"Authorization": "{api.headers["authorization"]}", '
    code = code.replace("http://localhost:8000", server.url).replace("headers={", authorised)
    for name, colour in {"fox": "orange", "snail": "navy", "query": "navy"}.items():
        Image.new("RGB", (32, 32), colour).save(tmp_path / f"{name}.jpg")
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "['snail']\n", done.stderr
