"""Folders of PNG masks: one file for each feature of an image, or one indexed file for each image."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from fieldmarks.annotations.draft import Draft
from fieldmarks.annotations.grid import Size, same_proportions
from fieldmarks.annotations.images import AnnotatedImage, LabelMap
from fieldmarks.annotations.mask_pixels import COLOUR, binary, distinct_values, mask_values, packed
from fieldmarks.annotations.shapes import Bitmap
from fieldmarks.class_names import read_names
from fieldmarks.errors import FieldmarksError
from fieldmarks.file_names import on_disk
from fieldmarks.images.decoding import open_image
from fieldmarks.images.files import is_image
from fieldmarks.images.sifting import MASK_ENDING
from fieldmarks.tables import read_text

NAMES_FILE = re.compile(r"(classes|class_?names|labels|labelmap|features)\.(txt|csv|json)", re.IGNORECASE)
_MASK_FOLDERS = ("segmentationclasspng", "segmentationclass", "masks")
_BACKGROUND = ("background", "bg", "none", "void", "unlabeled", "unlabelled", "ignore")
_VOID = 255  # in an indexed mask, by Pascal VOC's convention


def read(folder: Path, files: list[str], draft: Draft) -> str:
    """Read the masks among `files` (relative to `folder`), and return the name of their format."""
    draft.sources.append(folder)
    names_file = next(
        (on_disk(folder / f) for f in files if NAMES_FILE.fullmatch(PurePosixPath(f).name)), None
    )
    masks = [PurePosixPath(file) for file in files if file.lower().endswith(".png")]
    tops = {mask.parts[0].lower(): mask.parts[0] for mask in masks}
    if inner := next((tops[name] for name in _MASK_FOLDERS if name in tops), None):
        folder, masks = folder / inner, [mask.relative_to(inner) for mask in masks if mask.parts[0] == inner]
    flat = all(len(mask.parts) == 1 for mask in masks)
    if (names_file and flat) or _are_indexed(folder, masks):
        _read_indexed(folder, masks, names_file, draft)
        return "indexed PNG masks"
    images: dict[str, AnnotatedImage] = {}
    for mask, (name, feature) in zip(masks, _images_and_features(folder, masks), strict=True):
        size = _size(folder / mask)
        image = images.setdefault(name, AnnotatedImage(name, size))
        frame = image.size or size
        if not same_proportions(size, frame):
            raise FieldmarksError(f"{folder / mask} has other proportions than the other masks of {name}.")
        draft.add(image, feature, Bitmap(partial(binary, folder / mask), (0, 0, *frame)))
    draft.images += images.values()
    return "PNG masks"


def _images_and_features(folder: Path, masks: list[PurePosixPath]) -> list[tuple[str, str]]:
    """Which image and feature each file is for. Names with digits are taken to be the images'."""
    if all(len(mask.parts) > 1 for mask in masks):
        in_image_folders = all(
            is_image(mask.parent.name)
            or (re.search(r"\d", mask.parent.name) and not re.search(r"\d", mask.stem))
            for mask in masks
        )
        if in_image_folders:
            return [(str(mask.parent), mask.stem) for mask in masks]
        return [(_image_name(PurePosixPath(*mask.parts[1:])), mask.parts[0]) for mask in masks]
    if nested := [mask for mask in masks if len(mask.parts) > 1]:
        raise FieldmarksError(
            f"{folder} has masks both loose and in folders, such as {nested[0]}. "
            "Put each in its feature's folder."
        )
    suffixed = [match for mask in masks if (match := re.fullmatch(r"(.*\d)[-_. ]+([^\d_]\D*)", mask.stem))]
    if len(suffixed) == len(masks):
        return [(match[1], match[2]) for match in suffixed]
    return [(_image_name(mask), folder.name) for mask in masks]


def _image_name(mask: PurePosixPath) -> str:
    return MASK_ENDING.sub("", str(mask.with_suffix("")))


def _are_indexed(folder: Path, masks: list[PurePosixPath]) -> bool:
    """Whether some folder's masks use several values besides 0, going by a sample of each."""
    by_folder = defaultdict(list)
    for mask in masks:
        by_folder[mask.parts[0] if len(mask.parts) > 1 else ""].append(mask)
    for group in list(by_folder.values())[:: len(by_folder) // 20 + 1]:
        seen: set[int] = set()
        for mask in group[:: len(group) // (200 if len(by_folder) == 1 else 10) + 1]:
            values = distinct_values(folder / mask)
            seen.update({1} if values in ([0, 255], [255]) else values)
        if len(seen - {0}) > 1:
            return True
    return False


def _read_indexed(folder: Path, masks: list[PurePosixPath], names_file: Path | None, draft: Draft) -> None:
    values = {mask: distinct_values(folder / mask) for mask in masks}
    used = set().union(*values.values())
    if names_file is None:
        # 255 is a feature only in masks that spread a few greys over the whole range.
        void = {_VOID} if 0 < max(used - {_VOID}, default=0) < 50 else set()
        labels = {value: _describe(value) for value in used - void - {0}}
    else:
        labels = _named_values(names_file, used)
    names = {
        value: draft.feature(label)
        for value, label in labels.items()
        if value in used and not _is_background(label)
    }
    for mask in masks:
        size = _size(folder / mask)
        label_map = LabelMap(Bitmap(partial(mask_values, folder / mask), (0, 0, *size)), names, values[mask])
        draft.images.append(AnnotatedImage(_image_name(mask), size, label_maps=[label_map]))


def _named_values(path: Path, used: set[int]) -> dict[int, str]:
    coloured = re.findall(r"(?m)^([^#:\n]+):(\d+),(\d+),(\d+)", read_text(path))  # CVAT's labelmap.txt
    if coloured:
        colours = np.array([[entry[1:] for entry in coloured]]).astype(np.int64).clip(0, 255)
        labels = dict(zip(packed(colours)[0].tolist(), (entry[0] for entry in coloured), strict=True))
        if not used - {0} <= labels.keys():  # palette masks count the lines instead
            labels = dict(enumerate(entry[0] for entry in coloured))
    else:
        names = read_names(path)
        labels = names if isinstance(names, dict) else _numbered(path, names, used)
    if unnamed := used - labels.keys() - {0, _VOID}:
        raise FieldmarksError(f"{path} has no name for the masks' {_describe(min(unnamed))}. Add one.")
    return labels


def _numbered(path: Path, names: list[str], used: set[int]) -> dict[int, str]:
    names = [name for name in names if name != "__ignore__"]  # LabelMe lists it first, as -1
    if _is_background(names[0]):
        return dict(enumerate(names))
    if len(names) in used:
        return dict(enumerate(names, 1))
    raise FieldmarksError(
        f"{path} does not say whether {names[0]!r} is the value 0 or 1. Put 'background' on the first line, "
        "or each value before its name."
    )


def _is_background(name: str) -> bool:
    return name.strip("_ ").lower() in _BACKGROUND


def _describe(value: int) -> str:
    return f"colour #{value - COLOUR:06x}" if value >= COLOUR else f"value {value}"


def _size(path: Path) -> Size:
    with open_image(path) as image:
        return image.size
