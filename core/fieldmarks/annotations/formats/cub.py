"""CUB-200-2011: each visible keypoint becomes a disc, and the bounding box is the object."""

from pathlib import Path

from fieldmarks.annotations.draft import Draft, inner_path
from fieldmarks.annotations.images import AnnotatedImage, faults_in
from fieldmarks.annotations.shapes import Ellipse, rectangle
from fieldmarks.images.cub import read_index, read_records

DISC_RADIUS = 0.08  # times the square root of the box's area


def recognise(folder: Path) -> str | None:
    return "CUB keypoints" if (folder / "parts" / "part_locs.txt").is_file() else None


def read(folder: Path, draft: Draft) -> None:
    draft.sources.append(folder)
    images = {
        number: AnnotatedImage(file, split=split, original=folder / "images" / inner_path(file))
        for number, (file, split) in read_index(folder).items()
    }
    draft.images += images.values()
    radii = {}
    for number, x, y, w, h in read_records(folder / "bounding_boxes.txt", int, *[float] * 4):
        radii[number] = DISC_RADIUS * abs(w * h) ** 0.5
        if number in images:
            images[number].objects.append(rectangle((x, y, x + w, y + h)))
    parts = {
        number: name.removeprefix("left ").removeprefix("right ")
        for number, name in read_records(folder / "parts" / "parts.txt", int, str)
    }
    path = folder / "parts" / "part_locs.txt"
    for number, part, x, y, visible in read_records(path, int, int, float, float, float):
        if visible and number in images:
            with faults_in(f"{path}, image {number}"):
                if part not in parts or number not in radii:
                    raise ValueError(f"part {part} has no name, or the image no bounding box")
                draft.add(images[number], parts[part], Ellipse(x, y, radii[number], radii[number]))
