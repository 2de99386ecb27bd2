"""From a photo to a model's input."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from PIL import Image

from fieldmarks.errors import FieldmarksError
from fieldmarks.images.depth import ValueRange

View = tuple[float, float, float, float]  # x0, y0, x1, y1 in the upright photo's pixels

MIN_SIZE, MAX_SIZE = 8, 2048
_FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}


@dataclass(frozen=True)
class Preprocessing:
    """How a model wants its photos. `mean` and `std` are on the 0–1 scale; one value means one channel."""

    size: int | tuple[int, int] = 224  # a square's side, or (height, width)
    fit: Literal["crop", "squash"] = "crop"
    crop_fraction: float = 0.875  # the share of the shorter side that a crop keeps
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"
    value_range: ValueRange | None = None  # of images with more than 8 bits; by default, the study's own

    def __post_init__(self) -> None:
        for name in ("mean", "std"):  # JSON gives lists
            object.__setattr__(self, name, _channel_values(name, getattr(self, name)))
        object.__setattr__(self, "size", _checked_size(self.size))
        if self.value_range is not None:
            object.__setattr__(self, "value_range", _checked_range(self.value_range))
        if self.fit not in ("crop", "squash"):
            raise FieldmarksError(f"The fit must be 'crop' or 'squash', not {self.fit!r}.")
        if not isinstance(self.crop_fraction, int | float) or not 0.1 <= self.crop_fraction <= 1:
            raise FieldmarksError(f"The crop fraction must be from 0.1 to 1, not {self.crop_fraction!r}.")
        if self.interpolation not in tuple(_FILTERS):
            raise FieldmarksError(
                f"The interpolation must be 'bilinear' or 'bicubic', not {self.interpolation!r}."
            )
        if len(self.mean) != len(self.std):
            raise FieldmarksError(f"The mean {self.mean} and std {self.std} need the same number of values.")
        if max(self.mean) > 1:
            raise FieldmarksError("The mean and std are on the 0–1 scale. Divide these by 255.")
        if min(self.std) <= 0:
            raise FieldmarksError(f"Each value of the std must be above 0, not {self.std}.")

    @property
    def shape(self) -> tuple[int, int]:
        """(height, width)"""
        return (self.size, self.size) if isinstance(self.size, int) else self.size

    @property
    def size_text(self) -> str:
        return str(self.size) if isinstance(self.size, int) else "×".join(map(str, self.size))

    def view(self, width: int, height: int) -> View:
        """The part of an upright photo of this size that the model sees."""
        (w, h), (x0, y0, x1, y1) = self._resize_and_crop(width, height)
        return (x0 * width / w, y0 * height / h, x1 * width / w, y1 * height / h)

    def render(self, photo: Image.Image, *, size: int | None = None) -> np.ndarray:
        """The view as uint8 `[height, width, 3]`, at the model's size or with a longer side of `size`."""
        longer, resample = max(self.shape), _FILTERS[self.interpolation]
        source = photo.convert("L") if len(self.mean) == 1 else photo
        resized, crop = self._resize_and_crop(*photo.size)
        if size in (None, longer) and max(resized) <= 20 * longer:  # a long strip would not fit in memory
            seen = source.resize(resized, resample).crop(crop)
        else:
            height, width = (max(1, side * (size or longer) // longer) for side in self.shape)
            seen = source.resize((width, height), resample, box=self.view(*photo.size))
        return np.array(seen.convert("RGB"))

    def _resize_and_crop(self, width: int, height: int) -> tuple[tuple[int, int], tuple[int, int, int, int]]:
        """A size and a box in it, rounded as torchvision's Resize and CenterCrop round."""
        h, w = rows, columns = self.shape
        if self.fit == "crop":
            tight, own = (rows, height) if rows * width >= columns * height else (columns, width)
            short = math.floor(tight / self.crop_fraction + 1e-6)
            w, h = (short * side // own for side in (width, height))
        left, top = round((w - columns) / 2), round((h - rows) / 2)
        return (w, h), (left, top, left + columns, top + rows)

    def normalise(self, pixels: np.ndarray) -> np.ndarray:
        """Rendered uint8 [..., H, W, 3] to the model's float32 [..., C, H, W]."""
        channels = np.moveaxis(pixels[..., : len(self.mean)], -1, -3).astype(np.float32, order="C")
        mean, std = (np.array(values, np.float32)[:, None, None] for values in (self.mean, self.std))
        return (channels / 255 - mean) / std


def _channel_values(name: str, values: tuple[float, ...]) -> tuple[float, ...]:
    try:
        numbers = tuple(float(value) for value in values)
    except (TypeError, ValueError):
        numbers = ()
    if len(numbers) not in (1, 3) or not all(map(math.isfinite, numbers)):
        raise FieldmarksError(f"The {name} must be three numbers, or one for a grey model, not {values!r}.")
    return numbers


def _checked_size(size: Any) -> int | tuple[int, int]:
    sides = tuple(size) if isinstance(size, list | tuple) else (size, size)
    if len(sides) != 2 or not all(isinstance(side, int) and MIN_SIZE <= side <= MAX_SIZE for side in sides):
        raise FieldmarksError(
            f"The size must be a whole number from {MIN_SIZE} to {MAX_SIZE} pixels, or a height and a width "
            f"of that kind, not {size!r}."
        )
    return sides[0] if sides[0] == sides[1] else (sides[0], sides[1])


def _checked_range(values: Any) -> ValueRange:
    try:
        low, high = map(float, values)
        if -math.inf < low < high < math.inf:
            return low, high
    except (TypeError, ValueError):
        pass
    raise FieldmarksError(
        f"The value range must be a low and a high number, such as 0, 4095, not {values!r}."
    )
