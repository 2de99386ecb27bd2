"""Tables and folders as public data sets come."""

import pytest

from fieldmarks import FieldmarksError
from fieldmarks.images import open_collection

EXPECTED = {"a.jpg": "cat", "b.png": "dog", "c.jpg": "cat"}


def listed(folder, text, photos="train"):
    (folder / photos).mkdir(exist_ok=True)
    for name in EXPECTED:
        (folder / photos / name).touch()
    (folder / "train.csv").write_text(text)
    collection = open_collection(folder / "train.csv")
    assert all(collection.path(photo.file).is_file() for photo in collection.photos)
    return {photo.file.rpartition("/")[2]: photo.label for photo in collection.photos}


@pytest.mark.parametrize("photos", ["train", "train_images"])
@pytest.mark.parametrize(
    "text",
    [
        "id,label\na,cat\nb,dog\nc,cat",
        "a.jpg cat\nb.png  dog\nc.jpg cat",
        '"path","label"\n"1","a.jpg","cat"\n"2","b.png","dog"\n"7","c.jpg","cat"',
        'path,label,note\na.jpg,cat,"two\nlines"\nb.png,dog,\nc.jpg,cat,',
    ],
)
def test_they_give_the_same_photos(tmp_path, text, photos):
    assert listed(tmp_path, text, photos) == EXPECTED


@pytest.mark.parametrize("name", ["labels.csv", "trainLabels.csv", "train_labels.csv"])
def test_a_table_of_labels_is_about_the_training_photos(tmp_path, name):
    listed(tmp_path, "id,label\na,cat\nb,dog")
    collection = open_collection((tmp_path / "train.csv").rename(tmp_path / name))
    assert [photo.file for photo in collection.photos] == ["train/a.jpg", "train/b.png"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('path,label\na.jpg,"cat\nb.png,dog\nc.jpg,cat', "after line 1: a quote"),
        ('path,label\na.jpg,"cat\nb.png,dog"\nc.jpg,cat', "after line 1: a quote"),
        ("id,label\na,cat\nz,dog", "line 3: 'z' is no photo"),
    ],
)
def test_a_fault_is_named(tmp_path, text, cause):
    with pytest.raises(FieldmarksError, match=cause):
        listed(tmp_path, text)


def test_masks_beside_the_photos_are_no_class_and_are_counted(tmp_path):
    for file in ("images/cat/1.jpg", "images/dog/2.jpg", "segmentations/cat/1.png"):
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).touch()
    collection = open_collection(tmp_path)
    assert list(collection.classes) == ["cat", "dog"] and "without 1 masks" in collection.layout
