import os

import pytest

from models.data.folders import class_folders
from models.errors import InvalidInput
from models.files import atomic_write


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_folders_as_people_keep_them(tmp_path):
    touch(tmp_path, "red fox/A.JPG", "red fox/day 2/b.Png", "cre\u0300me/c.heic", "notes.txt", ".DS_Store")
    touch(tmp_path, "red fox/._A.JPG", "red fox/Thumbs.db", "__MACOSX/red fox/A.JPG", ".git/d.png")
    (tmp_path / "snail").mkdir()
    (tmp_path / "red fox/loop").symlink_to(tmp_path / "red fox")
    found = {name: [path.name for path in paths] for name, paths in class_folders(tmp_path).items()}
    assert found == {"crème": ["c.heic"], "red fox": ["A.JPG", "b.Png"], "snail": []}


def test_a_folder_name_that_is_not_utf8_is_still_text_and_a_class_of_its_own(tmp_path):
    touch(tmp_path, os.fsdecode(b"p\xe2te/a.jpg"), os.fsdecode(b"p\xe9te/a.jpg"))
    assert list(class_folders(tmp_path)) == [r"p\xe2te", r"p\xe9te"]


def test_images_without_class_folders_are_explained(tmp_path):
    touch(tmp_path, "a.jpg")
    with pytest.raises(InvalidInput, match="no class folders"):
        class_folders(tmp_path)


def test_a_failed_write_keeps_the_earlier_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(ZeroDivisionError), atomic_write(tmp_path / "a") as partial:
        partial.write_text("half")
        raise ZeroDivisionError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
