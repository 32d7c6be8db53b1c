import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from models.copies import find_copies
from models.vectors import unit


@given(st.sampled_from([0, 1, 2, 9, 600]), st.integers(0, 100))
def test_the_search_in_blocks_equals_one_over_all_pairs(count, seed):
    rng = np.random.default_rng(seed)
    distinct = rng.normal(size=(count, 32))
    features = unit(distinct[rng.integers(max(count, 1), size=count)] + 0.01 * rng.normal(size=(count, 32)))
    cosines = np.tril(features @ features.T, -1)
    copies = find_copies(features, 0.99)
    np.testing.assert_array_equal(copies.original >= 0, (cosines > 0.99).any(axis=1))
    np.testing.assert_array_equal(copies.has_copy, (cosines > 0.99).any(axis=0))
    for row in np.flatnonzero(copies.original >= 0):
        np.testing.assert_allclose(cosines[row, copies.original[row]], cosines[row].max(), atol=1e-6)
        np.testing.assert_allclose(copies.similarity[row], cosines[row].max(), atol=1e-6)
