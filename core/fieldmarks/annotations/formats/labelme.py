"""LabelMe: one JSON file for each image."""

import base64
import io
import math
import posixpath
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fieldmarks.annotations.draft import Draft
from fieldmarks.annotations.images import AnnotatedImage, checked_size, faults_in
from fieldmarks.annotations.shapes import Bitmap, Ellipse, Shape, polygon, rectangle
from fieldmarks.images.decoding import open_image
from fieldmarks.images.files import is_image


def recognise(data: Any) -> str | None:
    return "LabelMe" if isinstance(data, dict) and "shapes" in data else None


def read(data: dict, path: Path, prefix: str, draft: Draft) -> None:
    stated = str(data.get("imagePath")).replace("\\", "/")
    name = posixpath.normpath(prefix + (stated if is_image(stated) else path.stem))
    size = checked_size(data["imageWidth"], data["imageHeight"]) if data.get("imageWidth") else None
    image = AnnotatedImage(name, size)
    draft.images.append(image)
    for number, entry in enumerate(data["shapes"], 1):
        with faults_in(f"{path}, shape {number}"):
            kind = (entry.get("shape_type") or "polygon").strip().lower()
            if shape := _shape(kind, entry):
                draft.add(image, entry["label"], shape)
            else:
                draft.skip(f"{kind} shapes, which have no area", name)


def _shape(kind: str, entry: dict) -> Shape | None:
    points = [(float(x), float(y)) for x, y in entry["points"]]
    if kind in ("point", "points", "line", "linestrip"):
        return None
    if kind == "circle":
        radius = math.dist(*points)
        return Ellipse(*points[0], radius, radius)
    if kind == "mask":  # the two points are the first pixel and the last
        (x0, y0), (x1, y1) = ((int(x), int(y)) for x, y in points)
        return Bitmap(partial(_decode, base64.b64decode(entry["mask"])), (x0, y0, x1 + 1, y1 + 1))
    if kind == "rectangle" and len(points) == 2:
        return rectangle((*points[0], *points[1]))
    if kind in ("polygon", "rectangle", "oriented_rectangle", "rotation"):
        return polygon(points)
    raise ValueError(f"the shape type {kind!r} is unknown")


def _decode(png: bytes) -> np.ndarray:
    with open_image(io.BytesIO(png)) as image:
        return np.asarray(image.convert("L")) > 0
