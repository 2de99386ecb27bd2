import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from fieldmarks.images import UnreadableImageError, decoding, load_photo, upright_size

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 10, 3), np.uint8)
RAMP = np.arange(256).reshape(16, 16)


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_come_upright(tmp_path, format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / "photo"
    Image.fromarray(PIXELS).save(path, format, exif=exif)
    plain = Image.open(saved(Image.fromarray(PIXELS), format)).convert("RGB")
    plain.getexif()[0x0112] = orientation
    expected = ImageOps.exif_transpose(plain)
    assert np.array_equal(load_photo(path), expected)
    assert upright_size(path) == expected.size


@pytest.mark.parametrize(
    ("values", "format"),
    [
        (RAMP.astype(np.uint8), "BMP"),
        ((RAMP * 257).astype(np.uint16), "PNG"),
        ((RAMP * 257).astype(">u2"), "TIFF"),
        (np.rint(RAMP / 255 * 4095).astype(np.uint16), "TIFF"),
        ((RAMP * 10 - 1000).astype(np.int32), "TIFF"),
        ((RAMP / 255).astype(np.float32), "TIFF"),
    ],
)
def test_deep_greys_are_scaled_and_not_clipped(values, format):
    assert np.array_equal(load_photo(saved(Image.fromarray(values), format)), np.dstack([RAMP] * 3))


@pytest.mark.parametrize(
    ("mode", "colour", "format", "options", "expected"),
    [
        ("RGBA", (255, 0, 0, 0), "PNG", {}, (255, 255, 255)),
        ("LA", (0, 128), "PNG", {}, (127, 127, 127)),
        ("P", (0, 0, 255), "PNG", {}, (0, 0, 255)),
        ("P", (0, 0, 255), "PNG", {"transparency": 0}, (255, 255, 255)),
        ("CMYK", (0, 255, 255, 0), "JPEG", {}, (255, 0, 0)),
        ("1", 1, "TIFF", {}, (255, 255, 255)),
    ],
)
def test_every_mode_becomes_rgb(mode, colour, format, options, expected):
    assert load_photo(saved(Image.new(mode, (8, 8), colour), format, **options)).getpixel((0, 0)) == expected


def test_a_cut_file_has_a_size_but_no_pixels(tmp_path):
    (tmp_path / "cut.png").write_bytes(saved(Image.fromarray(PIXELS), "PNG").getvalue()[:80])
    assert upright_size(tmp_path / "cut.png") == (10, 6)
    with pytest.raises(UnreadableImageError, match=r"cut\.png"):
        load_photo(tmp_path / "cut.png")


@pytest.mark.parametrize("read", [load_photo, upright_size])
def test_unreadable_and_oversized_files_are_refused(tmp_path, monkeypatch, read):
    monkeypatch.setattr(decoding, "MAX_PIXELS", 59)
    large = saved(Image.fromarray(PIXELS), "PNG")
    for source, message in [
        (tmp_path / "a.jpg", "no such"),
        (io.BytesIO(b"hi"), "damaged"),
        (large, "limit"),
    ]:
        with pytest.raises(UnreadableImageError, match=message):
            read(source)
