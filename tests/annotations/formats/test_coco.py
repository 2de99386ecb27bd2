import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as reference

from fieldmarks.annotations import read_annotations, summarise
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import upright_size

pytestmark = pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")  # inside pycocotools


def document(*entries, groups=("part",)):
    return {
        "images": [{"id": 7, "file_name": "a.jpg", "width": 60, "height": 40}],
        "categories": [{"id": i, "name": f"c{i}", "supercategory": group} for i, group in enumerate(groups)],
        "annotations": [{"image_id": 7, "category_id": 0} | entry for entry in entries],
    }


@pytest.mark.parametrize("density", [0.002, 0.05, 0.5, 0.99, 1])
def test_compressed_masks_equal_pycocotools(write, drawn, density):
    mask = np.asfortranarray(np.random.default_rng(0).random((40, 60)) < density)
    counts = reference.encode(mask.view(np.uint8))["counts"].decode()
    path = write("a.json", document({"segmentation": {"size": [40, 60], "counts": counts}}))
    assert np.array_equal(drawn(read_annotations(path).images[0])["c0"], mask)


@pytest.mark.parametrize(
    "entry",
    [
        {"segmentation": [[2, 3, 4, 3, 4, 8, 2, 8], [1, 1, 5, 5]]},
        {"segmentation": [2, 3, 4, 3, 4, 8, 2, "8"]},
        {"segmentation": {"size": [40, 60], "counts": [83, 5, 35, 5, 2272]}},
        {"segmentation": [], "bbox": [2, 3, 2, 5]},
    ],
)
def test_each_kind_of_shape(write, boxes, entry):
    assert boxes(read_annotations(write("a.json", document(entry))).images[0]) == {"c0": (2, 3, 4, 8)}


def test_objects_are_apart_from_features(write):
    entries = {"bbox": [0, 0, 30, 40]}, {"bbox": [0, 0, 6, 4], "category_id": 1}
    photo = write("a.png", np.zeros((40, 60), bool))
    annotations = read_annotations(write("a.json", document(*entries, groups=("object", "part"))))
    (image,) = annotations.images
    assert annotations.categories == {"c1": "part"}
    assert image.object_mask(photo, (0, 0, 60, 40), (1, 2)).tolist() == [[True, False]]
    assert image.masks(photo, (30, 0, 60, 40), (8, 8)) == {}
    annotations = read_annotations(write("a.json", document(*entries, groups=("object", "object"))))
    assert annotations.features == ["c0", "c1"]
    assert annotations.images[0].object_mask(photo, (0, 0, 60, 40), (1, 2)) is None


def test_panoptic_segments(write, boxes):
    pixels = np.zeros((40, 60, 3), np.uint8)
    pixels[3:8, 2:4] = (1, 2, 3)
    write("pan/a.png", pixels)
    entry = {"file_name": "a.png", "segments_info": [{"id": 1 + 2 * 256 + 3 * 256**2, "category_id": 0}]}
    assert boxes(read_annotations(write("pan.json", document(entry))).images[0]) == {"c0": (2, 3, 4, 8)}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"category_id": 9, "bbox": [0, 0, 1, 1]}, "annotation 1.*category_id 9"),
        ({"segmentation": [[1, 2, 3]]}, "pairs"),
        ({"segmentation": {"size": [40, 60], "counts": "12"}}, "add up"),
        ({"segmentation": {"size": [40, 60], "counts": "1o"}}, "cut short"),
        ({"segmentation": {"size": [60, 40], "counts": [2400]}}, "does not fit"),
        ({"segmentation": {"size": [10**6, 10**6], "counts": []}}, "megapixels"),
        ({"file_name": "../a.png", "segments_info": []}, "leads out"),
    ],
)
def test_malformed_entries_are_named(write, entry, message):
    with pytest.raises(FieldmarksError, match=message):
        summarise(read_annotations(write("a.json", document(entry))))


def test_real_polygons_agree_with_pycocotools(real_data, drawn):
    path = real_data / "exports/coco_polygons/annotations.json"
    data = json.loads(path.read_text())
    names = {entry["id"]: entry["name"] for entry in data["categories"]}
    for entry, image in zip(data["images"], read_annotations(path).images, strict=True):
        for name, mask in drawn(image).items():
            own = [
                a
                for a in data["annotations"]
                if (a["image_id"], names[a["category_id"]]) == (entry["id"], name)
            ]
            parts = [part for a in own for part in a["segmentation"]]
            expected = reference.decode(reference.merge(reference.frPyObjects(parts, *mask.shape))) > 0
            assert (mask & expected).sum() / (mask | expected).sum() > 0.97


def test_real_panoptic_and_compressed_exports_agree(real_data):
    files = "panoptic_examples.json", "panoptic_coco_detection_format.json"
    first, second = (summarise(read_annotations(real_data / "exports/coco_rle" / file)) for file in files)
    assert first["features"] == second["features"]


def test_a_file_that_marks_only_objects_gives_them(write):
    path = write("a.json", document({"bbox": [0, 0, 30, 40]}, groups=("object", "part")))
    photo = write("a.png", np.zeros((40, 60), bool))
    assert read_annotations(path).images[0].object_mask(photo, (0, 0, 60, 40), (1, 2)).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("entry", "contributor", "orientation", "box"),
    [
        ({"bbox": [4, 6, 16, 24]}, "Label Studio", 6, (4, 6, 20, 30)),
        ({"segmentation": [[6, 4, 30, 4, 30, 20, 6, 20]]}, "Label Studio", 8, (4, 6, 20, 30)),
        ({"segmentation": [[6, 4, 30, 4, 30, 20, 6, 20]]}, "Label Studio", 1, (6, 4, 30, 20)),
        ({"bbox": [4, 30, 16, 24]}, "", 6, (4, 30, 20, 54)),
        ({"bbox": [4, 6, 16, 24]}, "", 6, (10, 4, 34, 20)),
    ],
)
def test_a_turned_photo_that_is_listed_with_its_stored_size(
    write, tmp_path, entry, contributor, orientation, box
):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("L", (60, 40)).save(photo := tmp_path / "a.jpg", exif=exif)
    size = upright_size(photo)
    (image,) = read_annotations(
        write("a.json", document(entry) | {"info": {"contributor": contributor}})
    ).images
    assert Image.fromarray(image.masks(photo, (0, 0, *size), size[::-1])["c0"]).getbbox() == box
