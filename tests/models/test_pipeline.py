import subprocess
import sys
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from models import pipeline
from models.choices import HeadName, Method
from models.episode import Episode
from models.errors import InvalidInput
from models.heads import local, ridge, updating
from models.options import Options
from models.research.heads import HEADS
from models.research.methods import METHODS
from models.vectors import unit
from tests.models.episodes import hits, made_up_episode

SHOTS = st.lists(st.sampled_from([0, 1, 2, 9]), min_size=1, max_size=6)
SEEDS = st.integers(0, 1000)
# With both sources of anchors, with each alone, and with neither.
SETUPS = st.sampled_from([{}, {"base": None}, {"text_slice": None}, {"base": None, "text_slice": None}])
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def probabilities(episode, queries, **options):
    return pipeline.fit(episode, Options(**options)).predict(queries).probabilities


@given(SHOTS, SEEDS, SETUPS, st.sampled_from([0, 1, 7]), st.sampled_from([None, "mixture", "kmeans"]))
def test_any_episode_shape_gives_float32_probabilities(shots, seed, setup, count, transduction):
    episode, queries, _ = made_up_episode(shots, seed=seed)
    options = {"transductive": True, "transduction": transduction} if transduction else {}
    answer = probabilities(replace(episode, **setup), queries[:count], **options)
    assert answer.shape == (count, len(shots))
    assert answer.dtype == np.float32
    np.testing.assert_allclose(answer.sum(axis=1), 1, atol=1e-5)


@given(SHOTS, SEEDS, SETUPS)
def test_a_query_gets_the_same_answer_alone_and_after_other_episodes(shots, seed, setup):
    episode, queries, _ = made_up_episode(shots, seed=seed)
    episode = replace(episode, **setup)
    together = probabilities(episode, queries)
    probabilities(*made_up_episode(shots, seed=seed + 1)[:2])
    np.testing.assert_allclose(probabilities(episode, queries[3:4]), together[3:4], atol=1e-4)
    np.testing.assert_allclose(probabilities(episode, queries[::-1])[::-1], together, atol=1e-4)


@given(SHOTS, SEEDS)
def test_the_order_of_classes_and_examples_changes_nothing(shots, seed):
    episode, queries, _ = made_up_episode(shots, seed=seed)
    rng = np.random.default_rng(seed)
    classes, rows = rng.permutation(len(shots)), rng.permutation(sum(shots))
    labels = np.argsort(classes)[episode.labels[rows]]
    shuffled = replace(episode, support=episode.support[rows], labels=labels, names=episode.names[classes])
    expected = probabilities(episode, queries)[:, classes]
    np.testing.assert_allclose(probabilities(shuffled, queries), expected, atol=1e-3)


@pytest.mark.parametrize("options", [{}, {"transductive": True}, {"classifier": "prototype"}], ids=str)
def test_an_episode_in_a_batch_is_solved_as_it_is_alone(options):
    episodes, queries, _ = made_up_episode([0, 1, 3, 9], batch=(4,))
    episodes = replace(episodes, named=np.arange(16).reshape(4, 4) % 3 > 0)
    together = pipeline.fit(episodes, Options(**options)).predict(queries)
    for index in (3, 0, 2, 1):
        alone = pipeline.fit(episodes.pick((index,)), Options(**options)).predict(queries[index])
        np.testing.assert_allclose(alone.probabilities, together.probabilities[index], atol=1e-3)
        np.testing.assert_allclose(alone.familiarity, together.familiarity[index], atol=1e-3)
        np.testing.assert_array_equal(alone.sets(0.9), together.sets(0.9)[index])


@pytest.mark.parametrize("classifier", get_args(HeadName))
def test_every_classifier_learns_a_named_class_and_skips_an_empty_one(classifier):
    episode, queries, truth = made_up_episode([0, 0, 2, 2], queries=[0, 20, 20, 20])
    episode = replace(episode, named=np.array([False, True, True, True]))
    result = pipeline.fit(episode, Options(classifier=classifier)).predict(queries)
    assert result.scores[:, 0].max() < 1e-6
    assert (result.probabilities.argmax(axis=1) == truth)[:20].mean() > 0.6
    assert result.model.name_used.tolist() == [False, True, True, True]


@given(SHOTS, SEEDS, st.sampled_from([{}, {"classifier": "knn"}, {"method": "dc"}, {"transductive": True}]))
def test_the_label_is_the_likeliest_class_and_is_in_its_prediction_set(shots, seed, options):
    episode, queries, _ = made_up_episode(shots, seed=seed)
    answer = pipeline.fit(episode, Options(**options)).predict(queries)
    rows = np.arange(len(queries))
    np.testing.assert_array_equal(answer.probabilities[rows, answer.labels], answer.probabilities.max(axis=1))
    assert answer.sets(0.5)[rows, answer.labels].all()


def test_labels_alone_need_no_calibration(monkeypatch):
    monkeypatch.delattr(pipeline, "calibrate")
    episode, queries, truth = made_up_episode([3, 3])
    assert hits(episode, queries, truth).mean() > 0.9


@pytest.mark.parametrize("exact_rows", [1000, 600], ids=["updating", "local"])
def test_a_batch_of_large_episodes_is_solved_as_a_served_one_is(monkeypatch, exact_rows):
    monkeypatch.setattr(updating, "EXACT_ROWS", exact_rows)
    monkeypatch.setattr(local, "NEIGHBOURS", 64)
    episodes, queries, _ = made_up_episode([350, 350], batch=(2,))
    alone = [pipeline.fit(episodes.pick((at,)), Options()).predict(queries[at]).scores for at in range(2)]
    monkeypatch.delattr(ridge, "solve")
    np.testing.assert_allclose(pipeline.fit(episodes, Options()).predict(queries).scores, alone, atol=1e-4)


def test_method_none_gives_the_answer_of_an_episode_without_names():
    episode, queries, _ = made_up_episode([1, 1, 1])
    result = pipeline.fit(episode, Options(method="none")).predict(queries)
    np.testing.assert_array_equal(result.probabilities, probabilities(replace(episode, names=None), queries))
    assert not result.model.name_used.any()


def test_a_thousand_classes_are_told_apart():
    episode, queries, truth = made_up_episode([2] * 1000, queries=1)
    assert hits(episode, queries, truth).mean() > hits(episode, queries, truth, method="none").mean() > 0.5


def test_the_same_image_in_every_class_leaves_them_equally_likely():
    episode, queries, _ = made_up_episode([3] * 4)
    episode = Episode(support=episode.support[[0] * 12], labels=episode.labels, n_way=4, base=episode.base)
    np.testing.assert_allclose(probabilities(episode, queries), 0.25, atol=1e-3)


def test_what_a_method_lacks_is_named():
    episode, queries, _ = made_up_episode([1, 1])
    with pytest.raises(InvalidInput, match="transductive needs queries"):
        pipeline.augment(episode, Options(transductive=True))
    with pytest.raises(InvalidInput, match="'dc' needs a base set"):
        probabilities(replace(episode, base=None), queries, method="dc")


def test_every_choice_of_the_api_is_registered():
    assert (set(METHODS), {"kernel", *HEADS}) == (set(get_args(Method)), set(get_args(HeadName)))


def test_the_default_pipeline_imports_neither_torch_nor_scikit_learn():
    code = "import sys, models.pipeline; assert not {'torch', 'sklearn', 'models.research'} & {*sys.modules}"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@given(SHOTS, SEEDS, SETUPS)
def test_synthetic_features_are_seeded_distinct_unit_vectors(shots, seed, setup):
    episode = replace(made_up_episode(shots, seed=seed)[0], **setup)
    first, again, other = (pipeline.augment(episode, Options(count=50, seed=s)).features for s in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    np.testing.assert_allclose(np.linalg.norm(first, axis=-1), 1, atol=1e-5)
    assert not np.allclose(first, other)
    assert all(len(np.unique(rows, axis=0)) == 50 for rows in first)


def test_synthetic_features_spread_around_the_prototype_about_as_real_ones_do():
    episode, queries, _ = made_up_episode([1] * 5, queries=30)
    made = pipeline.augment(episode, Options())
    assert (unit(made.features.mean(axis=1)) * made.prototypes).sum(axis=1).min() > 0.999
    assert 0.4 < made.features.var(axis=1).sum() / queries.reshape(5, 30, -1).var(axis=1).sum() < 1


def test_a_class_borrows_from_the_base_class_of_its_name():
    episode, _, _ = made_up_episode([0, 0])
    episode = replace(episode, names=episode.base.names[[17, 4]])
    assert pipeline.augment(episode, Options()).base_classes.tolist() == [17, 4]


def test_synthetic_features_improve_a_clients_logistic_regression():
    episodes, queries, truth = made_up_episode([1] * 10, batch=(6,))
    made = pipeline.augment(episodes, Options()).features

    def accuracy(index, count):
        rows = np.concatenate([episodes.support[index], *made[index, :, :count]])
        labels = np.concatenate([episodes.labels, np.arange(10).repeat(count)])
        return LogisticRegression(C=10).fit(rows, labels).score(queries[index], truth)

    assert np.mean([accuracy(index, 30) - accuracy(index, 0) for index in range(6)]) > 0.05
