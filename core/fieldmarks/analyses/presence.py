"""Which photos have a class's concepts, and where."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.analyses.concepts import grouped_run
from fieldmarks.analyses.photos import on_inputs
from fieldmarks.analyses.selection import Selection
from fieldmarks.arrays import Array
from fieldmarks.concepts.presence import PresenceTest
from fieldmarks.concepts.recipe import Grouping
from fieldmarks.drawing import REGION_THRESHOLD
from fieldmarks.images.clutter import pictures_of_nothing
from fieldmarks.study.model import classifier_of
from fieldmarks.study.photos import PhotoFiles, photos_state, pixels_of, readable_pixels
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.session import QUICK, Progress

if TYPE_CHECKING:
    from torch import Tensor

LEARNED_FROM, FEWEST_EXAMPLES, PICTURES_OF_NOTHING = 30, 8, 32
CHUNK = 40  # photos to a stored result, from which a stopped search goes on
KEPT_SIGHTINGS, EXPORTED_SIGHTINGS = 64, 32  # of a concept in a class
RIM = 0.1  # a region is drawn as far as this below the bar, since it is found by its core
UNLABELLED = "unlabelled"


@dataclass(frozen=True)
class Sighting:
    file: str
    heat: Array  # uint8, on the neurons' grid


@dataclass(frozen=True)
class Presence:
    """One concept in one class."""

    looked_at: int
    files: list[str] = field(repr=False)  # where it was found, most clearly first
    sightings: list[Sighting] = field(repr=False)  # for the first of those
    searchable: bool = True  # or else it is too vague, and no photo was looked at

    @property
    def share(self) -> float:
        return len(self.files) / max(1, self.looked_at)


@dataclass(frozen=True)
class Margins:
    by_file: dict[str, Array]  # of the readable photos: float16 [concepts, h, w], above 0 where one is


@dataclass(frozen=True)
class Whereabouts:
    by_concept: list[dict[str, Presence]]  # and then by class


@analysis("Learn to recognise the concepts of {selection.label}", QUICK)
def presence_test(study: Study, selection: Selection, grouping: Grouping) -> PresenceTest:
    study.session.report(Progress("Learning what the concepts look like", 0, 1))
    result = grouped_run(study, selection, grouping)
    sketches = [result.sketches(concept) for concept in range(len(result.found.concepts))]
    files = result.run.files[:LEARNED_FROM]
    for found in sketches:  # a rare concept brings its own examples
        files += [file for file in found if file not in files][
            : max(0, FEWEST_EXAMPLES - len(found.keys() & files))
        ]
    return fitted_test(study, files, sketches)


def fitted_test(study: Study, files: list[str], sketches: list[dict[str, np.ndarray]]) -> PresenceTest:
    """For each concept, `sketches` say where it lies in those of the files that have it."""
    from fieldmarks.concepts.grids import resized

    own = activations_of(study, pixels_of(study, files))
    nothing = activations_of(
        study, map(study.record.preprocessing.render, pictures_of_nothing(PICTURES_OF_NOTHING))
    )
    blank = np.zeros_like(next(iter(sketches[0].values())))
    regions = study.tensor(
        np.array([[found.get(file, blank) for file in files] for found in sketches])
    ).float()
    widths = [layer.grid.shape[0] for layer in classifier_of(study).neuron_layers.values()]
    return PresenceTest.fit(own, resized(regions, own.shape[2:]), nothing, widths)


@analysis("Look for the concepts of {selection.label}", QUICK, exported=False)
def margins(study: Study, selection: Selection, grouping: Grouping, files: PhotoFiles) -> Margins:
    test = presence_test(study, selection, grouping)
    if not (pixels := readable_pixels(study, files)):
        return Margins({})
    found = test.margins(activations_of(study, pixels.values()))
    return Margins(dict(zip(pixels, found.half().cpu().numpy(), strict=True)))


def search_classes(
    study: Study, selection: Selection, grouping: Grouping, classes: dict[str, list[str]]
) -> list[dict[str, Presence]]:
    """For each concept, its presence in each class's files."""
    if not grouped_run(study, selection, grouping).found.concepts:
        return []
    searchable = presence_test(study, selection, grouping).searchable
    presences: list[dict[str, Presence]] = [{} for _ in searchable]
    done, total = 0, sum(map(len, classes.values()))
    for label, files in classes.items():
        found: dict[str, np.ndarray] = {}
        for start in range(0, len(files), CHUNK):
            study.session.report(Progress("Searching the photos", done + start, total))
            found |= margins(study, selection, grouping, files[start : start + CHUNK]).by_file
        done += len(files)
        for concept, own in enumerate(presences):
            maps = {file: margin[concept] for file, margin in found.items()}
            own[label] = _presence(maps) if searchable[concept] else Presence(0, [], [], searchable=False)
    return presences


def sighted_photos(presences: Iterable[Presence]) -> list[str]:
    return [sighting.file for presence in presences for sighting in presence.sightings[:EXPORTED_SIGHTINGS]]


def _all_photos(study: Study) -> dict[str, list[str]]:
    loose = [file for file, labels in study.catalogue.labels.items() if not labels]
    return study.catalogue.classes | ({UNLABELLED: loose} if loose else {})


@analysis(
    "Search all photos for the concepts of {selection.label}",
    reads=lambda study: {label: photos_state(study, files) for label, files in _all_photos(study).items()},
    shows=lambda _, found: sighted_photos(one for classes in found.by_concept for one in classes.values()),
)
def whereabouts(study: Study, selection: Selection, grouping: Grouping) -> Whereabouts:
    return Whereabouts(search_classes(study, selection, grouping, _all_photos(study)))


def without_label(study: Study, files: list[str], label: str) -> list[str]:
    """A photo that has both labels is no evidence about the other class."""
    return [file for file in files if label not in study.catalogue.labels[file]]


def heat_of(margin: np.ndarray) -> np.ndarray:
    """uint8, so that it draws like a component whose region is where the concept is."""
    above = margin.astype(np.float32) + RIM
    return np.clip(REGION_THRESHOLD + (255 - REGION_THRESHOLD) * above / above.max(), 0, 255).astype(np.uint8)


def activations_of(study: Study, pixels: Iterable[np.ndarray]) -> "Tensor":
    from fieldmarks.concepts.one_pass import neuron_activations

    return on_inputs(study, lambda images: [neuron_activations(classifier_of(study), images)], [*pixels])[0]


def _presence(found: dict[str, np.ndarray]) -> Presence:
    peaks = {file: float(margin.max()) for file, margin in found.items()}
    files = sorted((file for file in found if peaks[file] > 0), key=lambda file: -peaks[file])
    return Presence(
        len(found), files, [Sighting(file, heat_of(found[file])) for file in files[:KEPT_SIGHTINGS]]
    )
