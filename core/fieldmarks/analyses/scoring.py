"""A class's explanations scored against annotated features."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.analyses.discovery import Run, component_pixels, component_run, discover, source_of
from fieldmarks.analyses.engine import network_of
from fieldmarks.analyses.features import coverage, masks
from fieldmarks.analyses.map_kinds import exact_support
from fieldmarks.analyses.maps import neuron_maps
from fieldmarks.analyses.one_pass import coarse_maps
from fieldmarks.analyses.selection import Selection
from fieldmarks.arrays import Array
from fieldmarks.concepts.recipe import RECIPES, Recipe
from fieldmarks.errors import FieldmarksError
from fieldmarks.scores.matrix import Matrix, concept_feature_matrix
from fieldmarks.scores.protocol import THRESHOLDS, Score, score_overlaps
from fieldmarks.study.annotations import AnnotationSource
from fieldmarks.study.model import classifier_of
from fieldmarks.study.photos import model_pixels
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.session import QUICK
from fieldmarks.tasks.task import task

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


@dataclass(frozen=True)
class Sweeps:
    scores: dict[str, dict[int, Score]]  # by the number of `components`, and of `neurons`


@analysis("Score the components of {selection.label}", QUICK)
def score_components(study: Study, selection: Selection, source: AnnotationSource) -> ComponentScores:
    from fieldmarks.scores.overlap import chance_overlaps, overlaps

    run = discover(study, selection)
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


@analysis("Score the controls on {selection.label}", QUICK)
def score_controls(study: Study, selection: Selection, source: AnnotationSource) -> MethodScores:
    """Round blobs on the peaks of one heatmap, and ICE, with as many maps as there are components."""
    from fieldmarks.concepts.components import to_bytes
    from fieldmarks.concepts.grids import resized
    from fieldmarks.scores.controls import blobs, ice
    from fieldmarks.scores.overlap import overlaps

    run, classifier, count = discover(study, selection), classifier_of(study), selection.recipe.components
    files, features = _annotated(study, run, source)
    parts = ice(_middle_activations(study, files), count)
    best: dict[str, list[np.ndarray]] = {"Blobs": [], "ICE": []}
    for file, own in zip(study.session.steps("Scoring the controls", files), parts, strict=True):
        heat = _neuron_maps(study, run, file).relu().sum(0)
        for name, maps in (
            ("Blobs", blobs(heat, count)),
            ("ICE", resized(own[None], classifier.image_shape[1:])[0]),
        ):
            best[name].append(
                overlaps(to_bytes(maps), _truth(study, source, file, features)).amax(1).cpu().numpy()
            )
    return MethodScores(
        {name: MethodScore(count, score_overlaps(np.stack(rows), features)) for name, rows in best.items()}
    )


@analysis("Score exact CRP maps on {selection.label}")
def score_maps(study: Study, selection: Selection, source: AnnotationSource) -> MethodScores:
    """CRP with the top ten neurons and with all. It needs relevance rules."""
    if (recipe := selection.recipe).maps != "exact":
        selection = replace(selection, recipe=replace(RECIPES["exact"][0], neurons=recipe.neurons))
    return _score_methods(study, selection, source, "Scoring the neurons' maps")


@analysis("Score the CAM methods on {selection.label}")
def score_cams(study: Study, selection: Selection, source: AnnotationSource) -> MethodScores:
    return _score_methods(study, selection, source, "Scoring the CAM methods")


@task("Compare methods on {selection.label}")
def compare_methods(study: Study, selection: Selection, source: str, cams: bool) -> dict[str, MethodScore]:
    """The paper's comparison, and two controls. An exported study gives those that it has."""
    has_rules = study.is_exported or exact_support(study).refusal is None
    scorings = (score_controls, *[score_maps] * has_rules, *[score_cams] * cams)
    others = [(one.stored if study.is_exported else one)(study, selection, source) for one in scorings]
    return beside_components(selection, score_components(study, selection, source).score, others)


def beside_components(
    selection: Selection, own: Score, others: list[MethodScores | None]
) -> dict[str, MethodScore]:
    """DCNE is always the selection's own score, though CRP's comes with that of the exact components."""
    methods = {"DCNE": MethodScore(selection.recipe.components, own)}
    for found in filter(None, others):
        methods |= {name: method for name, method in found.methods.items() if name != "DCNE"}
    return methods


@analysis("Sweep the settings on {selection.label}")
def sweep(study: Study, selection: Selection, source: AnnotationSource) -> Sweeps:
    """The paper's two sweeps."""
    scores = _score_methods(study, selection, source, "Sweeping the settings").methods
    return Sweeps(
        {
            name: {value: scores[repr(recipe)].score for value, recipe in recipes.items()}
            for name, recipes in swept_recipes(selection.recipe).items()
        }
    )


def swept_recipes(recipe: Recipe) -> dict[str, dict[int, Recipe]]:
    return {
        "components": {count: replace(recipe, components=count) for count in COMPONENT_COUNTS},
        "neurons": {size: replace(recipe, neurons=size) for size in BASE_SIZES if size <= recipe.neurons},
    }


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


def _middle_activations(study: Study, files: list[str]) -> "Tensor":
    import torch

    classifier = classifier_of(study)
    images = (study.model_input(model_pixels(study, file)[None]) for file in files)
    return torch.cat([classifier.activations(image, classifier.middle) for image in images])


def _neuron_maps(study: Study, run: Run, file: str) -> "Tensor":
    method = run.method
    if method.recipe.maps == "exact":
        return neuron_maps(study, file, method.target, method.recipe.rules, method.neurons).in_pixels(study)
    return coarse_maps(study, file, method).in_pixels(study)


def _neuron_methods(study: Study, run: Run, file: str) -> dict[str, "Tensor"]:
    from fieldmarks.concepts.components import scale_maps, to_bytes

    maps = _neuron_maps(study, run, file)
    maps = to_bytes(scale_maps(maps, "min-max") if run.selection.recipe.scaling == "min-max" else maps)
    return {f"CRP-{len(maps[:10])}": maps[:10], f"CRP-{len(maps)}": maps}


def _cam_methods(study: Study, run: Run, file: str) -> dict[str, "Tensor"]:
    from fieldmarks.concepts.components import to_bytes
    from fieldmarks.scores.cams import cam_maps, cams_of_layers

    classifier, image = classifier_of(study), study.model_input(model_pixels(study, file))
    if exact_support(study).refusal:  # FullGrad needs each convolution's bias
        return {
            name: to_bytes(cams_of_layers(classifier, image, run.method.target, name))
            for name in CAM_METHODS[:-1]
        }
    return {
        name: to_bytes(cam_maps(network_of(classifier), image, run.method.target, name))
        for name in CAM_METHODS
    }


def _swept_methods(study: Study, run: Run, file: str) -> dict[str, "Tensor"]:
    recipe = run.selection.recipe
    recipes = list({other for swept in swept_recipes(recipe).values() for other in swept.values()})
    return dict(
        zip(map(repr, recipes), source_of(recipe).swept(study, file, run.method, recipes), strict=True)
    )


# By the stage that the user sees: for one photo, each method's uint8 maps.
_METHODS = {
    "Scoring the neurons' maps": _neuron_methods,
    "Scoring the CAM methods": _cam_methods,
    "Sweeping the settings": _swept_methods,
}


def _score_methods(study: Study, selection: Selection, source: str, stage: str) -> MethodScores:
    run = component_run(study, selection)
    files, features = _annotated(study, run, source)
    results = [
        _best_overlaps(study, run, source, stage, file, features).methods
        for file in study.session.steps(stage, files)
    ]
    return MethodScores(
        {
            name: MethodScore(
                maps, score_overlaps(np.stack([result[name][1] for result in results]), features)
            )
            for name, (maps, _) in results[0].items()
        }
    )


@analysis(exported=False)
def _best_overlaps(
    study: Study, run: Run, source: AnnotationSource, stage: str, file: str, features: list[str]
) -> BestOverlaps:
    from fieldmarks.scores.overlap import overlaps

    truth, found = _truth(study, source, file, features), _METHODS[stage](study, run, file)
    return BestOverlaps(
        {name: (len(maps), overlaps(maps, truth).amax(1).cpu().numpy()) for name, maps in found.items()}
    )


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
    found, shape = masks(study, source, file).unpacked(), study.record.preprocessing.shape
    return study.tensor(np.stack([found.get(feature, np.zeros(shape, bool)) for feature in features]))
