import gzip
import zipfile

import numpy as np
import pytest

from models.errors import InvalidInput, Unavailable
from models.semantics import glove
from models.semantics.glove import Glove

TEXT = "maple 1 2 3\ntree 3 0 -1\nfox 0.5 0.25 1e-2\n"


def opened(tmp_path, content, name="vectors.txt"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Glove.open(tmp_path / name, tmp_path / "cache")


@pytest.mark.parametrize("name", ["maple tree", "MapleTree", "maple_tree", "Maple-zzz-TREE"])
def test_a_name_is_the_mean_of_its_known_words(tmp_path, name):
    np.testing.assert_allclose(opened(tmp_path, TEXT).vector(name), [2, 1, 1])


@pytest.mark.parametrize("name", ["zzz", "0", "", "--"])
def test_a_name_with_no_known_word_has_no_vector(tmp_path, name):
    assert opened(tmp_path, TEXT).vector(name) is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("windows.txt", "\ufeff" + TEXT.replace("\n", "\r\n") + "\r\n"),
        ("header.vec", "3 3\n" + TEXT.replace("\n", " \n")),
        ("spaced.txt", TEXT + ". . . 1 1 1\n"),
        ("packed.txt.gz", gzip.compress(TEXT.encode(), mtime=0)),
    ],
)
def test_the_same_vectors_saved_another_way_have_the_same_identity(tmp_path, name, content):
    assert opened(tmp_path, content, name).identity == opened(tmp_path, TEXT).identity


def test_the_default_is_the_300d_member_of_stanfords_zip(tmp_path, data, monkeypatch):
    text = gzip.decompress((data / "glove/glove.6B.100d.subset.txt.gz").read_bytes())
    with zipfile.ZipFile(tmp_path / "glove.6B.zip", "w") as archive:
        archive.writestr("glove.6B.50d.txt", TEXT)
        archive.writestr("glove.6B.300d.txt", text)
    monkeypatch.setattr(glove, "hf_hub_download", lambda _, name: tmp_path / name)
    vectors = Glove.open(None, tmp_path / "cache")
    assert vectors.vector("The")[0] == pytest.approx(-0.038194)
    assert vectors.table.similarity("wolf", "bear") > vectors.table.similarity("wolf", "table")

    (tmp_path / "glove.6B.zip").unlink()
    again = Glove.open(None, tmp_path / "cache")
    assert isinstance(again.table.vectors, np.memmap)
    assert again.identity == vectors.identity


def test_a_failed_glove_download_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(Unavailable, match="FEWSIGHT_GLOVE"):
        Glove.open(None, tmp_path)


def test_an_edited_glove_file_is_converted_again(tmp_path):
    before = opened(tmp_path, TEXT)
    after = opened(tmp_path, TEXT + "snail 1 1 1\n")
    assert after.vector("snail") is not None
    assert after.identity != before.identity


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", TEXT + "snail 1\n", "line 4 has 1 numbers, not 3"),
        ("a.txt", TEXT + "snail 1 2 3 4\n", "line 4 has 4 numbers"),
        ("a.txt", TEXT + "snail 1 x 3\n", "'x'"),
        ("a.txt", TEXT + "snail 1 nan 3\n", "not finite"),
        ("a.txt", "\n", "empty"),
        ("a.txt", b"\xff\xd8\xff", "UTF-8"),
        ("a.gz", gzip.compress(TEXT.encode(), mtime=0)[:-12], "a.gz"),
        ("a.zip", TEXT, "not a zip"),
    ],
)
def test_a_malformed_glove_file_is_refused_and_not_stored(tmp_path, name, content, message):
    with pytest.raises(InvalidInput, match=message):
        opened(tmp_path, content, name)
    assert not list((tmp_path / "cache").glob("*.npy"))
