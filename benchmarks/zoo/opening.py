"""A case as a study, with its truth."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import fieldmarks
from zoo.building import build, preprocessing
from zoo.cases import HALVES, Case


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
            model, photos or self.folder / "photos", weights=weights, size=seen.size, fit=seen.fit
        )


def built(data: Path, work: Path, half: str) -> Iterator[Built]:
    """Each is trained once, into the `work` folder."""
    for number, case in enumerate(HALVES[half]):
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
