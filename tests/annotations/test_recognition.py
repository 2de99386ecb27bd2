import pytest

from fieldmarks.annotations import Outline, match_images, outlines_to_coco, read_annotations, summarise
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import open_collection

COCO = outlines_to_coco([Outline("1.jpg", (9, 9), "wing", [(0, 0), (9, 0), (0, 9)])])


def test_the_files_of_a_folder_are_read_together(tmp_path, write):
    sources = [write("train/a.json", COCO), write("val/a.JSON", COCO)]
    write("settings.json", {"theme": "dark"})
    annotations = read_annotations(tmp_path)
    assert [image.name for image in annotations.images] == ["train/1.jpg", "val/1.jpg"]
    assert annotations.sources == sources
    assert "settings.json" in annotations.skipped[0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.json": COCO, "b.json": COCO}, "both a.json and b.json"),
        ({"a.json": COCO, "b.xml": "<annotations/>"}, "mixes formats"),
        ({"a.json": [1, 2]}, "no annotations in a known format"),
        ({"a.json": "{"}, "not valid JSON"),
        ({"a.json": COCO | {"annotations": []}}, "marks no region"),
        ({"a.json": COCO | {"images": [{"id": 1}]}}, "'file_name' is missing"),
    ],
)
def test_unclear_folders_are_refused(tmp_path, write, files, message):
    for name, content in files.items():
        write(name, content)
    with pytest.raises(FieldmarksError, match=message):
        read_annotations(tmp_path)


@pytest.mark.parametrize(
    ("export", "format", "photos"),
    [
        ("birds", "CUB keypoints", 240),
        ("coco", "COCO", 482),
        ("exports/label_studio", "Label Studio JSON", 10),
        ("exports/cvat", "CVAT XML", 1),
        ("exports/labelme", "LabelMe", 5),
        ("exports/coco_polygons", "COCO", 3),
    ],
)
def test_real_exports_match_their_photos(real_data, export, format, photos):
    annotations = read_annotations(real_data / export)
    files = [photo.file for photo in open_collection(real_data / export).photos]
    assert (annotations.format, len(match_images(annotations, files).matched)) == (format, photos)
    assert all(counts["pixels"] for counts in summarise(annotations)["features"].values())
