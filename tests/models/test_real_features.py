"""The head and transduction on WRN features of CIFAR-FS's validation classes, with GloVe names."""

from functools import partial

import numpy as np
import pytest

from models import pipeline
from models.base_sets.base_set import BaseSet
from models.data.feature_files import read_features
from models.options import Options
from models.semantics.glove import Glove
from tests.models.episodes import hits, real_episodes, renamed


@pytest.fixture(scope="module")
def sample(data, tmp_path_factory):
    glove = Glove.open(next((data / "glove").glob("*.gz")), tmp_path_factory.mktemp("glove"))
    train, val = (read_features(data / "wrn_features" / f"{part}.npz") for part in ("train", "val"))
    vectors = {name: glove.vector(name) for name in train.class_names}
    labels = [train.class_names[label] for label in train.labels]
    base = BaseSet.build(train.features, labels, vectors, space="wrn", name_encoder="glove")
    return partial(real_episodes, val, np.stack([glove.vector(name) for name in val.class_names]), base)


def test_decoded_names_gain_at_one_shot_and_swapped_ones_cost_little(sample):
    episodes, queries, truth = sample([1] * 5, 8, 150)
    without = hits(episodes, queries, truth, method="none").mean()
    assert hits(episodes, queries, truth).mean() > without + 0.05
    assert hits(renamed(episodes, [1, 2, 3, 4, 0]), queries, truth).mean() > without - 0.015


def test_one_example_holds_its_own_against_fifty(sample):
    right = hits(*sample([1, 50], 10, 80), method="none")
    assert abs(right[:, :10].mean() - right[:, 10:].mean()) < 0.1
    assert right.mean() > 0.85


@pytest.mark.parametrize(
    ("mix", "gain"),
    [([15] * 5, 0.02), ([40, 20, 10, 4, 1], 0.02), ([30, 0, 0, 0, 0], 0.05), ([1, 1, 1, 0, 0], -0.015)],
    ids=str,
)
def test_transduction_is_safe_for_any_class_mix(sample, mix, gain):
    episodes = sample([1] * 5, mix, 80)
    assert hits(*episodes, transductive=True).mean() > hits(*episodes).mean() + gain


def test_the_papers_rectification_gains_with_equal_classes(sample):
    episodes = sample([1] * 5, 15, 30)
    assert hits(*episodes, transductive=True, transduction="kmeans").mean() > hits(*episodes).mean() + 0.01


def test_a_lone_query_gets_the_inductive_answer(sample):
    episodes, queries, _ = sample([1] * 5, [1, 0, 0, 0, 0], 3)
    model = pipeline.fit(episodes, Options(transductive=True))
    np.testing.assert_array_equal(model.predict(queries).probabilities, model.head.predict_proba(queries))
