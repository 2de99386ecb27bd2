"""A class's photos as components."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from fieldmarks.analyses.classes import UnreadableClassError
from fieldmarks.analyses.engine import network_of
from fieldmarks.analyses.maps import Maps, Neuron, known_maps, most_relevant, neuron_maps, neuron_relevances
from fieldmarks.analyses.photos import PhotoPixels, forward_pass, input_facts
from fieldmarks.analyses.selection import Selection, last_selection
from fieldmarks.arrays import Array
from fieldmarks.concepts.embedding import Profiles
from fieldmarks.concepts.recipe import Recipe
from fieldmarks.images import UnreadableImageError, View
from fieldmarks.study.model import classifier_of
from fieldmarks.study.photos import note_unreadable
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.parallel import each_photo
from fieldmarks.tasks.session import QUICK, NotComputedError
from fieldmarks.tasks.task import task

SKETCH_SIDE = 28
LIKELIEST = 5
EXPORTED_WITH_MAPS = 60  # photos of a run; the neurons' maps are nine tenths of an export's size
# For the first estimate of the time left: mapping an image takes about this many times as long as ranking.
MAPPING_COST = 14


@dataclass(frozen=True)
class ImageSummary:
    view: View
    predictions: list[tuple[int, float]]  # the likeliest outputs, with their probabilities
    found: list[int]  # the outputs that the model finds: the likeliest, or any number if it is multi-label
    probability: float  # of the target
    shares: Array  # [components]
    similarities: Array  # [components, neurons]
    strengths: Array  # [neurons]
    descriptors: Array  # [components, channels]: the middle layer's activations there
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

    def state(self, study: Study) -> str:
        return self.key


def profiles_of(summaries: Collection[ImageSummary]) -> Profiles:
    return Profiles(
        *(np.stack([getattr(summary, name) for summary in summaries]) for name in Profiles._fields)
    )


@task("Find the concepts of {selection.label}")
def discover(study: Study, selection: Selection) -> Run:
    """The components of each photo. The class opens with this selection from now on."""
    run = component_run(study, selection)
    if study.session.computes and not selection.only and last_selection(study, selection.label) != selection:
        last_selection.put(selection, study, selection.label)
    return run


def _shown_photos(study: Study, run: Run) -> Iterator[str]:
    selection = run.selection
    for number, file in enumerate(run.files):
        photo_components.stored(study, file, selection.target, selection.recipe, run.neurons)
        if number < EXPORTED_WITH_MAPS:
            known_maps(study, file, selection.target, selection.recipe.rules)
        yield file


@analysis(shows=_shown_photos)
def component_run(study: Study, selection: Selection) -> Run:
    network, files = network_of(classifier_of(study)), selection.files(study)
    total = np.zeros(len(network.neurons))
    rankings = each_photo(
        study, "Ranking the neurons", _relevances, files, selection, later=MAPPING_COST * len(files)
    )
    for file, result in zip(files, rankings, strict=True):
        if isinstance(result, str):
            note_unreadable(study, file, result)
        else:
            total += result
    neurons = most_relevant(network, total, selection.recipe)
    readable = [file for file in files if file not in study.seen.unreadable]

    def preview(file: str, summary: ImageSummary | str) -> tuple[str, str] | None:
        condition = (selection.target, selection.recipe, neurons)
        return None if isinstance(summary, str) else (file, photo_components.key(study, file, *condition))

    images = {}
    summaries = each_photo(
        study, "Finding components", _summary, readable, selection, neurons, preview=preview
    )
    for file, summary in zip(readable, summaries, strict=True):
        if isinstance(summary, str):
            note_unreadable(study, file, summary)
        else:
            images[file] = summary
    skipped = {file: study.seen.unreadable[file] for file in files if file not in images}
    if not images:
        raise UnreadableClassError(f"No photo of {selection.label} can be read. {skipped[files[0]]}")
    return Run(component_run.key(study, selection), selection, neurons, images, skipped)


def stored_run(study: Study, label: str) -> Run | None:
    """The class's last run, if it is still stored and its photos are unchanged."""
    selection = last_selection(study, label)
    return component_run.stored(study, selection) if selection else None


@task("Restore the components of {selection.label}")
def restore(study: Study, selection: Selection) -> None:
    """Compute again what was evicted from the store, or damaged, since the run."""
    run = discover(study, selection)
    for file in study.session.steps("Restoring components", run.files):
        component_pixels(study, run, file)


def component_pixels(study: Study, run: Run, file: str) -> np.ndarray:
    """uint8 `[components, height, width]` for a photo of the run."""
    try:
        return photo_components(study, file, run.selection.target, run.selection.recipe, run.neurons).pixels
    except NotComputedError:
        raise NotComputedError(restore.request(study, run.selection)) from None


@task("Explain a photo", QUICK)
def image_components(study: Study, selection: Selection, file: str) -> ImageComponents:
    """Any photo's components, from the neurons of the selection's run, so that they can be compared."""
    return _components(study, file, selection, discover(study, selection).neurons)


@task("Map a photo's neurons", QUICK)
def image_maps(study: Study, selection: Selection, file: str) -> Maps:
    return maps_of(study, discover(study, selection), file)


def maps_of(study: Study, run: Run, file: str) -> Maps:
    return neuron_maps(study, file, run.selection.target, run.selection.recipe.rules, run.neurons)


def factorised_neurons(study: Study, neurons: list[Neuron], recipe: Recipe) -> list[bool]:
    left_out = set() if recipe.skip_convolutions else network_of(classifier_of(study)).skip_convolutions
    return [layer not in left_out for layer, _ in neurons]


def preview_pixels(study: Study, key: str) -> np.ndarray | None:
    """The components that a running job has announced."""
    stored = study.session.store.get(ImageComponents, key)
    return stored.pixels if stored else None


@analysis(exported=False)
def photo_components(
    study: Study, file: PhotoPixels, target: int, recipe: Recipe, neurons: list[Neuron]
) -> ImageComponents:
    from fieldmarks.concepts.components import describe, find_components, sketch

    started, outputs = time.monotonic(), study.record.outputs
    maps = neuron_maps(study, file, target, recipe.rules, neurons).in_pixels(study)
    found = find_components(maps, factorised_neurons(study, neurons, recipe), recipe)
    passed = forward_pass(study, file)
    probabilities = outputs.probabilities(passed.logits)
    likeliest = np.argsort(-passed.logits, kind="stable")[:LIKELIEST].tolist()
    summary = ImageSummary(
        view=input_facts(study, file).view,
        predictions=[(output, float(probabilities[output])) for output in likeliest],
        found=outputs.predicted(passed.logits),
        probability=float(probabilities[target]),
        shares=found.shares.cpu().numpy(),
        similarities=found.similarities.half().cpu().numpy(),
        strengths=found.strengths.cpu().numpy(),
        descriptors=describe(found.pixels, study.tensor(passed.activations)).half().cpu().numpy(),
        sketches=sketch(found.pixels, SKETCH_SIDE).cpu().numpy(),
        seconds=time.monotonic() - started,
    )
    return ImageComponents(summary, found.pixels.cpu().numpy())


def _components(study: Study, file: str, selection: Selection, neurons: list[Neuron]) -> ImageComponents:
    stored = photo_components(study, file, selection.target, selection.recipe, neurons)
    # Equal pixels can come from photos of different sizes.
    return replace(stored, summary=replace(stored.summary, view=input_facts(study, file).view))


# These two run in other processes too, which hand back why a photo can't be read.


def _relevances(study: Study, file: str, selection: Selection) -> np.ndarray | str:
    try:
        return neuron_relevances(study, file, selection.target, selection.recipe.rules).by_neuron
    except UnreadableImageError as error:
        return str(error)


def _summary(study: Study, file: str, selection: Selection, neurons: list[Neuron]) -> ImageSummary | str:
    try:
        return _components(study, file, selection, neurons).summary
    except UnreadableImageError as error:
        return str(error)
