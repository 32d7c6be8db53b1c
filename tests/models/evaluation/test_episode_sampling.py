import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.errors import InvalidInput
from models.evaluation.episodes import Protocol, sample_episodes

NAMES = list("abcdefgh")
LABELS = np.random.default_rng(0).permutation(np.repeat(np.arange(8), [12] + [30] * 7))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    protocol=st.builds(
        Protocol,
        n_way=st.integers(2, 8),
        shots=st.lists(st.integers(0, 5), min_size=1, max_size=2).map(tuple),
        queries=st.none() | st.integers(1, 7),
        episodes=st.just(6),
        query_mix=st.sampled_from(["equal", "dirichlet", "one-class"]),
        seed=st.integers(0, 99),
    )
)
def test_rows_carry_their_labels_and_never_recur_in_an_episode(protocol):
    episodes = sample_episodes(LABELS, NAMES, protocol)
    np.testing.assert_array_equal(episodes.shots, np.resize(protocol.shots, protocol.n_way))
    for index, classes in enumerate(episodes.classes):
        rows = np.concatenate([episodes.support[index], episodes.queries[index]])
        slots = np.concatenate([episodes.support_labels, episodes.query_labels[index]])
        assert len(set(rows)) == len(rows)
        assert len(set(classes)) == protocol.n_way
        np.testing.assert_array_equal(LABELS[rows], classes[slots])


def test_the_seed_alone_decides_the_episodes():
    first, again, other = (
        sample_episodes(LABELS, NAMES, Protocol(episodes=5, seed=seed)) for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first.queries, again.queries)
    assert (first.queries != other.queries).any()


def test_dirichlet_shares_have_the_variance_of_the_distribution():
    labels = np.repeat(np.arange(8), 100)
    episodes = sample_episodes(labels, NAMES, Protocol(query_mix="dirichlet", episodes=1000))
    shares = np.stack([np.bincount(row, minlength=5) for row in episodes.query_labels]) / 75
    assert shares.var() == pytest.approx(0.2 * 0.8 / 11, rel=0.1)


def test_one_class_episodes_query_a_single_varying_class():
    protocol = Protocol(query_mix="one-class", queries=9, episodes=50)
    labels = sample_episodes(LABELS, NAMES, protocol).query_labels
    assert labels.shape == (50, 9)
    assert (labels == labels[:, :1]).all()
    assert set(labels[:, 0]) == set(range(5))


def test_swapping_gives_every_class_the_name_of_another_in_its_episode():
    episodes = sample_episodes(LABELS, NAMES, Protocol(swap_names=True, episodes=20))
    assert (episodes.named_as != episodes.classes).all()
    np.testing.assert_array_equal(np.sort(episodes.named_as), np.sort(episodes.classes))


def test_trimming_shots_keeps_the_first_examples_and_all_queries():
    episodes = sample_episodes(LABELS, NAMES, Protocol(n_way=3, shots=(1, 4), episodes=2))
    trimmed = episodes.with_at_most(2)
    np.testing.assert_array_equal(trimmed.support, episodes.support[:, [0, 1, 2, 5]])
    np.testing.assert_array_equal(trimmed.queries, episodes.queries)


def test_queries_default_to_what_the_smallest_class_can_spare():
    assert sample_episodes(LABELS, NAMES, Protocol(shots=(5,), episodes=1)).queries.size == 5 * 7


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        (Protocol(n_way=9), "the data has 8"),
        (Protocol(shots=(12,)), "Class 'a' has 12 images"),
        (Protocol(queries=12), "needs 13"),
    ],
)
def test_an_episode_that_the_data_cannot_fill_is_refused(protocol, message):
    with pytest.raises(InvalidInput, match=message):
        sample_episodes(LABELS, NAMES, protocol)
