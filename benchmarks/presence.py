"""The presence test against known truths: a planted mark over a whole data set, and unrelated photos.

python benchmarks/presence.py FOLDER_WITH_butterflies_coco_AND_xrays
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import fieldmarks
from fieldmarks.analyses.presence import presence_test
from fieldmarks.api.concepts import ClassConcepts
from fieldmarks.concepts.one_pass import neuron_activations
from fieldmarks.images import load_photo
from fieldmarks.study.model import classifier_of
from measuring import table
from planting import SIDE, Box, fine_tuned, plant, ruler, sticker

# The thresholds were set with other models, marks and photos, among them COCO's first 100.
CASES = [("resnet34.tv_in1k", sticker), ("vit_small_patch16_224.augreg_in21k_ft_in1k", ruler)]
COCO_PHOTOS, XRAYS = slice(100, 200), 30


def concept_on_the_mark(found: ClassConcepts, boxes: dict[str, Box]) -> tuple[int, float]:
    """The one whose regions most often peak on the mark, and how often."""

    def hits(concept: int) -> int:
        count = 0
        for file, sketch in found.result.sketches(concept).items():
            y, x = (np.array(np.unravel_index(sketch.argmax(), sketch.shape)) + 0.5) * SIDE / len(sketch)
            left, top, right, bottom = boxes.get(file, (0, 0, -1, -1))
            count += left <= x <= right and top <= y <= bottom
        return count

    best = max(range(len(found.concepts)), key=hits)
    return best, hits(best) / len(boxes.keys() & found.files)


def false_alarms(found: ClassConcepts, pictures: list[Image.Image]) -> np.ndarray:
    """For each concept that can be searched for, the share of the pictures in which it is found."""
    study, result = found.study, found.result
    test = presence_test(study, result.run.selection, result.grouping)
    pixels = np.stack([study.record.preprocessing.render(picture) for picture in pictures])
    margins = test.margins(neuron_activations(classifier_of(study), study.model_input(pixels)))
    return (margins.amax((2, 3)) > 0).float().mean(0).numpy()[test.searchable]


def rows(data: Path) -> Iterator[list[object]]:
    paths = sorted((data / "coco/images").iterdir())[COCO_PHOTOS] + sorted(data.glob("xrays/*/*"))[:XRAYS]
    unrelated = [*map(load_photo, paths), Image.new("RGB", (SIDE, SIDE), "grey")]
    for name, mark in CASES:
        with tempfile.TemporaryDirectory() as folder:
            boxes = plant(data / "butterflies/photos", Path(folder), mark)
            study = fieldmarks.open_study(fine_tuned(name, Path(folder)), folder)
            catalogue = study.study.catalogue
            found = study.discover(next(iter(catalogue.classes)), limit=30)
            concept, on_mark = concept_on_the_mark(found, boxes)
            said = {row["file"] for row in found.affected(concept)}
            right, alarms = len(said & boxes.keys()), false_alarms(found, unrelated)
            yield [
                name.split(".")[0],
                f"{mark.__name__}, in {len(boxes)} of {len(catalogue.labels)}",
                f"{on_mark:.0%}",
                f"{right / len(said):.2f} / {right / len(boxes):.2f}",
                f"{len(boxes.keys() & catalogue.classes[found.result.run.selection.label]) / len(boxes):.2f}",
                f"{alarms.mean():.1%} / {alarms.max():.1%}, {len(alarms)} concepts",
            ]


if __name__ == "__main__":
    heads = [
        "Model",
        "Mark",
        "Marks on which its concept peaks",
        "Precision / recall",
        "Recall by the label alone",
    ]
    table([*heads, "Unrelated photos: mean / worst"], rows(Path(sys.argv[1])))
