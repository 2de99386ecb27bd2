"""A case as a study, with its truth."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import fieldmarks
from fieldmarks.images import load_photo
from zoo.building import build, preprocessing
from zoo.cases import SETS, Case

COPIES = 10


@dataclass(frozen=True)
class Flaw:
    number: int  # among its case's
    kind: str
    name: str
    label: str
    files: set[str]
    dependence: float | None


@dataclass(frozen=True)
class Built:
    case: Case
    folder: Path
    flaws: list[Flaw]

    def study(self, photos: Path | None = None, weights: Path | None = None) -> fieldmarks.OpenStudy:
        seen = preprocessing(self.case)
        model, weights = f"timm/{self.case.model}", weights or self.folder / "model.safetensors"
        return fieldmarks.open_study(
            model,
            photos or self.folder / "photos",
            weights=weights,
            size=seen.size,
            fit=seen.fit,
            class_names=self.case.photos.classes,
        )


def built(data: Path, work: Path, half: str) -> Iterator[Built]:
    """Each is trained once, into the `work` folder."""
    for number, case in enumerate(SETS[half]):
        if not (path := work / half / str(number) / "truth.json").exists():
            build(case, data, path.parent)
        truth = json.loads(path.read_text())
        flaws = [
            Flaw(
                n,
                flaw.kind,
                flaw.name,
                case.photos.classes[label],
                {*truth["files"][n]},
                truth["dependence"].get(str(n)),
            )
            for n, (label, flaw) in enumerate(case.flaws)
        ]
        yield Built(case, path.parent, flaws)


def write_crops(one: Built, folder: Path) -> None:
    """Ten times its photos, as random crops of them."""
    random = np.random.default_rng(0)
    for path in sorted((one.folder / "photos").rglob("*.jpg")):
        (target := folder / path.parent.relative_to(one.folder / "photos")).mkdir(parents=True, exist_ok=True)
        photo = load_photo(path)
        for copy in range(COPIES):
            cut = random.uniform(0, 0.08, 4) * (photo.size * 2)
            crop = photo.crop((cut[0], cut[1], photo.width - cut[2], photo.height - cut[3]))
            crop.save(target / f"{path.stem}-{copy}.jpg", quality=92)
