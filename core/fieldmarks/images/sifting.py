"""Which of a folder's files are its photos, and what the others are."""

import re
from collections import defaultdict
from pathlib import Path, PurePosixPath

from fieldmarks.file_names import on_disk
from fieldmarks.images.collection import LeftOut
from fieldmarks.images.files import TABLE_SUFFIXES, is_image
from fieldmarks.storage.files import stamp
from fieldmarks.tables import find_column, read_table

NOT_CLASSES = {"images", "image", "imgs", "img", "photos", "pictures", "data", "jpegimages"}
MASK_ENDING = re.compile(r"[-_.](mask|seg|segmentation)(_?\d)?$", re.IGNORECASE)  # of a file's stem
_MASK_FOLDER = re.compile(
    r"(segmentation|mask|annotation|label|trimap)s?([_-]?(class|object))?(png|visualization)?", re.IGNORECASE
)
_DOCUMENTS = (*TABLE_SUFFIXES, ".json", ".xml", ".yaml", ".yml", ".md", ".py", ".ipynb", ".db", ".ini")
_DOCUMENT_NAMES = ("README", "LICENSE", "LICENCE")


def sift(root: Path, files: list[str], stamps: dict[Path, str]) -> tuple[list[str], list[LeftOut]]:
    """Text files, which nobody takes for photos, are in neither."""
    left_out = defaultdict(list)
    images = [file for file in files if is_image(file)]
    for file in sorted(set(files).difference(images)):
        path = PurePosixPath(file)
        if (suffix := path.suffix.lower()) not in _DOCUMENTS and path.name not in _DOCUMENT_NAMES:
            left_out[f"{suffix} files" if suffix else "files without an extension"].append(file)
    left_out["masks"] = _masks(images)
    left_out["label maps"] = _label_maps(root, files, stamps)
    dropped = {*left_out["masks"], *left_out["label maps"]}
    found = [LeftOut(what, files) for what, files in left_out.items() if files]
    return [file for file in images if file not in dropped], sorted(found, key=lambda one: -len(one.files))


def _masks(images: list[str]) -> list[str]:
    """In a folder such as `masks/` beside one such as `images/`, or as `1_mask.png` beside `1.jpg`."""
    children = defaultdict(set)
    for folder in {file.rpartition("/")[0] for file in images}:
        parts = folder.split("/")
        for depth, name in enumerate(parts):
            children["".join(f"{part}/" for part in parts[:depth])].add(name)
    folders = {
        f"{parent}{name}/"
        for parent, names in children.items()
        if any(name.lower() in NOT_CLASSES for name in names)
        for name in names
        if _MASK_FOLDER.fullmatch(name)
    }
    stems = {file.rpartition(".")[0] for file in images}

    def is_mask(file: str) -> bool:
        if folders and any(file[: slash.end()] in folders for slash in re.finditer("/", file)):
            return True
        ending = file.lower().endswith(".png") and MASK_ENDING.search(file[: -len(".png")])
        return bool(ending and file[: ending.start()] in stems)

    return list(filter(is_mask, images))


def _label_maps(root: Path, files: list[str], stamps: dict[Path, str]) -> list[str]:
    """Broden keeps them among its photos, and its index tells the two apart."""
    homes = {
        f"{file[: -len('index.csv')]}images/": root / file for file in files if file.endswith("index.csv")
    }
    if root.name == "images":
        homes[""] = root.parent / "index.csv"
    found = []
    for prefix, index in homes.items():
        if stamp(index := on_disk(index)) and stamp(index.with_name("label.csv")):
            stamps[index] = stamp(index)
            rows = [row.cells for row in read_table(index)]
            if rows and (column := find_column(rows[0], ["image"])) is not None:
                others = (cell for cells in rows for n, cell in enumerate(cells) if n != column)
                named = {prefix + name for cell in others for name in cell.split(";") if is_image(name)}
                found += [file for file in files if file in named]
    return found
