import numpy as np
import pytest

from tests.photos import QUERIES, SUPPORT, episode, item, noise, problem

DIM = 384  # the test server's backbone


def answered(api, body):
    response = api.post("/episodes", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def clouds(shots, **fields):
    """Classes of features, and one query for each, then one of a class that is not there."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(len(shots) + 1, DIM))

    def draw(label):
        return {"features": (centres[label] + 0.6 * rng.normal(size=DIM)).tolist()}

    classes = [{"name": f"c{c}", "examples": [draw(c) for _ in range(k)]} for c, k in enumerate(shots)]
    queries = [draw(label) for label in range(len(centres))]
    return {"classes": classes, "queries": queries, "method": "none"} | fields


def test_sets_and_neighbours_come_only_on_request(api):
    answer = answered(api, episode())
    assert (answer["coverage"], answer["calibrated"], answer["warnings"]) == (None, True, [])
    assert {(p["prediction_set"], p["nearest"], p["unknown"]) for p in answer["predictions"]} == {
        (None, None, False)
    }


def test_one_class_tells_its_own_photos_from_others(api):
    classes = [{"name": "flower", "examples": [item(SUPPORT["flower"])]}]
    queries = [item(QUERIES[0]), item(QUERIES[2]), item(noise(0))]
    own, *others = answered(api, {"classes": classes, "queries": queries, "method": "none"})["predictions"]
    assert not own["unknown"]
    assert all(
        other["label"] == "flower" and other["familiarity"] < own["familiarity"] / 2 for other in others
    )


@pytest.mark.parametrize(
    "options", [{}, {"classifier": "logistic"}, {"classifier": "knn"}, {"transductive": True}], ids=str
)
def test_every_head_gets_unknowns_and_sets(api, options):
    answer = answered(api, clouds([5, 5, 5], coverage=0.9, false_rejection_rate=0.001, **options))
    assert [p["unknown"] for p in answer["predictions"]] == [False, False, False, True]
    assert [p["prediction_set"] for p in answer["predictions"][:3]] == [["c0"], ["c1"], ["c2"]]
    assert min(p["confidence"] for p in answer["predictions"][:3]) > 0.95
    assert answer["coverage"] == {"requested": 0.9, "guaranteed": True}
    assert answer["calibrated"] == ("transductive" not in options)


@pytest.mark.parametrize("rate", [0, 0.5, 0.99])
def test_the_rate_is_a_threshold_on_familiarity(api, rate):
    usual = answered(api, clouds([5, 5]))["predictions"]
    asked = answered(api, clouds([5, 5], false_rejection_rate=rate))["predictions"]
    assert [p["unknown"] for p in asked] == [p["familiarity"] < rate for p in usual]


def test_too_few_examples_for_the_coverage_are_named(api):
    answer = answered(api, clouds([5, 1], coverage=0.95))
    assert answer["coverage"] == {"requested": 0.95, "guaranteed": False}
    (warning,) = answer["warnings"]
    assert "'c1'" in warning and "'c0'" not in warning and "19 examples" in warning
    assert all(p["prediction_set"][0] == p["label"] for p in answer["predictions"])


def test_nearest_examples_are_named_by_id_or_position(api):
    body = clouds([2, 2], nearest=20)
    body["classes"][1]["examples"][0]["id"] = "mine.jpg"
    body["queries"] = [body["classes"][1]["examples"][0]]
    nearest = answered(api, body)["predictions"][0]["nearest"]
    assert [(one["id"], one["label"]) for one in nearest[:2]] == [("mine.jpg", "c1"), ("1", "c1")]
    assert (len(nearest), nearest[0]["similarity"]) == (4, pytest.approx(1))


@pytest.mark.parametrize("readable", [0, 1])
@pytest.mark.parametrize("classifier", ["kernel", "prototype"])
def test_an_unreadable_query_gets_no_verdict_and_shifts_no_other(api, readable, classifier):
    body = clouds([3, 3], coverage=0.5, nearest=1, classifier=classifier)
    alone = answered(api, body | {"queries": body["queries"][:1]})["predictions"][:readable]
    body["queries"] = [item(b"not an image"), *body["queries"][:readable]]
    broken, *rest = answered(api, body)["predictions"]
    assert {broken[key] for key in ("unknown", "familiarity", "prediction_set", "nearest")} == {None}
    assert rest == [prediction | {"id": "1"} for prediction in alone]


@pytest.mark.parametrize(("field", "value"), [("false_rejection_rate", 5), ("coverage", 90), ("nearest", -1)])
def test_an_option_out_of_range_is_refused_by_name(api, field, value):
    assert field in problem(api.post("/episodes", json=episode(**{field: value})), 422, "invalid_input")
