"""Phones', scanners' and satellites' files."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from pydicom.uid import RLELossless

from fieldmarks.audit.sources import file_facts
from fieldmarks.images import UnreadableImageError, load_photo, open_collection, upright_size
from support.dicom import write_dicom

RAMP = np.arange(256).reshape(8, 32)
BANDS = np.random.default_rng(0).integers(1, 255, (20, 30, 13), np.uint8)


def test_a_heic_photo_is_listed_and_turned_once():
    path = Path(__file__).with_name("turned.heic")  # stored 96×64, red then blue, to be turned clockwise
    assert [photo.file for photo in open_collection(path.parent).photos] == [path.name]
    photo = load_photo(path)
    assert photo.size == upright_size(path) == (64, 96)
    assert np.allclose(
        [photo.getpixel((32, 10)), photo.getpixel((32, 85))], [(255, 0, 0), (0, 0, 255)], atol=8
    )


@pytest.mark.parametrize("kind", ["MONOCHROME2", "MONOCHROME1"])
@pytest.mark.parametrize(
    ("stored", "options"),
    [
        (np.rint(RAMP / 255 * 4095).astype(np.uint16), {}),
        (np.rint(RAMP / 255 * 4095).astype(np.uint16), {"syntax": RLELossless}),
        (RAMP.astype(np.uint8), {"bits": 8}),
        (RAMP.astype(np.uint16) + 1000, {"WindowCenter": [1128, 9], "WindowWidth": [256, 9]}),
        (
            RAMP.astype(np.int16) + 936,
            {"RescaleSlope": 1, "RescaleIntercept": -1024, "WindowCenter": 40, "WindowWidth": 256},
        ),
    ],
)
def test_a_dicom_file_looks_as_in_a_viewer(tmp_path, stored, kind, options):
    path = write_dicom(tmp_path / "a.dcm", stored, kind, **options)
    photo = load_photo(path)
    assert np.array_equal(photo, np.dstack([RAMP if kind == "MONOCHROME2" else 255 - RAMP] * 3))
    assert upright_size(path) == (32, 8) and file_facts(path, photo.size).is_grey


def test_a_given_range_is_in_the_scanners_units_and_replaces_the_window(tmp_path):
    tags = {"RescaleSlope": 2, "RescaleIntercept": -1000, "WindowCenter": 40, "WindowWidth": 80}
    path = write_dicom(tmp_path / "ct.dcm", RAMP.astype(np.uint16), **tags)
    photo = load_photo(path, scale=lambda own: (-1000, -490), windowed=False)
    assert np.array_equal(np.asarray(photo)[..., 0], RAMP)


def test_a_colour_dicom_file_gives_its_first_frame(tmp_path):
    frames = np.stack([BANDS[..., :3], BANDS[..., 3:6]])
    assert np.array_equal(load_photo(write_dicom(tmp_path / "a.dcm", frames, "RGB", 8)), frames[0])


@pytest.mark.parametrize(
    ("pixels", "options", "bands"),
    [
        (BANDS[..., :4], {"photometric": "rgb"}, 4),
        (BANDS[..., :4].astype(np.uint16) * 40, {"photometric": "rgb"}, 4),
        (BANDS[..., :4], {"photometric": "rgb", "extrasamples": ["unspecified"]}, 4),
        (BANDS, {"photometric": "minisblack", "planarconfig": "contig"}, 13),
        (BANDS, {"photometric": "minisblack"}, 13),
        (BANDS.transpose(2, 0, 1), {"photometric": "minisblack", "planarconfig": "separate"}, 13),
        (BANDS.transpose(2, 0, 1)[:5], {"imagej": True}, 5),
    ],
)
def test_further_bands_are_refused_as_such(tmp_path, pixels, options, bands):
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    with pytest.raises(UnreadableImageError, match=f"has {bands} bands"):
        load_photo(tmp_path / "a.tif")


def test_true_transparency_in_a_tiff_is_still_that(tmp_path):
    pixels = BANDS[..., :4].copy()
    pixels[..., 3], pixels[:5, :, 3] = 255, 0
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb")
    photo = np.asarray(load_photo(tmp_path / "a.tif"))
    assert (photo[:5] == 255).all() and np.array_equal(photo[5:], pixels[5:, :, :3])
