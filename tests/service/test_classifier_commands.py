"""`fewsight classifier`, run in this process, on the home folder of a running server."""

import json
import os

import pytest
from typer.testing import CliRunner

from models.errors import Conflict, FewsightError, InvalidInput, NotFound
from service.cli.classifiers import app
from tests.photos import QUERIES, QUERY_LABELS, SUPPORT, item, labels, problem
from tests.servers import Server, environment


def run(home, *arguments):
    variables = {name: None for name in os.environ if name.startswith("FEWSIGHT_")} | environment(home)
    result = CliRunner().invoke(app, list(map(str, arguments)), env=variables, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def photos(tmp_path):
    for name, data in SUPPORT.items():
        (tmp_path / "support" / name).mkdir(parents=True)
        (tmp_path / "support" / name / "1.jpg").write_bytes(data)
    (tmp_path / "queries").mkdir()
    for index, data in enumerate(QUERIES):
        (tmp_path / "queries" / f"{index}.jpg").write_bytes(data)
    return tmp_path


def test_the_commands_save_export_import_predict_and_delete(photos):
    home, archive = photos / "home", photos / "photos.zip"
    first = run(home, "save", "photos", photos / "support", "--method", "none").strip()
    with pytest.raises(Conflict, match="already a classifier 'photos'"):
        run(home, "save", "photos", photos / "support")
    run(home, "export", "photos", archive)
    with pytest.raises(Conflict, match="--force"):
        run(home, "export", "photos", archive)
    with pytest.raises(InvalidInput, match="cannot be written"):
        run(home, "export", "photos", archive / "inside.zip")

    with pytest.raises(Conflict, match="already a classifier 'photos'"):
        run(home, "import", archive)
    second = run(home, "import", archive, "--name", "copy").strip()
    assert [line.split() for line in run(home, "list").splitlines()[1:]] == [
        [*which, "3", "3", "dinov2-small"] for which in ((second, "copy"), (first, "photos"))
    ]
    run(home, "delete", first)
    with pytest.raises(NotFound, match="classifier list"):
        run(home, "predict", first, photos / "queries")
    answer = json.loads(run(home, "predict", "copy", photos / "queries", "--format", "json"))
    assert [prediction["label"] for prediction in answer["predictions"]] == QUERY_LABELS
    assert len(json.loads(run(home, "report", "copy"))["needs"]) == 3


def test_add_takes_only_what_is_new_and_remove_is_all_or_nothing(photos):
    def counts():
        (saved,) = json.loads(run(home, "list", "--json"))["classifiers"]
        return saved["class_count"], saved["example_count"]

    home, support = photos / "home", photos / "support"
    run(home, "save", "photos", support, "--method", "none")
    (support / "flower" / "2.jpg").write_bytes(QUERIES[0])
    (support / "copy").mkdir()
    (support / "copy" / "1.jpg").write_bytes(QUERIES[0])
    for _ in range(2):
        run(home, "add", "photos", support)
        assert counts() == (4, 5)
    (duplicate,) = json.loads(run(home, "report", "photos"))["duplicates"]
    with pytest.raises(NotFound, match="no class 'typo'"):
        run(home, "remove", "photos", "--class", "person", "--class", "typo")
    run(home, "remove", "photos", "--class", "person", "--example", duplicate["example"]["id"])
    assert counts() == (3, 3)


def test_a_name_that_two_classifiers_share_needs_an_id(tmp_path):
    with Server(tmp_path, api_keys="") as server, server.client(None) as api:
        for _ in range(2):
            twin = {"name": "twin", "classes": [{"name": "a"}], "method": "none"}
            api.post("/classifiers", json=twin).raise_for_status()
    with pytest.raises(Conflict, match="Give an id"):
        run(server.home, "delete", "twin")


def test_an_unreadable_example_is_named_and_nothing_is_saved(photos):
    (photos / "support" / "flower" / "2.jpg").write_bytes(b"not an image")
    with pytest.raises(FewsightError, match=r"flower/2\.jpg"):
        run(photos / "home", "save", "photos", photos / "support", "--method", "none")
    assert json.loads(run(photos / "home", "list", "--json"))["classifiers"] == []


def test_a_key_uses_what_the_commands_save_and_sees_their_changes_at_once(server, api, photos):
    url = "/classifiers/" + run(server.home, "save", "shared", photos / "support", "--method", "none").strip()
    request = {"queries": [item(data) for data in QUERIES]}
    assert labels(api.post(f"{url}/predict", json=request)) == QUERY_LABELS
    assert api.get(url).json()["read_only"]
    problem(api.delete(url), 409, "read_only")
    problem(api.post(f"{url}/classes", json={"classes": [{"name": "cat"}]}), 409, "read_only")
    run(server.home, "change", "shared", "--name", "renamed", "--backbone", "siglip2-base")
    assert api.post(f"{url}/predict", json=request).json()["backbone"] == "siglip2-base"
    run(server.home, "delete", "renamed")
    problem(api.post(f"{url}/predict", json=request), 404, "unknown_classifier")
