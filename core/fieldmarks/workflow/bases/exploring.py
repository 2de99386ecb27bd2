"""What detectors fire on, what they do to predictions, and how they relate to a class's concepts."""

from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.arrays import Array
from fieldmarks.concepts.recipe import Grouping, Recipe
from fieldmarks.errors import FieldmarksError
from fieldmarks.workflow.bases.library import BasisId, open_basis
from fieldmarks.workflow.bases.streams import Stream, head_after
from fieldmarks.workflow.concepts import findings
from fieldmarks.workflow.discovery import Selection
from fieldmarks.workflow.photos import see
from fieldmarks.workflow.session import QUICK, task
from fieldmarks.workflow.study import Study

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
    relevance: dict[str, Array]  # file → float16 [height, width], scaled to its peak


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


@task("Find the detectors' patches")
def detectors(study: Study, which: BasisId) -> Detectors:
    files = list(islice(study.catalogue.labels, BROWSED_PHOTOS))
    return study.session.cached(
        Detectors, study.key(which, study.photos_key(files)), partial(_detectors, study, which, files)
    )


@task("Test detector {detector}", QUICK)
def detector_effect(study: Study, which: BasisId, detector: int) -> DetectorEffect:
    return effect_among(study, which, detectors(study, which), detector)


def effect_among(study: Study, which: BasisId, found: Detectors, detector: int) -> DetectorEffect:
    if not (files := found.top_files(detector)):
        raise FieldmarksError(f"Detector {detector} fires on none of the study's photos.")
    key = study.key(which, detector, study.photos_key(files))
    return study.session.cached(
        DetectorEffect, key, lambda: _effect(study, open_basis(study, which), detector, files)
    )


@task("Explain a logit by detectors", QUICK)
def logit_detectors(study: Study, which: BasisId, files: list[str], target: int) -> PerDetector:
    """How much the logit falls, on average over these photos, when each detector is removed."""

    def compute() -> PerDetector:
        import torch

        from fieldmarks.basis.influence import logit_contributions

        basis = open_basis(study, which)
        head, stream = head_after(study, basis.layer), Stream.extracted(study, basis.layer, files)
        parts = torch.cat([logit_contributions(basis, head, batch, target) for batch in stream])
        return PerDetector(parts.mean(0, keepdim=True).cpu().numpy(), _detectors(study, which, files))

    return study.session.cached(PerDetector, study.key(which, study.photos_key(files), target), compute)


@task("Match detectors with the concepts of {selection.label}", QUICK)
def concept_detectors(study: Study, which: BasisId, selection: Selection, grouping: Grouping) -> PerDetector:
    """A row for each concept: the soft IoU of its places with those where each detector fires."""
    result = findings(study, selection, grouping)

    def compute() -> PerDetector:
        from fieldmarks.basis.firing import heatmap_overlap

        basis, run, concepts = open_basis(study, which), result.run, range(len(result.found.concepts))
        seen = _detectors(study, which, run.files[:LINKED_PHOTOS])
        if not concepts:
            return PerDetector(np.zeros((0, len(basis))), seen)

        def heat(file: str) -> list[np.ndarray]:
            return [
                result.found.regions(run.images[file].sketches, concept, run.files.index(file))
                for concept in concepts
            ]

        stream = Stream(study, basis.layer, seen.files)
        batches = (
            (batch, study.tensor(np.array([heat(file) for file in files])))
            for files, batch in stream.with_files()
        )
        return PerDetector(heatmap_overlap(basis, batches).cpu().numpy(), seen)

    return study.session.cached(PerDetector, study.key(which, result.key), compute)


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

    head, activations = (
        head_after(study, basis.layer),
        torch.cat(list(Stream(study, basis.layer, files))).float(),
    )
    before, after = head(activations), head(remove_detectors(basis, activations, [detector]))
    push = (before - after).mean(0).cpu().numpy()
    order = np.argsort(-push, kind="stable").tolist()
    changes = {}
    for file, old, new in zip(files, before.softmax(1), after.softmax(1), strict=False):
        changes[file] = (int(old.argmax()), float(old.max()), int(new.argmax()), float(new[old.argmax()]))
    relevance = {}
    for file in files[:MAPPED_PHOTOS]:
        image = study.model_input(see(study.path(file), study.record.preprocessing).pixels)
        plane = (basis.directions[detector], basis.thresholds[detector])
        heat = direction_heatmap(study.network, image, basis.layer, *plane, rules=Recipe().rules)
        relevance[file] = (heat / heat.abs().max().clamp(min=1e-30)).half().cpu().numpy()
    up = [(output, float(push[output])) for output in order[:NAMED_CLASSES] if push[output] > 0]
    down = [(output, float(push[output])) for output in order[::-1][:NAMED_CLASSES] if push[output] < 0]
    return DetectorEffect(len(files), up, down, changes, relevance)
