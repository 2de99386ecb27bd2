"""A class's explanations scored against annotated features."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.arrays import Array
from fieldmarks.errors import FieldmarksError
from fieldmarks.scores.matrix import Matrix, concept_feature_matrix
from fieldmarks.scores.protocol import THRESHOLDS, Score, score_overlaps
from fieldmarks.workflow.discovery import (
    Run,
    Selection,
    component_pixels,
    discover,
    factorised_neurons,
    maps_of,
)
from fieldmarks.workflow.features import annotations_key, coverage, masks
from fieldmarks.workflow.photos import see
from fieldmarks.workflow.session import QUICK, task
from fieldmarks.workflow.study import Study

if TYPE_CHECKING:
    from torch import Tensor

    from fieldmarks.concepts.clustering import Concepts

CAM_METHODS = ("Grad-CAM", "XGradCAM", "LayerCAM", "FullGrad")
COMPONENT_COUNTS = (3, 5, 10, 20, 40)
BASE_SIZES = (10, 50, 100, 200, 300)


class NoFeaturesError(FieldmarksError):
    """The annotations have nothing for the class's photos."""


@dataclass(frozen=True)
class ComponentScores:
    files: list[str]  # the run's photos on which a feature is visible
    features: list[str]
    iou: Array  # [files, components, features], at the chosen threshold
    score: Score

    def matrix(self, run: Run, concepts: "Concepts") -> Matrix:
        row = {file: number for number, file in enumerate(run.files)}
        labels = concepts.labels[[row[file] for file in self.files]]
        return concept_feature_matrix(self.iou, labels, len(concepts.concepts), self.features)


@dataclass(frozen=True)
class MethodScore:
    maps: int  # per image
    score: Score


@dataclass(frozen=True)
class MethodScores:
    methods: dict[str, MethodScore]


@dataclass(frozen=True)
class BestOverlaps:
    """For one photo and each method: its number of maps, and `[thresholds, features]` best IoUs."""

    methods: dict[str, tuple[int, Array]]


@task("Score the components of {selection.label}", QUICK)
def score_components(study: Study, selection: Selection, source: str) -> ComponentScores:
    run = discover(study, selection)

    def compute() -> ComponentScores:
        from fieldmarks.scores.overlap import chance_overlaps, overlaps

        files, features = _annotated(study, run, source)
        every, chance = [], []
        for file in study.session.steps("Scoring components", files):
            pixels, truth = (
                study.tensor(component_pixels(study, run, file)),
                _truth(study, source, file, features),
            )
            every.append(overlaps(pixels, truth).cpu().numpy())
            chance.append(chance_overlaps(pixels, truth, seed=len(every) - 1).cpu().numpy())
        iou = np.stack(every)
        score = score_overlaps(iou.max(2), features, np.stack(chance))
        return ComponentScores(files, features, iou[:, THRESHOLDS.index(score.threshold)], score)

    return study.session.cached(ComponentScores, _key(study, run, source), compute)


@task("Score the neurons' maps of {selection.label}")
def score_maps(study: Study, selection: Selection, source: str) -> MethodScores:
    """The components beside CRP with the top ten neurons and with all."""

    def methods(run: Run, file: str) -> dict[str, "Tensor"]:
        from fieldmarks.concepts.components import scale_maps, to_bytes

        maps = maps_of(study, run, file, run.images[file].key).in_pixels(study)
        maps = to_bytes(scale_maps(maps, "min-max") if selection.recipe.scaling == "min-max" else maps)
        components = study.tensor(component_pixels(study, run, file))
        return {"DCNE": components, f"CRP-{len(maps[:10])}": maps[:10], f"CRP-{len(maps)}": maps}

    return _score_methods(study, selection, source, "Scoring the neurons' maps", methods)


@task("Score the CAM methods on {selection.label}")
def score_cams(study: Study, selection: Selection, source: str) -> MethodScores:
    def methods(run: Run, file: str) -> dict[str, "Tensor"]:
        from fieldmarks.concepts.components import to_bytes
        from fieldmarks.scores.cams import cam_maps

        image = study.model_input(see(study.path(file), study.record.preprocessing).pixels)
        return {
            name: to_bytes(cam_maps(study.network, image, selection.target, name)) for name in CAM_METHODS
        }

    return _score_methods(study, selection, source, "Scoring the CAM methods", methods)


@task("Compare methods on {selection.label}")
def compare_methods(study: Study, selection: Selection, source: str) -> dict[str, MethodScore]:
    """The paper's comparison."""
    return {**score_maps(study, selection, source).methods, **score_cams(study, selection, source).methods}


@task("Sweep the settings on {selection.label}")
def sweep(study: Study, selection: Selection, source: str) -> dict[str, dict[int, Score]]:
    """The paper's two sweeps, from stored maps: scores by the number of `components`, and of `neurons`."""
    recipe = selection.recipe
    settings = {("components", count): replace(recipe, components=count) for count in COMPONENT_COUNTS}
    settings |= {
        ("neurons", size): replace(recipe, neurons=size) for size in BASE_SIZES if size <= recipe.neurons
    }

    def methods(run: Run, file: str) -> dict[str, "Tensor"]:
        from fieldmarks.concepts.components import find_components

        maps = maps_of(study, run, file, run.images[file].key).in_pixels(study)
        factorised = factorised_neurons(study, run.neurons, recipe)
        return {
            repr(other): find_components(maps[: other.neurons], factorised[: other.neurons], other).pixels
            for other in set(settings.values())
        }

    scores = _score_methods(study, selection, source, "Sweeping the settings", methods).methods
    sweeps: dict[str, dict[int, Score]] = {"components": {}, "neurons": {}}
    for (name, value), other in settings.items():
        sweeps[name][value] = scores[repr(other)].score
    return sweeps


def score_rows(scores: dict[str, MethodScore]) -> list[dict[str, object]]:
    """A table with a row for each method and feature."""
    return [
        {
            "method": name,
            "maps": method.maps,
            "threshold": method.score.threshold,
            "feature": feature,
            "images": result.images,
            "iou": round(result.iou.mean, 4),
            "low": round(result.iou.low, 4),
            "high": round(result.iou.high, 4),
            "chance": None if result.chance is None else round(result.chance, 4),
        }
        for name, method in scores.items()
        for feature, result in method.score.features.items()
    ]


def _score_methods(
    study: Study,
    selection: Selection,
    source: str,
    stage: str,
    methods: Callable[[Run, str], dict[str, "Tensor"]],
) -> MethodScores:
    run = discover(study, selection)
    key = _key(study, run, source, stage)

    def best(file: str, features: list[str]) -> BestOverlaps:
        from fieldmarks.scores.overlap import overlaps

        truth, found = _truth(study, source, file, features), methods(run, file)
        return BestOverlaps(
            {name: (len(maps), overlaps(maps, truth).amax(1).cpu().numpy()) for name, maps in found.items()}
        )

    def compute() -> MethodScores:
        files, features = _annotated(study, run, source)
        results = [
            study.session.cached(BestOverlaps, study.key(key, file), partial(best, file, features)).methods
            for file in study.session.steps(stage, files)
        ]
        tables = {name: np.stack([result[name][1] for result in results]) for name in results[0]}
        return MethodScores(
            {
                name: MethodScore(results[0][name][0], score_overlaps(table, features))
                for name, table in tables.items()
            }
        )

    return study.session.cached(MethodScores, key, compute)


def _key(study: Study, run: Run, source: str, *more: str) -> str:
    return study.key(run.key, annotations_key(study, source), *more)


def _annotated(study: Study, run: Run, source: str) -> tuple[list[str], list[str]]:
    """The run's photos with a visible feature, and those features."""
    found = coverage(study, source)
    known = set(found.files)
    visible = {
        file: names for file in run.files if file in known and (names := masks(study, source, file).features)
    }
    if not visible:
        raise NoFeaturesError(
            f"None of these {len(run.images)} photos of {run.selection.label} has an "
            "annotated feature in view. "
            f"The annotations match {len(known)} photos of the study; {len(found.missing)} have no photo "
            f"and {len(found.ambiguous)} could mean several."
        )
    return list(visible), sorted(set().union(*visible.values()))


def _truth(study: Study, source: str, file: str, features: list[str]) -> "Tensor":
    found, size = masks(study, source, file).unpacked(), study.record.preprocessing.size
    return study.tensor(np.stack([found.get(feature, np.zeros((size, size), bool)) for feature in features]))
