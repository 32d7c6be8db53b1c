import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from models.errors import LimitExceeded
from models.research.heads import HEADS, C, knn, linear, logistic, prototype, svm


def clusters(shots, *, spread=0.1, dim=64, seed=0):
    rng = np.random.default_rng(seed)
    centres = normalize(rng.normal(size=(len(shots), dim)))

    def draw(labels):
        noise = spread * rng.normal(size=(len(labels), dim))
        return normalize(centres[labels] + noise).astype(np.float32), labels

    slots = np.arange(len(shots))
    return *draw(rng.permutation(np.repeat(slots, shots))), *draw(np.repeat(slots, 20))


@pytest.mark.parametrize("head", HEADS.values())
@settings(max_examples=8, deadline=None, derandomize=True)
@given(shots=st.lists(st.integers(1, 12), min_size=2, max_size=6))
def test_each_head_separates_clear_clusters_whatever_the_shots(head, shots):
    features, labels, queries, truth = clusters(shots, spread=0.05)
    probabilities = head(features, labels, len(shots))(queries)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), truth)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("head", HEADS.values())
def test_copying_a_class_fifty_times_does_not_win_it_a_tie(head):
    axes = np.eye(8, dtype=np.float32)
    labels = np.array([0] + [1] * 50)
    fitted = head(axes[labels], labels, 2)
    np.testing.assert_allclose(fitted(normalize(axes[:1] + axes[1])), 0.5, atol=0.01)


@pytest.mark.parametrize("n_way", [2, 5])
def test_logistic_head_in_the_span_matches_scikit_learn_in_full(n_way):
    features, labels, queries, _ = clusters([2] * n_way, spread=0.3)
    expected = LogisticRegression(C=C).fit(features, labels).predict_proba(queries)
    found = logistic(features, labels, n_way)(queries)
    np.testing.assert_allclose(found, expected, atol=3e-3)


def test_knn_head_matches_scikit_learns_nearest_neighbour():
    features, labels, queries, _ = clusters([1, 4, 9], spread=0.5)
    expected = KNeighborsClassifier(1).fit(features, labels).predict(queries)
    found = knn(features, labels, 3)(queries).argmax(axis=1)
    np.testing.assert_array_equal(found, expected)


def test_fine_tuning_lowers_the_loss_of_the_class_means():
    features, labels, _, _ = clusters([30] * 4, spread=0.6)
    before, after = (log_loss(labels, head(features, labels, 4)(features)) for head in (prototype, linear))
    assert after < 0.7 * before


@pytest.mark.parametrize("head", [logistic, svm, linear])
def test_iterative_heads_refuse_a_fit_past_the_limit(head):
    labels = np.arange(6000) % 1000
    with pytest.raises(LimitExceeded, match="'kernel'"):
        head(np.ones((6000, 2), np.float32), labels, 1000)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("head", [logistic, svm])
def test_many_classes_of_one_example_raise_no_warning(head):
    features, labels, _, _ = clusters([1] * 41)
    found = head(features, labels, 41)(features).argmax(axis=1)
    np.testing.assert_array_equal(found, labels)
