import http.client
import json

import pytest
from PIL import Image

from tests.photos import QUERIES, QUERY_LABELS, episode, item, labels, problem, saved
from tests.servers import KEY

JSON = {"Content-Type": "application/json"}
BAD_IMAGES = {
    "empty": (item(b""), 422, "unreadable_image"),
    "text": (item(b"secret " * 1000), 422, "unreadable_image"),
    "cut short": (item(QUERIES[0][:4000]), 422, "unreadable_image"),
    "a link": ({"image": "https://example.com/secret.jpg"}, 422, "invalid_base64"),
    "not ascii": ({"image": "sécret"}, 422, "invalid_base64"),
    "too many pixels": (item(saved(Image.new("1", (9000, 9000)))), 413, "image_too_large"),
    "never sent": ({"sha256": "0" * 64}, 422, "unknown_sha256"),
}


@pytest.fixture(autouse=True)
def next_request_succeeds(api):
    yield
    assert labels(api.post("/episodes", json=episode())) == QUERY_LABELS


@pytest.mark.parametrize(("bad", "status", "code"), BAD_IMAGES.values(), ids=BAD_IMAGES)
def test_a_bad_example_fails_the_request_by_name(api, bad, status, code):
    request = episode()
    request["classes"][1]["examples"].append(bad | {"id": "bad.jpg"})
    response = api.post("/episodes", json=request)
    detail = problem(response, status, code)
    assert detail == "classes[1].examples[1] 'bad.jpg' of class 'flower': " + response.json()["reason"]
    assert response.json()["location"] == ["classes", 1, "examples", 1]
    assert "cret" not in detail


@pytest.mark.parametrize(("bad", "status", "code"), BAD_IMAGES.values(), ids=BAD_IMAGES)
def test_a_bad_query_fails_alone(api, bad, status, code):
    response = api.post("/episodes", json=episode(queries=[item(QUERIES[0]), bad, item(QUERIES[1])]))
    assert labels(response) == ["flower", None, "person"]
    error = response.json()["predictions"][1]["error"]
    assert (error["code"], error["location"]) == (code, ["queries", 1])
    assert error["detail"] == f"queries[1]: {error['reason']}"


@pytest.mark.parametrize(
    ("fields", "location"),
    [
        ({"queries": [item(QUERIES[0]), {"features": [0] * 384}]}, ["queries", 1]),
        ({"queries": [{"features": [1, 2]}]}, ["queries", 0]),
        ({"classes": [{"name": "a", "examples": [{}]}]}, ["classes", 0, "examples", 0]),
        ({"classes": [{"name": "a"}, {"name": " "}]}, ["classes", 1]),
        ({"classes": [{"name": "a", "examples": 1}]}, ["classes", 0]),
        ({"queries": []}, None),
        ({"backbone": "resnet"}, None),
    ],
)
def test_a_problem_has_a_location_only_when_an_item_or_a_class_is_at_fault(api, fields, location):
    found = api.post("/episodes", json=episode(**fields)).json()
    assert found.get("location") == location
    assert found.keys() - {"title", "status", "code", "detail"} == (
        {"location", "reason"} if location else set()
    )


@pytest.mark.parametrize("transductive", [False, True])
def test_only_bad_queries(api, transductive):
    assert labels(api.post("/episodes", json=episode(queries=[item(b"")], transductive=transductive))) == [
        None
    ]


@pytest.mark.parametrize(
    ("fields", "code", "named"),
    [
        ({"queries": [{"features": [float("nan")] * 384}]}, "invalid_input", "queries[0].features[0]"),
        ({"queries": [{"features": [0] * 384}]}, "invalid_input", "queries[0].features"),
        ({"queries": [{"features": [1, 2]}]}, "dimension_mismatch", "queries[0]: `features` has 2"),
        ({"queries": [{}]}, "invalid_input", "queries[0]: Give exactly one"),
        ({"queries": []}, "invalid_input", "queries"),
        ({"classes": []}, "invalid_input", "classes"),
        ({"classes": [{"name": "é"}, {"name": "e\u0301 "}]}, "duplicate_name", "Classes 0 and 1"),
        ({"classes": [{"name": " "}]}, "empty_name", "classes[0].name"),
        ({"classes": [{"name": "x" * 10**6}]}, "invalid_input", "classes[0].name"),
        ({"backbone": "resnet"}, "unknown_backbone", "dinov2-small"),
        ({"methd": "none"}, "invalid_input", "methd"),
        ({"x" * 10**6: 1}, "invalid_input", "xxx"),
        ({"views": 2, "view_kind": "learned"}, "no_learned_crops", "dinov2-small"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_fields_are_named(api, fields, code, named):
    assert named in problem(
        api.post("/episodes", content=json.dumps(episode(**fields)), headers=JSON), 422, code
    )


@pytest.mark.parametrize(
    "body", [b"", QUERIES[0], b'{"classes": [', b'{"classes": [{"name": "\\ud83d"}]}', b"[" * 10**5], ids=len
)
def test_a_body_that_is_not_json(api, body):
    problem(api.post("/episodes", content=body, headers=JSON), 400, "malformed_body")


def test_a_missing_content_type_is_named(api):
    response = api.post("/episodes", content=json.dumps(episode()))
    assert "Content-Type" in problem(response, 415, "unsupported_media_type")


def test_a_form_that_is_cut_short_loses_no_file_silently(api):
    request = api.build_request("POST", "/embed", files=[("image", ("a.jpg", data)) for data in QUERIES])
    headers = {"Content-Type": request.headers["content-type"]}
    problem(api.post("/embed", content=request.read()[:-50], headers=headers), 400, "malformed_body")
    problem(
        api.post("/embed", content=b"x", headers={"Content-Type": "multipart/form-data"}),
        400,
        "malformed_body",
    )


def test_form_mistakes_are_explained(api):
    query = {"query": ("q.jpg", QUERIES[0])}
    assert "put @" in problem(
        api.post("/episodes", data={"support[a]": "a.jpg"}, files=query), 422, "invalid_input"
    )
    assert "support[CLASS" in problem(
        api.post("/episodes", files={"fox": ("a.jpg", b"x")}), 422, "invalid_input"
    )
    misspelt = {"support[fox]": "", "description[fix]": "a red fox"}
    assert "'fix'" in problem(api.post("/episodes", data=misspelt, files=query), 422, "invalid_input")


def test_a_class_name_in_another_encoding_is_refused(api):
    request = api.build_request("POST", "/episodes", files={"support[p?te]": ("a.jpg", QUERIES[0])})
    body = request.read().replace(b"p?te", "pâte".encode("cp1252"))
    detail = problem(api.post("/episodes", content=body, headers=request.headers), 422, "invalid_input")
    assert "UTF-8" in detail


@pytest.mark.parametrize(
    "fields",
    [
        {"classes": [{"name": str(index)} for index in range(5001)]},
        {"queries": [{"image": "AAAA"}] * 20_001},
        {"classes": [{"name": "a", "examples": [{"features": [1]}] * 19_999}]},
    ],
    ids=["classes", "images", "items"],
)
def test_counts_past_their_limits(api, fields):
    problem(api.post("/episodes", json=episode(**fields)), 413, "limit_exceeded")


def test_a_body_past_the_limit_is_refused_before_it_is_sent(server):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
    headers = JSON | {"Authorization": f"Bearer {KEY}", "Content-Length": str(3 * 2**30)}
    connection.request("POST", "/episodes", headers=headers)
    assert json.load(connection.getresponse())["code"] == "limit_exceeded"
    connection.close()


def test_unknown_routes_and_methods_are_problems_too(api):
    problem(api.get("/episode"), 404, "not_found")
    problem(api.get("/episodes"), 405, "method_not_allowed")
