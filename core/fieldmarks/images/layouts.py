"""Recognising how a folder of photos is laid out."""

import os
import re
from dataclasses import replace
from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.images import cub
from fieldmarks.images.collection import SPLITS, Collection, Photo
from fieldmarks.images.files import IMAGE_SUFFIXES, list_files
from fieldmarks.images.listing import read_listing
from fieldmarks.storage.files import stamp

_NOT_CLASSES = {"images", "image", "imgs", "img", "photos", "pictures", "data", "jpegimages"}
_MASKS = re.compile(r"(segmentation|mask|annotation|label|trimap)s?([_-]?(class|object))?", re.IGNORECASE)


def open_collection(source: Path) -> Collection:
    """List the photos of a folder, or of a CSV file of paths and labels. No photo is opened."""
    if not os.path.exists(source):  # noqa: PTH110 (false for any path that cannot be looked up)
        raise FieldmarksError(f"There is no folder or file {source}. Check the path.")
    if source.is_dir():
        stamps: dict[Path, str] = {}
        return replace(_open_folder(source.resolve(), stamps), stamps=stamps)
    if source.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise FieldmarksError(
            f"{source} is neither a folder nor a CSV file. Give the folder that holds the photos "
            "(unpack an archive first)."
        )
    stamps = {source: stamp(source)}
    return replace(read_listing(source.resolve()), stamps=stamps)


def _open_folder(root: Path, stamps: dict[Path, str]) -> Collection:
    files = list_files(root, IMAGE_SUFFIXES, stamps)
    if not files:
        raise FieldmarksError(f"{root} holds no JPEG, PNG, WebP, TIFF, BMP or GIF images. Check the path.")
    beside = ""
    while True:
        if cub.is_cub(root) and (inside := _inside("images", files)):
            root, files = root / "images", inside
        if root.name == "images" and cub.is_cub(root.parent):
            stamps.update({path: stamp(path) for path in root.parent.glob("*.txt")})
            splits = dict(cub.read_index(root.parent).values())
            photos = [Photo(file, _label(_folders(file)), splits.get(file)) for file in files]
            return Collection(root, "CUB-200-2011 layout", photos)
        if (wrapper := _beside_masks(files)) is not None:
            beside = f", without {len(files) - len(_inside(wrapper, files)):,} masks beside {wrapper}/"
        elif (wrapper := _wrapper(files)) is None:
            return replace(found := _by_folders(root, files), layout=found.layout + beside)
        root, files = root / wrapper, _inside(wrapper, files)


def _inside(folder: str, files: list[str]) -> list[str]:
    return [file[len(folder) + 1 :] for file in files if file.startswith(f"{folder}/")]


def _folders(file: str) -> list[str]:
    return file.split("/")[:-1]


def _label(folders: list[str]) -> str | None:
    return folders[0] if folders else None


def _beside_masks(files: list[str]) -> str | None:
    """The folder of photos, if all others beside it hold their masks."""
    top = {file.partition("/")[0] for file in files if "/" in file}
    photos = [name for name in top if not _MASKS.fullmatch(name)]
    return photos[0] if len(photos) == 1 < len(top) and photos[0].lower() in _NOT_CLASSES else None


def _wrapper(files: list[str]) -> str | None:
    """The one folder that holds every photo, unless it is a split or a lone class."""
    name, slash, _ = files[0].partition("/")
    if not slash or not files[-1].startswith(f"{name}/") or name.lower() in SPLITS:
        return None
    mostly_nested = 2 * sum(file.count("/") > 1 for file in files) > len(files)
    return name if mostly_nested or name.lower() in _NOT_CLASSES else None


def _by_folders(root: Path, files: list[str]) -> Collection:
    top = {file.partition("/")[0] for file in files if "/" in file}
    splits = {name for name in top if name.lower() in SPLITS}
    has_splits = splits == top or len(splits) > 1  # beside "bus" and "car", "train" is a class
    photos = []
    for file in files:
        folders = _folders(file)
        if not has_splits:
            split = SPLITS.get(folders[1].lower()) if len(folders) > 1 else None
            photos.append(Photo(file, _label(folders), split))
        elif folders and folders[0] in splits:
            photos.append(Photo(file, _label(folders[1:]), SPLITS[folders[0].lower()]))
        else:
            photos.append(Photo(file, None, None))
    unlabelled = sum(photo.label is None for photo in photos)
    if unlabelled == len(photos):
        return Collection(root, "unlabelled folder", photos)
    layout = f"class folders under {', '.join(sorted(splits))}" if has_splits else "class folders"
    return Collection(root, f"{layout} ({unlabelled:,} outside any class)" if unlabelled else layout, photos)
