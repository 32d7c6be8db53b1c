import functools
import hashlib
import io
import json
import tarfile
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from importlib.resources import files

import numpy as np
import pytest
import torch
from PIL import Image

from models.errors import InvalidInput, Unavailable
from models.training.data import cifar
from models.training.data.feed import Feed
from models.training.data.images import check_listing, load_images
from models.training.data.listing import list_images
from models.training.recipes.schema import MetaTrainRecipe, PretrainRecipe


def write_classes(root, names, each=3):
    for shade, name in enumerate(names):
        (root / name).mkdir(parents=True)
        for index in range(each):
            Image.new("RGB", (9, 7), (shade, index, 0)).save(root / name / f"{index}.png")
    return root


def load(listing, tmp_path, recipe=None):
    return load_images(listing, recipe or PretrainRecipe(), tmp_path, lambda done, total: None)


def test_without_a_split_a_fifth_of_the_classes_is_held_out(tmp_path):
    names = [f"class{index}" for index in range(15)]
    listing = list_images(write_classes(tmp_path, names, 1), None)
    assert (len(listing.train), len(listing.val)) == (12, 3)
    assert {*listing.train, *listing.val} == set(names)


def test_a_split_file_may_rename_classes_and_be_saved_on_windows(tmp_path):
    root = write_classes(tmp_path / "data", ["n1", "n2", "n3", "cafe\u0301", "d", "unlisted"])
    split = {"train": {"n1": "crane", "n2": "crane", "n3": "fox"}, "val": ["cafe\u0301", "d"]}
    text = json.dumps(split, indent=1, ensure_ascii=False)
    (tmp_path / "split.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    listing = list_images(root, tmp_path / "split.json")
    assert list(listing.train) == ["crane (n1)", "crane (n2)", "fox"]
    assert list(listing.val) == ["café", "d"]


@pytest.mark.parametrize(
    ("split", "named"),
    [
        ('{"train": ["a", "b"], "val": ["b", "c"]}', "both train and val, such as 'b'"),
        ('{"train": ["a", "b"], "val": ["c", "d"], "test": ["a"]}', "both train and test"),
        ('{"train": ["a", "b"], "val": ["c", "zebra"]}', "zebra"),
        ('{"train": ["a", "b"], "validation": ["c", "d"]}', "must have train and val"),
        ('{"train": ["a", "b", "c"], "val": ["d"]}', "1 classes in its val part"),
        ("train: a, b", "malformed"),
    ],
)
def test_a_bad_split_is_refused_by_name(split, named, tmp_path):
    (tmp_path / "split.json").write_text(split)
    with pytest.raises(InvalidInput, match=named):
        list_images(write_classes(tmp_path / "data", "abcd", 1), tmp_path / "split.json")


def test_train_and_val_folders_that_share_classes_are_refused(tmp_path):
    write_classes(tmp_path, ["train/ant", "train/bee", "val/ant", "val/cat"], 1)
    with pytest.raises(InvalidInput, match="such as 'ant'"):
        list_images(tmp_path, None)


def test_data_too_small_for_the_recipe_is_refused_before_and_after_decoding(tmp_path):
    listing = list_images(write_classes(tmp_path, ["train/a", "train/b", "val/c", "val/d"], 2), None)
    with pytest.raises(InvalidInput, match="5 ways, but there are 2"):
        check_listing(listing, MetaTrainRecipe())
    with pytest.raises(InvalidInput, match="class 'a' has 2 readable images and needs 7"):
        check_listing(listing, MetaTrainRecipe(ways=2))
    check_listing(listing, PretrainRecipe())
    listing.val["d"][0].write_bytes(b"")
    with pytest.raises(InvalidInput, match="class 'd' has 1 readable images and needs 2"):
        load(listing, tmp_path)


def test_unreadable_images_are_listed_and_the_rest_keep_their_labels(tmp_path):
    listing = list_images(write_classes(tmp_path, ["train/a", "train/b", "val/c", "val/d"], 6), None)
    before = listing.fingerprint()
    listing.train["a"][1].write_text("not an image")
    train, val = load(listing, tmp_path, PretrainRecipe(validation_images=2))
    assert [path for path, _ in train.skipped] == [listing.train["a"][1]]
    assert train.pixels[:, 0, 0, 0].tolist() == train.labels.tolist() == [0] * 5 + [1] * 6
    assert val.pixels[:, 0, 0, 1].tolist() == [0, 3, 0, 3]
    assert train.spread(2).tolist() == [0, 2, 5, 8]
    assert listing.fingerprint() != before


@pytest.mark.parametrize("resident", [False, True])
def test_streamed_and_resident_feeds_give_the_rows_asked_for(resident, corner_task):
    images, _ = corner_task(0, 3, 4)
    all_rows = [np.array([5, 0, 11]), np.array([2]), np.array([2, 7])]
    batches = Feed(images, torch.device("cpu"), resident=resident).batches(all_rows)
    for rows, (pixels, labels) in zip(all_rows, batches, strict=True):
        assert np.array_equal(pixels, images.pixels[rows])
        assert np.array_equal(labels, images.labels[rows])


@pytest.fixture
def cifar_archive(tmp_path, monkeypatch):
    """Serve an archive laid out like CIFAR-100's, with one image a class in each of its two files."""
    split = json.loads((files("models.evaluation") / "split_lists" / "cifar_fs.json").read_text())
    names = sorted(name for part in split.values() for name in part)
    records = np.zeros((100, 3074), np.uint8)
    records[:, 1] = records[:, 2 + 1024 + 1] = np.arange(100)  # the green of the second pixel
    content = {"fine_label_names.txt": "\n".join(names).encode()}
    with tarfile.open(tmp_path / "cifar.tar.gz", "w:gz") as tar:
        for name, data in (content | dict.fromkeys(["train.bin", "test.bin"], records.tobytes())).items():
            member = tarfile.TarInfo(f"cifar-100-binary/{name}")
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    with HTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(cifar, "ARCHIVE_URL", f"http://127.0.0.1:{server.server_port}/cifar.tar.gz")
        yield names, hashlib.md5((tmp_path / "cifar.tar.gz").read_bytes()).hexdigest()
        server.shutdown()


def test_the_cifar_download_becomes_split_class_folders(cifar_archive, tmp_path, monkeypatch):
    names, md5 = cifar_archive
    monkeypatch.setattr(cifar, "ARCHIVE_MD5", md5)
    cifar.download_cifar_fs(tmp_path / "cifar")
    listing = list_images(tmp_path / "cifar", None)
    assert [len(part) for part in (listing.train, listing.val, listing.test)] == [64, 16, 20]
    assert len(listing.train["bear"]) == 2
    assert Image.open(listing.train["bear"][0]).getpixel((1, 0)) == (0, names.index("bear"), 0)


def test_a_cifar_download_with_the_wrong_checksum_leaves_nothing(cifar_archive, tmp_path):
    with pytest.raises(Unavailable, match="could not be downloaded"):
        cifar.download_cifar_fs(tmp_path / "out" / "cifar")
    assert not list((tmp_path / "out").iterdir())
