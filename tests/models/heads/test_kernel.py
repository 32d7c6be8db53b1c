from dataclasses import replace

import numpy as np
import pytest

from models.heads import kernel, ridge
from models.vectors import unit
from tests.models.episodes import hits, made_up_episode, renamed


def test_names_alone_classify_and_add_to_one_example():
    episodes, queries, truth = made_up_episode([1] * 10, batch=(20,))
    unseen = replace(episodes, support=episodes.support[:, :0], labels=episodes.labels[:0])
    examples, names = (
        hits(episodes, queries, truth, method="none").mean(),
        hits(unseen, queries, truth).mean(),
    )
    assert hits(episodes, queries, truth).mean() > max(examples, names)
    assert names > 0.8


@pytest.mark.parametrize("order", [[1, 2, 3, 4, 0], [1, 0, 2, 3, 4]], ids=["all", "two"])
def test_swapped_names_are_dropped_and_do_no_harm(order):
    episodes, queries, truth = made_up_episode([1] * 5, batch=(100,))
    episodes, right = renamed(episodes, order), np.array(order) == np.arange(5)
    assert np.abs(kernel.fit(episodes).name_used.mean(axis=0) - right).max() < 0.2
    assert hits(episodes, queries, truth).mean() > hits(episodes, queries, truth, method="none").mean() - 0.01


def test_meaningless_names_are_dropped_one_by_one():
    episodes, queries, truth = made_up_episode([5] * 10, batch=(30,))
    episodes.names[:, :4] = unit(np.random.default_rng(1).normal(size=(30, 4, 64)))
    used = kernel.fit(episodes).name_used
    assert used[:, :4].mean() < 0.15 < 0.95 < used[:, 4:].mean()
    assert hits(episodes, queries, truth).mean() > hits(episodes, queries, truth, method="none").mean() - 0.01


def test_names_that_their_examples_contradict_leave_no_trace():
    episode, queries, _ = made_up_episode([5] * 5)
    wrong, unnamed = kernel.fit(renamed(episode, [1, 2, 3, 4, 0])), kernel.fit(replace(episode, names=None))
    np.testing.assert_allclose(wrong.scores(queries), unnamed.scores(queries), atol=1e-5)


@pytest.mark.parametrize("shots", [[0, 0, 0, 50, 50, 50], [1, 1, 1, 50, 50, 50], [0, 50], [1, 50]], ids=str)
def test_small_classes_keep_their_recall_beside_large_ones(shots):
    episodes, queries, truth = made_up_episode(shots, batch=(20,))
    all_small, *rest = made_up_episode([shots[0]] * len(shots), batch=(20,))
    small = np.array(shots)[truth] == shots[0]
    assert hits(episodes, queries, truth)[:, small].mean() > hits(all_small, *rest).mean() - 0.05


def test_copies_of_examples_change_no_answer():
    episode, queries, _ = made_up_episode([2, 2, 2])
    episode, rows = replace(episode, names=None), [0, 1] * 25 + [2, 3, 4, 5]
    copied = replace(episode, support=episode.support[rows], labels=episode.labels[rows])
    np.testing.assert_allclose(
        kernel.fit(copied).scores(queries), kernel.fit(episode).scores(queries), atol=1e-3
    )


def test_leave_one_out_residuals_equal_a_refit():
    regression = kernel.fit(made_up_episode([4, 2, 6])[0]).regression
    row, keep = np.array([5]), np.arange(12) != 5
    without = replace(
        regression,
        support=regression.support[keep],
        labels=regression.labels[keep],
        ridge=regression.ridge[keep],
    )
    predicted = ridge.solve(without).predict(ridge.project(regression.support[row], regression.base))
    np.testing.assert_allclose(
        ridge.solve(regression).residuals(row), regression.targets(row) - predicted, atol=1e-4
    )


def test_held_out_accuracy_is_near_that_of_new_queries():
    episodes, queries, truth = made_up_episode([3] * 10, batch=(30,))
    held_out = kernel.fit(replace(episodes, names=None)).held_out(np.arange(30)).argmax(axis=-1)
    assert (
        -0.1 < (held_out == episodes.labels).mean() - hits(episodes, queries, truth, method="none").mean() < 0
    )


def test_the_only_class_with_examples_keeps_its_name():
    assert kernel.fit(made_up_episode([0, 50])[0]).name_used.all()
