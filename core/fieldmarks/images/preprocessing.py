"""From a photo to a model's input."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from fieldmarks.errors import FieldmarksError

View = tuple[float, float, float, float]  # x0, y0, x1, y1 in the upright photo's pixels

MIN_SIZE, MAX_SIZE = 8, 2048
_FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}


@dataclass(frozen=True)
class Preprocessing:
    """How a model wants its photos. `mean` and `std` are on the 0–1 scale; one value means one channel."""

    size: int = 224
    fit: Literal["crop", "squash"] = "crop"
    crop_fraction: float = 0.875  # the share of the shorter side that a crop keeps
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"

    def __post_init__(self) -> None:
        for name in ("mean", "std"):  # JSON gives lists
            object.__setattr__(self, name, _channel_values(name, getattr(self, name)))
        if not isinstance(self.size, int) or not MIN_SIZE <= self.size <= MAX_SIZE:
            raise FieldmarksError(
                f"The size must be a whole number from {MIN_SIZE} to {MAX_SIZE} pixels, not {self.size!r}."
            )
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
        if min(self.std) <= 0:
            raise FieldmarksError(f"Each value of the std must be above 0, not {self.std}.")

    def view(self, width: int, height: int) -> View:
        """The part of an upright photo of this size that the model sees."""
        if self.fit == "squash":
            return (0.0, 0.0, float(width), float(height))
        # Rounded as torchvision's Resize and CenterCrop round.
        short = math.floor(self.size / self.crop_fraction + 1e-6)

        def span(side: int) -> tuple[float, float]:
            resized = short * side // min(width, height)
            start = round((resized - self.size) / 2)
            return start * side / resized, (start + self.size) * side / resized

        (x0, x1), (y0, y1) = span(width), span(height)
        return (x0, y0, x1, y1)

    def render(self, photo: Image.Image, *, size: int | None = None) -> np.ndarray:
        """The view as uint8 [size, size, 3], at the model's size unless another is given."""
        side = size or self.size
        source = photo.convert("L") if len(self.mean) == 1 else photo
        seen = source.resize((side, side), _FILTERS[self.interpolation], box=self.view(*photo.size))
        return np.array(seen.convert("RGB"))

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
