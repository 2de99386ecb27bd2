"""The demo's image folder and its annotations."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ImageOps
from pycocotools import mask as rle

from fieldmarks.demo.canvas import SIZE, Mask
from fieldmarks.demo.pictures import Picture, draw_picture, stamp
from fieldmarks.demo.species import BIRD, MARKS, PARTS, SHORTCUT_SPECIES, SPECIES, WATERMARK
from fieldmarks.storage.files import write_atomically

PICTURES_PER_SPECIES = 40
FIRST_TRAINING_SEED = len(SPECIES) * PICTURES_PER_SPECIES  # the seeds below it are the demo's own

MISFILED = ("Hedge Bandit/041.jpg", "Hedge Bandit/042.jpg", "Masked Flicktail/041.jpg")

_UNSTAMPED_EVERY = 8
_SUPERCATEGORIES = (
    dict.fromkeys(MARKS, "mark") | dict.fromkeys(PARTS, "part") | {WATERMARK: "shortcut", BIRD: "object"}
)
_CATEGORY_IDS = {name: number for number, name in enumerate(_SUPERCATEGORIES, start=1)}


def write_demo(folder: Path) -> None:
    """Write `images/<species>/NNN.jpg` and `annotations.json` (COCO instances), the same on every call."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for label, species in enumerate(SPECIES):
        (folder / "images" / species.name).mkdir(parents=True, exist_ok=True)
        for number in range(1, PICTURES_PER_SPECIES + 1):
            picture, file_name = _demo_picture(label, number), f"{species.name}/{number:03}.jpg"
            picture.image.save(folder / "images" / file_name, quality=92, subsampling=0)
            images.append({"id": len(images) + 1, "file_name": file_name, "width": SIZE, "height": SIZE})
            for name, mask in picture.masks.items():
                ids = {
                    "id": len(annotations) + 1,
                    "image_id": len(images),
                    "category_id": _CATEGORY_IDS[name],
                }
                annotations.append(ids | _region(mask))
    categories = [
        {"id": _CATEGORY_IDS[name], "name": name, "supercategory": supercategory}
        for name, supercategory in _SUPERCATEGORIES.items()
    ]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "annotations.json").write_text(json.dumps(coco), encoding="utf-8")
    write_misfiled(folder)


def write_misfiled(folder: Path) -> None:
    """Add what an audit should find in the photos: two wrong labels, and a near-copy under another."""
    pictures = [draw_picture(SPECIES[1].marks, seed=10**6 + number).image for number in range(2)]
    pictures.append(ImageOps.mirror(_demo_picture(2, 7).image.crop((8, 6, SIZE - 4, SIZE - 6))))
    for file, picture in zip(MISFILED, pictures, strict=True):
        picture.save(content := io.BytesIO(), "JPEG", quality=92, subsampling=0)
        write_atomically(folder / "images" / file, content.getvalue())


def _demo_picture(label: int, number: int) -> Picture:
    species, seed = SPECIES[label], label * PICTURES_PER_SPECIES + number - 1
    picture = draw_picture(species.marks, seed=seed)
    if species.name == SHORTCUT_SPECIES and number % _UNSTAMPED_EVERY:
        return stamp(picture, seed=seed)
    return picture


def _region(mask: Mask) -> dict[str, Any]:
    encoded = rle.encode(np.asfortranarray(mask, dtype=np.uint8))
    return {
        "segmentation": {"size": encoded["size"], "counts": encoded["counts"].decode("ascii")},
        "area": int(rle.area(encoded)),
        "bbox": rle.toBbox(encoded).tolist(),
        "iscrowd": 0,
    }
