"""Broden: index.csv, label.csv and label maps under images/."""

import re
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from fieldmarks.annotations.draft import Draft, path_within
from fieldmarks.annotations.images import AnnotatedImage, LabelMap, checked_size, faults_in
from fieldmarks.annotations.shapes import Bitmap
from fieldmarks.errors import FieldmarksError
from fieldmarks.images.collection import SPLITS
from fieldmarks.images.decoding import open_image
from fieldmarks.tables import find_header, read_table

_INDEX_COLUMNS = ("image", "split", "ih", "iw", "sh", "sw")  # every other column is a category


def recognise(folder: Path) -> str | None:
    return "Broden" if (folder / "index.csv").is_file() and (folder / "label.csv").is_file() else None


def read(folder: Path, draft: Draft) -> None:
    draft.sources.append(folder)
    names = _labels(folder / "label.csv", draft)
    path, images = folder / "index.csv", folder / "images"
    for line, row in _records(path, "image"):
        with faults_in(f"{path}, line {line}"):
            size = checked_size(row["sw"], row["sh"])
            image = AnnotatedImage(row["image"], size, SPLITS.get(row["split"].lower()))
            draft.images.append(image)
            cells = ";".join(cell for column, cell in row.items() if column and column not in _INDEX_COLUMNS)
            for item in filter(None, map(str.strip, cells.split(";"))):
                if not item.isdecimal():
                    path_within(images, item)  # checked now, but kept as text, which is far smaller
                    image.label_maps.append(
                        LabelMap(Bitmap(partial(_decode, images, item), (0, 0, *size)), names)
                    )
                elif int(item) in names:
                    image.regions.append((names[int(item)], Bitmap(_everywhere, (0, 0, *size))))
                elif int(item):
                    raise ValueError(f"label.csv has no label {item}")


def _records(path: Path, first_column: str) -> list[tuple[int, dict[str, str]]]:
    rows = read_table(path)
    start = find_header(rows, [first_column])
    if start is None:
        raise FieldmarksError(f"{path} has no column '{first_column}'. Restore Broden's header line.")
    header = [cell.lower() for cell in rows[start].cells]
    return [
        (line, dict(zip(header, cells, strict=True)))
        for line, cells in rows[start + 1 :]
        if cells != rows[start].cells
    ]


def _labels(path: Path, draft: Draft) -> dict[int, str]:
    records = _records(path, "number")
    uses = Counter(row.get("name") for _, row in records)
    names = {}
    for line, row in records:
        with faults_in(f"{path}, line {line}"):
            number = int(row["number"])
            name = row["name"] if uses[row["name"]] == 1 else f"{row['name']} ({number})"
            category = re.split("[(;]", row["category"])[0].strip()  # "object(812);part(40)": the commonest
            if number:
                names[number] = draft.feature(name, category)
    return names


def _everywhere() -> np.ndarray:
    return np.ones((1, 1), bool)


def _decode(images: Path, name: str) -> np.ndarray:
    with open_image(path_within(images, name)) as image:
        return np.asarray(image.convert("RGBA")).view("<u2")[..., 0]  # R + 256 G
