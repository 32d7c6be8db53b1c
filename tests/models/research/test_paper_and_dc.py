from dataclasses import replace

import numpy as np
import pytest
import torch

from models import pipeline
from models.base_sets.base_set import BaseSet
from models.data.feature_files import read_features
from models.episode import Episode
from models.errors import LimitExceeded
from models.evaluation.episodes import Protocol
from models.evaluation.experiments import run_experiment
from models.options import LITERAL, Options, PaperSettings
from models.research import dc, paper
from models.semantics.glove import Glove
from models.vectors import unit
from tests.models.evaluation.worlds import dataset_of, made_up_dataset

DEFAULT = PaperSettings()


@pytest.fixture(scope="module")
def episode():
    dataset = made_up_dataset()
    support = dataset.whole.support[[0, 30, 60]]
    return Episode(
        support=support, labels=np.arange(3), n_way=3, names=dataset.whole.names[:3], base=dataset.whole.base
    )


def descend(episode, settings, borrow_from=(0, 1, 2), count=10):
    rng = np.random.default_rng(0)
    return paper.descend(episode, episode.support, np.array(borrow_from), count, rng, settings=settings)


@pytest.mark.parametrize("settings", [DEFAULT, LITERAL, PaperSettings(non_linear=True)])
def test_equation_nine_falls_even_under_inference_mode(episode, settings):
    with torch.inference_mode():
        features, losses = descend(episode, settings)
    assert len(losses) == settings.steps
    assert losses[-1] < 0.9 * losses[0]
    np.testing.assert_allclose(np.linalg.norm(features, axis=-1), 1, atol=1e-5)


def test_the_loop_leaves_nothing_behind_for_the_next_episode(episode):
    decoder, before = episode.base.decoder.copy(), descend(episode, DEFAULT)[0]
    descend(replace(episode, support=episode.support[::-1].copy()), DEFAULT)
    np.testing.assert_array_equal(descend(episode, DEFAULT)[0], before)
    np.testing.assert_array_equal(episode.base.decoder, decoder)


@pytest.mark.parametrize(
    "term",
    [
        "compactness",
        "encoder",
        "transformation",
        "decoder",
        "encoder_reconstruction",
        "decoder_reconstruction",
    ],
)
def test_dropping_a_term_lowers_the_first_loss(episode, term):
    whole, ablated = (descend(episode, PaperSettings(steps=1, **drop))[1][0] for drop in ({}, {term: 0}))
    assert ablated < whole


def test_classes_that_borrow_from_one_base_class_stay_apart(episode):
    centres = unit(descend(episode, DEFAULT, borrow_from=(4, 4, 4))[0].mean(axis=1))
    np.testing.assert_array_equal((centres @ episode.support.T).argmax(axis=1), [0, 1, 2])


def test_the_loop_refuses_a_count_past_its_limit(episode):
    with pytest.raises(LimitExceeded, match="Lower the count"):
        descend(episode, DEFAULT, count=2000)


@pytest.mark.parametrize("method", ["stda-paper", "dc"])
def test_rival_methods_take_unnamed_classes_and_any_count(episode, method):
    uneven = replace(
        episode, labels=np.array([0, 0, 1]), n_way=2, names=episode.names[:2], named=np.array([True, False])
    )
    for count in (1, 45):
        features = pipeline.augment(uneven, Options(method=method, count=count)).features
        np.testing.assert_allclose(np.linalg.norm(features, axis=-1), np.ones((2, count)), atol=1e-5)


def test_the_loop_gains_two_points_for_logistic_regression_at_one_shot(data, tmp_path):
    glove = Glove.open(data / "glove/glove.6B.100d.subset.txt.gz", tmp_path)
    train, val = (read_features(data / f"wrn_features/{part}.npz") for part in ("train", "val"))
    labels = [train.class_names[label] for label in train.labels]
    vectors = {name: glove.vector(name) for name in train.class_names}
    base = BaseSet.build(train.features, labels, vectors, space="wrn", name_encoder=glove.identity)
    dataset = dataset_of(val, np.stack([glove.vector(name) for name in val.class_names]), base)
    report = run_experiment("augment", dataset, Protocol(episodes=120), Options(method="stda-paper"))
    assert report.rows[1].difference.mean >= 2


def test_calibrated_samples_centre_between_the_example_and_its_two_nearest_base_classes(episode):
    base, example = episode.base, episode.support[0]
    means = np.stack([base.features[base.labels == label].mean(axis=0) for label in range(30)])
    nearest = means[np.linalg.norm(means - example, axis=1).argsort()[:2]]
    samples = dc.generate(episode, episode.support, np.zeros(3, int), 4000, np.random.default_rng(0))[0]
    assert unit(samples.mean(axis=0)) @ unit(example + nearest.sum(axis=0)) > 0.995


def test_calibration_noise_has_the_base_classes_mean_covariance_plus_a_constant():
    rng = np.random.default_rng(0)
    classes = [(rng.normal(size=(size, 3)) * [1, 2, 0.5]).astype(np.float32) for size in (8, 20)]
    expected = np.mean([np.cov(rows.T) for rows in classes], axis=0)
    expected += dc.ALPHA * expected.diagonal().mean()
    np.testing.assert_allclose(np.cov(dc._noise(classes, 100_000, rng).T), expected, atol=0.05)


def test_tukeys_transform_keeps_the_sign_of_negative_features():
    np.testing.assert_allclose(dc.transform(np.array([[-9.0, 16.0, 0.0]])), [[-0.6, 0.8, 0]])
