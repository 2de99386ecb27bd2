"""A table of photo paths with their labels and splits."""

import os
import posixpath
from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.images.collection import SPLITS, Collection, Photo
from fieldmarks.images.files import is_image
from fieldmarks.tables import Row, find_column, find_header, read_table, tidy_name

_PATH_HEADINGS = ("path", "filepath", "imagepath", "file", "filename", "image")
_LABEL_HEADINGS = ("label", "labels", "classname", "labelname", "class", "category", "species", "target")


def read_listing(path: Path) -> Collection:
    rows = read_table(path)
    first = next((i for i, row in enumerate(rows) if any(map(is_image, row.cells))), None)
    if first is None:
        raise FieldmarksError(f"{path} names no image. It needs a column of paths such as cats/001.jpg.")
    if (start := find_header(rows[:first], _PATH_HEADINGS + _LABEL_HEADINGS)) is not None:
        first = start + 1
    header = rows[first - 1].cells if first else []
    body = [row for row in rows[first:] if row.cells != header]
    file_column, label_column, split_column = _columns(path, header, body)

    photos: dict[str, Photo] = {}
    for line, cells in body:
        if not is_image(cells[file_column]):
            raise FieldmarksError(
                f"{path}, line {line}: {cells[file_column]!r} is not the path of an image. "
                "Correct or delete that line."
            )
        file = posixpath.normpath(cells[file_column].replace("\\", "/"))
        label = "" if label_column is None else tidy_name(cells[label_column])
        split = "" if split_column is None else cells[split_column]
        if split and split.lower() not in SPLITS:
            raise FieldmarksError(f"{path}, line {line}: the split {split!r} is not train, val or test.")
        photo = Photo(file, label or None, SPLITS.get(split.lower()))
        if photos.setdefault(file, photo) != photo:
            raise FieldmarksError(
                f"{path}, line {line}: {file} is listed before with another label or split. Keep one line."
            )
    return Collection(_root(path, list(photos)), "table of paths", sorted(photos.values()))


def _columns(path: Path, header: list[str], body: list[Row]) -> tuple[int, int | None, int | None]:
    """The columns of the paths, the labels and the splits."""
    columns = list(zip(*(row.cells for row in body), strict=True))
    file = find_column(header, _PATH_HEADINGS)
    if file is None or not any(map(is_image, columns[file])):
        file = next(i for i, column in enumerate(columns) if any(map(is_image, column)))
    label = find_column(header, _LABEL_HEADINGS)
    split = find_column(header, ["split"])
    others = [i for i in range(len(columns)) if i not in (file, label, split) and any(columns[i])]
    if split is None:
        split = next((i for i in others if all(cell.lower() in SPLITS for cell in columns[i] if cell)), None)
    if label is not None:
        return file, label, split
    others = [i for i in others if i != split and not _counts_rows(columns[i])]
    if len(others) > 1:
        raise FieldmarksError(
            f"{path} has several columns that could hold the classes. Head the right one 'label'."
        )
    return file, others[0] if others else None, split


def _counts_rows(column: tuple[str, ...]) -> bool:
    return len(column) > 2 and any(
        all(cell == str(number) for number, cell in enumerate(column, start)) for start in (0, 1)
    )


def _root(path: Path, files: list[str]) -> Path:
    """The folder that the paths start from: the table's own, else one beside it."""
    sample = files[:: len(files) // 50 + 1]
    for root in (path.parent, path.parent / "images", path.with_suffix("")):
        if any(os.path.isfile(root / file) for file in sample):  # noqa: PTH113 (never raises)
            return root
    raise FieldmarksError(
        f"The images in {path} were not found, such as {path.parent / files[0]}. "
        "Paths must be absolute or start from the table's folder."
    )
