"""Recognising how a folder of photos is laid out."""

import os
import re
from dataclasses import replace
from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.file_names import on_disk
from fieldmarks.images import cub
from fieldmarks.images.collection import SPLITS, Collection, Photo
from fieldmarks.images.files import IMAGE_KINDS, TABLE_SUFFIXES, list_files
from fieldmarks.images.listing import read_listing
from fieldmarks.images.sifting import NOT_CLASSES, sift
from fieldmarks.images.sources import NO_CLASSES, classes_in_names, split_rule
from fieldmarks.storage.files import stamp

_SPLIT_ENDING = re.compile(r"[ _-]?(images|imgs|set|data|\d{4})$")  # as in train_images and val2017


def open_collection(source: Path) -> Collection:
    """List the photos of a folder, or of a CSV file of paths and labels. No photo is opened."""
    source, rule = split_rule(source)
    if not os.path.exists(source):  # noqa: PTH110 (false for any path that cannot be looked up)
        raise FieldmarksError(f"There is no folder or file {source}. Check the path.")
    if source.is_dir():
        return _open_folder(source.resolve(), rule)
    if source.suffix.lower() not in TABLE_SUFFIXES:
        raise FieldmarksError(
            f"{source} is neither a folder nor a CSV file. Give the folder that holds the photos "
            "(unpack an archive first, and save a spreadsheet as CSV)."
        )
    stamps = {source: stamp(source)}
    return replace(read_listing(source.resolve(), rule.strip("{}")), stamps=stamps)


def _open_folder(root: Path, pattern: str) -> Collection:
    stamps: dict[Path, str] = {}
    files, left_out = sift(root, list_files(root, stamps=stamps), stamps)
    if not files:
        advice = left_out[0] if left_out else "Check the path."
        raise FieldmarksError(f"{root} holds no {IMAGE_KINDS} images. {advice}")
    found = _laid_out(root, files, stamps)
    if pattern:
        found = _by_names(found, pattern)
    layout = found.layout
    if unlabelled := sum(photo.label is None for photo in found.photos) if found.classes else 0:
        layout += f" ({unlabelled:,} outside any class)"
    if left_out:
        first, others = left_out[0], sum(len(one.files) for one in left_out[1:])
        layout += f", without {len(first.files):,} {first.what}" + (f" and {others:,} more" if others else "")
    return replace(found, layout=layout, stamps=stamps, left_out=left_out)


def _laid_out(root: Path, files: list[str], stamps: dict[Path, str]) -> Collection:
    while True:
        if cub.is_cub(root) and (inside := _inside("images", files)):
            root, files = root / "images", inside
        if root.name == "images" and cub.is_cub(root.parent):
            stamps.update({path: stamp(path) for path in root.parent.glob("*.txt")})
            splits = dict(cub.read_index(root.parent).values())
            photos = [Photo(file, _label(_folders(file)), splits.get(file)) for file in files]
            return Collection(root, "CUB-200-2011 layout", photos)
        if (wrapper := _wrapper(files)) is None:
            return _by_folders(root, files)
        root, files = on_disk(root / wrapper), _inside(wrapper, files)


def _by_names(found: Collection, pattern: str) -> Collection:
    labels = classes_in_names([photo.file for photo in found.photos], pattern)
    if pattern != NO_CLASSES and not any(labels):
        raise FieldmarksError(f"No photo's name fits {pattern}. One of them is {found.photos[0].file}.")
    photos = [photo._replace(label=label) for photo, label in zip(found.photos, labels, strict=True)]
    return Collection(found.root, "classes in the file names" if any(labels) else "unlabelled folder", photos)


def _inside(folder: str, files: list[str]) -> list[str]:
    return [file[len(folder) + 1 :] for file in files if file.startswith(f"{folder}/")]


def _folders(file: str) -> list[str]:
    return file.split("/")[:-1]


def _label(folders: list[str]) -> str | None:
    return folders[0] if folders else None


def _split(folder: str) -> str | None:
    return SPLITS.get(_SPLIT_ENDING.sub("", folder.lower()))


def _wrapper(files: list[str]) -> str | None:
    """The one folder that holds every photo, unless it is a split or a lone class."""
    name, slash, _ = files[0].partition("/")
    if not slash or not files[-1].startswith(f"{name}/") or name.lower() in SPLITS:
        return None
    mostly_nested = 2 * sum(file.count("/") > 1 for file in files) > len(files)
    return name if mostly_nested or name.lower() in NOT_CLASSES else None


def _by_folders(root: Path, files: list[str]) -> Collection:
    top = {file.partition("/")[0] for file in files if "/" in file}
    splits = {name: split for name in top if (split := _split(name))}
    has_splits = splits.keys() == top or len(splits) > 1  # beside "bus" and "car", "train" is a class
    photos = []
    for file in files:
        folders = _folders(file)
        if not has_splits:
            split = SPLITS.get(folders[1].lower()) if len(folders) > 1 else None
            photos.append(Photo(file, _label(folders), split))
        elif folders and folders[0] in splits:
            photos.append(Photo(file, _label(folders[1:]), splits[folders[0]]))
        else:
            photos.append(Photo(file, None, None))
    labels = {photo.label for photo in photos if photo.label is not None}
    if not labels or (has_splits and all(label.lower() in NOT_CLASSES for label in labels)):
        return Collection(root, "unlabelled folder", [photo._replace(label=None) for photo in photos])
    layout = f"class folders under {', '.join(sorted(splits))}" if has_splits else "class folders"
    return Collection(root, layout, photos)
