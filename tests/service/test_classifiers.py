"""Saved classifiers over HTTP, with the real backbone."""

import hashlib
import io
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image

from tests.photos import QUERIES, QUERY_LABELS, SUPPORT, episode, item, labels, noise, problem, saved
from tests.servers import OTHER_KEY, ended_job

ASKING = {"queries": [item(data) for data in QUERIES]}


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def create(api, **fields):
    return ok(
        api.post("/classifiers", json={"name": "photos", "classes": episode()["classes"]} | fields), 201
    )


@pytest.fixture
def url(api):
    return f"/classifiers/{create(api)['id']}"


def examples(api, url, **params):
    return ok(api.get(f"{url}/examples", params={"limit": 1000} | params))["examples"]


def assert_same_answers(first, second):
    for ours, theirs in zip(ok(first)["predictions"], ok(second)["predictions"], strict=True):
        assert ours["probabilities"] == pytest.approx(theirs["probabilities"], abs=1e-3)
        assert ours["familiarity"] == pytest.approx(theirs["familiarity"], abs=1e-3)


def assert_equals_episode(api, url, classes, **options):
    fresh = api.post("/episodes", json={"classes": classes} | ASKING | options)
    assert_same_answers(api.post(f"{url}/predict", json=ASKING), fresh)


def test_a_saved_classifier_answers_as_the_episode_does(api):
    response = api.post("/classifiers", json={"name": "photos", "classes": episode()["classes"]})
    url = response.headers["location"]
    assert ok(api.get(url)).items() <= ok(response, 201).items()
    assert [(entry["name"], entry["examples"]) for entry in response.json()["classes"]] == [
        (name, 1) for name in SUPPORT
    ]
    assert labels(api.post(f"{url}/predict", json=ASKING)) == QUERY_LABELS
    assert_equals_episode(api, url, episode()["classes"])


def test_saving_adding_and_predicting_take_multipart(api):
    files = [(f"support[{name}]", (f"{name}.jpg", data)) for name, data in SUPPORT.items()]
    created = ok(api.post("/classifiers", data={"name": "form", "method": "none"}, files=files), 201)
    url = f"/classifiers/{created['id']}"
    added = ok(api.post(f"{url}/classes/flower/examples", files={"example": ("b.jpg", QUERIES[0])}), 201)
    ok(api.post(f"{url}/classes", files={"support[static]": ("n.png", noise(1))}), 201)
    answer = ok(api.post(f"{url}/predict", data={"nearest": "1"}, files={"query": ("q.jpg", QUERIES[0])}))
    assert [(one["name"], one["label"]) for one in added["added"]] == [("b.jpg", "flower")]
    assert answer["predictions"][0]["nearest"][0]["id"] == added["added"][0]["id"]
    assert (answer["method"], len(answer["classes"])) == ("none", len(SUPPORT) + 1)


def test_every_kind_of_edit_counts_at_once_and_equals_a_fresh_fit(api, url):
    classes = {entry["name"]: entry for entry in episode()["classes"]}

    def check():
        assert_equals_episode(api, url, list(classes.values()))

    check()
    added = ok(api.post(f"{url}/classes/person/examples", json={"examples": [item(QUERIES[0])]}), 201)[
        "added"
    ]
    classes["person"]["examples"].append(item(QUERIES[0]))
    check()
    moved = ok(api.patch(f"{url}/examples/{added[0]['id']}", json={"label": "flower", "name": "right"}))
    assert (moved["label"], moved["name"]) == ("flower", "right")
    classes["flower"]["examples"].append(classes["person"]["examples"].pop())
    check()
    classes["cat"] = {"name": "cat", "examples": []}
    ok(api.post(f"{url}/classes", json={"classes": [classes["cat"]]}), 201)
    check()
    ok(api.patch(f"{url}/classes/cat", json={"name": "temple", "description": "a tower with roofs"}))
    classes["cat"] |= {"name": "temple", "description": "a tower with roofs"}
    check()
    ok(api.patch(f"{url}/classes/temple", json={"description": None}))
    del classes["cat"]["description"]
    check()
    ok(api.delete(f"{url}/examples/{added[0]['id']}"), 204)
    classes["flower"]["examples"].pop()
    check()
    ok(api.delete(f"{url}/classes/pagoda"), 204)
    del classes["pagoda"]
    check()
    changed = ok(api.patch(url, json={"method": "none", "name": "plain"}))
    assert (changed["name"], changed["revision"], changed["example_count"]) == ("plain", 9, len(SUPPORT) - 1)
    assert_equals_episode(api, url, list(classes.values()), method="none")


def test_a_classifier_can_start_from_one_bare_name(api):
    url = f"/classifiers/{create(api, classes=[{'name': 'flower'}])['id']}"
    assert labels(api.post(f"{url}/predict", json=ASKING)) == ["flower"] * 3
    assert ok(api.get(f"{url}/report"))["accuracy"] is None
    assert "only class" in problem(api.delete(f"{url}/classes/flower"), 409, "last_class")
    ok(api.post(f"{url}/classes/flower/examples", json={"examples": [item(SUPPORT["flower"])]}), 201)
    assert_equals_episode(api, url, [{"name": "flower", "examples": [item(SUPPORT["flower"])]}])


def test_concurrent_edits_are_all_kept(api, url):
    def add(seed):
        body = {"examples": [item(noise(seed % 2), id=str(seed))]}
        ok(api.post(f"{url}/classes/flower/examples", json=body), 201)
        counts = {
            entry["name"]: entry["examples"]
            for entry in ok(api.post(f"{url}/predict", json=ASKING))["classes"]
        }
        assert counts["flower"] > 1

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(16)))
    assert {one["name"] for one in examples(api, url, label="flower")} == {None, *map(str, range(16))}
    assert ok(api.get(url))["revision"] == 17


@pytest.mark.parametrize(
    ("bad", "status", "code", "words"),
    [
        (item(b"not an image", id="bad.jpg"), 422, "unreadable_image", "examples[1] 'bad.jpg'"),
        (item(QUERIES[0][:2000]), 422, "unreadable_image", "examples[1]"),
        ({"features": [1, 2]}, 422, "dimension_mismatch", "examples[1]"),
        ({"sha256": "0" * 64}, 422, "unknown_sha256", "examples[1]"),
        (item(noise(1), id="a\0b"), 422, "invalid_input", "NUL"),
    ],
)
def test_one_bad_example_rejects_the_whole_edit(api, url, bad, status, code, words):
    before, listed, sent = ok(api.get(url)), ok(api.get("/classifiers")), [item(noise(0)), bad]
    for path, body in (
        (f"{url}/classes/flower/examples", {"examples": sent}),
        (f"{url}/classes", {"classes": [{"name": "flower 2", "examples": sent}]}),
        ("/classifiers", {"name": "new", "classes": [{"name": "flower", "examples": sent}]}),
    ):
        assert words in problem(api.post(path, json=body), status, code)
    assert (ok(api.get(url)), ok(api.get("/classifiers"))) == (before, listed)


def test_edits_that_would_break_a_classifier_are_refused(api, url):
    before, example = ok(api.get(url)), examples(api, url)[0]["id"]
    problem(api.post(f"{url}/classes", json={"classes": [{"name": " flower"}]}), 409, "duplicate_name")
    problem(api.patch(f"{url}/classes/person", json={"name": "flower"}), 409, "duplicate_name")
    problem(api.patch(f"{url}/classes/person", json={"name": " "}), 422, "empty_name")
    problem(api.patch(f"{url}/classes/person", json={"semantic": [1, 2]}), 422, "dimension_mismatch")
    problem(api.patch(f"{url}/examples/{example}", json={"label": "flour"}), 404, "unknown_class")
    problem(
        api.post(f"{url}/classes/flour/examples", json={"examples": [item(noise(0))]}), 404, "unknown_class"
    )
    problem(api.delete(f"{url}/examples/%00"), 404, "unknown_example")
    problem(api.patch(url, json={"name": "other", "backbone": "resnet"}), 422, "unknown_backbone")
    problem(api.get(f"{url}/examples", params={"after": "x"}), 422, "invalid_input")
    assert ok(api.get(url)) == before


def test_any_class_name_is_kept_as_sent_and_reached_by_its_id(api):
    names = ["a/b", "..", "'; DROP TABLE classes; --", "狐 ?#%"]
    created = create(api, method="none", classes=[{"name": name} for name in names])
    url = f"/classifiers/{created['id']}"
    assert [entry["name"] for entry in created["classes"]] == names
    ok(api.delete(f"{url}/classes/{created['classes'][0]['id']}"), 204)
    ok(api.delete(f"{url}/classes/{quote(names[3])}"), 204)
    assert [entry["name"] for entry in ok(api.get(url))["classes"]] == names[1:3]


def every_route(url, example):
    return [
        ("GET", url, None),
        ("GET", f"{url}/examples", None),
        ("GET", f"{url}/examples/{example}/image", None),
        ("GET", f"{url}/report", None),
        ("GET", f"{url}/export", None),
        ("POST", f"{url}/predict", ASKING),
        ("PATCH", url, {"name": "taken"}),
        ("PATCH", url, {"method": "none"}),
        ("POST", f"{url}/classes", {"classes": [{"name": "cat"}]}),
        ("PATCH", f"{url}/classes/flower", {"name": "cat"}),
        ("POST", f"{url}/classes/flower/examples", {"examples": [item(noise(0))]}),
        ("PATCH", f"{url}/examples/{example}", {"name": "taken"}),
        ("DELETE", f"{url}/examples/{example}", None),
        ("DELETE", f"{url}/classes/flower", None),
        ("DELETE", url, None),
    ]


def test_another_key_finds_nothing_of_a_classifier(server, api, url):
    before, example = ok(api.get(url)), examples(api, url)[0]["id"]
    ok(api.post(f"{url}/predict", json=ASKING))
    with server.client(OTHER_KEY) as other, server.client(None) as nobody:
        for method, path, body in every_route(url, example):
            problem(other.request(method, path, json=body), 404, "unknown_classifier")
            problem(nobody.request(method, path, json=body), 401, "unauthorized")
        theirs = create(other, method="none", classes=[{"name": "flower"}])
        problem(other.get(f"/classifiers/{theirs['id']}/examples/{example}/image"), 404, "unknown_example")
        assert before["id"] not in other.get("/classifiers").text
    assert ok(api.get(url)) == before


def test_a_deleted_classifier_is_gone_from_every_route(api, url):
    example = examples(api, url)[0]["id"]
    ok(api.post(f"{url}/predict", json=ASKING))
    ok(api.delete(url), 204)
    for method, path, body in every_route(url, example):
        problem(api.request(method, path, json=body), 404, "unknown_classifier")


def test_pages_cover_everything_once_though_entries_are_deleted_between_them(api, url):
    made = [create(api, method="none", classes=[{"name": "a"}])["id"] for _ in range(3)]
    first = ok(api.get("/classifiers", params={"limit": 2}))
    ok(api.delete(f"/classifiers/{made[1]}"), 204)
    second = ok(api.get("/classifiers", params={"limit": 1, "after": first["next"]}))
    assert [one["id"] for one in first["classifiers"] + second["classifiers"]] == made[::-1]

    page = ok(api.get(f"{url}/examples", params={"limit": 2}))
    rest = ok(api.get(f"{url}/examples", params={"after": page["next"]}))
    assert (page["examples"] + rest["examples"], rest["next"]) == (examples(api, url), None)


def test_the_kept_image_is_reduced_lossless_and_without_metadata(api, url):
    exif = Image.Exif()
    exif[0x010F] = "Secret camera"
    photo = saved(Image.open(io.BytesIO(QUERIES[0])).resize((900, 600)), "JPEG", exif=exif)
    body = {"examples": [item(photo), item(noise(3))]}
    added = ok(api.post(f"{url}/classes/flower/examples", json=body), 201)["added"]
    large, small = (api.get(f"{url}/examples/{one['id']}/image") for one in added)
    assert (large.headers["content-type"], Image.open(io.BytesIO(large.content)).size) == (
        "image/webp",
        (224, 224),
    )
    assert b"Secret camera" in photo and b"Secret camera" not in large.content
    assert np.array_equal(Image.open(io.BytesIO(small.content)), Image.open(io.BytesIO(noise(3))))
    assert added[0]["sha256"] == hashlib.sha256(photo).hexdigest()


def test_another_backbone_embeds_the_kept_images_as_it_would_the_originals(api, url):
    before = ok(api.post(f"{url}/predict", json=ASKING))
    features = ok(api.post("/embed", json={"images": [item(noise(5))]}))["features"][0]
    bare = [
        {"id": "vector", "features": features},
        {"id": "digest", "sha256": hashlib.sha256(noise(5)).hexdigest()},
    ]
    added = ok(api.post(f"{url}/classes/flower/examples", json={"examples": bare}), 201)
    assert [one["has_image"] for one in added["added"]] == [False, False]
    assert "No image is kept" in added["warnings"][0]
    problem(api.get(f"{url}/examples/{added['added'][0]['id']}/image"), 404, "no_image")

    change = {"backbone": "siglip2-base"}
    assert "'vector', 'digest'" in problem(api.patch(url, json=change), 409, "examples_without_images")
    assert ok(api.get(url))["backbone"] == before["backbone"]
    moved = ok(api.patch(url, json=change | {"drop_examples_without_images": True}))
    assert (moved["space"].split("@")[0], moved["example_count"]) == ("siglip2-base", len(SUPPORT))
    assert_equals_episode(api, url, episode()["classes"], **change)
    old = api.post(f"{url}/predict", json={"queries": [{"features": features}]})
    problem(old, 422, "dimension_mismatch")


def test_an_export_imports_for_another_key_with_the_same_answers(server, api, url):
    archive = api.get(f"{url}/export").content
    with server.client(OTHER_KEY) as other:
        sent = {"content": archive, "headers": {"Idempotency-Key": url}}
        copy, again = (other.post("/classifiers/import", **sent) for _ in range(2))
        assert ok(copy, 201)["id"] == ok(again, 201)["id"] != url.rpartition("/")[2]
        there = copy.headers["location"]
        assert_same_answers(
            other.post(f"{there}/predict", json=ASKING), api.post(f"{url}/predict", json=ASKING)
        )
        assert other.get(f"{there}/export").content == archive
        problem(other.post("/classifiers/import", content=archive[:-100]), 422, "damaged_archive")


def test_the_report_names_duplicates_and_mislabelled_examples_by_their_ids(api):
    rng = np.random.default_rng(0)
    real = np.array(ok(api.post("/embed", json={"images": [item(data) for data in QUERIES]}))["features"])
    rows = real[:, None] + rng.normal(0, 0.025, (3, 8, real.shape[1]))
    classes = [
        {
            "name": name,
            "examples": [{"id": f"{name}{i}", "features": row} for i, row in enumerate(group.tolist())],
        }
        for name, group in zip("abc", rows, strict=True)
    ]
    classes[0]["examples"].append(classes[1]["examples"].pop())
    classes[2]["examples"].append(classes[2]["examples"][0] | {"id": "copy"})
    created = create(api, classes=classes, method="none")
    report = ok(api.get(f"/classifiers/{created['id']}/report"))
    wrong = next(one for one in created["added"] if one["name"] == "b7")
    assert [(one["example"], one["suggested"]) for one in report["mislabelled"]] == [(wrong, "b")]
    assert [(one["example"]["name"], one["original"]["name"]) for one in report["duplicates"]] == [
        ("copy", "c0")
    ]
    assert {"label": "a", "predicted": "b", "count": 1} in report["confusion"]
    assert 0.9 < report["accuracy"] < 1
    assert {need["label"] for need in report["needs"]} == set("abc")


def test_saving_can_be_left_to_run_as_a_job(api):
    body = {"name": "later", "classes": episode()["classes"]}
    job = ended_job(api, api.post("/classifiers", json=body, headers={"Prefer": "respond-async"}))
    assert ok(api.get(f"/classifiers/{job['result']['id']}"))["name"] == "later"
