"""Listing the files under a folder."""

import os
from collections import deque
from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.file_names import spelled
from fieldmarks.sharing import is_in_bounds
from fieldmarks.storage.files import stamp

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"),
    *(".heic", ".heif", ".hif", ".avif", ".ppm", ".pgm", ".dcm", ".dicom"),
)
IMAGE_KINDS = "JPEG, PNG, WebP, TIFF, BMP, GIF, HEIC, AVIF, PPM or DICOM"
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
MAX_ENTRIES = 3_000_000


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def list_files(
    root: Path, suffixes: tuple[str, ...] = ("",), stamps: dict[Path, str] | None = None
) -> list[str]:
    """Sorted, `spelled` relative paths of the visible files with these suffixes. Each folder is read once.

    `stamps` gets that of each folder, from before it was read.
    """
    files: list[str] = []
    root = root.resolve()
    seen = set(root.parents)
    pending = deque([""])
    entries = 0
    while pending:
        prefix = pending.pop()
        folder = (root / prefix).resolve()
        if folder in seen or not is_in_bounds(folder):
            continue
        seen.add(folder)
        if stamps is not None:
            stamps[folder] = stamp(folder)
        for entry in _scan(folder):
            entries += 1
            if is_hidden(entry.name):
                continue
            if entry.is_symlink() and os.path.isdir(entry):  # noqa: PTH112 (false for a link to itself)
                pending.appendleft(f"{prefix}{entry.name}/")  # last, so that a folder keeps its real name
            elif entry.is_dir(follow_symlinks=False):
                pending.append(f"{prefix}{entry.name}/")
            elif entry.name.lower().endswith(suffixes):
                files.append(spelled(prefix + entry.name))
        if entries > MAX_ENTRIES:
            raise FieldmarksError(f"{root} holds more than {MAX_ENTRIES:,} files. Choose a folder inside it.")
    return sorted(files)


def _scan(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((e for e in entries if e.name != "lost+found"), key=lambda entry: entry.name)
    except OSError as error:
        raise FieldmarksError(spelled(f"Cannot read the folder {folder}: {error.strerror}.")) from error
