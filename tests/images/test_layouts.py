import pytest

from fieldmarks.errors import FieldmarksError
from fieldmarks.images import Photo, open_collection
from fieldmarks.images.readings import other_readings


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


@pytest.mark.parametrize(
    ("kept", "dropped", "what"),
    [
        (["flu/images/1.png", "well/images/1.png"], ["flu/masks/1.png", "well/masks/1.png"], "masks"),
        (["flu/1.png", "well/2.png", "well/face_mask.png"], ["flu/1_mask.png", "well/2_mask_1.png"], "masks"),
        (["flu/1.HEIC", "well/2.dcm"], ["rare/1.CR2", "rare/2.cr2"], ".cr2 files"),
    ],
)
def test_what_is_left_out_is_counted(tmp_path, kept, dropped, what):
    touch(tmp_path, *kept, *dropped, "README", "notes.txt")
    collection = open_collection(tmp_path)
    assert [photo.file for photo in collection.photos] == kept
    assert (list(collection.classes), collection.left_out) == (["flu", "well"], [(what, dropped)])
    assert collection.layout == f"class folders, without 2 {what}"


def test_plain_numbers_are_not_offered_as_classes(tmp_path):
    touch(tmp_path, *(f"{n:06}.jpg" for n in range(0, 30_000, 173)))
    assert other_readings(tmp_path, open_collection(tmp_path)) == []


def test_a_class_may_be_called_mask_and_a_split_train_images(tmp_path):
    touch(tmp_path, "a/mask/1.jpg", "a/no_mask/1.jpg", "b/train_images/1.jpg", "b/test_images/2.jpg")
    assert list(open_collection(tmp_path / "a").classes) == ["mask", "no_mask"]
    assert [photo[1:] for photo in open_collection(tmp_path / "b").photos] == [
        (None, "test"),
        (None, "train"),
    ]


@pytest.mark.parametrize("start", ["", "broden", "broden/images"])
def test_brodens_label_maps_are_no_photos(tmp_path, start):
    maps = ["ade/1_color.png", "ade/1_part_1.png", "ade/1_part_2.png"]
    touch(tmp_path / "broden", "label.csv", *(f"images/{file}" for file in ["ade/1.jpg", "dtd/2.png", *maps]))
    rows = "image,split,color,part\nade/1.jpg,train,{},{};{}\ndtd/2.png,val,,".format(*maps)
    (tmp_path / "broden/index.csv").write_text(rows)
    collection = open_collection(tmp_path / start)
    assert [photo.file for photo in collection.photos] == ["ade/1.jpg", "dtd/2.png"]
    assert "without 3 label maps" in collection.layout


@pytest.mark.parametrize(
    ("name", "pattern", "classes"),
    [
        ("{}.{}.jpg", "{class}.#", ["cat", "dog"]),
        ("{}_{}.jpg", "{class}_#", ["great_pyrenees", "pug"]),
        ("{}{}.jpg", "{class}#", ["cat", "dog"]),
        ("{}{:04}.png", "{class}????", ["001", "010"]),
    ],
)
def test_classes_in_the_file_names(tmp_path, name, pattern, classes):
    touch(tmp_path, *(name.format(label, n) for label in classes for n in (1, 2, 13)))
    offered = other_readings(tmp_path, open_collection(tmp_path))[0].images
    assert offered == str(tmp_path / pattern)
    found = open_collection(tmp_path / pattern).classes
    assert {label: len(photos) for label, photos in found.items()} == dict.fromkeys(classes, 3)
    with pytest.raises(FieldmarksError, match="No photo's name fits"):
        open_collection(tmp_path / "{class}+#")
