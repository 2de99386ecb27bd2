import numpy as np
import pytest

from fieldmarks.annotations import read_annotations, summarise


@pytest.mark.parametrize("start", ["", "CUB", "CUB/parts/part_locs.txt"])
def test_keypoints_become_discs(tmp_path, write, start):
    write("CUB/images.txt", "5 001.Jay/a.png\n")
    write("CUB/train_test_split.txt", "5 0\n")
    write("CUB/bounding_boxes.txt", "5 10 0 90 40\n")
    write("CUB/parts/parts.txt", "1 left eye\n2 right eye\n3 tail\n")
    write("CUB/parts/part_locs.txt", "5 1 30 20 1\n5 2 60 25.5 1\n5 3 0 0 0\n")
    annotations = read_annotations(tmp_path / start)
    (image,) = annotations.images
    assert (annotations.features, image.split, image.size) == (["eye"], "test", None)
    assert summarise(annotations)["features"]["eye"]["pixels"] == pytest.approx(2 * np.pi * 4.8**2, rel=0.05)

    photo = write("CUB/images/001.Jay/a.png", np.zeros((50, 100), bool))
    xs, ys = np.meshgrid(5 + (np.arange(64) + 0.5) / 64 * 80, (np.arange(64) + 0.5) / 64 * 50)
    discs = (np.hypot(xs - 30, ys - 20) < 4.8) | (np.hypot(xs - 60, ys - 25.5) < 4.8)
    assert np.array_equal(image.masks(photo, (5, 0, 85, 50), (64, 64))["eye"], discs)
    assert np.array_equal(image.object_mask(photo, (5, 0, 85, 50), (64, 64)), (xs > 10) & (ys < 40))
    doubled = write("large.png", np.zeros((100, 200), bool))
    assert np.array_equal(image.masks(doubled, (10, 0, 170, 100), (64, 64))["eye"], discs)
