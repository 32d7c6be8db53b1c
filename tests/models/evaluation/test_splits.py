import json
from importlib.resources import files

import pytest

from models.errors import InvalidInput
from models.evaluation.splits import PARTS, class_split

BIRDS = [f"{number:03}.Bird_{number}" for number in range(200, 0, -1)]


def listed(dataset):
    path = files("models.evaluation") / "split_lists" / f"{dataset}.json"
    return [key for part in json.loads(path.read_text()).values() for key in part]


@pytest.mark.parametrize(
    ("dataset", "sizes"),
    [
        ("cifar_fs", [64, 16, 20]),
        ("mini_imagenet", [64, 16, 20]),
        ("tiered_imagenet", [351, 97, 160]),
        ("cub", [100, 50, 50]),
    ],
)
def test_parts_have_the_published_sizes_and_share_no_class(dataset, sizes):
    folders = BIRDS if dataset == "cub" else listed(dataset)
    parts = [class_split(dataset, part, folders) for part in PARTS]
    assert [len(part) for part in parts] == sizes
    assert len(set().union(*parts)) == sum(sizes)


def test_cub_goes_by_sorted_position_and_drops_the_numbers():
    assert next(iter(class_split("cub", "test", BIRDS).items())) == ("004.Bird_4", "Bird_4")


def test_imagenet_folders_may_be_ids_or_names():
    by_id = class_split("mini_imagenet", "train", listed("mini_imagenet"))
    assert by_id["n01532829"] == "house finch"
    assert list(class_split("mini_imagenet", "train", by_id.values())) == list(by_id.values())


@pytest.mark.parametrize(
    ("dataset", "message"), [("cifar_fs", "lacks 63"), ("cub", "has 1"), ("../x", "no split")]
)
def test_a_split_that_the_data_does_not_fit_is_refused(dataset, message):
    with pytest.raises(InvalidInput, match=message):
        class_split(dataset, "train", ["apple"])
