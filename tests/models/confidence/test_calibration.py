from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.base_sets.base_set import BaseSet
from models.confidence import held_out
from models.confidence.calibration import recalibrate
from models.data.feature_files import read_features
from models.episode import Episode
from models.vectors import unit
from tests.models.confidence.clusters import DIM, Clusters, fitted

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SHOTS = st.lists(st.integers(0, 6), min_size=1, max_size=6)


def trials(shots, count, *, named=False, noise=1.2):
    """Models, with 10 queries of each known class, their labels, and queries of unseen classes."""
    labels = np.arange(len(shots)).repeat(10)
    for seed in range(count):
        world = Clusters(seed, len(shots) + 3, noise)
        unseen = world.draw(len(shots) + np.arange(3).repeat(10))
        yield fitted(world.episode(shots, named=named)), world.draw(labels), labels, unseen


def overconfidence(cases):
    gaps = []
    for model, queries, labels, _ in cases:
        probabilities = model.predict(queries).probabilities
        gaps.append(probabilities.max(1).mean() - (probabilities.argmax(1) == labels).mean())
    return np.mean(gaps)


@pytest.mark.parametrize("noise", [1.5, 3, 6])
def test_confidence_matches_accuracy_however_hard_the_classes_are(noise):
    assert abs(overconfidence(trials([20] * 5, 30, noise=noise))) < 0.04


def test_a_few_wrong_labels_do_not_blur_every_answer():
    world = Clusters(0)
    episode = world.episode([20] * 5)
    labels = episode.labels.copy()
    labels[::12] = (labels[::12] + 1) % 5
    probabilities = fitted(replace(episode, labels=labels)).predict(world.draw(episode.labels)).probabilities
    assert probabilities.max(1).mean() > 0.95


@pytest.mark.parametrize("rate", [0.05, 0.1, 0.3])
@pytest.mark.parametrize("shots", [[5] * 5, [12], [40, 40]], ids=str)
def test_known_images_are_rejected_at_the_rate_asked_for(shots, rate):
    rejected = [
        (model.predict(queries).familiarity < rate).mean() for model, queries, *_ in trials(shots, 80)
    ]
    assert np.mean(rejected) == pytest.approx(rate, abs=0.02 + rate / 5)


@pytest.mark.parametrize("shots", [[0], [0] * 5, [1], [1] * 5, [0, 1], [0, 1, 2, 30], [5] * 5], ids=str)
def test_unseen_classes_are_unknown_and_no_known_class_bears_the_rejections(shots):
    cases = list(trials(shots, 40, named=True))
    known = np.array([model.predict(queries).familiarity for model, queries, *_ in cases])
    unseen = np.array([model.predict(strangers).familiarity for model, *_, strangers in cases])
    assert (known < 0.05).reshape(40, len(shots), 10).mean(axis=(0, 2)).max() < 0.12
    assert (unseen < 0.05).mean() > 0.8


def test_copies_of_the_examples_do_not_make_new_images_unknown():
    world = Clusters(0)
    once = world.episode([3] * 4)
    jitter = 1e-3 * world.rng.normal(size=(60, DIM))
    burst = replace(once, support=unit(once.support.repeat(5, 0) + jitter), labels=once.labels.repeat(5))
    queries = world.draw(np.arange(4).repeat(25))
    assert fitted(burst).predict(queries).familiarity == pytest.approx(
        fitted(once).predict(queries).familiarity, abs=0.05
    )
    assert not fitted(burst).calibration().sets.guaranteed(0.9)


@pytest.mark.parametrize("coverage", [0.8, 0.9, 0.97])
def test_sets_cover_the_true_class_without_holding_every_class(coverage):
    covered, sizes = [], []
    for model, queries, labels, _ in trials([10] * 6, 40, noise=3.5):
        assert model.calibration().sets.guaranteed(coverage)
        sets = model.predict(queries).sets(coverage)
        covered.append(sets[np.arange(len(labels)), labels].mean())
        sizes.append(sets.sum(1).mean())
    assert coverage - 0.02 < np.mean(covered) < coverage + 0.05
    assert np.mean(sizes) < 4.5


@pytest.mark.parametrize(
    ("shots", "coverage", "guaranteed"),
    [
        ([5, 4], 0.9, True),
        ([4, 4], 0.9, False),
        ([5, 4], 0.95, False),
        ([50, 1], 0.9, False),
        ([1], 0.9, True),
    ],
)
def test_coverage_is_guaranteed_only_with_enough_examples_of_every_class(shots, coverage, guaranteed):
    assert fitted(Clusters(0).episode(shots)).calibration().sets.guaranteed(coverage) == guaranteed


@given(SHOTS, st.booleans(), st.booleans(), st.integers(0, 100))
def test_every_answer_is_well_formed_and_ignores_the_other_queries(shots, named, based, seed):
    world = Clusters(seed)
    episode = world.episode(shots, named=named)
    model, queries = (
        fitted(episode if based else replace(episode, base=None)),
        world.draw(np.arange(8)),
    )
    probabilities, familiarity = model.predict(queries).probabilities, model.predict(queries).familiarity
    assert probabilities.sum(1) == pytest.approx(1, abs=1e-5)
    assert np.array_equal(probabilities.argmax(1), model.head.scores(queries).argmax(1))
    assert ((familiarity >= 0) & (familiarity <= 1)).all()
    assert model.predict(queries[3:4]).probabilities[0] == pytest.approx(probabilities[3], abs=1e-4)
    assert model.predict(queries[3:4]).familiarity[0] == pytest.approx(familiarity[3], abs=1e-4)
    narrow, wide = model.predict(queries).sets(0.5), model.predict(queries).sets(0.6)
    assert narrow[np.arange(8), probabilities.argmax(1)].all()
    assert (wide >= narrow).all()
    assert model.predict(queries[:0]).probabilities.shape == (0, len(shots))


@pytest.mark.parametrize("shots", [[4, 4, 4], [400, 400, 400]], ids=str)
def test_the_order_of_the_examples_changes_nothing(shots):
    world = Clusters(0, noise=4)
    episode, queries = world.episode(shots, named=True), world.draw(np.arange(5))
    order = world.rng.permutation(len(episode.labels))
    model, mixed = (
        fitted(episode),
        fitted(replace(episode, support=episode.support[order], labels=episode.labels[order])),
    )
    assert mixed.predict(queries).probabilities == pytest.approx(
        model.predict(queries).probabilities, abs=1e-3
    )
    assert mixed.predict(queries).familiarity == pytest.approx(model.predict(queries).familiarity, abs=1e-3)


def test_one_image_in_every_class_leaves_the_answer_undecided():
    world = Clusters(0)
    episode = world.episode([3, 3])
    same = replace(episode, support=episode.support[[0] * 6])
    assert fitted(same).predict(world.draw([0, 1])).probabilities == pytest.approx(
        np.full((2, 2), 0.5), abs=0.01
    )


def test_a_class_that_nothing_describes_gets_no_probability():
    world = Clusters(0)
    assert not fitted(world.episode([2, 0, 2])).predict(world.draw(np.arange(6))).probabilities[:, 1].any()


def test_a_large_support_set_is_sampled_from_every_class():
    episode = Clusters(0).episode([300] * 10)
    rows = held_out.choose(episode).rows
    assert np.bincount(episode.labels[rows]).tolist() == [held_out.MOST_ROWS // 10] * 10


@given(SHOTS, st.integers(0, 8))
def test_the_nearest_examples_are_those_of_a_full_sort(shots, count):
    world = Clusters(0)
    episode, queries = world.episode(shots), world.draw(np.arange(300) % 10)
    rows, cosines = fitted(episode).predict(queries).nearest(count)
    expected = queries @ episode.support.T
    assert cosines == pytest.approx(-np.sort(-expected)[:, :count], abs=1e-6)
    assert cosines == pytest.approx(np.take_along_axis(expected, rows, 1), abs=1e-6)


def test_another_head_keeps_its_order_and_takes_the_calibrated_confidence():
    own = np.array([[0.4, 0.35, 0.25], [0, 0.001, 0.999], [0.7, 0.2, 0.1]], np.float32)
    calibrated = np.array([[0.9, 0.02, 0.08], [0.2, 0.2, 0.6], [0.1, 0.8, 0.1]], np.float32)
    scaled = recalibrate(own, calibrated)
    assert np.array_equal(np.argsort(scaled), np.argsort(own))
    assert scaled.max(1) == pytest.approx([0.9, 0.6, 1 / 3], abs=2e-3)


def test_confidence_holds_on_a_backbone_that_the_priors_were_not_tuned_on(data):
    train, test = (read_features(data / "wrn_features" / f"{part}.npz") for part in ("train", "test"))
    names = dict(zip(train.class_names, np.eye(len(train.class_names)), strict=True))
    rows = np.array(train.class_names)[train.labels].tolist()
    base = BaseSet.build(train.features[::3], rows[::3], names, space="wrn", name_encoder="none")
    by_class = np.stack([test.features[test.labels == label] for label in range(20)])
    rng, labels, cases = np.random.default_rng(0), np.arange(5).repeat(10), []
    for _ in range(100):
        drawn = by_class[rng.permutation(20)[:5, None], rng.permutation(400)[:20]]
        episode = Episode(support=np.concatenate(drawn[:, :10]), labels=labels, n_way=5, base=base)
        cases.append((fitted(episode), np.concatenate(drawn[:, 10:]), labels, None))
    assert abs(overconfidence(cases)) < 0.03
    assert np.mean(
        [model.predict(queries).familiarity < 0.05 for model, queries, *_ in cases]
    ) == pytest.approx(0.05, abs=0.02)


def test_a_text_tower_without_a_base_set_still_knows_a_class_by_its_name():
    world = Clusters(0)
    model = fitted(replace(world.episode([0, 8], named=True), base=None))
    assert (model.predict(world.draw([0] * 20)).familiarity > 0.05).all()
