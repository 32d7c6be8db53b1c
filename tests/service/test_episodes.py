import base64
import codecs
import hashlib
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.backbones.records import BUILT_IN
from tests.photos import QUERIES, QUERY_LABELS, SUPPORT, episode, item, labels, noise, problem
from tests.servers import OTHER_KEY

DEFAULT = "siglip2-base+dinov2-small"


def probabilities(response):
    assert response.status_code == 200, response.text
    rows = [prediction["probabilities"] for prediction in response.json()["predictions"]]
    return np.array([[row[name] for name in sorted(row)] for row in rows])


def embedded(api, *images, **fields):
    return api.post("/embed", json={"images": [item(data) for data in images], **fields}).json()["features"]


def test_photos_get_their_labels(api):
    response = api.post("/episodes", json=episode())
    assert labels(response) == QUERY_LABELS
    assert probabilities(response).sum(1) == pytest.approx(1, abs=1e-5)
    answer = response.json()
    assert [(spec["name"], spec["examples"]) for spec in answer["classes"]] == [(name, 1) for name in SUPPORT]
    assert (answer["backbone"], answer["method"]) == ("dinov2-small", "stda")
    assert all(p["confidence"] == max(p["probabilities"].values()) for p in answer["predictions"])


@pytest.mark.parametrize("method", ["stda", "stda-paper", "dc", "none"])
@pytest.mark.parametrize("classifier", ["kernel", "logistic", "svm", "knn", "prototype", "linear"])
def test_every_method_works_with_every_classifier(api, method, classifier):
    assert labels(api.post("/episodes", json=episode(method=method, classifier=classifier))) == QUERY_LABELS


@pytest.mark.parametrize(
    "options", [{"transductive": True}, {"transductive": True, "transduction": "kmeans"}, {"views": 2}]
)
def test_options_keep_clear_labels_and_move_doubtful_ones(api, options):
    request = episode(queries=[item(data) for data in (*QUERIES * 3, noise(1))])
    usual, changed = (api.post("/episodes", json=request | fields) for fields in ({}, options))
    assert labels(changed)[:9] == QUERY_LABELS * 3
    assert not np.allclose(probabilities(changed)[-1], probabilities(usual)[-1])


@pytest.mark.parametrize("backbone", BUILT_IN)
def test_every_built_in_backbone_comes_with_a_base_set(api, backbone):
    assert labels(api.post("/episodes", json=episode(backbone=backbone))) == QUERY_LABELS
    assert api.post("/augment", json=episode(backbone=backbone, count=1)).json()["classes"][0]["base_class"]


def test_multipart_equals_json(api):
    files = [(f"support[{name}]", (f"{name}.jpg", data)) for name, data in SUPPORT.items()]
    files += [("query", (f"é/{index}.jpg", data)) for index, data in enumerate(QUERIES)]
    response = api.post("/episodes", files=files, data={"method": "none", "transductive": "false"})
    assert np.array_equal(
        probabilities(response), probabilities(api.post("/episodes", json=episode(method="none")))
    )
    assert [p["id"] for p in response.json()["predictions"]] == ["é/0.jpg", "é/1.jpg", "é/2.jpg"]


@pytest.mark.parametrize(
    "encode",
    [
        lambda data: "data:image/jpeg;base64," + base64.b64encode(data).decode(),
        lambda data: base64.urlsafe_b64encode(data).decode().rstrip("="),
        lambda data: base64.encodebytes(data).decode().replace("\n", "\r\n"),
    ],
    ids=["data url", "url-safe without padding", "wrapped"],
)
def test_every_spelling_of_base64_is_the_same_image(api, encode):
    response = api.post("/embed", json={"images": [{"image": encode(QUERIES[0])}]})
    assert response.json()["features"] == embedded(api, QUERIES[0])


def test_json_as_windows_saves_it(api):
    body = codecs.BOM_UTF8 + json.dumps(episode(), indent=1).replace("\n", "\r\n").encode()
    headers = {"Content-Type": "application/json; charset=utf-8"}
    assert labels(api.post("/episodes", content=body, headers=headers)) == QUERY_LABELS


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_features_of_any_length_answer_as_their_images(api, scale):
    def as_item(data):
        return {"features": [value * scale for value in embedded(api, data)[0]]}

    classes = [{"name": name, "examples": [as_item(data)]} for name, data in SUPPORT.items()]
    response = api.post(
        "/episodes", json={"classes": classes, "queries": [as_item(data) for data in QUERIES]}
    )
    assert probabilities(response) == pytest.approx(
        probabilities(api.post("/episodes", json=episode())), abs=1e-4
    )


def test_the_default_backbone_joins_its_weighted_parts(api):
    fused, siglip, dino = (
        np.array(embedded(api, QUERIES[0], backbone=name)[0])
        for name in (DEFAULT, "siglip2-base", "dinov2-small")
    )
    assert np.linalg.norm(fused) == pytest.approx(1, abs=1e-5)
    assert fused @ np.hstack([0.75**0.5 * siglip, 0.5 * dino]) == pytest.approx(1, abs=1e-3)


def test_embed_names_the_space_that_backbones_lists(api):
    listed = {info["name"]: info for info in api.get("/backbones").json()["backbones"]}
    response = api.post(
        "/embed", files={"image": ("a.jpg", QUERIES[0])}, headers={"Accept": "application/x-npz"}
    )
    arrays = np.load(io.BytesIO(response.content))
    assert arrays["space"] == listed["dinov2-small"]["space"] != listed[DEFAULT]["space"]
    assert arrays["features"].shape == (1, listed["dinov2-small"]["dim"])


def test_a_digest_finds_only_what_the_same_key_sent(api, server):
    image = noise(20_001)
    by_digest = {"images": [{"sha256": hashlib.sha256(image).hexdigest()}]}
    problem(api.post("/embed", json=by_digest), 422, "unknown_sha256")
    features = embedded(api, image)
    assert api.post("/embed", json=by_digest).json()["features"] == features
    with server.client(OTHER_KEY) as other:
        problem(other.post("/embed", json=by_digest), 422, "unknown_sha256")


@pytest.mark.parametrize(
    "names", [QUERY_LABELS, ["PinkFlower", "navy_officer", "Chinese-Pagoda"], ["Blume", "personne", "宝塔"]]
)
def test_names_alone_are_enough(api, names):
    response = api.post(
        "/episodes", json=episode(classes=[{"name": name} for name in names], backbone=DEFAULT)
    )
    assert labels(response) == names
    assert all(spec["name_used"] for spec in response.json()["classes"])


def test_descriptions_give_codes_a_meaning(api):
    descriptions = {"K-17": "a flower", "K-18": "a woman in uniform", "K-19": "a pagoda"}
    form = {f"description[{name}]": text for name, text in descriptions.items()} | {"backbone": DEFAULT}
    form |= {f"support[{name}]": "" for name in descriptions}
    files = [("query", ("q.jpg", data)) for data in QUERIES]
    assert labels(api.post("/episodes", data=form, files=files)) == list(descriptions)


def test_a_class_without_examples_competes_with_the_rest(api):
    request = episode(backbone=DEFAULT)
    request["classes"][1]["examples"] = []
    assert labels(api.post("/episodes", json=request)) == QUERY_LABELS


def test_examples_override_swapped_names(api):
    request = episode(backbone=DEFAULT)
    for spec, name in zip(request["classes"], ["flower", "person", "pagoda"], strict=True):
        spec["name"] = name
    response = api.post("/episodes", json=request)
    assert labels(response) == ["person", "pagoda", "flower"]
    assert not any(spec["name_used"] for spec in response.json()["classes"])


def test_method_none_ignores_names(api):
    renamed = episode(method="none")
    for spec in renamed["classes"]:
        spec["name"] += "-7"
    response = api.post("/episodes", json=renamed)
    assert np.array_equal(
        probabilities(response), probabilities(api.post("/episodes", json=episode(method="none")))
    )
    assert not any(spec["name_used"] for spec in response.json()["classes"])


def test_one_class_and_one_query(api):
    request = episode(classes=episode()["classes"][:1], queries=[item(QUERIES[0], id=7)])
    (prediction,) = api.post("/episodes", json=request).json()["predictions"]
    assert (prediction["id"], prediction["probabilities"]) == ("7", {"pagoda": 1})


def test_a_thousand_classes(api):
    rows = np.random.default_rng(0).normal(size=(1000, 384)).round(3).tolist()
    classes = [{"name": f"c{index}", "examples": [{"features": row}]} for index, row in enumerate(rows)]
    request = {"classes": classes, "queries": [{"features": rows[731]}], "method": "none", "top_k": 3}
    response = api.post("/episodes", json=request)
    assert labels(response) == ["c731"]
    assert len(response.json()["predictions"][0]["probabilities"]) == 3


def test_five_thousand_files_in_one_form(api):
    files = [("support[a]", ("a.png", noise(1))), ("support[b]", ("b.png", noise(2)))]
    files += [("query", ("q.png", files[index % 2][1][1])) for index in range(5000)]
    assert labels(api.post("/episodes", files=files)) == ["a", "b"] * 2500


@given(st.lists(st.integers(0, 5), min_size=1, max_size=8))
def test_an_answer_depends_on_no_other_query_and_no_earlier_request(api, chosen):
    pool = [item(data) for data in (*QUERIES, noise(1), noise(2), noise(3))]
    together = api.post("/episodes", json=episode(queries=pool))
    api.post(
        "/episodes", json=episode(classes=[{"name": "flower", "examples": [pool[chosen[0]]]}, {"name": "x"}])
    )
    apart = api.post("/episodes", json=episode(queries=[pool[index] for index in chosen]))
    assert probabilities(apart) == pytest.approx(probabilities(together)[chosen], abs=1e-4)
