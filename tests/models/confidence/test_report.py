from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.confidence.report import find_duplicates, leave_one_out
from models.vectors import unit
from tests.models.confidence.clusters import DIM, Clusters, fitted

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def report(model):
    """Each class is named by its number."""
    names = list(map(str, range(model.episode.n_way)))
    return leave_one_out(model.episode, model.head, model.calibration().temperature, names)


@pytest.mark.parametrize("shots", [[2, 2], [2] * 5, [10] * 5], ids=str)
def test_leave_one_out_accuracy_foretells_the_accuracy_on_new_images(shots):
    claimed, real, labels = [], [], np.arange(len(shots)).repeat(20)
    for seed in range(60):
        world = Clusters(seed, noise=2.5)
        model = fitted(world.episode(shots))
        claimed.append(report(model).scores.accuracy)
        real.append((model.predict(world.draw(labels)).probabilities.argmax(1) == labels).mean())
    # A class is one example short while it is tested.
    assert np.mean(real) - 0.3 / shots[0] < np.mean(claimed) < np.mean(real) + 0.02


@pytest.mark.parametrize("named", [False, True])
def test_flipped_labels_are_found_with_their_true_class(named):
    episode = Clusters(0).episode([10] * 8, named=named)
    flipped, labels = np.arange(3, 80, 10), episode.labels.copy()
    labels[flipped] = (labels[flipped] + 3) % 8
    suspects = report(fitted(replace(episode, labels=labels))).mislabelled
    assert {one[:2] for one in suspects} == {(row, episode.labels[row]) for row in flipped}
    assert report(fitted(episode)).mislabelled == []


@pytest.mark.parametrize("most_in_full", [10_000, 10])
def test_copies_are_found_within_and_across_classes(monkeypatch, most_in_full):
    monkeypatch.setattr("models.confidence.report.MOST_COMPARED_IN_FULL", most_in_full)
    world = Clusters(0)
    episode = world.episode([200] * 3)
    episode.support[5] = episode.support[2]
    episode.support[590] = unit(episode.support[7] + 0.005 * world.rng.normal(size=DIM))
    found = find_duplicates(episode)
    assert [one[:2] for one in found] == [(5, 2), (590, 7)]


def test_small_and_confused_classes_need_examples_most():
    world = Clusters(0)
    world.centres[3] = unit(world.centres[2] + 0.1 * world.centres[3])
    needs = report(fitted(world.episode([12, 1, 12, 12, 12]))).scores.needs
    assert (needs[0].label, needs[0].recall) == ("1", None)
    assert {(need.label, need.confused_with) for need in needs[1:3]} == {("2", "3"), ("3", "2")}
    assert [need.recall for need in needs[3:]] == [1, 1]


@given(st.lists(st.integers(0, 5), min_size=1, max_size=5), st.booleans())
def test_the_figures_of_a_report_agree_with_each_other(shots, named):
    found, mislabelled, _ = report(fitted(Clusters(0, noise=3).episode(shots, named=named)))
    assert found.evaluated == sum(cell.count for cell in found.confusion) == sum(k for k in shots if k > 1)
    assert sorted(int(need.label) for need in found.needs) == list(range(len(shots)))
    if found.evaluated:
        right = sum(cell.count for cell in found.confusion if cell.label == cell.predicted)
        low, high = found.accuracy_interval
        assert 0 <= low <= found.accuracy == right / found.evaluated <= high <= 1
    else:
        assert (found.accuracy, found.accuracy_interval, mislabelled) == (None, None, [])
