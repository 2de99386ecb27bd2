"""Images of more than 8 bits are scaled alike across a study."""

import cv2
import numpy as np
import pytest

import fieldmarks
from fieldmarks.study import photos
from fieldmarks.tasks.task import settled
from support.swatches import Colours


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "scans").mkdir()
    return path


def write(path, level, channels=1, hot=None):
    values = np.full((64, 64, channels), level, np.uint16)
    values[0, 0] = hot or level
    cv2.imwrite(str(path), values[..., ::-1])


def levels(folder, **options):
    study = fieldmarks.open_study(Colours(), folder, size=64, fit="squash", **options).study
    files = sorted(study.catalogue.labels)
    return settled(lambda: [photos.model_pixels(study, file)[32, 32].tolist() for file in files])


def test_a_dark_image_stays_dark_and_a_hot_pixel_changes_nothing(folder):
    write(folder / "a.png", 2007)
    write(folder / "b.png", 2007, hot=60000)
    write(folder / "c.png", 200)
    assert levels(folder) == [[125] * 3, [125] * 3, [12] * 3]
    assert levels(folder, value_range=(0, 2007)) == [[255] * 3, [255] * 3, [25] * 3]


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_twelve_bit_colour(folder, suffix):
    write(folder / f"a.{suffix}", (4095, 2007, 0), channels=3, hot=1)
    assert levels(folder) == [[255, 125, 0]]


def test_a_brighter_photo_outside_the_sample_rescales_all(folder, monkeypatch):
    monkeypatch.setattr(photos, "MEASURED_PHOTOS", 0)
    write(folder / "a.png", 2007)
    write(folder / "b.png", 40092)
    assert levels(folder) == [[8] * 3, [156] * 3]
