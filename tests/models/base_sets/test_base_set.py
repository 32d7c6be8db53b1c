from dataclasses import replace

import numpy as np
import pytest

from models import pipeline
from models.backbones.records import BUILT_IN, DEFAULT_BACKBONE
from models.base_sets import base_set
from models.base_sets.base_set import SHIPPED_PATH, BaseSet
from models.errors import InvalidInput
from models.evaluation.splits import class_split
from models.options import Options
from models.vectors import unit
from tests.models.episodes import made_up_base, made_up_episode


def build(features, labels, vectors):
    return BaseSet.build(features, labels, vectors, space="space", name_encoder="encoder")


def test_a_saved_base_set_gives_the_same_answers_and_bytes(tmp_path):
    episode, queries, _ = made_up_episode([1, 0, 2])
    episode.base.save(tmp_path / "first")
    loaded = BaseSet.load(tmp_path / "first")
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    assert (loaded.space, loaded.class_names) == ("made-up", episode.base.class_names)
    before, after = (
        pipeline.fit(replace(episode, base=base), Options()).predict(queries)
        for base in (episode.base, loaded)
    )
    np.testing.assert_array_equal(before.probabilities, after.probabilities)


@pytest.mark.parametrize("length", [0, 5, 100, -10])
def test_a_truncated_base_set_is_refused(tmp_path, length):
    path = tmp_path / "cut"
    made_up_base().save(path)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InvalidInput, match="cut is damaged"):
        BaseSet.load(path)


def test_a_base_set_of_another_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(base_set, "FORMAT_VERSION", 2)
        made_up_base().save(tmp_path / "newer")
    with pytest.raises(InvalidInput, match="has format 2"):
        BaseSet.load(tmp_path / "newer")


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        (np.eye(2), "aa", "at least 2 classes"),
        (np.eye(2), "ac", "no name vector, such as 'c'"),
        (np.eye(3), "ab", r"shape \(3, 3\)"),
        (np.eye(2) * np.nan, "ab", "NaN"),
    ],
)
def test_an_unusable_base_set_is_not_built(features, labels, message):
    with pytest.raises(InvalidInput, match=message):
        build(features, list(labels), {"a": [1, 0], "b": [0, 1]})


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_smallest_base_set_still_serves():
    episode, queries, truth = made_up_episode([5, 5, 5])
    base = build(
        made_up_base().features[[0, 20]], ["a", "b"], dict(zip("ab", made_up_base().names[:2], strict=True))
    )
    episode = replace(episode, base=base, text_slice=None)
    assert (
        pipeline.fit(episode, Options()).predict(queries).probabilities.argmax(axis=1) == truth
    ).mean() > 0.9
    assert pipeline.augment(episode, Options()).features.std(axis=1).min() > 0.01


def test_the_encoder_solves_its_normal_equation():
    base = made_up_base()
    x, s, w = base.centre(base.features), base.centre_names(base.names)[base.labels], base.encoder
    left = x.T @ x @ w + w @ s.T @ s + base_set.ENCODER_PENALTY * w
    np.testing.assert_allclose(left, 2 * x.T @ s, atol=1e-3)


def test_the_shipped_set_is_the_cifar_fs_training_classes_in_the_default_space():
    base, backbone = BaseSet.load(SHIPPED_PATH), BUILT_IN[DEFAULT_BACKBONE]
    assert (base.space, base.name_encoder) == (backbone.space, "siglip2")
    assert len(class_split("cifar_fs", "train", base.class_names)) == len(base.class_names) == 64
    assert np.bincount(base.labels).min() >= 50
    assert SHIPPED_PATH.stat().st_size < 10_000_000
    siglip = base.select(backbone.text_slice, space="part")
    np.testing.assert_allclose(np.linalg.norm(siglip.features, axis=1), 1, atol=1e-5)
    assert ((siglip.features @ unit(base.names).T).argmax(axis=1) == base.labels).mean() > 0.7
