"""Annotations while a reader gathers them."""

import math
from collections import defaultdict
from pathlib import Path

from fieldmarks.annotations.images import AnnotatedImage, Annotations
from fieldmarks.annotations.shapes import Shape
from fieldmarks.errors import FieldmarksError
from fieldmarks.tables import tidy_name

OBJECT = "object"  # as a feature's name or category, it marks the whole object
_RESERVED = ("__ignore__", "_background_")  # LabelMe's, which its converters pass on


class Draft:
    def __init__(self) -> None:
        self.images: list[AnnotatedImage] = []
        self.categories: dict[str, str] = {}
        self.sources: list[Path] = []
        self._skipped: dict[str, list[str]] = defaultdict(list)

    def feature(self, label: object, category: str = "") -> str:
        """Record a feature, and return its name."""
        name = tidy_name(str(label))
        self.categories.setdefault(name, category)
        return name

    def add(self, image: AnnotatedImage, label: object, shape: Shape, category: str = "") -> None:
        x0, y0, x1, y1 = shape.bounds
        if not math.isfinite(x0 + y0 + x1 + y1):
            raise ValueError("a coordinate is not a number")
        if label is None or not str(label).strip():
            self.skip("shapes without a label", image.name)
        elif label in _RESERVED:
            self.skip(f"shapes labelled {label}", image.name)
        elif x1 <= x0 or y1 <= y0:
            self.skip("shapes that have no area", image.name)
        else:
            image.regions.append((self.feature(label, category), shape))

    def skip(self, what: str, where: str) -> None:
        self._skipped[what].append(where)

    def mark_objects(self, *, all_features: bool) -> None:
        """A feature called “object” is that too; or, if the user says so, each feature is."""
        names = {name for name in self.categories if all_features or name.lower() == OBJECT}
        twins = [image.upright for image in self.images if image.upright]
        for image in self.images + twins if names else ():
            image.objects.extend(shape for name, shape in image.regions if name in names)
            image.objects.extend(one.region(names) for one in image.label_maps)

    def finish(self, path: Path, format: str) -> Annotations:
        skipped = [
            f"Left out {what}: {len(places):,}, the first in {places[0]}."
            for what, places in self._skipped.items()
        ]
        if not self.categories:
            raise FieldmarksError(" ".join([f"{path} ({format}) marks no region of any image.", *skipped]))
        return Annotations(format, dict(sorted(self.categories.items())), self.images, self.sources, skipped)


def inner_path(name: str) -> str:
    """A path that an export gives for one of its own files, which may not lie outside its folder."""
    path = name.replace("\\", "/")
    if path.startswith("/") or ".." in path.split("/") or ":" in path:
        raise ValueError(f"the path {name!r} leads out of the export's folder")
    return path
