import pytest
from pycocotools.coco import COCO

from fieldmarks.annotations import Outline, outlines_to_coco, read_annotations, summarise
from fieldmarks.errors import FieldmarksError

SQUARE = [(2, 2), (6, 2), (6, 7), (2, 7)]


def test_outlines_read_back_here_and_in_pycocotools(write):
    pairs = [("a/1.jpg", "wing"), ("a/1.jpg", "bec é"), ("b/1.jpg", "wing")]
    path = write("o.json", outlines_to_coco(Outline(file, (10, 8), name, SQUARE) for file, name in pairs))
    assert summarise(read_annotations(path))["features"] == {
        "bec é": {"images": 1, "pixels": 20},
        "wing": {"images": 2, "pixels": 40},
    }
    entry = COCO(str(path)).anns[3]
    assert (entry["area"], entry["bbox"], entry["image_id"]) == (20, [2, 2, 4, 5], 2)


def test_an_outline_needs_three_points():
    with pytest.raises(FieldmarksError, match="three points"):
        outlines_to_coco([Outline("a.jpg", (9, 9), "wing", SQUARE[:2])])
