"""Label Studio's JSON and JSON-MIN: brush, polygon, rectangle and ellipse regions."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import numpy as np

from fieldmarks.annotations.draft import Draft
from fieldmarks.annotations.grid import Size
from fieldmarks.annotations.images import AnnotatedImage, checked_size, faults_in
from fieldmarks.annotations.shapes import Bitmap, Ellipse, Shape, expand_runs, polygon, rectangle
from fieldmarks.images.files import is_image

_NOMINAL_SIZE = (1000, 1000)


def recognise(data: Any) -> str | None:
    tasks = [task for task in _tasks(data) if isinstance(task, dict)]
    if any(map(_is_full, tasks)):
        return "Label Studio JSON"
    return "Label Studio JSON-MIN" if any(map(_minimal_regions, tasks)) else None


def read(data: Any, path: Path, prefix: str, draft: Draft) -> None:
    regions: dict[str, list[dict]] = defaultdict(list)  # several annotations of an image are joined
    for number, task in enumerate(_tasks(data), 1):
        with faults_in(f"{path}, task {number}"):
            name = _image_name(task["data"] if _is_full(task) else task)
            if _is_full(task):
                kept = [entry for entry in task["annotations"] if not entry.get("was_cancelled")]
                annotations = [_full_regions(entry["result"]) for entry in kept]
            else:
                found = _minimal_regions(task)
                annotations = [found] if found or task.get("annotation_id") else []
            if not annotations:
                draft.skip("tasks that nobody annotated", name)
            for annotation in annotations:
                regions[name] += annotation
    for name, found in regions.items():
        with faults_in(f"{path}, image {name}"):
            size = next(filter(None, map(_size, found)), None)
            image = AnnotatedImage(prefix + name, size or _NOMINAL_SIZE, is_relative=size is None)
            draft.images.append(image)
            for region in found:
                if size is None and ("rle" in region or region.get("rotation")):
                    draft.skip("brushes and turned shapes on images of no stated size", image.name)
                else:
                    _add(draft, image, region, size or _NOMINAL_SIZE)


def _tasks(data: Any) -> list:
    return data if isinstance(data, list) else [data]


def _is_full(task: dict) -> bool:
    return isinstance(task.get("data"), dict) and "annotations" in task


def _image_name(fields: dict) -> str:
    names = {key: _file_of(value) for key, value in fields.items() if isinstance(value, str)}
    images = {name for name in names.values() if is_image(name)}
    if "image" not in names and len(images) != 1:
        raise ValueError("it must name exactly one image")
    return names["image"] if "image" in names else images.pop()


def _file_of(address: str) -> str:
    if upload := re.search(r"/upload/(?:\d+/)?([^/?]+)(?:\?|$)", address):
        return upload[1]  # the folder is the project's number, and says nothing about the photo
    if not re.match(r"\w+://|/data/", address):
        return address
    parts = urlsplit(address)
    return parse_qs(parts.query).get("d", [parts.path.lstrip("/")])[0]  # /data/local-files/?d=PATH


def _is_region(value: Any) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint(("rle", "points", "x", "imageDataURL"))


def _minimal_regions(task: dict) -> list[dict]:
    """The regions stand under the name of the labelling tag, whatever that is."""
    return [item for value in task.values() if isinstance(value, list) for item in value if _is_region(item)]


def _full_regions(results: list[dict]) -> list[dict]:
    """A region's shape and labels may come as separate results with the same id."""
    drawn = [result for result in results if _is_region(result.get("value"))]
    if len({result.get("to_name") for result in drawn}) > 1:
        raise ValueError("it must annotate exactly one image")
    regions: list[dict] = []
    unlabelled: dict[object, dict] = {}
    for result in drawn:
        region = result | result["value"]
        if _labels(region):
            regions.append(region)
        else:
            unlabelled[region.get("id", len(unlabelled))] = region
    labelled = {region.get("id") for region in regions}
    return regions + [region for key, region in unlabelled.items() if key not in labelled]


def _labels(region: dict) -> list:
    values = [value for key, value in region.items() if key.endswith("labels") and value]
    return [label for value in values for label in (value if isinstance(value, list) else [value])]


def _size(region: dict) -> Size | None:
    """Regions that came in through the API or from a model may lack it."""
    if not (region.get("original_width") and region.get("original_height")):
        return None
    return checked_size(region["original_width"], region["original_height"])


def _add(draft: Draft, image: AnnotatedImage, region: dict, size: Size) -> None:
    shape = _shape(region, size)
    if shape is None:
        draft.skip("keypoints and other regions that are no brush, polygon, rectangle or ellipse", image.name)
        return
    for label in _labels(region) or [None]:
        draft.add(image, label, shape)


def _shape(region: dict, size: Size) -> Shape | None:
    across, down = size[0] / 100, size[1] / 100  # positions are percentages
    if "rle" in region:
        return Bitmap(partial(decode_brush, bytes(list(region["rle"])), _size(region) or size), (0, 0, *size))
    if "points" in region:
        return polygon((float(x) * across, float(y) * down) for x, y in region["points"])
    if "radiusX" not in region and "height" not in region:
        return None
    x, y, angle = float(region["x"]) * across, float(region["y"]) * down, float(region.get("rotation") or 0)
    if "radiusX" in region:
        return Ellipse(x, y, float(region["radiusX"]) * across, float(region["radiusY"]) * down, angle)
    box = (x, y, x + float(region["width"]) * across, y + float(region["height"]) * down)
    return rectangle(box, angle=angle, pivot=(x, y))


def decode_brush(data: bytes, size: Size) -> np.ndarray:
    """Bool [height, width] of the pixels that the brush touched.

    The bits hold the number of RGBA values (32), the size of a value (5) and four sizes of a length (4 each).
    Each run then has a flag (1), which size its length has (2), the length, and one value to repeat or, with
    the flag off, that many values. Sizes and lengths are stored less one.
    """
    bits = f"{int.from_bytes(data):0{8 * len(data)}b}"
    total = 4 * size[0] * size[1]
    if len(bits) < 53 or int(bits[:32], 2) != total:
        raise ValueError(f"a brush mask does not have {size[0]}×{size[1]} pixels")
    word = int(bits[32:37], 2) + 1
    length_sizes = {f"{i:02b}": int(bits[37 + 4 * i : 41 + 4 * i], 2) + 1 for i in range(4)}
    off = "0" * word
    changes = [0]  # the values at which the mask turns on or off
    painted, position, done = False, 53, 0
    while done < total and position + 4 + word <= len(bits):
        start = position + 3 + length_sizes[bits[position + 1 : position + 3]]
        length = int(bits[position + 3 : start], 2) + 1
        values, repeats = (1, length) if bits[position] == "1" else (length, 1)
        position = start + values * word
        for at in range(start, position, word):
            if bits.startswith(off, at) == painted:
                painted = not painted
                changes.append(done)
            done += repeats
    if done < total or position > len(bits):
        raise ValueError("a brush mask is cut short")
    pixels = np.minimum([*changes, total], total) // 4  # a pixel follows its fourth value, the alpha
    return expand_runs(np.diff(pixels), (size[1], size[0]))
