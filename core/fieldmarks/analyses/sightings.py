"""Where a class's concepts turn up in other classes."""

from dataclasses import dataclass, field

import numpy as np

from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.photos import forward_pass
from fieldmarks.arrays import Array
from fieldmarks.concepts.spotting import learn_spotters
from fieldmarks.images import UnreadableImageError
from fieldmarks.study.study import Study

LEARNED_FROM = 60
KEPT_SIGHTINGS = 8


@dataclass(frozen=True)
class Sighting:
    file: str
    heat: Array  # uint8, at the middle layer's resolution


@dataclass(frozen=True)
class Presence:
    """One concept in one class."""

    looked_at: int
    files: list[str] = field(repr=False)  # where it was found, most clearly first
    sightings: list[Sighting] = field(repr=False)  # for the first few of those

    @property
    def share(self) -> float:
        return len(self.files) / max(1, self.looked_at)


def without_label(study: Study, files: list[str], label: str) -> list[str]:
    """A photo that has both labels is no evidence about the other class."""
    return [file for file in files if label not in study.catalogue.labels[file]]


def search_classes(
    study: Study, result: GroupedRun, classes: dict[str, list[str]]
) -> list[dict[str, Presence]]:
    """For each concept, its presence in each class's files."""
    concepts = range(len(result.found.concepts))
    if not concepts:
        return []
    sketches = [result.sketches(concept) for concept in concepts]
    own = list(dict.fromkeys([*result.run.files[:LEARNED_FROM], *(next(iter(found)) for found in sketches)]))
    activations = np.stack(
        [_activations(study, file) for file in study.session.steps("Learning the concepts' looks", own)]
    )
    spotters = learn_spotters(
        activations, [{n: found[file] for n, file in enumerate(own) if file in found} for found in sketches]
    )

    margins: dict[str, np.ndarray] = {}
    for file in study.session.steps(
        "Searching other photos", [file for files in classes.values() for file in files]
    ):
        try:
            seen = _activations(study, file)
        except UnreadableImageError:
            continue
        margins[file] = np.stack(
            [spotter.likeness(seen, own=file in own) - spotter.bar for spotter in spotters]
        )
    return [
        {
            label: _presence({file: margins[file][concept] for file in files if file in margins})
            for label, files in classes.items()
        }
        for concept in concepts
    ]


def _activations(study: Study, file: str) -> np.ndarray:
    return forward_pass(study, file).activations


def _presence(margins: dict[str, np.ndarray]) -> Presence:
    """`margins` say how far each place of each photo is above the spotter's bar."""
    found = sorted(
        (file for file in margins if margins[file].max() >= 0), key=lambda file: -margins[file].max()
    )
    return Presence(
        len(margins), found, [Sighting(file, _heat(margins[file])) for file in found[:KEPT_SIGHTINGS]]
    )


def _heat(margin: np.ndarray) -> np.ndarray:
    """The top of the response, so that it draws like a component."""
    low = (margin.max() + np.median(margin)) / 2
    return (np.clip((margin - low) / max(margin.max() - low, 1e-6), 0, 1) * 255).astype(np.uint8)
