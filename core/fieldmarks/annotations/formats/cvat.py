"""CVAT for images (XML): boxes, polygons, ellipses and masks."""

from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import numpy as np

from fieldmarks.annotations.draft import Draft
from fieldmarks.annotations.images import AnnotatedImage, checked_size, faults_in
from fieldmarks.annotations.shapes import Bitmap, Ellipse, Shape, expand_runs, polygon, rectangle
from fieldmarks.errors import FieldmarksError
from fieldmarks.images.collection import SPLITS
from fieldmarks.tables import read_bytes


def parse(path: Path) -> Element:
    from defusedxml.ElementTree import fromstring

    try:
        return fromstring(read_bytes(path).lstrip())
    except (ParseError, ValueError, LookupError) as error:
        raise FieldmarksError(f"{path} is not plain, valid XML: {error}. Export it again.") from error


def recognise(data: Any) -> str | None:
    return "CVAT XML" if isinstance(data, Element) and data.tag == "annotations" else None


def read(root: Element, path: Path, prefix: str, draft: Draft) -> None:
    if root.find("track") is not None:
        raise FieldmarksError(f"{path} holds video tracks. Export it as 'CVAT for images'.")
    for number, node in enumerate(root.iterfind("image"), 1):
        with faults_in(f"{path}, image {node.get('name', number)}"):
            size = checked_size(node.attrib["width"], node.attrib["height"])
            split = SPLITS.get(node.get("subset", "").lower())
            image = AnnotatedImage(prefix + node.attrib["name"], size, split)
            draft.images.append(image)
            for child in node:
                if shape := _shape(child.tag, child.attrib):
                    draft.add(image, child.get("label"), shape)
                else:
                    draft.skip(f"<{child.tag}> entries, which mark no area", image.name)


def _shape(kind: str, fields: dict[str, str]) -> Shape | None:
    angle = float(fields.get("rotation") or 0)
    if kind == "box":
        x0, y0, x1, y1 = (float(fields[key]) for key in ("xtl", "ytl", "xbr", "ybr"))
        return rectangle((x0, y0, x1, y1), angle=angle, pivot=((x0 + x1) / 2, (y0 + y1) / 2))
    if kind == "polygon":
        return polygon(point.split(",") for point in fields["points"].split(";") if point.strip())
    if kind == "ellipse":
        x, y, radius_x, radius_y = (float(fields[key]) for key in ("cx", "cy", "rx", "ry"))
        return Ellipse(x, y, radius_x, radius_y, angle)
    if kind == "mask":
        left, top = float(fields["left"]), float(fields["top"])
        width, height = checked_size(fields["width"], fields["height"])
        runs = np.array(fields["rle"].split(","), np.int32)
        return Bitmap(partial(expand_runs, runs, (height, width)), (left, top, left + width, top + height))
    return None
