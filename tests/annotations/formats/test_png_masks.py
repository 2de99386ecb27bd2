import numpy as np
import pytest
from PIL import Image, ImageFilter

from fieldmarks.annotations import read_annotations
from fieldmarks.errors import FieldmarksError

INDEXED = np.zeros((80, 120), np.uint8)
INDEXED[10:30, 20:60], INDEXED[50:70, 70:90], INDEXED[0] = 1, 2, 255
WING, BEAK = (20, 10, 60, 30), (70, 50, 90, 70)
ON = (INDEXED == 1).astype(np.uint8)


def with_palette(indices, palette):
    image = Image.fromarray(indices)
    image.putpalette(palette)
    return image


@pytest.mark.parametrize(
    "pattern", ["{}/jay_1.png", "jay_1/{}.png", "jay_1_{}.png", "masks/{}/jay_1_mask.png"]
)
def test_layouts_of_one_mask_for_each_feature(tmp_path, write, boxes, pattern):
    write(pattern.format("wing"), INDEXED == 1)
    write(pattern.format("red beak"), INDEXED == 2)
    (image,) = read_annotations(tmp_path).images
    assert (image.name, boxes(image)) == ("jay_1", {"wing": WING, "red beak": BEAK})


@pytest.mark.parametrize(
    "mask",
    [
        ON,
        ON.astype(np.uint16) * 65535,
        np.dstack([ON * 200, ON * 0, ON * 0]),
        np.dstack([ON * 0] * 3 + [ON * 255]),
        np.dstack([ON * 0 + 255] * 3 + [ON * 128]),
        with_palette(1 - ON, [255, 255, 255, 0, 0, 0]),
        Image.fromarray(ON * 255).filter(ImageFilter.GaussianBlur(2)),
        Image.fromarray(ON * 255).filter(ImageFilter.BoxBlur(1)),
    ],
)
def test_masks_as_editors_save_them(write, boxes, mask):
    assert boxes(read_annotations(write("wing/a.png", mask).parent).images[0]) == {"wing": WING}


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("classes.txt", "background\nwing\nbeak\ntail"),
        ("class_names.txt", "__ignore__\n_background_\nwing\nbeak"),
        ("labels.txt", "wing\nbeak"),
        ("labels.json", '{"wing": 1, "beak": 2, "tail": 7}'),
        ("labelmap.txt", "# label:color_rgb:parts:actions\nbackground:0,0,0::\nwing:9,0,0::\nbeak:0,9,0::"),
    ],
)
def test_indexed_masks_take_names_from_a_file(tmp_path, write, boxes, file, text):
    write("SegmentationClass/a.png", with_palette(INDEXED, list(range(256)) * 3))
    write(file, text)
    annotations = read_annotations(tmp_path)
    assert (boxes(annotations.images[0]), annotations.skipped) == ({"wing": WING, "beak": BEAK}, [])


def test_unnamed_values_and_colours(tmp_path, write, boxes):
    write("grey/a.png", INDEXED)
    write("rgb/a.png", np.dstack([ON * 255, ON * 0, (INDEXED == 2).astype(np.uint8) * 9]))
    assert boxes(read_annotations(tmp_path / "grey").images[0]) == {"value 1": WING, "value 2": BEAK}
    assert read_annotations(tmp_path / "rgb").features == ["colour #000009", "colour #ff0000"]
    write("rgb/labelmap.txt", "background:0,0,0::\nwing:255,0,0::\nbeak:0,0,9::")
    assert boxes(read_annotations(tmp_path / "rgb").images[0]) == {"wing": WING, "beak": BEAK}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.png": np.random.default_rng(0).integers(0, 256, (30, 30), np.uint8)}, "photo"),
        ({"a.png": INDEXED, "classes.txt": "background\nwing"}, "no name for the masks' value 2"),
        ({"a.png": INDEXED, "classes.txt": "road\nwing\nbeak"}, "value 0 or 1"),
        ({"wing/a.png": ON, "beak/a.png": ON.T}, "other proportions"),
    ],
)
def test_unclear_masks_are_refused(tmp_path, write, files, message):
    for name, content in files.items():
        write(name, content)
    with pytest.raises(FieldmarksError, match=message):
        read_annotations(tmp_path)


def blurred(radius, top=255):
    return np.asarray(
        Image.fromarray(ON * top).resize((480, 320), 0).filter(ImageFilter.GaussianBlur(radius))
    )


@pytest.mark.parametrize(
    "mask",
    [
        blurred(22),
        blurred(3, top=200),
        blurred(3).astype(np.uint16) * 257,
        np.dstack([blurred(3), blurred(3) // 2, blurred(3) * 0]),
        np.dstack([np.random.default_rng(0).integers(0, 256, (320, 480, 3), np.uint8), blurred(3)]),
    ],
    ids=["wide", "dim", "16-bit", "orange", "cut-out"],
)
def test_soft_edges_are_cut_at_half(write, boxes, mask):
    found = boxes(read_annotations(write("wing/a.png", mask).parent).images[0])
    assert list(found) == ["wing"] and np.allclose(found["wing"], 4 * np.array(WING), atol=3)


def test_many_classes_are_no_soft_edge(write):
    classes = np.zeros((90, 200), np.uint8)
    classes[:20] = np.arange(200) // 4 * 5
    assert len(read_annotations(write("a.png", classes).parent).features) == 49


@pytest.mark.parametrize(("folder", "ending", "mask"), [("object", "", ON), ("seg", "{object}", INDEXED)])
def test_masks_can_be_declared_to_be_the_object(write, folder, ending, mask):
    path = write(f"{folder}/a_seg0.png", mask)
    (image,) = read_annotations(path.parent / ending).images
    assert image.name == "a"
    assert np.array_equal(image.object_mask(path, (0, 0, 120, 80), (80, 120)), np.isin(mask, (1, 2)))
