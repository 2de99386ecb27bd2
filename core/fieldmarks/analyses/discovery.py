"""A class's photos as components."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import ModuleType

import numpy as np

from fieldmarks.analyses import exact, one_pass
from fieldmarks.analyses.classes import UnreadableClassError
from fieldmarks.analyses.components import (
    ImageComponents,
    ImageSummary,
    Method,
    saved_components,
    stored_components,
)
from fieldmarks.analyses.maps import Neuron, known_maps
from fieldmarks.analyses.photos import read_new_ahead, readable_files
from fieldmarks.analyses.room import say_if_too_large
from fieldmarks.analyses.selection import Selection, last_selection, usual_view
from fieldmarks.batches import batched
from fieldmarks.concepts.recipe import Recipe
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import UnreadableImageError
from fieldmarks.study.photos import note_unreadable
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.parallel import each_batch
from fieldmarks.tasks.session import QUICK, NotComputedError
from fieldmarks.tasks.task import task

EXPORTED_WITH_MAPS = 60  # photos of a run; exact maps are nine tenths of an export's size


@dataclass(frozen=True)
class Run:
    key: str
    selection: Selection
    method: Method
    images: dict[str, ImageSummary]  # by file
    skipped: dict[str, str]  # file → why it can't be read

    @property
    def files(self) -> list[str]:
        return list(self.images)

    @property
    def neurons(self) -> list[Neuron]:
        return self.method.neurons

    def stacked(self, field: str) -> np.ndarray:
        """One of the summaries' arrays, as `[images, components, ...]`."""
        return np.stack([getattr(summary, field) for summary in self.images.values()])

    def state(self, study: Study) -> str:
        return self.key


def source_of(recipe: Recipe) -> ModuleType:
    """Each has `batch_for`, `method_for`, `compute` and `swept`."""
    return exact if recipe.maps == "exact" else one_pass


@task("Find the concepts of {selection.label}")
def discover(study: Study, selection: Selection) -> Run:
    """The components of each photo. The class opens with this selection from now on."""
    run = component_run(study, selection)
    is_seen = study.session.computes and study.session.is_exploring and not selection.only
    if is_seen and last_selection(study, selection.label) != selection:
        with suppress(FieldmarksError):  # a stored result needs no store that can be written
            last_selection.put(selection, study, selection.label)
    return run


def _shown_photos(study: Study, run: Run) -> Iterator[str]:
    for number, file in enumerate(run.files):
        saved_components(study, file, run.method)
        if number < EXPORTED_WITH_MAPS:
            known_maps(study, file, run.method.target, run.method.recipe.rules)
            one_pass.coarse_maps.stored(study, file, run.method)
        yield file


@analysis(shows=_shown_photos)
def component_run(study: Study, selection: Selection) -> Run:
    files, source = selection.files(study), source_of(selection.recipe)
    say_if_too_large(study, len(files), selection.recipe)
    method = source.method_for(study, files, selection.target, selection.recipe)
    readable = [file for file in files if file not in study.seen.unreadable]
    batches = batched(readable, source.batch_for(study))

    def preview(found: dict[str, ImageSummary | str]) -> list[tuple[str, str]]:
        finished = [file for file, summary in found.items() if not isinstance(summary, str)]
        return [(file, saved_components.key(study, file, method)) for file in finished]

    images = {}
    ahead = partial(read_new_ahead, study)
    for found in each_batch(
        study, "Finding components", _summaries, batches, method, preview=preview, ahead=ahead
    ):
        for file, summary in found.items():
            if isinstance(summary, str):
                note_unreadable(study, file, summary)
            else:
                images[file] = summary
    skipped = {file: study.seen.unreadable[file] for file in files if file not in images}
    if not images:
        raise UnreadableClassError(f"No photo of {selection.label} can be read. {skipped[files[0]]}")
    return Run(component_run.key(study, selection), selection, method, images, skipped)


def stored_run(study: Study, label: str) -> Run | None:
    """The run that the class opens with, if it is still stored and its photos are unchanged."""
    view = usual_view(study, label)
    return component_run.stored(study, view[0]) if view else None


@task("Restore the components of {selection.label}")
def restore(study: Study, selection: Selection) -> None:
    """Compute again what was evicted from the store, or damaged, since the run."""
    run = discover(study, selection)
    for file in study.session.steps("Restoring components", run.files):
        component_pixels(study, run, file)


def component_pixels(study: Study, run: Run, file: str) -> np.ndarray:
    """uint8 `[components, height, width]` for a photo of the run."""
    try:
        return _components(study, run, file).pixels
    except NotComputedError:
        raise NotComputedError(restore.request(study, run.selection)) from None


@task("Explain a photo", QUICK)
def image_components(study: Study, selection: Selection, file: str) -> ImageComponents:
    """Any photo's components, by the method of the selection's run, so that they can be compared."""
    return _components(study, discover(study, selection), file)


def _components(study: Study, run: Run, file: str) -> ImageComponents:
    if stored := stored_components(study, file, run.method):
        return stored
    study.session.require_computing()
    # In the batch that it had in the run, since another would round differently.
    source, files = source_of(run.selection.recipe), run.files if file in run.images else [file]
    batch = next(batch for batch in batched(files, source.batch_for(study)) if file in batch)
    return source.compute(study, batch, run.method)[file]


def _summaries(study: Study, files: list[str], method: Method) -> dict[str, ImageSummary | str]:
    """Or why a photo can't be read, which another process has to hand back."""
    while readable := readable_files(study, files):
        found = {file: stored for file in readable if (stored := stored_components(study, file, method))}
        with suppress(UnreadableImageError):  # one failed just now, and is left out of the next try
            if len(found) < len(readable):
                found = source_of(method.recipe).compute(study, readable, method)
            return {
                file: found[file].summary if file in found else study.seen.unreadable[file] for file in files
            }
    return {file: study.seen.unreadable[file] for file in files}
