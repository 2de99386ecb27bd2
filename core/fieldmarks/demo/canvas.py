"""A canvas on which one stroke gives both colours and masks, so the two cannot disagree."""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageColor, ImageDraw

from fieldmarks.demo.shapes import Points

SIZE = 256
_OVERSAMPLING = 3  # odd, so that one sample lies at each pixel's centre

Colour = NDArray[np.float64]
Mask = NDArray[np.bool_]


def colour(code: str) -> Colour:
    """Red, green and blue, from 0 to 255, of a code such as "#aabbcc"."""
    return np.array(ImageColor.getrgb(code), dtype=float)


def mix(first: Colour, second: Colour, amount: float) -> Colour:
    """`first` with `amount` (0 to 1) of `second` in it."""
    return first + (second - first) * amount


def _samples(shape: Points) -> NDArray[np.int_]:
    return (shape * _OVERSAMPLING).view(float).astype(int).reshape(-1, 2)


class Canvas:
    """Holds for each sample the number of its ink: a colour and the name of the region that it paints."""

    def __init__(self) -> None:
        self._image = Image.new("L", (SIZE * _OVERSAMPLING,) * 2)
        self._draw = ImageDraw.Draw(self._image)
        self._inks: dict[tuple[bytes, str], int] = {(bytes(3), ""): 0}

    def fill(self, shape: Points, rgb: Colour, region: str = "", *, within: Points | None = None) -> None:
        """Paint a polygon given in pixels, or only its part inside the polygon `within`."""
        paint = rgb.clip(1, 255).astype(np.uint8).tobytes()  # pure black stands for unpainted
        ink = self._inks.setdefault((paint, region), len(self._inks))
        corners = _samples(shape)
        if within is None:
            self._draw.polygon(corners.ravel().tolist(), ink)
            return
        origin, size = corners.min(axis=0), np.ptp(corners, axis=0) + 1
        stencils = [Image.new("1", size.tolist()) for _ in range(2)]
        for stencil, outline in zip(stencils, (corners, _samples(within)), strict=True):
            ImageDraw.Draw(stencil).polygon((outline - origin).ravel().tolist(), 1)
        self._image.paste(ink, tuple(origin.tolist()), ImageChops.logical_and(*stencils))

    def over(self, background: Image.Image) -> Image.Image:
        """A copy of an RGB picture of `SIZE` pixels with the anti-aliased painting on top."""
        indexed = self._image.copy()
        indexed.putpalette(b"".join(paint for paint, _ in self._inks))
        # Unpainted samples are black, so the averages are already multiplied by the coverage.
        painting = indexed.convert("RGB").reduce(_OVERSAMPLING)
        uncovered = self._image.point([255] + [0] * 255).reduce(_OVERSAMPLING)
        return ImageChops.add(ImageChops.multiply(background, uncovered.convert("RGB")), painting)

    def masks(self, groups: Mapping[str, Collection[str]]) -> dict[str, Mask]:
        """For each group, `SIZE×SIZE`: the pixels at whose centre one of its regions is visible."""
        centres = np.asarray(self._image.resize((SIZE, SIZE), Image.Resampling.NEAREST), dtype=np.intp)
        return {
            name: np.array([region in regions for _, region in self._inks]).take(centres)
            for name, regions in groups.items()
        }
