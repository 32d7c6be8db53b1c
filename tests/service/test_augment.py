import io

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from tests.photos import QUERIES, QUERY_LABELS, SUPPORT, episode, item, problem


def synthetic(api, **fields):
    response = api.post("/augment", json=episode(**fields))
    assert response.status_code == 200, response.text
    return np.array([spec["features"] for spec in response.json()["classes"]])


def test_synthetic_features_spread_around_their_class_in_the_space_of_embed(api):
    answer = api.post("/augment", json=episode(count=7)).json()
    embedded = api.post("/embed", json={"images": [item(data) for data in SUPPORT.values()]}).json()
    support, features = (
        np.array(embedded["features"]),
        np.array([spec["features"] for spec in answer["classes"]]),
    )
    assert answer["space"] == embedded["space"]
    assert [spec["support_features"][0] for spec in answer["classes"]] == embedded["features"]
    assert all(spec["base_class"] for spec in answer["classes"])
    assert np.linalg.norm(features, axis=-1) == pytest.approx(np.ones((3, 7)), abs=1e-4)
    assert ((features @ support.T).argmax(-1) == np.arange(3)[:, None]).all()
    assert (features[0] @ features[0].T)[np.triu_indices(7, 1)].max() < 0.999


def test_the_seed_decides_the_features(api):
    assert np.array_equal(synthetic(api, seed=1), synthetic(api, seed=1))
    assert not np.allclose(synthetic(api, seed=1), synthetic(api, seed=2))


def test_the_settings_of_the_papers_method_take_effect(api):
    usual = synthetic(api, method="stda-paper")
    assert np.array_equal(usual, synthetic(api, method="stda-paper", paper={}))
    assert not np.allclose(usual, synthetic(api, method="stda-paper", paper={"decoder": 0}))


def test_the_npz_trains_a_classifier(api):
    response = api.post("/augment", json=episode(), headers={"Accept": "application/x-npz"})
    arrays = np.load(io.BytesIO(response.content))
    assert arrays["features"] == pytest.approx(synthetic(api).reshape(90, -1), abs=1e-6)
    model = LogisticRegression(C=10).fit(arrays["features"], arrays["labels"])
    assert model.predict(arrays["query_features"]).tolist() == QUERY_LABELS


def test_transduction_needs_queries(api):
    assert "queries" in problem(
        api.post("/augment", json=episode(queries=[], transductive=True)), 422, "invalid_input"
    )
    assert not np.allclose(synthetic(api, transductive=True), synthetic(api))


def test_an_unreadable_query_fails_rather_than_shifting_the_rows(api):
    response = api.post("/augment", json=episode(queries=[item(b"text"), item(QUERIES[0])]))
    assert "queries[0]" in problem(response, 422, "unreadable_image")


def test_too_many_synthetic_features_are_refused(api):
    assert "count" in problem(api.post("/augment", json=episode(count=10**6)), 422, "invalid_input")
    request = episode(classes=[{"name": str(index)} for index in range(100)], count=10_000)
    assert "count" in problem(api.post("/augment", json=request), 413, "limit_exceeded")
