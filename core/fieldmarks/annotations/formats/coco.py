"""COCO: polygons, boxes, both kinds of run-length mask, and panoptic PNGs."""

import contextlib
from array import array
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fieldmarks.annotations.draft import OBJECT, Draft, inner_path
from fieldmarks.annotations.grid import Size, same_proportions
from fieldmarks.annotations.images import AnnotatedImage, LabelMap, checked_size, faults_in
from fieldmarks.annotations.shapes import Bitmap, Polygon, Shape, expand_runs, polygon, rectangle
from fieldmarks.errors import FieldmarksError
from fieldmarks.images.decoding import open_image

_SLACK = 2  # pixels by which a shape may pass the photo's edge


def compact(entry: dict) -> dict:
    """A JSON hook that packs polygons as they are parsed, in an eighth of the memory."""
    if isinstance(entry.get("segmentation"), list):
        with contextlib.suppress(TypeError, OverflowError):  # left for the reader to judge
            entry["segmentation"] = [array("f", part) for part in entry["segmentation"]]
    return entry


def recognise(data: Any) -> str | None:
    if not isinstance(data, dict) or not {"images", "annotations", "categories"} <= data.keys():
        return None
    return "COCO panoptic" if any("segments_info" in entry for entry in data["annotations"][:1]) else "COCO"


def read(data: dict, path: Path, prefix: str, draft: Draft) -> None:
    categories = {
        str(entry["id"]): (entry["name"], str(entry.get("supercategory") or "").strip())
        for entry in data["categories"]
    }
    has_objects = any(category != OBJECT for _, category in categories.values())
    marked = {categories.get(str(entry.get("category_id")), ("", ""))[1] for entry in data["annotations"]}
    images, polygons = _images(data, prefix), set[int]()
    is_label_studios = "Label Studio" in str(data.get("info"))
    panoptic = _panoptic_folder(data, path, draft) if recognise(data) == "COCO panoptic" else None
    for number, entry in enumerate(data["annotations"], 1):
        with faults_in(f"{path}, annotation {number}"):
            image = _look_up(images, entry, "image_id")
            if panoptic is not None:
                names = {
                    int(segment["id"]): draft.feature(*_look_up(categories, segment, "category_id"))
                    for segment in entry["segments_info"]
                }
                decode = partial(_segment_ids, panoptic / inner_path(entry["file_name"]))
                image.label_maps.append(LabelMap(Bitmap(decode, (0, 0, *_size(image))), names, list(names)))
                continue
            name, category = _look_up(categories, entry, "category_id")
            for shape in _shapes(entry, image):
                if is_object := has_objects and category == OBJECT:
                    image.objects.append(shape)
                if not is_object or marked == {OBJECT}:  # with nothing else marked, objects are features too
                    draft.add(image, name, shape, category)
                if is_label_studios and entry.get("segmentation") and isinstance(shape, Polygon):
                    polygons.add(id(shape))
    draft.images += (_with_upright(image, is_label_studios, polygons) for image in images.values())


def _with_upright(image: AnnotatedImage, is_label_studios: bool, polygons: set[int]) -> AnnotatedImage:
    """Label Studio shows a photo upright, but exports the size of its stored pixels.

    Its boxes are then in the upright photo's pixels, while its `polygons` are stretched to the stated size.
    In any other file, shapes show that they are upright by lying outside that size.
    """
    shapes = [*(shape for _, shape in image.regions), *image.objects]
    if image.size is None or not shapes or not all(isinstance(shape, Polygon) for shape in shapes):
        return image
    width, height = image.size
    right, bottom = (max(shape.bounds[side] for shape in shapes) - _SLACK for side in (2, 3))
    if not is_label_studios and not (
        (right > width or bottom > height) and right <= height and bottom <= width
    ):
        return image

    def upright(shape: Any) -> Shape:
        if id(shape) not in polygons or shape.bounds[2] > width + _SLACK or shape.bounds[3] > height + _SLACK:
            return shape
        return polygon(np.reshape(shape.coordinates, (-1, 2)) * (height / width, width / height))

    regions, objects = (
        [(name, upright(shape)) for name, shape in image.regions],
        [*map(upright, image.objects)],
    )
    return replace(
        image, upright=AnnotatedImage(image.name, (height, width), regions=regions, objects=objects)
    )


def _images(data: dict, prefix: str) -> dict[str, AnnotatedImage]:
    mask_sizes = {
        str(entry["image_id"]): entry["segmentation"]["size"][::-1]
        for entry in data["annotations"]
        if isinstance(entry.get("segmentation"), dict)
    }
    images = {}
    for entry in data["images"]:
        key = str(entry["id"])
        if key in images:
            raise ValueError(f"two images have the id {key}")
        size = (entry["width"], entry["height"]) if entry.get("width") else mask_sizes.get(key)
        images[key] = AnnotatedImage(prefix + entry["file_name"], checked_size(*size) if size else None)
    return images


def _look_up(table: dict[str, Any], entry: dict, key: str) -> Any:
    if str(entry[key]) not in table:
        raise ValueError(f"the file does not define the {key} {entry[key]!r}")
    return table[str(entry[key])]


def _size(image: AnnotatedImage) -> Size:
    if image.size is None:
        raise ValueError(f"{image.name} has no width and height")
    return image.size


def _shapes(entry: dict, image: AnnotatedImage) -> list[Shape]:
    segmentation = entry.get("segmentation")
    if isinstance(segmentation, dict):
        width, height = checked_size(*segmentation["size"][::-1])
        if not same_proportions((width, height), _size(image)):
            raise ValueError(f"its mask is {width}×{height}, which does not fit {image.name}")
        return [Bitmap(partial(_decode, segmentation["counts"], height, width), (0, 0, *_size(image)))]
    if segmentation and any(segmentation):
        parts = segmentation if isinstance(segmentation[0], array | list) else [segmentation]
        return [Polygon(part if isinstance(part, array) else array("f", map(float, part))) for part in parts]
    x, y, w, h = map(float, entry.get("bbox") or (0, 0, 0, 0))
    return [rectangle((x, y, x + w, y + h))]


def _decode(counts: str | list[int], height: int, width: int) -> np.ndarray:
    return expand_runs(_unpack_runs(counts) if isinstance(counts, str) else counts, (width, height)).T


def _unpack_runs(text: str) -> np.ndarray:
    """The run lengths in a compressed mask, which pycocotools would decode without checking their sum.

    A character holds 5 bits of a signed number, low bits first, and a sixth that says "more follow".
    From the fourth on, a number is the difference from the run two before.
    """
    codes = np.frombuffer(text.encode("ascii"), np.uint8).astype(np.int64) - 48
    if not codes.size or codes[-1] & 32:
        raise ValueError("a compressed mask is cut short")
    last = np.flatnonzero((codes & 32) == 0)
    first = np.concatenate([[0], last[:-1] + 1])
    digits = codes & 31
    digits[last] -= 2 * (digits[last] & 16)
    places = np.arange(len(codes)) - np.repeat(first, last - first + 1)
    runs = np.add.reduceat(digits << 5 * places, first)
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs


def _panoptic_folder(data: dict, path: Path, draft: Draft) -> Path:
    first = data["annotations"][0]["file_name"]
    for folder in (path.with_suffix(""), path.parent):
        if (folder / inner_path(first)).is_file():
            draft.sources.append(folder)
            return folder
    raise FieldmarksError(
        f"{path} needs its PNG files, such as {first}, in the folder {path.with_suffix('')}."
    )


def _segment_ids(path: Path) -> np.ndarray:
    with open_image(path) as image:
        return np.asarray(image.convert("RGBA")).view("<u4")[..., 0] & 0xFFFFFF  # R + 256 G + 256² B
