"""Broden: index.csv, label.csv and label maps under images/."""

from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from fieldmarks.annotations.draft import Draft, inner_path
from fieldmarks.annotations.images import AnnotatedImage, LabelMap, checked_size, faults_in
from fieldmarks.annotations.shapes import Bitmap
from fieldmarks.errors import FieldmarksError
from fieldmarks.images.collection import SPLITS
from fieldmarks.images.decoding import open_image
from fieldmarks.tables import find_header, read_table, whole_number


def recognise(folder: Path) -> str | None:
    return "Broden" if (folder / "index.csv").is_file() and (folder / "label.csv").is_file() else None


def read(folder: Path, draft: Draft) -> None:
    draft.sources.append(folder)
    names, categories = _labels(folder / "label.csv", draft)
    path, images = folder / "index.csv", folder / "images"
    for line, row in _records(path, "image"):
        with faults_in(f"{path}, line {line}"):
            if row["split"].lower() not in SPLITS:
                raise ValueError(f"the split {row['split']!r} is not train, val or test")
            size = checked_size(row["sw"], row["sh"])
            image = AnnotatedImage(row["image"], size, SPLITS[row["split"].lower()])
            draft.images.append(image)
            cells = [cell for column, cell in row.items() if column in categories and cell]
            for item in filter(None, map(str.strip, ";".join(cells).split(";"))):
                if item.lower().endswith(".png"):
                    bitmap = Bitmap(partial(_decode, images, inner_path(item)), (0, 0, *size))
                    image.label_maps.append(LabelMap(bitmap, names))
                elif (number := whole_number(item)) is not None and number in names:
                    image.regions.append((names[number], Bitmap(_everywhere, (0, 0, *size))))
                elif number != 0:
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


def _labels(path: Path, draft: Draft) -> tuple[dict[int, str], set[str]]:
    """The feature for each label number, and the categories, which head the columns of index.csv."""
    records = _records(path, "number")
    uses = Counter(row.get("name") for _, row in records)
    names, categories = {}, set()
    for line, row in records:
        with faults_in(f"{path}, line {line}"):
            number = whole_number(row["number"])
            own = [part.partition("(")[0].strip().lower() for part in row["category"].split(";")]
            if number is None or not row["name"] or not own[0]:
                raise ValueError("a label needs a whole number, a name and a category")
            categories.update(own)  # as in "object(812);part(40)", the commonest first
            name = row["name"] if uses[row["name"]] == 1 else f"{row['name']} ({number})"
            if number:
                names[number] = draft.feature(name, own[0])
    return names, categories


def _everywhere() -> np.ndarray:
    return np.ones((1, 1), bool)


def _decode(images: Path, name: str) -> np.ndarray:
    with open_image(images / name) as image:
        return np.asarray(image.convert("RGBA")).view("<u2")[..., 0]  # R + 256 G
