from itertools import groupby

import numpy as np
import pytest

from fieldmarks.annotations import match_images, read_annotations, summarise
from fieldmarks.errors import FieldmarksError

SIZE = {"original_width": 200, "original_height": 100}
BOX = {"x": 10, "y": 10, "width": 20, "height": 10}


def brush(values):
    """Encode RGBA values as the editor does: repeats as one value, others one by one."""
    bits = f"{values.size:032b}{7:05b}" + "".join(f"{size - 1:04b}" for size in (3, 4, 8, 16))
    for value, group in groupby(values.ravel().tolist()):
        count = len(list(group))
        while count:
            n = min(count, 2**16)
            bits += f"000{n - 1:03b}" + f"{value:08b}" * n if n < 5 else f"111{n - 1:016b}{value:08b}"
            count -= n
    return np.packbits(list(map(int, bits))).tolist()


def task(*values, image="/data/upload/3/b5f5ca91-a.jpg", **fields):
    results = [SIZE | {"id": "r", "value": value} for value in values]
    return {"data": {"image": image}, "annotations": [{"result": results} | fields]}


def test_a_brush_in_json_min_follows_its_alpha(write, drawn):
    rgba = np.zeros((100, 200, 4), np.uint8)
    rgba[10:30, 20:60] = 255
    rgba[50:60, 100:] = np.random.default_rng(0).choice([0, 9, 255], (10, 100, 4))
    region = SIZE | {"format": "rle", "rle": brush(rgba), "brushlabels": ["wing"]}
    annotations = read_annotations(write("a.json", [{"photo": "a.jpg", "tag": [region]}, {"photo": "b.jpg"}]))
    (image,) = annotations.images
    assert annotations.format == "Label Studio JSON-MIN"
    assert np.array_equal(drawn(image)["wing"], rgba[..., 3] > 0)
    region["rle"] = region["rle"][:-9]
    with pytest.raises(FieldmarksError, match="cut short"):
        summarise(read_annotations(write("a.json", [{"image": "a.jpg", "tag": [region]}])))


@pytest.mark.parametrize(
    ("values", "box"),
    [
        ([BOX | {"rectanglelabels": ["x"]}], (20, 10, 60, 20)),
        ([BOX | {"rotation": 90, "rectanglelabels": ["x"]}], (10, 10, 20, 50)),
        ([BOX, BOX | {"labels": ["x"]}], (20, 10, 60, 20)),
        ([{"points": [[10, 10], [30, 10], [30, 20], [10, 20]], "polygonlabels": ["x"]}], (20, 10, 60, 20)),
        (
            [{"x": 50, "y": 50, "radiusX": 10, "radiusY": 10, "rotation": 90, "ellipselabels": ["x"]}],
            (90, 30, 110, 70),
        ),
    ],
)
def test_shapes_are_in_percent(write, boxes, values, box):
    annotations = read_annotations(write("a.json", [task(*values)]))
    assert (boxes(annotations.images[0]), annotations.skipped) == ({"x": box}, [])


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("/data/upload/3/b5f5ca91-a.jpg", "b5f5ca91-a.jpg"),
        ("/data/local-files/?d=birds/my%20jay.jpg", "birds/my jay.jpg"),
        ("https://example.org/birds/a.jpg?signature=1", "birds/a.jpg"),
    ],
)
def test_addresses_become_names(write, address, name):
    path = write("a.json", [task(BOX | {"labels": ["x"]}, image=address)])
    assert read_annotations(path).images[0].name == name


def test_cancelled_work_and_keypoints_are_left_out(write):
    cancelled = task(BOX | {"labels": ["y"]}, image="b.jpg", was_cancelled=True)
    point = {"x": 1, "y": 1, "width": 1, "keypointlabels": ["z"]}
    annotations = read_annotations(write("a.json", [task(BOX | {"labels": ["x"]}, point), cancelled]))
    assert (annotations.features, len(annotations.images), len(annotations.skipped)) == (["x"], 1, 2)


def test_a_region_needs_no_size_of_its_own(write):
    box, stroke = BOX | {"labels": ["x"]}, {"rle": brush(np.full((100, 200, 4), 255)), "labels": ["y"]}
    tasks = [{"image": "a.jpg", "tag": [box, stroke]}, {"image": "b.jpg", "tag": [stroke, box | SIZE]}]
    annotations, photo = read_annotations(write("a.json", tasks)), write("a.png", np.zeros((100, 200), bool))
    sizeless, sized = (image.masks(photo, (0, 0, 200, 100), (100, 200)) for image in annotations.images)
    assert np.array_equal(sizeless["x"], sized["x"]) and sized["x"].sum() == 400 and sized["y"].all()
    assert "no stated size: 1" in annotations.skipped[0]


def test_the_work_of_two_annotators_is_joined(write, tmp_path, boxes):
    for number, x in ((1, 10), (2, 50)):
        work = task(BOX | {"x": x, "labels": ["x"]}, image=f"/data/upload/3/b5f5ca9{number}-a.jpg")
        write(f"annotator{number}/001.Jay/export.json", [work])
    matching = match_images(read_annotations(tmp_path), ["001.Jay/a.jpg"])
    assert (boxes(matching.matched["001.Jay/a.jpg"]), matching.ambiguous) == ({"x": (20, 10, 140, 20)}, {})
