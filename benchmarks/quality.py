"""The DCNE paper's comparison on birds with part keypoints, and whether each top concept matters.

python benchmarks/quality.py FOLDER_WITH_birds_AND_bird_crops
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import fieldmarks
from measuring import table

# Folder, class and ImageNet output.
SPECIES = [
    ("birds", "European Goldfinch", 11),
    ("bird_crops", "Blue Jay", 17),
    ("birds", "Black footed Albatross", 146),
    ("birds", "Indigo Bunting", 14),
    ("birds", "American Goldfinch", 11),
    ("bird_crops", "Anna Hummingbird", 94),
    ("bird_crops", "Mallard", 97),
]
METHODS = [
    "DCNE",
    "DCNE, paper's recipe",
    "CRP-10",
    "CRP-300",
    "Grad-CAM",
    "XGradCAM",
    "LayerCAM",
    "FullGrad",
]


def rows(data: Path) -> Iterator[list[object]]:
    means = []
    for folder, label, target in SPECIES:
        study = fieldmarks.open_study(
            "timm/resnet34.tv_in1k", data / folder, annotations=data / folder, fit="squash"
        )
        found, paper = (
            study.discover(label, target=target, limit=30, recipe=name) for name in ("default", "paper")
        )
        scores = {name: method.score for name, method in found.compare_methods().items()} | {
            METHODS[1]: paper.score()
        }
        means.append([*(scores[name].iou.mean for name in METHODS), found.score().chance])
        removal = found.removal(0)
        yield [
            label,
            *(f"{iou:.3f}" for iou in means[-1]),
            f"{removal.drop.mean:z.0%} / {removal.control_drop.mean:z.0%}",
        ]
    yield ["Mean", *(f"{iou:.3f}" for iou in np.mean(means, 0)), ""]


if __name__ == "__main__":
    table(["Mean IoU", *METHODS, "Chance", "Drop: top concept / control"], rows(Path(sys.argv[1])))
