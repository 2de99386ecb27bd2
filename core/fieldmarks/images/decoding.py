"""Reading an image file as an upright 8-bit RGB photo."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image

from fieldmarks.errors import FieldmarksError
from fieldmarks.sharing import is_in_bounds

MAX_PIXELS = 120_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class UnreadableImageError(FieldmarksError):
    """The file is missing, damaged, too large or not an image."""


def load_photo(path: Path | BinaryIO) -> Image.Image:
    """The photo turned as its EXIF tag says, in RGB, with anything transparent over white."""
    with open_image(path) as image:
        turn = _TURNS.get(_pending_orientation(image))
        photo = _as_rgb(image)
    photo.info = {}  # else a copy that is saved would be turned again
    return photo if turn is None else photo.transpose(turn)


def upright_size(path: Path | BinaryIO) -> tuple[int, int]:
    """(width, height) of what `load_photo` returns, from the file's header."""
    with open_image(path) as image:
        return (image.height, image.width) if _pending_orientation(image) >= 5 else image.size


def exif_orientation(path: Path) -> int:
    """The EXIF orientation, 1 to 8. From 5 up, the stored width is the upright height."""
    with open_image(path) as image:
        return _orientation(image)


@contextmanager
def open_image(path: Path | BinaryIO) -> Iterator[Image.Image]:
    """The undecoded image. Whatever goes wrong inside the block becomes an UnreadableImageError."""
    name = path if isinstance(path, Path) else getattr(path, "name", "The image")
    try:
        if isinstance(path, Path) and not is_in_bounds(path):
            raise PermissionError("it lies outside the folders that this server may read")
        if isinstance(path, Path) and not path.is_file():
            raise FileNotFoundError("there is no such file")
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(
            f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down."
        ) from error
    except Image.UnidentifiedImageError as error:
        raise UnreadableImageError(
            f"{name} is damaged, or is not a JPEG, PNG, WebP, TIFF, BMP or GIF image."
        ) from error
    except Exception as error:  # Pillow's decoders raise many kinds on damaged files
        raise UnreadableImageError(f"{name} cannot be read: {error}.") from error


def _orientation(image: Image.Image) -> int:
    try:
        # The base method reads the header only; PNG's own would decode the pixels.
        value = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError):  # damaged metadata does not spoil the pixels
        return 1
    return int(value) if value in _TURNS else 1


def _pending_orientation(image: Image.Image) -> int:
    return 1 if image.format == "TIFF" else _orientation(image)  # Pillow turns a TIFF by itself


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_as_bytes(np.array(image, np.float32), is_float=image.mode == "F"))
    if not image.has_transparency_data:
        return image.convert("RGB")
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


def _as_bytes(values: np.ndarray, *, is_float: bool) -> np.ndarray:
    """Scale the smallest usual range that holds the values to 0–255; failing that, their own range."""
    np.nan_to_num(values, copy=False, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    ceilings = [top for top in (1, 255, 4095, 65535) if high <= top and (is_float or top > 1)]
    if low >= 0 and ceilings:
        low, high = 0, ceilings[0]
    scale = 255 / ((high - low) or 1)
    return np.rint(values * scale - low * scale).clip(0, 255).astype(np.uint8)
