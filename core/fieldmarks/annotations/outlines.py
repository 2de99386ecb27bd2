"""Outlines drawn in the dashboard, as a COCO document."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldmarks.errors import FieldmarksError


@dataclass(frozen=True)
class Outline:
    file: str
    size: tuple[int, int]  # width and height of the upright photo
    feature: str
    points: list[tuple[float, float]]  # in that photo's pixels


def outlines_to_coco(outlines: Iterable[Outline]) -> dict[str, Any]:
    """A document for `json.dump` with one polygon for each outline, in their order."""
    images: dict[str, dict] = {}
    categories: dict[str, dict] = {}
    annotations: list[dict] = []
    for outline in outlines:
        points = np.array(outline.points, np.float64)
        if len(points) < 3 or not np.isfinite(points).all() or not outline.feature.strip():
            raise FieldmarksError(f"An outline on {outline.file} needs a name and at least three points.")
        width, height = map(int, outline.size)
        image = {"id": len(images) + 1, "file_name": outline.file, "width": width, "height": height}
        category = {"id": len(categories) + 1, "name": outline.feature, "supercategory": ""}
        xs, ys = points.T
        annotations.append(
            {
                "id": len(annotations) + 1,
                "image_id": images.setdefault(outline.file, image)["id"],
                "category_id": categories.setdefault(outline.feature, category)["id"],
                "segmentation": [points.ravel().tolist()],
                "area": float(abs(xs @ np.roll(ys, 1) - ys @ np.roll(xs, 1)) / 2),
                "bbox": [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist()],
                "iscrowd": 0,
            }
        )
    return {
        "info": {"description": "Outlines drawn in Fieldmarks"},
        "images": list(images.values()),
        "categories": list(categories.values()),
        "annotations": annotations,
    }
