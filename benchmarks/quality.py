"""Components against real shapes and keypoints, beside their controls, and whether each top concept matters.

python benchmarks/quality.py FOLDER_WITH_cars_birds_AND_bird_crops [cars] [birds]
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score

import fieldmarks
from fieldmarks.analyses.scoring import score_components
from fieldmarks.api.concepts import ClassConcepts
from fieldmarks.study.annotations import require_annotations
from measuring import table

MODELS = {"ResNet-34": "timm/resnet34.tv_in1k", "ViT-S": "timm/vit_small_patch16_224.augreg_in21k_ft_in1k"}
PHOTOS, MINIVAN = 30, 656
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
ON_A_FEATURE = 0.08  # the IoU from which a component counts as lying on one


def agreement(found: ClassConcepts) -> tuple[float, float]:
    """The AMI between a component's concept and its feature, and the same with the concepts shuffled."""
    scores = score_components(found.study, found.result.run.selection, require_annotations(found.study))
    iou = np.nan_to_num(scores.iou)
    features = np.where(iou.max(2) < ON_A_FEATURE, -1, iou.argmax(2)).ravel()
    concepts = found.labels[[found.files.index(file) for file in scores.files]].ravel()
    shuffled = np.random.default_rng(0).permutation(concepts)
    return adjusted_mutual_info_score(features, concepts), adjusted_mutual_info_score(features, shuffled)


def cars(data: Path) -> Iterator[list[object]]:
    for name, model in MODELS.items():
        study = fieldmarks.open_study(
            model, data / "cars/photos", annotations=data / "cars/parts.json", fit="squash"
        )
        (label,) = study.study.catalogue.classes
        for recipe in ("default", "exact", "paper") if "ResNet" in name else ("default",):
            found = study.discover(label, target=MINIVAN, limit=PHOTOS, recipe=recipe)
            score = found.score()
            yield [
                name,
                f"`{recipe}`",
                f"{score.iou.mean:.3f}",
                "{:z.2f} / {:z.2f}".format(*agreement(found)),
            ]
        found = study.discover(label, target=MINIVAN, limit=PHOTOS)
        for method, other in list(found.compare_methods().items())[1:]:
            yield [name, method, f"{other.score.iou.mean:.3f}", ""]
        yield [name, "Chance", f"{found.score().chance:.3f}", ""]


def birds(data: Path) -> Iterator[list[object]]:
    for name, model in MODELS.items():
        for folder, label, target in SPECIES:
            study = fieldmarks.open_study(model, data / folder, annotations=data / folder, fit="squash")
            found = study.discover(label, target=target, limit=PHOTOS)
            score, removal = found.score(), found.removal(0)
            yield [
                name,
                label,
                f"{score.iou.mean:.3f} / {score.chance:.3f}",
                "{:z.2f} / {:z.2f}".format(*agreement(found)),
                len(found.concepts),
                f"{removal.drop.mean:z.1%} / {removal.control_drop.mean:z.1%}",
            ]


if __name__ == "__main__":
    folder, parts = Path(sys.argv[1]), sys.argv[2:] or ("cars", "birds")
    if "cars" in parts:
        table(["Model", "Maps", "IoU", "AMI / shuffled"], cars(folder))
    if "birds" in parts:
        heads = ["IoU / chance", "AMI / shuffled", "Concepts", "Drop: top concept / control"]
        table(["Model", "Species", *heads], birds(folder))
