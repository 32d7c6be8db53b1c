import numpy as np
import pytest

from models.data.feature_files import read_features
from models.errors import InvalidInput


def test_features_are_read_at_unit_length_with_sorted_classes(tmp_path):
    features = np.array([[3, 4], [0, 2], [5, 0]], np.float16)
    np.savez(tmp_path / "a.npz", features=features, labels=["snail", "fox", "snail"])
    read = read_features(tmp_path / "a.npz")
    np.testing.assert_allclose(read.features, [[0.6, 0.8], [0, 1], [1, 0]])
    assert (read.class_names, read.labels.tolist()) == (("fox", "snail"), [1, 0, 1])

    snails = read.subset({"snail": "garden snail"})
    assert (snails.class_names, snails.labels.tolist()) == (("garden snail",), [0, 0])
    np.testing.assert_array_equal(snails.features, read.features[[0, 2]])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"features": [[1.0]]}, "labels is not a file"),
        ({"features": [[1.0]], "labels": np.array(["a"], object)}, "Object arrays"),
        ({"features": [[1.0]], "labels": ["a", "b"]}, r"shape \(2,\)"),
        ({"features": [1.0], "labels": ["a"]}, r"shape \(1,\)"),
        ({"features": [[1.0], [np.nan]], "labels": ["a", "b"]}, "Row 1"),
        ({"features": [[0.0]], "labels": ["a"]}, "Row 0"),
    ],
)
def test_a_malformed_features_file_names_the_fault(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InvalidInput, match=message):
        read_features(tmp_path / "a.npz")
