from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.episode import Episode
from models.heads import kernel, local, ridge, updating
from models.vectors import unit

DIM, N_WAY = 24, 6


def clustered(count, seed=0, n_way=N_WAY, dim=DIM, spread=1.0):
    rng = np.random.default_rng(seed)
    means = np.random.default_rng(0).normal(size=(n_way, dim))
    labels = rng.integers(n_way, size=count)
    return unit(means[labels] + spread * rng.normal(size=(count, dim))), labels, means.astype(np.float32)


def problem_of(support, labels, n_way, noise=0.3):
    rng = np.random.default_rng(n_way)
    return ridge.Regression(
        support=support,
        labels=labels,
        base=None,
        ridge=np.broadcast_to(np.float32(noise), len(labels)),
        own=rng.uniform(0.5, 2, n_way).astype(np.float32),
        directions=rng.normal(0, 0.2, (n_way, support.shape[1])).astype(np.float32),
        bias=rng.normal(0, 0.2, n_way).astype(np.float32),
    )


def assert_solves(solution, regression, tolerance=5e-5):
    queries, rows = clustered(20, seed=99)[0], np.arange(len(regression.labels))
    exact = ridge.solve(regression)
    np.testing.assert_allclose(solution.predict(queries), exact.predict(queries), atol=tolerance)
    np.testing.assert_allclose(solution.residuals(rows), exact.residuals(rows), atol=4 * tolerance)


@pytest.fixture
def similarities(monkeypatch):
    """The number of kernel values computed so far, in a list."""
    count, gram = [0], ridge.gram

    def counted(left, right):
        count[0] += len(left) * len(right)
        return gram(left, right)

    monkeypatch.setattr(ridge, "gram", counted)
    return count


def test_a_solve_in_blocks_equals_the_plain_one():
    regression = problem_of(*clustered(1300)[:2], N_WAY)
    assert_solves(updating.solve(regression), regression)


EDITS = ["add", "remove", "move", "new class", "drop class", "ridge", "shuffle", "nothing"]


@given(st.lists(st.sampled_from(EDITS), min_size=1, max_size=6), st.integers(0, 1000))
def test_any_run_of_edits_equals_a_fresh_solve(edits, seed):
    rng = np.random.default_rng(seed)
    pool, pool_labels, _ = clustered(900, n_way=30)
    pool_labels, noise = pool_labels.copy(), np.full(900, 0.3, np.float32)
    rows, unused, classes = list(range(600)), list(range(600, 900)), list(range(30))
    updater = updating.Updater()
    for edit in ["nothing", *edits]:
        if edit in ("add", "new class"):
            if edit == "new class":
                classes.insert(0, 1000 + len(unused))
            rows += [unused.pop() for _ in range(3)]
            pool_labels[rows[-3:]] = classes[0]
        elif edit == "remove":
            rows.pop(rng.integers(len(rows)))
        elif edit == "move":
            pool_labels[rng.choice(rows)] = rng.choice(classes)
        elif edit == "drop class":
            gone = classes.pop(rng.integers(len(classes)))
            rows = [row for row in rows if pool_labels[row] != gone]
        elif edit == "ridge":
            noise[rng.choice(rows, 4)] *= 2
        elif edit == "shuffle":
            rng.shuffle(rows)
            rng.shuffle(classes)
        labels = np.array([classes.index(label) for label in pool_labels[rows]])
        regression = problem_of(pool[rows], labels, len(classes), noise[rows])
        solution = updater.solve(regression, rows, classes)
    assert_solves(solution, regression)


def test_adding_a_row_computes_only_its_own_similarities(similarities):
    support, labels, _ = clustered(801)
    updater = updating.Updater()
    updater.solve(problem_of(support[:800], labels[:800], N_WAY), range(800), range(N_WAY))
    similarities[0] = 0
    updater.solve(problem_of(support, labels, N_WAY), range(801), range(N_WAY))
    assert similarities[0] == 801


def test_a_long_history_of_edits_neither_drifts_nor_grows():
    support, labels, _ = clustered(900)
    updater, sizes = updating.Updater(), []
    for first in range(300):
        rows = np.arange(first, first + 600)
        regression = problem_of(support[rows], labels[rows], N_WAY)
        solution = updater.solve(regression, rows.tolist(), range(N_WAY))
        sizes.append(updater.size_bytes)
        if first % 80 == 79:
            assert_solves(solution, regression)
    assert max(sizes) < 1.7 * sizes[0]


def test_an_earlier_solution_is_untouched_by_later_edits():
    support, labels, _ = clustered(700)
    updater, first = updating.Updater(), problem_of(support, labels, N_WAY)
    solution = updater.solve(first, range(700), range(N_WAY))
    updater.solve(problem_of(support[5:], labels[5:], N_WAY), range(5, 700), range(N_WAY))
    assert_solves(solution, first)


def test_near_copies_with_a_small_ridge_stay_accurate():
    support, labels, _ = clustered(1100, spread=0.01)
    regression = problem_of(support, labels, N_WAY, noise=0.015)
    queries = clustered(50, seed=1, spread=0.01)[0]
    expected = ridge.solve(regression).predict(queries)
    np.testing.assert_allclose(updating.solve(regression).predict(queries), expected, atol=1e-4)


def test_the_local_solver_takes_over_and_stays_close_to_the_exact_head(monkeypatch, similarities):
    support, labels, means = clustered(3000, spread=1.5)
    queries, truth, _ = clustered(400, seed=1, spread=1.5)
    episode = Episode(support=support, labels=labels, n_way=N_WAY, names=means, text_slice=slice(None))
    exact = kernel.fit(episode).scores(queries).argmax(axis=1)
    monkeypatch.setattr(updating, "EXACT_ROWS", 2000)
    monkeypatch.setattr(local, "NEIGHBOURS", 256)
    similarities[0] = 0
    head = kernel.fit(episode)
    assert similarities[0] == 0
    approximate = head.scores(queries).argmax(axis=1)
    assert (approximate == exact).mean() > 0.93
    assert (approximate == truth).mean() > (exact == truth).mean() - 0.02


def test_local_residuals_equal_a_fit_without_the_row(monkeypatch):
    monkeypatch.setattr(local, "NEIGHBOURS", 20)
    monkeypatch.setattr(local, "HELD_OUT_NEIGHBOURS", 20)
    support, labels, _ = clustered(100)
    regression = problem_of(support, labels, N_WAY, np.linspace(0.2, 0.6, 100))
    rows = np.array([0, 41, 99])
    for row, residual in zip(rows, local.solve(regression).residuals(rows), strict=True):
        kept = np.arange(100) != row
        rest = replace(regression, support=support[kept], labels=labels[kept], ridge=regression.ridge[kept])
        expected = regression.targets(np.array([row])) - local.solve(rest).predict(support[[row]])
        np.testing.assert_allclose(residual, expected[0], atol=1e-4)
