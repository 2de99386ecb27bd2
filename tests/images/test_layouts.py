import pytest

from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Photo, open_collection


def touch(folder, *files):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()


@pytest.mark.parametrize("wrapper", ["", "set/", "set/set/"])
@pytest.mark.parametrize(
    "photos",
    [
        [
            ("cat/a.JPG", "cat", None),
            ("cat/more/b.png", "cat", None),
            ("mésange bleue/c.webp", "mésange bleue", None),
        ],
        [
            ("Train/cat/a.jpg", "cat", "train"),
            ("test/b.jpg", None, "test"),
            ("valid/dog/c.tif", "dog", "val"),
        ],
        [("bus/a.jpg", "bus", None), ("train/b.jpg", "train", None)],
        [("cat/train/a.jpg", "cat", "train"), ("dog/val/b.jpg", "dog", "val")],
        [("train/cat/a.jpg", "cat", "train")],
        [("cat/a.jpg", "cat", None)],
    ],
)
def test_folders_give_classes_and_splits(tmp_path, wrapper, photos):
    touch(tmp_path / wrapper, *(file for file, _, _ in photos), ".git/x.jpg", "cat/._a.jpg", "notes.txt")
    touch(tmp_path, "__MACOSX/cat/a.jpg")
    collection = open_collection(tmp_path)
    assert collection.photos == photos
    assert all(collection.path(photo.file).is_file() for photo in collection.photos)
    assert set(collection.classes) == {label for _, label, _ in photos} - {None}


@pytest.mark.parametrize("folder", ["", "images/"])
def test_a_flat_folder_has_no_classes(tmp_path, folder):
    touch(tmp_path / folder, "b.jpg", "a.jpg")
    collection = open_collection(tmp_path)
    assert ([photo.file for photo in collection.photos], collection.classes) == (["a.jpg", "b.jpg"], {})


@pytest.mark.parametrize("start", ["", "CUB", "CUB/images"])
def test_cub_opens_from_any_level(tmp_path, start):
    touch(tmp_path / "CUB", "images/001.Jay/a.jpg", "images/001.Jay/b.jpg", "image_class_labels.txt")
    (tmp_path / "CUB/images.txt").write_text("1 001.Jay/a.jpg\n2 001.Jay/b.jpg\n")
    (tmp_path / "CUB/train_test_split.txt").write_text("1 1\n2 0\n")
    assert open_collection(tmp_path / start).classes == {
        "001.Jay": [Photo("001.Jay/a.jpg", "001.Jay", "train"), Photo("001.Jay/b.jpg", "001.Jay", "test")]
    }


def test_links_are_followed_but_not_round_in_circles(tmp_path):
    touch(tmp_path, "set/cat/a.jpg", "elsewhere/b.jpg", "beside.jpg")
    links = {"dog": "elsewhere", "cat/loop": "set", "cat/up": "", "alias": "set/cat", "self": "set/self"}
    for link, target in links.items():
        (tmp_path / "set" / link).symlink_to(tmp_path / target)
    assert [photo.file for photo in open_collection(tmp_path / "set").photos] == ["cat/a.jpg", "dog/b.jpg"]


@pytest.mark.parametrize(("name", "message"), [("", "holds no"), ("gone", "no folder"), ("a.zip", "unpack")])
def test_other_sources_are_refused(tmp_path, name, message):
    touch(tmp_path, "a.zip")
    with pytest.raises(FieldmarksError, match=message):
        open_collection(tmp_path / name)
