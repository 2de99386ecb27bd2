"""What detectors fire on, what they do to predictions, and how they relate to a class's concepts."""

from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.analyses.bases.streams import Stream, head_for
from fieldmarks.analyses.concepts import grouped_run
from fieldmarks.analyses.engine import network_of
from fieldmarks.analyses.map_kinds import exact_support
from fieldmarks.analyses.selection import Selection
from fieldmarks.arrays import Array
from fieldmarks.concepts.recipe import Grouping, Recipe
from fieldmarks.errors import FieldmarksError
from fieldmarks.study.bases import BasisId, open_basis
from fieldmarks.study.model import classifier_of
from fieldmarks.study.photos import PhotoFiles, model_pixels, photos_state
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.session import QUICK

if TYPE_CHECKING:
    from fieldmarks.basis.basis import Basis

BROWSED_PHOTOS, LINKED_PHOTOS = 2000, 60
TOP_PHOTOS, SHOWN_PHOTOS, MAPPED_PHOTOS = 24, 8, 4
NAMED_CLASSES = 5


@dataclass(frozen=True)
class Detectors:
    """A basis over a sample of the study's photos."""

    files: list[str]
    firing: Array  # [detectors]: the share of patches on which each fires
    explained: float  # the share of patches on which any does
    top: Array  # [detectors, TOP_PHOTOS]: positions in `files`, strongest first; -1 where it doesn't fire
    distances: Array  # float16 [detectors, SHOWN_PHOTOS, h, w]: above 0 where it fires

    @property
    def dead(self) -> list[int]:
        return np.flatnonzero(self.firing == 0).tolist()

    def top_files(self, detector: int) -> list[str]:
        if not 0 <= detector < len(self.top):
            raise FieldmarksError(f"The basis has detectors 0 to {len(self.top) - 1}, not {detector}.")
        return [self.files[position] for position in self.top[detector] if position >= 0]

    def regions(self, detector: int) -> dict[str, np.ndarray]:
        return dict(zip(self.top_files(detector), self.distances[detector], strict=False))


@dataclass(frozen=True)
class DetectorEffect:
    """What removing a detector does, in the photos where it fires most."""

    photos: int
    up: list[tuple[int, float]]  # outputs, and how far it raises their logits
    down: list[tuple[int, float]]
    changes: dict[
        str, tuple[int, float, int, float]
    ]  # file → prediction and probability; prediction and the first's probability without
    relevance: dict[str, Array]  # file → float16 [height, width], scaled to its peak; it needs rules


@dataclass(frozen=True)
class PerDetector:
    values: Array
    seen: Detectors  # in the same photos

    def strongest(self, count: int, row: int = 0) -> list[tuple[int, float]]:
        order = np.argsort(-self.values[row], kind="stable")[:count].tolist()
        return [
            (detector, float(self.values[row, detector]))
            for detector in order
            if self.values[row, detector] > 0
        ]


def browsed_files(study: Study) -> list[str]:
    return list(islice(study.catalogue.labels, BROWSED_PHOTOS))


def _top_photos(study: Study, found: Detectors) -> list[str]:
    return [found.files[position] for position in np.unique(found.top[:, :SHOWN_PHOTOS]) if position >= 0]


def browsed_state(study: Study) -> str:
    return photos_state(study, browsed_files(study))


@analysis("Find the detectors' patches", reads=browsed_state, shows=_top_photos)
def detectors(study: Study, which: BasisId) -> Detectors:
    return _detectors(study, which, browsed_files(study))


@analysis("Test detector {detector}", QUICK, reads=browsed_state, shows=lambda _, effect: effect.changes)
def detector_effect(study: Study, which: BasisId, detector: int) -> DetectorEffect:
    if not (files := detectors(study, which).top_files(detector)):
        raise FieldmarksError(f"Detector {detector} fires on none of the study's photos.")
    return _effect(study, open_basis(study, which), detector, files)


@analysis("Explain a logit by detectors", QUICK)
def logit_detectors(study: Study, which: BasisId, files: PhotoFiles, target: int) -> PerDetector:
    """How much the logit falls, on average over these photos, when each detector is removed."""
    import torch

    from fieldmarks.basis.influence import logit_contributions

    basis = open_basis(study, which)
    batches = Stream.extracted(study, basis.layer, files).with_files()
    parts = torch.cat(
        [
            logit_contributions(basis, head_for(study, basis.layer, own), batch, target)
            for own, batch in batches
        ]
    )
    return PerDetector(parts.mean(0, keepdim=True).cpu().numpy(), _detectors(study, which, files))


@analysis("Match detectors with the concepts of {selection.label}", QUICK)
def concept_detectors(study: Study, which: BasisId, selection: Selection, grouping: Grouping) -> PerDetector:
    """A row for each concept: the soft IoU of its places with those where each detector fires."""
    from fieldmarks.basis.firing import heatmap_overlap

    result, basis = grouped_run(study, selection, grouping), open_basis(study, which)
    run, concepts = result.run, range(len(result.found.concepts))
    seen = _detectors(study, which, run.files[:LINKED_PHOTOS])
    if not concepts:
        return PerDetector(np.zeros((0, len(basis))), seen)

    def heat(file: str) -> list[np.ndarray]:
        sketches, image = run.images[file].sketches, run.files.index(file)
        return [result.found.regions(sketches, concept, image) for concept in concepts]

    batches = (
        (batch, study.tensor(np.array([heat(file) for file in files])))
        for files, batch in Stream(study, basis.layer, seen.files).with_files()
    )
    return PerDetector(heatmap_overlap(basis, batches).cpu().numpy(), seen)


def _detectors(study: Study, which: BasisId, files: list[str]) -> Detectors:
    from fieldmarks.basis.firing import measure_usage, top_patches

    basis = open_basis(study, which)
    stream = Stream.extracted(study, basis.layer, files)
    usage, patches = measure_usage(basis, stream), top_patches(basis, stream, count=TOP_PHOTOS)
    top = patches.images.where(patches.distances > 0, -1).cpu().numpy()
    shown, seen = top[:, :SHOWN_PHOTOS], 0
    maps = np.zeros((*shown.shape, *next(iter(stream)).shape[2:]), np.float16)
    for batch in stream:
        detector, rank = np.nonzero((shown >= seen) & (shown < seen + len(batch)))
        maps[detector, rank] = basis.distances(batch).cpu().numpy()[shown[detector, rank] - seen, detector]
        seen += len(batch)
    return Detectors(list(stream.files), usage.firing.cpu().numpy(), usage.explained, top, maps)


def _effect(study: Study, basis: "Basis", detector: int, files: list[str]) -> DetectorEffect:
    import torch

    from fieldmarks.basis.influence import remove_detectors
    from fieldmarks.relevance.directions import direction_heatmap

    classifier, outputs = classifier_of(study), study.record.outputs
    head, activations = (
        head_for(study, basis.layer, files),
        torch.cat(list(Stream(study, basis.layer, files))).float(),
    )
    before, after = head(activations.clone()), head(remove_detectors(basis, activations, [detector]))
    push = (before - after).mean(0).cpu().numpy()
    order = np.argsort(-push, kind="stable").tolist()
    changes = {}
    for file, old, new in zip(
        files, *(outputs.probabilities(one.cpu().numpy()) for one in (before, after)), strict=False
    ):
        changes[file] = (int(old.argmax()), float(old.max()), int(new.argmax()), float(new[old.argmax()]))
    relevance = {}
    has_rules = (
        exact_support(study).refusal is None and classifier.layers[basis.layer].grid.order == "channels first"
    )
    for file, own in zip(files[: MAPPED_PHOTOS * has_rules], activations, strict=False):
        image = study.model_input(model_pixels(study, file))
        plane = (basis.directions[detector], basis.thresholds[detector])
        heat = direction_heatmap(network_of(classifier), image, own, *plane, rules=Recipe().rules)
        relevance[file] = (heat / heat.abs().max().clamp(min=1e-30)).half().cpu().numpy()
    up = [(output, float(push[output])) for output in order[:NAMED_CLASSES] if push[output] > 0]
    down = [(output, float(push[output])) for output in order[::-1][:NAMED_CLASSES] if push[output] < 0]
    return DetectorEffect(len(files), up, down, changes, relevance)
