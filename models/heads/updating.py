"""Exact kernel ridge regression that follows edits of its support, in time quadratic in the number of rows.

The inverse `A` of the kernel matrix is held as a sum of terms `sign * V @ V.T`. New rows append a positive
term, by the Schur complement, and removing rows a negative one. A first fit only adds rows, block by block,
and its terms are then the inverse Cholesky factor. All the large products are NumPy's, since SciPy's LAPACK
calls hold the interpreter's lock and would stop a server for seconds.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from models.base_sets.base_set import BaseSet
from models.heads import local, ridge
from models.vectors import Floats, Integers, one_hot

# Up to the first many rows a plain solve is as quick as an update. Above the second, `local` takes over.
PLAIN_ROWS, EXACT_ROWS = 512, 12_000
_BLOCK = 512
# Starting afresh is worth it once the terms have this many columns for each row that is left.
_MOST_COLUMNS = 1.3


def solve(regression: ridge.Regression) -> ridge.Solution:
    """Solve an episode of any size, or a batch. Only small episodes are solved together."""
    if len(regression.labels) <= PLAIN_ROWS:
        return ridge.solve(regression)
    if regression.support.ndim == 2:
        return _solve_once(regression) if len(regression.labels) <= EXACT_ROWS else local.solve(regression)
    solutions = [solve(regression.pick(index)) for index in range(len(regression.support))]
    return ridge.Solution(
        lambda projected: np.stack([each.predict(projected[at]) for at, each in enumerate(solutions)]),
        lambda rows: np.stack([each.residuals(rows) for each in solutions]),
    )


def _solve_once(regression: ridge.Regression) -> ridge.Solution:
    """The directions will not change, so solve for the support's part along each, not for all of it."""
    along = regression.support @ regression.directions.T
    inverse = _Inverse(regression, along.shape[1])
    slots = inverse.add(regression, along, np.arange(len(along)))
    return inverse.solution(replace(regression, directions=np.eye(inverse.dim, dtype=np.float32)), slots)


class Updater:
    """Solves successive versions of one regression. It is not thread-safe, but its solutions are."""

    def __init__(self) -> None:
        self._inverse: _Inverse | None = None
        self._base: BaseSet | None = None
        self._slots: dict[Hashable, int] = {}
        self._classes: dict[Hashable, int] = {}

    @property
    def size_bytes(self) -> int:
        return self._inverse.size_bytes if self._inverse else 0

    def solve(
        self, regression: ridge.Regression, row_ids: Sequence[Hashable], class_ids: Sequence[Hashable]
    ) -> ridge.Solution:
        """An id stands for the same features, or the same class, in every call. The order may change."""
        inverse, self._inverse = self._inverse, None  # so that a failure leaves no half-made update
        if not PLAIN_ROWS < len(row_ids) <= EXACT_ROWS:
            del inverse
            return ridge.solve(regression) if len(row_ids) <= PLAIN_ROWS else local.solve(regression)
        # A row whose class or ridge changed is removed and added again.
        labels = map(class_ids.__getitem__, regression.labels.tolist())
        keys = list(zip(row_ids, labels, regression.ridge.tolist(), strict=True))
        slots = np.array([self._slots.get(key, -1) for key in keys])
        new = np.flatnonzero(slots < 0)
        changes = 2 * len(new) + len(self._slots) - len(keys)
        same_base = regression.base is self._base
        if inverse and same_base and inverse.columns + changes <= _MOST_COLUMNS * len(keys):
            inverse.keep_only(slots[slots >= 0])
            inverse.choose_classes([self._classes.get(class_id, -1) for class_id in class_ids])
        else:
            inverse, new = _Inverse(regression, regression.support.shape[1]), np.arange(len(keys))
        slots[new] = inverse.add(regression, regression.support, new)
        self._slots = dict(zip(keys, slots.tolist(), strict=True))
        self._classes = {class_id: index for index, class_id in enumerate(class_ids)}
        self._inverse, self._base = inverse, regression.base
        return inverse.solution(regression, slots)


class _Inverse:
    """`A`, without the kernel's intercept. Rows have slots; that of a removed row stays, and counts as zero.

    `solved` is `A @ [features | 1 | one_hot(labels)]`, where `features` has `dim` columns. With the support
    as features, any targets are a mix of those columns, so new names or weights need no new solve.
    """

    def __init__(self, regression: ridge.Regression, dim: int) -> None:
        self.dim = dim
        self.terms: list[tuple[int, Floats]] = []
        self.centres = ridge.project(regression.support[:0], regression.base)
        self.solved = np.zeros((0, self.dim + 1 + len(regression.own)), np.float32)
        self.diagonal = np.zeros(0, np.float32)
        self.live = np.zeros(0, bool)

    @property
    def columns(self) -> int:
        return sum(term.shape[1] for _, term in self.terms)

    @property
    def size_bytes(self) -> int:
        return self.solved.nbytes + self.centres.nbytes + sum(term.nbytes for _, term in self.terms)

    def choose_classes(self, earlier: list[int]) -> None:
        """Give each class the column that it had, or zeros for -1."""
        start = self.dim + 1
        if earlier != list(range(self.solved.shape[1] - start)):
            padded = np.pad(self.solved[:, start:], ((0, 0), (0, 1)))
            self.solved = np.hstack([self.solved[:, :start], padded.take(earlier, axis=1)])

    def keep_only(self, slots: Integers) -> None:
        removed = np.setdiff1d(np.flatnonzero(self.live), slots, assume_unique=True)
        for start in range(0, len(removed), _BLOCK):
            block = removed[start : start + _BLOCK]
            columns = self._times(one_hot(block, len(self.live)).T)
            root = _inverse_root(columns[block])
            self._append(-1, columns @ root.T, root @ self.solved[block])
            self.live[block] = False

    def add(self, regression: ridge.Regression, features: Floats, rows: Integers) -> Integers:
        """Take in these rows of the regression, and return their slots."""
        first, count = len(self.live), len(rows)
        if count:
            self.centres = np.vstack([self.centres, ridge.project(regression.support[rows], regression.base)])
            self.solved = np.pad(self.solved, ((0, count), (0, 0)))
            self.diagonal = np.pad(self.diagonal, (0, count))
            self.live = np.pad(self.live, (0, count), constant_values=True)
        size = max(128, len(self.live) // 24)  # small blocks invert faster, and large ones multiply faster
        for start in range(0, count, size):
            self._add_block(regression, features, rows[start : start + size], first + start)
        return first + np.arange(count)

    def solution(self, regression: ridge.Regression, slots: Integers) -> ridge.Solution:
        """Mix the solved columns, and bring in the intercept by the Sherman-Morrison formula."""
        self.solved[~self.live] = 0
        ones = self.solved[:, self.dim].copy()
        dual = self.solved[:, self.dim + 1 :] * regression.own
        if regression.directions.any():
            dual += self.solved[:, : self.dim] @ regression.directions.T
        total = ones.sum(dtype=np.float64)
        weight = 1 / (1 / ridge.INTERCEPT + total)
        intercept = weight * (dual.sum(axis=0, dtype=np.float64) + total * regression.bias)
        dual += np.outer(ones, (regression.bias - intercept).astype(np.float32))
        precisions = (self.diagonal - weight * ones**2).astype(np.float32)
        return ridge.Solution(
            ridge.expansion(self.centres, dual, intercept.astype(np.float32)),
            lambda rows: dual[slots[rows]] / precisions[slots[rows], None],
        )

    def _add_block(self, regression: ridge.Regression, features: Floats, rows: Integers, first: int) -> None:
        centres = self.centres[first : first + len(rows)]
        similarities = ridge.gram(self.centres[:first], centres)
        similarities *= self.live[:first, None]
        weights = self._times(similarities)
        schur = ridge.gram(centres, centres) + np.diag(regression.ridge[rows]) - similarities.T @ weights
        root = _inverse_root(schur)
        indicators = one_hot(regression.labels[rows], len(regression.own))
        sides = np.hstack([features[rows], np.ones((len(rows), 1), np.float32), indicators])
        term = np.vstack([weights @ -root.T, root.T])
        self._append(1, term, root @ (sides - similarities.T @ self.solved[:first]))

    def _append(self, sign: int, term: Floats, change: Floats) -> None:
        """Add `sign * term @ term.T` to `A`. `change` is `term.T` times the columns that are solved for."""
        self.terms.append((sign, term))
        self.diagonal[: len(term)] += sign * np.square(term).sum(axis=1)
        change = sign * change
        for start in range(0, len(term), _BLOCK):
            block = term[start : start + _BLOCK]
            self.solved[start : start + len(block)] += np.dot(block, change)

    def _times(self, columns: Floats) -> Floats:
        """`A @ columns`, for the first `len(columns)` slots, which must cover every term."""
        product = np.zeros(columns.shape, np.float32)
        for sign, term in self.terms:
            product[: len(term)] += np.dot(term, sign * (term.T @ columns[: len(term)]))
        return product


def _inverse_root(matrix: Floats) -> Floats:
    """The lower triangular `R` with `R.T @ R` the inverse of the matrix."""
    lower = np.linalg.cholesky((matrix + matrix.T).astype(np.float64) / 2)
    return np.linalg.inv(lower).astype(np.float32)
