"""TIFF files with more in them than one grey or colour picture, such as a satellite's."""

import math
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fieldmarks.images.dicom import HEAD_BYTES, is_dicom

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_ADVICE = "Fieldmarks reads one grey band or three RGB ones, so save those that the model takes"
# Transparency is full or absent, but for edges. A measurement is neither.
MOST_TRANSLUCENT = 0.5


def refuse_bands(source: Path | BinaryIO) -> None:
    """By the header. Pillow would drop the further bands, or not recognise the file."""
    if isinstance(source, Path):
        with source.open("rb") as file:
            return refuse_bands(file)
    source.seek(0)
    if not (head := source.read(HEAD_BYTES)).startswith(_SIGNATURES) or is_dicom(head):
        return None

    import tifffile

    source.seek(0)
    with tifffile.TiffFile(source, name="image.tif") as tiff:
        if not tiff.pages:
            return None  # it is damaged, as Pillow will say
        series, page = tiff.series[0], tiff.pages.first
    bands = math.prod(size for axis, size in zip(series.axes, series.shape, strict=True) if axis in "SCQ")
    if "Q" in series.axes and "S" not in series.axes:  # an array saved as it is, whichever axis its bands are
        bands = min(series.shape)
    extra = page.extrasamples
    is_transparent = len(extra) == 1 and extra[0] != tifffile.EXTRASAMPLE.UNSPECIFIED
    if bands > page.samplesperpixel or (extra and not is_transparent) or bands > 4:
        unmarked = " that are not marked as RGB" if bands == 3 else ""
        raise ValueError(f"it has {bands} bands{unmarked}. {_ADVICE}")
    if bands > 1 and page.bitspersample > 16:
        raise ValueError(f"it has {bands} bands of {page.bitspersample} bits. Save colour with 8 or 16")
    return None


def refuse_measured_alpha(alpha: np.ndarray, bands: int) -> None:
    """Most programs that write a fourth band mark it as transparency, whatever it holds."""
    if np.mean((alpha > 0) & (alpha < np.iinfo(alpha.dtype).max)) > MOST_TRANSLUCENT:
        raise ValueError(f"it has {bands} bands, and the last holds data, not transparency. {_ADVICE}")
