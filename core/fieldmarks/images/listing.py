"""A table of photo paths with their labels and splits."""

import os
import posixpath
import re
from collections import defaultdict
from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.file_names import on_disk
from fieldmarks.images.collection import SPLITS, Collection, Photo, TableFacts
from fieldmarks.images.files import IMAGE_SUFFIXES, is_image, list_files
from fieldmarks.tables import Row, bare_heading, find_column, find_header, read_table, tidy_name, whole_number

_PATH_HEADINGS = ("path", "filepath", "imagepath", "file", "filename", "image")
_ID_HEADINGS = (*_PATH_HEADINGS, "imageid", "imagename", "idcode", "id")
_LABEL_HEADINGS = ("label", "labels", "classname", "labelname", "class", "category", "species", "target")
_TICKS = {"true": True, "false": False, "": False}
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null"}


def read_listing(path: Path, heading: str = "") -> Collection:
    """`heading` is that of the classes' column, if the user has said which it is."""
    rows = _with_extensions(path, _split_at_spaces(read_table(path)))
    first = next((i for i, row in enumerate(rows) if any(map(is_image, row.cells))), None)
    if first is None:
        raise FieldmarksError(f"{path} names no image. It needs a column of paths such as cats/001.jpg.")
    if (start := find_header(rows[:first], _PATH_HEADINGS + _LABEL_HEADINGS)) is not None:
        first = start + 1
    header = rows[first - 1].cells if first else []
    body = [row for row in rows[first:] if row.cells != header]
    file_column, label_columns, split_column = _columns(path, header, body, heading)

    photos: dict[str, list[Photo]] = {}
    for (line, cells), labels in zip(body, _labels(header, body, label_columns), strict=True):
        if not is_image(cells[file_column]):
            raise FieldmarksError(
                f"{path}, line {line}: {cells[file_column]!r} is not the path of an image. "
                "Correct or delete that line."
            )
        file = posixpath.normpath(cells[file_column].replace("\\", "/"))
        split = "" if split_column is None else cells[split_column]
        if split and split.lower() not in SPLITS:
            raise FieldmarksError(f"{path}, line {line}: the split {split!r} is not train, val or test.")
        listed = [Photo(file, label or None, SPLITS.get(split.lower())) for label in sorted(labels or {""})]
        if photos.setdefault(file, listed) != listed:
            raise FieldmarksError(
                f"{path}, line {line}: {file} is listed before with another label or split. Keep one line. "
                "A photo with several labels has them in one cell, as cat|dog."
            )
    in_order = [photo for file in sorted(photos) for photo in photos[file]]
    brought_up = (photo.label for listed in photos.values() for photo in listed if photo.label)
    is_ticked = len(label_columns) > 1
    facts = TableFacts(
        [tidy_name(header[i]) for i in label_columns] if is_ticked else list(dict.fromkeys(brought_up)),
        is_ticked,
        [
            name
            for i, name in enumerate(header)
            if name and i not in (file_column, split_column, *label_columns) and _repeats(body, i)
        ],
    )
    return Collection(_root(path, list(photos)), "table of paths", in_order, table=facts)


def _repeats(body: list[Row], column: int) -> bool:
    return 1 < len({row.cells[column] for row in body}) <= len(body) / 2


def _split_at_spaces(rows: list[Row]) -> list[Row]:
    """Lines such as `cats/1.jpg 0`."""
    parts = [cells[0].rpartition(" ") for _, cells in rows if len(cells) == 1]
    if not rows or len(parts) < len(rows) or not all(is_image(file.strip()) for file, _, _ in parts):
        return rows
    return [Row(row.line, [file.strip(), label]) for row, (file, _, label) in zip(rows, parts, strict=True)]


def _with_extensions(path: Path, rows: list[Row]) -> list[Row]:
    """For ids that are the photos' names without them, as Kaggle's are."""
    start = find_header(rows, _ID_HEADINGS)
    if start is None or any(is_image(cell) for row in rows for cell in row.cells):
        return rows
    column, body = find_column(rows[start].cells, _ID_HEADINGS) or 0, rows[start + 1 :]
    for root in filter(os.path.isdir, _roots(path)[::-1]):
        by_stem = defaultdict(list)
        for file in list_files(root, IMAGE_SUFFIXES):
            by_stem[file.rpartition(".")[0]].append(file)
        if any(row.cells[column] in by_stem for row in body):
            for line, cells in (row for row in body if row.cells != rows[start].cells):
                if len(found := by_stem[cells[column]]) != 1:
                    which = f"could be {' or '.join(found)}" if found else "is no photo"
                    raise FieldmarksError(f"{path}, line {line}: {cells[column]!r} {which} in {root}.")
                cells[column] = (root / found[0]).relative_to(path.parent).as_posix()
            break
    return rows


def _labels(header: list[str], body: list[Row], columns: list[int]) -> list[set[str]]:
    """Each row's classes: from one column of names, or from a column of 0 and 1 for each class."""
    if len(columns) != 1:
        return [{tidy_name(header[i]) for i in columns if _tick(row.cells[i])} for row in body]
    cells = [tidy_name(row.cells[columns[0]]) for row in body]
    known = set(cells)
    values = {cell for cell in known if cell.lower() not in _MISSING}
    if values and None not in map(whole_number, values):
        return [
            set() if cell.lower() in _MISSING else {cell} for cell in cells
        ]  # among numbers, NA is no class

    def parts(cell: str) -> set[str]:
        # A comma is as often part of a name, as in “tench, Tinca tinca”.
        by_comma = {part.strip() for part in cell.split(",")}
        return (
            by_comma if "," in cell and by_comma <= known else set(map(str.strip, re.split("[|;]", cell)))
        ) - {""}

    return [parts(cell) for cell in cells]


def _columns(
    path: Path, header: list[str], body: list[Row], heading: str
) -> tuple[int, list[int], int | None]:
    """The columns of the paths, the labels and the splits."""
    columns = list(zip(*(row.cells for row in body), strict=True))
    file = find_column(header, _PATH_HEADINGS)
    if file is None or not any(map(is_image, columns[file])):
        file = next(i for i, column in enumerate(columns) if any(map(is_image, column)))
    label = find_column(header, [bare_heading(heading)] if heading else _LABEL_HEADINGS)
    if heading and label is None:
        raise FieldmarksError(
            f"{path} has no column {heading!r}. It has: {', '.join(header) or 'no header'}."
        )
    split = find_column(header, ["split"])
    others = [i for i in range(len(columns)) if i not in (file, label, split) and any(columns[i])]
    if split is None:
        split = next((i for i in others if all(cell.lower() in SPLITS for cell in columns[i] if cell)), None)
    if label is not None:
        return file, [label], split
    others = [i for i in others if i != split and not _counts_rows(columns[i])]
    ticked = [i for i in others if header and header[i] and None not in map(_tick, columns[i])]
    if len(ticked) > 1 and ticked == others:
        return file, ticked, split
    if len(others) > 1:
        cells = [(row.line, row.cells[i]) for row in body for i in others]
        odd = [(line, cell) for line, cell in cells if _tick(cell) is None]
        advice = f" Or name it after the path: {path.name}/{{{header[others[0]]}}}." if header else ""
        if odd and len(odd) < len(cells) / 2:
            advice = " If each is a class, they may hold only 0 and 1, but line {} has {!r}.".format(*odd[0])
        raise FieldmarksError(
            f"{path} has several columns that could hold the classes. Head the right one 'label'.{advice}"
        )
    return file, others, split


def _tick(cell: str) -> bool | None:
    number = whole_number(cell)
    return bool(number) if number in (0, 1) else _TICKS.get(cell.lower())


def _counts_rows(column: tuple[str, ...]) -> bool:
    return len(column) > 2 and any(
        all(cell == str(number) for number, cell in enumerate(column, start)) for start in (0, 1)
    )


def _roots(path: Path) -> list[Path]:
    own = [path.with_suffix(""), path.with_name(f"{path.stem}_images")]
    if not any(map(os.path.isdir, own)) and re.fullmatch(r"(?i)(train.?)?labels", path.stem):
        own = [path.with_name("train"), path.with_name("train_images")]
    return [path.parent, path.parent / "images", *own]


def _root(path: Path, files: list[str]) -> Path:
    """The folder that the paths start from: the table's own, else one beside it."""
    sample = files[:: len(files) // 50 + 1]
    for root in _roots(path):
        if any(os.path.isfile(on_disk(root / file)) for file in sample):  # noqa: PTH113 (never raises)
            return root
    raise FieldmarksError(
        f"The images in {path} were not found, such as {path.parent / files[0]}. "
        "Paths must be absolute or start from the table's folder."
    )
