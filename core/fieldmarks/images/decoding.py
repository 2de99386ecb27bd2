"""Reading an image file as an upright 8-bit RGB photo."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageOps

from fieldmarks.errors import FieldmarksError
from fieldmarks.file_names import on_disk, spelled
from fieldmarks.images import dicom
from fieldmarks.images.bands import refuse_bands, refuse_measured_alpha
from fieldmarks.images.depth import ValueRange, as_bytes, own_range
from fieldmarks.images.files import IMAGE_KINDS
from fieldmarks.sharing import is_in_bounds

MAX_PIXELS = 120_000_000
_FORMATS = (dicom.FORMAT, "JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF", "AVIF", "HEIF", "PPM")

pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
Image.register_open(dicom.FORMAT, dicom.DicomImage)


class UnreadableImageError(FieldmarksError):
    """The file is missing, damaged, too large or not an image."""


def load_photo(
    path: Path | BinaryIO,
    *,
    scale: Callable[[ValueRange], ValueRange] = lambda own: own,
    windowed: bool = True,
) -> Image.Image:
    """The photo turned as its EXIF tag says, in RGB, with anything transparent over white.

    For a deep image, `scale` gets the range that it would have alone, and says which to use.
    A DICOM file that says how to show it needs no scale, unless it is not to be `windowed`.
    """
    with open_image(path) as image:
        orientation, values = _pending_orientation(image), _deep_values(image, path, windowed)
        if image.format == "TIFF" and image.mode in ("RGBA", "LA"):
            alpha = np.asarray(image.getchannel("A")) if values is None else values[..., -1]
            refuse_measured_alpha(alpha, len(image.getbands()))
        photo = _as_rgb(image) if values is None else None
    if values is not None:
        colour, alpha = values[..., :3], values[..., 3:].astype(np.uint16) // 257
        if colour.dtype != np.uint8:
            colour = as_bytes(colour, scale(own_range(colour)))
        channels = np.dstack([colour, alpha.astype(np.uint8)])
        photo = _as_rgb(Image.fromarray(channels[..., 0] if channels.shape[2] == 1 else channels))
    assert photo is not None
    photo.info = {}
    photo.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(photo, in_place=True)
    return photo


def deep_range(path: Path) -> ValueRange | None:
    """The range that the image would have alone. None, from its header, if it has 8 bits to a channel."""
    with open_image(path) as image:
        values = _deep_values(image, path)
    return None if values is None or values.dtype == np.uint8 else own_range(values[..., :3])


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
    path = on_disk(path) if isinstance(path, Path) else path
    name = spelled(str(path if isinstance(path, Path) else getattr(path, "name", "The image")))
    try:
        if isinstance(path, Path) and not is_in_bounds(path):
            raise PermissionError("it lies outside the folders that this server may read")
        if isinstance(path, Path) and not path.is_file():
            raise FileNotFoundError("there is no such file")
        refuse_bands(path)
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(
            f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down."
        ) from error
    except Image.UnidentifiedImageError as error:
        raise UnreadableImageError(f"{name} is damaged, or is not a {IMAGE_KINDS} image.") from error
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds on damaged files
        raise UnreadableImageError(f"{name} cannot be read: {error}.") from error


def _orientation(image: Image.Image) -> int:
    try:
        # The base method reads the header only; PNG's own would decode the pixels.
        value = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError):  # damaged metadata does not spoil the pixels
        return 1
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def _pending_orientation(image: Image.Image) -> int:
    return 1 if image.format == "TIFF" else _orientation(image)  # Pillow turns a TIFF by itself


def _as_rgb(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image.convert("RGB")
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


def _deep_values(image: Image.Image, path: Path | BinaryIO, windowed: bool = True) -> np.ndarray | None:
    """`[height, width, channels]`, if a channel has more than 8 bits or Pillow can't decode them."""
    if isinstance(image, dicom.DicomImage):
        return image.values(windowed=windowed)
    if image.mode.startswith(("I", "F")):
        return np.nan_to_num(np.array(image), posinf=0, neginf=0)[..., None]
    if not any(";16" in str(tile.args) for tile in getattr(image, "tile", ())) or image.format == "BMP":
        return None

    import cv2  # Pillow keeps only the high byte of deep colour

    content = path.read_bytes() if isinstance(path, Path) else (path.seek(0), path.read())[1]
    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise Image.UnidentifiedImageError
    return values[..., [2, 1, 0, 3][: 4 if image.mode == "RGBA" else 3]]
