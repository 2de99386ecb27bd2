"""A class's photos as components."""

import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fieldmarks.arrays import Array
from fieldmarks.concepts.embedding import Traits
from fieldmarks.concepts.recipe import Recipe
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import UnreadableImageError, View
from fieldmarks.workflow.maps import Maps, Neuron, neuron_maps, neuron_relevances, stored_maps
from fieldmarks.workflow.parallel import each_photo
from fieldmarks.workflow.photos import Sight, look, see
from fieldmarks.workflow.session import QUICK, NotComputedError, request_for, task
from fieldmarks.workflow.study import Study
from fieldmarks.workflow.survey import UnreadableClassError, class_summary

FIRST_SAMPLE = 30
SKETCH_SIDE = 28
# For the first estimate of the time left: mapping an image takes about this many times as long as ranking.
MAPPING_COST = 14


@dataclass(frozen=True)
class Selection:
    """Which photos to explain, for which output, and how."""

    label: str
    target: int
    limit: int | None = None
    recipe: Recipe = Recipe()  # noqa: RUF009 (frozen)
    only: str | None = None  # one photo, in place of the class's


@dataclass(frozen=True)
class ImageSummary:
    key: str  # of its pixels
    view: View
    predictions: list[tuple[int, float]]  # the five likeliest outputs
    probability: float  # of the target
    shares: Array  # [components]
    similarities: Array  # [components, neurons]
    strengths: Array  # [neurons]
    descriptors: Array  # [components, channels]: what the middle of the network sees there
    sketches: Array  # uint8 [components, SKETCH_SIDE, SKETCH_SIDE]
    seconds: float  # that it took


@dataclass(frozen=True)
class ImageComponents:
    summary: ImageSummary
    pixels: Array  # uint8 [components, height, width]


@dataclass(frozen=True)
class Run:
    key: str
    selection: Selection
    neurons: list[Neuron]
    images: dict[str, ImageSummary]  # by file
    skipped: dict[str, str]  # file → why it can't be read

    @property
    def files(self) -> list[str]:
        return list(self.images)

    def stacked(self, field: str) -> np.ndarray:
        """One of the summaries' arrays, as `[images, components, ...]`."""
        return np.stack([getattr(summary, field) for summary in self.images.values()])


def traits_of(summaries: Collection[ImageSummary]) -> Traits:
    return Traits(*(np.stack([getattr(summary, name) for summary in summaries]) for name in Traits._fields))


def select(
    study: Study, name: str, *, target: str | int | None, limit: int | None, recipe: Recipe
) -> Selection:
    if limit is not None and limit < 1:
        raise FieldmarksError(f"The limit must be at least 1, not {limit}.")
    output = None if target is None else study.record.outputs.find(target)
    summary = class_summary(study, name, needs_target=output is None)
    if output is None:
        assert summary.target is not None
        output = summary.target.output
    return Selection(summary.label, output, limit if limit and limit < len(summary.files) else None, recipe)


def selected_files(study: Study, selection: Selection) -> list[str]:
    if selection.only:
        return [selection.only]
    files = study.catalogue.classes.get(selection.label) or class_summary(study, selection.label).files
    return files[: selection.limit]


def run_key(study: Study, selection: Selection, files: list[str]) -> str:
    return study.key(study.photos_key(files), selection)


@task("Find the concepts of {selection.label}")
def discover(study: Study, selection: Selection) -> Run:
    """The components of each photo. Whatever the store holds is not computed again."""
    files = selected_files(study, selection)
    key = run_key(study, selection, files)
    run = study.session.cached(Run, key, lambda: _run(study, selection, files, key))
    if study.session.computes and not selection.only and last_selection(study, selection.label) != selection:
        study.session.store.put(study.key(study.record.images, selection.label), selection)
    return run


def last_selection(study: Study, label: str) -> Selection | None:
    """How the class was last explored, whether in the dashboard, on the command line or in Python."""
    return study.session.store.get(Selection, study.key(study.record.images, label))


def stored_run(study: Study, label: str) -> Run | None:
    """The class's last run, if it is still stored and its photos are unchanged."""
    if (selection := last_selection(study, label)) is None:
        return None
    return study.session.store.get(Run, run_key(study, selection, selected_files(study, selection)))


@task("Restore the components of {selection.label}")
def restore(study: Study, selection: Selection) -> None:
    """Compute again what was evicted from the store, or damaged, since the run."""
    run = discover(study, selection)
    for file in study.session.steps("Restoring components", run.files):
        component_pixels(study, run, file)


def component_pixels(study: Study, run: Run, file: str) -> np.ndarray:
    """uint8 `[components, height, width]` for a photo of the run."""
    key = _components_key(study, run.images[file].key, run.selection, run.neurons)
    if stored := study.session.store.get(ImageComponents, key):
        return stored.pixels
    if not study.session.computes:
        raise NotComputedError(request_for(restore, study, run.selection))
    return _components(study, study.path(file), run.selection, run.neurons).pixels


@task("Explain a photo", QUICK)
def image_components(study: Study, selection: Selection, file: str) -> ImageComponents:
    """Any photo's components, from the neurons of the selection's run, so that they can be compared."""
    run = discover(study, selection)
    if file in run.images:
        return ImageComponents(run.images[file], component_pixels(study, run, file))
    key = study.key(run.key, study.photos_key([file]))
    return study.session.cached(
        ImageComponents, key, lambda: _components(study, study.path(file), selection, run.neurons)
    )


@task("Map a photo's neurons", QUICK)
def image_maps(study: Study, selection: Selection, file: str) -> Maps:
    run = discover(study, selection)
    key = run.images[file].key if file in run.images else image_components(study, selection, file).summary.key
    return maps_of(study, run, file, key)


def maps_of(study: Study, run: Run, file: str, image_key: str) -> Maps:
    condition = (run.selection.target, run.selection.recipe.rules, run.neurons)
    if maps := stored_maps(study, image_key, *condition):
        return maps
    study.session.require_computing()
    return neuron_maps(study, see(study.path(file), study.record.preprocessing), *condition)


def factorised_neurons(study: Study, neurons: list[Neuron], recipe: Recipe) -> list[bool]:
    return [recipe.shortcuts or layer not in study.network.shortcuts for layer, _ in neurons]


def preview_pixels(study: Study, key: str) -> np.ndarray | None:
    """The components that a running job has announced."""
    stored = study.session.store.get(ImageComponents, key)
    return stored.pixels if stored else None


def _run(study: Study, selection: Selection, files: list[str], key: str) -> Run:
    total, skipped = np.zeros(len(study.network.neurons)), {}
    rankings = each_photo(
        study, "Ranking the neurons", _relevances, files, selection, later=MAPPING_COST * len(files)
    )
    for file, result in zip(files, rankings, strict=True):
        if isinstance(result, str):
            skipped[file] = result
        else:
            total += result
    if len(skipped) == len(files):
        raise UnreadableClassError(f"No photo of {selection.label} can be read. {skipped[files[0]]}")
    neurons = _most_relevant(study, total, selection.recipe)
    readable = [file for file in files if file not in skipped]

    def preview(file: str, summary: ImageSummary) -> tuple[str, str]:
        return file, _components_key(study, summary.key, selection, neurons)

    summaries = each_photo(
        study, "Finding components", _summary, readable, selection, neurons, preview=preview
    )
    return Run(key, selection, neurons, dict(zip(readable, summaries, strict=True)), skipped)


def _relevances(study: Study, path: Path, selection: Selection) -> np.ndarray | str:
    try:
        sight = see(path, study.record.preprocessing)
    except UnreadableImageError as error:
        return str(error)
    return neuron_relevances(study, sight, selection.target, selection.recipe.rules)


def _most_relevant(study: Study, relevance: np.ndarray, recipe: Recipe) -> list[Neuron]:
    network = study.network
    ranked = [network.neurons[number] for number in np.argsort(-relevance, kind="stable")]
    # The first layer's maps are edge and colour filters over the whole object, which locate nothing.
    deeper = [neuron for neuron in ranked if recipe.first_layer or neuron[0] not in network.first_layers]
    return (deeper or ranked)[: recipe.neurons]


def _components_key(study: Study, image_key: str, selection: Selection, neurons: list[Neuron]) -> str:
    return study.key(image_key, selection.target, selection.recipe, neurons)


def _summary(study: Study, path: Path, selection: Selection, neurons: list[Neuron]) -> ImageSummary:
    return _components(study, path, selection, neurons).summary


def _components(study: Study, path: Path, selection: Selection, neurons: list[Neuron]) -> ImageComponents:
    sight = see(path, study.record.preprocessing)
    key = _components_key(study, sight.key, selection, neurons)
    stored = study.session.cached(ImageComponents, key, lambda: _factorised(study, sight, selection, neurons))
    # Equal pixels can come from photos of different sizes.
    return replace(stored, summary=replace(stored.summary, view=sight.view))


def _factorised(study: Study, sight: Sight, selection: Selection, neurons: list[Neuron]) -> ImageComponents:
    from fieldmarks.concepts.components import describe, find_components, sketch

    started, recipe = time.monotonic(), selection.recipe
    maps = neuron_maps(study, sight, selection.target, recipe.rules, neurons).in_pixels(study)
    found = find_components(maps, factorised_neurons(study, neurons, recipe), recipe)
    seen = look(study, sight)
    likeliest = np.argsort(-seen.probabilities, kind="stable")[:5].tolist()
    summary = ImageSummary(
        key=sight.key,
        view=sight.view,
        predictions=[(output, float(seen.probabilities[output])) for output in likeliest],
        probability=float(seen.probabilities[selection.target]),
        shares=found.shares.cpu().numpy(),
        similarities=found.similarities.half().cpu().numpy(),
        strengths=found.strengths.cpu().numpy(),
        descriptors=describe(found.pixels, study.tensor(seen.features)).half().cpu().numpy(),
        sketches=sketch(found.pixels, SKETCH_SIDE).cpu().numpy(),
        seconds=time.monotonic() - started,
    )
    return ImageComponents(summary, found.pixels.cpu().numpy())
