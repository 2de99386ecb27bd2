"""The one form that every annotation format is read into."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fieldmarks.annotations.grid import Grid, Size, is_unturned, pixel_grid, view_grid
from fieldmarks.annotations.shapes import Bitmap, Shape
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import View, upright_size
from fieldmarks.images.decoding import MAX_PIXELS


@contextmanager
def faults_in(place: object) -> Iterator[None]:
    """Turn what goes wrong with malformed data into a message that says where."""
    try:
        yield
    except KeyError as error:
        raise FieldmarksError(f"{place}: {error} is missing. Export the annotations again.") from error
    except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
        raise FieldmarksError(f"{place} is malformed: {error}. Export the annotations again.") from error


def checked_size(width: Any, height: Any) -> Size:
    size = round(float(width)), round(float(height))
    if min(size) < 1 or size[0] * size[1] > MAX_PIXELS or max(size) > 1_000_000:
        raise ValueError(f"the size {width}×{height} is not from 1 pixel to {MAX_PIXELS // 10**6} megapixels")
    return size


@dataclass(frozen=True, slots=True)
class LabelMap:
    """A picture whose pixel values stand for features."""

    bitmap: Bitmap
    names: Mapping[int, str]  # values without a name are no feature
    values: list[int] | None = None  # those that occur, where that is known without decoding

    def features(self) -> list[str]:
        values = np.unique(self.bitmap.decode()).tolist() if self.values is None else self.values
        return [self.names[value] for value in values if value in self.names]

    def region(self, features: Container[str]) -> Bitmap:
        values = [value for value, name in self.names.items() if name in features]
        return Bitmap(lambda: np.isin(self.bitmap.decode(), values), self.bitmap.bounds)


@dataclass(frozen=True, eq=False)
class AnnotatedImage:
    name: str
    stated_size: Size | None = None
    split: str | None = None
    original: Path | None = None  # the annotated photo, for a format that states no size
    regions: list[tuple[str, Shape]] = field(default_factory=list, repr=False)
    label_maps: list[LabelMap] = field(default_factory=list, repr=False)
    objects: list[Shape] = field(default_factory=list, repr=False)
    is_relative: bool = False  # its size is nominal, and stands for the whole photo
    # In its place if the size proves to be the unturned photo's, for a tool that showed the upright one.
    upright: "AnnotatedImage | None" = field(default=None, repr=False)

    @property
    def size(self) -> Size | None:
        """(width, height) at which the image was annotated."""
        if self.original is not None and self.original.is_file():
            return upright_size(self.original)
        return self.stated_size

    @cached_property
    def features(self) -> list[str]:
        mapped = [feature for label_map in self.label_maps for feature in label_map.features()]
        return sorted({feature for feature, _ in self.regions}.union(mapped))

    def masks(self, photo_path: Path, view: View, shape: tuple[int, int]) -> dict[str, np.ndarray]:
        """Bool masks of `shape` (h, w) over a view of the upright photo, for the features that show there."""
        image, grid = self._placed(photo_path, view, shape)
        return image.masks_on(grid)

    def object_mask(self, photo_path: Path, view: View, shape: tuple[int, int]) -> np.ndarray | None:
        """Where the whole object is, like one of `masks`. None if the annotations do not say."""
        if not self.objects:
            return None
        image, grid = self._placed(photo_path, view, shape)
        mask = grid.blank()
        with faults_in(f"The annotation of {self.name}"):
            for window, covered in map(grid.sample, image.objects):
                mask[window] |= covered
        return grid.upright(mask)

    def joined(self, other: "AnnotatedImage") -> "AnnotatedImage":
        """With another annotation of the same photo, at the same size."""
        return replace(
            self,
            regions=self.regions + other.regions,
            label_maps=self.label_maps + other.label_maps,
            objects=self.objects + other.objects,
            upright=self.upright and other.upright and self.upright.joined(other.upright),
        )

    def _placed(self, photo_path: Path, view: View, shape: tuple[int, int]) -> tuple["AnnotatedImage", Grid]:
        size = self.size
        image = self.upright if self.upright and size and is_unturned(size, photo_path) else self
        return image, view_grid(image.size, photo_path, view, shape, stretch=image.is_relative)

    def masks_on(self, grid: Grid) -> dict[str, np.ndarray]:
        masks: dict[str, np.ndarray] = defaultdict(grid.blank)
        with faults_in(f"The annotation of {self.name}"):
            for feature, shape in self.regions:
                window, covered = grid.sample(shape)
                if covered.any():
                    masks[feature][window] |= covered
            for label_map in self.label_maps:
                window, values = grid.sample(label_map.bitmap)
                for value in np.unique(values).tolist():
                    if value in label_map.names:
                        masks[label_map.names[value]][window] |= values == value
        return {feature: grid.upright(masks[feature]) for feature in sorted(masks)}


@dataclass(frozen=True, eq=False)
class Annotations:
    format: str
    categories: dict[str, str] = field(repr=False)  # for each feature; "" where the format has none
    images: list[AnnotatedImage] = field(repr=False)
    sources: list[Path]  # the files and folders that were read, or that masks are read from
    skipped: list[str]  # sentences on what was left out

    @property
    def features(self) -> list[str]:
        return list(self.categories)


def summarise(annotations: Annotations) -> dict[str, Any]:
    """In how many images each feature shows, and on how many pixels at the annotated resolution."""
    images: Counter[str] = Counter()
    pixels: Counter[str] = Counter()
    for image in annotations.images:
        for feature, mask in image.masks_on(pixel_grid(image.size or _extent(image))).items():
            images[feature] += 1
            pixels[feature] += int(np.count_nonzero(mask))
    return {
        "format": annotations.format,
        "images": len(annotations.images),
        "features": {name: {"images": images[name], "pixels": pixels[name]} for name in annotations.features},
        "skipped": annotations.skipped,
    }


def _extent(image: AnnotatedImage) -> Size:
    """A size that holds all the shapes, for an image whose own is unknown."""
    corners = [(1.0, 1.0)] + [shape.bounds[2:] for _, shape in image.regions]
    with faults_in(f"The annotation of {image.name}"):
        return checked_size(*(math.ceil(max(side)) for side in zip(*corners, strict=True)))
