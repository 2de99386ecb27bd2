"""Where the cells of a mask lie in the frame that the annotator saw."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fieldmarks.annotations.shapes import Shape
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import View, upright_size
from fieldmarks.images.decoding import exif_orientation

Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class Grid:
    xs: np.ndarray  # ascending, in the annotation's pixels
    ys: np.ndarray
    orientation: int = 1  # the EXIF turn from the annotation's frame to the upright photo

    def blank(self) -> np.ndarray:
        return np.zeros((len(self.ys), len(self.xs)), bool)

    def sample(self, shape: Shape) -> tuple[tuple[slice, slice], np.ndarray]:
        """The window of the grid that lies within the shape's bounds, and the shape's values there."""
        x0, y0, x1, y1 = shape.bounds
        rows, columns = slice(*self.ys.searchsorted((y0, y1))), slice(*self.xs.searchsorted((x0, x1)))
        return (rows, columns), shape.sample(self.xs[columns], self.ys[rows])

    def upright(self, mask: np.ndarray) -> np.ndarray:
        if self.orientation == 1:
            return mask
        down, right = _DIRECTIONS[self.orientation]
        return np.ascontiguousarray(mask.T[::down, ::right])


# Whether the stored x runs down the upright photo, and the stored y to its right.
_DIRECTIONS = {5: (1, 1), 6: (1, -1), 7: (-1, -1), 8: (-1, 1)}


def pixel_grid(size: Size) -> Grid:
    return Grid(np.arange(size[0]) + 0.5, np.arange(size[1]) + 0.5)


def view_grid(
    size: Size | None, photo_path: Path, view: View, shape: tuple[int, int], *, stretch: bool = False
) -> Grid:
    """The centres of `shape` (h, w) cells over a view of the upright photo, annotated at `size`.

    With `stretch`, that size stands for the whole upright photo, whatever its proportions.
    """
    width, height = upright_size(photo_path)
    x0, y0, x1, y1 = view
    xs = x0 + (np.arange(shape[1]) + 0.5) / shape[1] * (x1 - x0)
    ys = y0 + (np.arange(shape[0]) + 0.5) / shape[0] * (y1 - y0)
    if size is None:
        return Grid(xs, ys)
    if not stretch and is_unturned(size, photo_path):
        orientation = exif_orientation(photo_path)
        down, right = _DIRECTIONS[orientation]
        stored_xs = ys if down > 0 else height - ys[::-1]
        stored_ys = xs if right > 0 else width - xs[::-1]
        return Grid(stored_xs * (size[0] / height), stored_ys * (size[1] / width), orientation)
    if not (stretch or same_proportions(size, (width, height))):
        raise FieldmarksError(
            f"{photo_path.name} is {width}×{height} pixels, but was annotated at {size[0]}×{size[1]}, which "
            "has other proportions. Use the photo that was annotated, or a scaled copy of it."
        )
    return Grid(xs * (size[0] / width), ys * (size[1] / height))


def is_unturned(size: Size, photo_path: Path) -> bool:
    """Whether it is the size of the photo's stored pixels, which an EXIF tag turns by a quarter."""
    upright = upright_size(photo_path)
    stored = upright[::-1]
    return (
        _distortion(size, stored) < _distortion(size, upright)
        and same_proportions(size, stored)
        and exif_orientation(photo_path) in _DIRECTIONS
    )


def same_proportions(a: Size, b: Size) -> bool:
    """Whether one size can be the other one scaled, allowing 1% and a pixel of rounding."""
    return _distortion(a, b) <= 0.01 + 1 / min(*a, *b)


def _distortion(a: Size, b: Size) -> float:
    wide, tall = a[0] * b[1], a[1] * b[0]
    return abs(wide - tall) / max(wide, tall)
