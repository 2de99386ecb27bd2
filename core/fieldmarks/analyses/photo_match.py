"""One photo beside a class's concepts."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from fieldmarks.analyses.classes import class_of_output, summarise_classes
from fieldmarks.analyses.components import ImageComponents
from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.discovery import image_components
from fieldmarks.analyses.presence import heat_of, margins, presence_test
from fieldmarks.analyses.selection import FIRST_SAMPLE, Selection, last_selection, select
from fieldmarks.concepts.clustering import united
from fieldmarks.concepts.density import NOISE
from fieldmarks.drawing import REGION_THRESHOLD
from fieldmarks.study.study import Study

USUAL = 0.6  # a concept that this share of a class's photos have
NEGLIGIBLE_SHARE = 0.03  # of a class's relevance
COVERED = 0.3  # of a component's weight, which must lie where a concept is for it to belong to that
RIVAL = 0.6  # of the best cover; among concepts that lie on one thing, the most relevant takes it


@dataclass(frozen=True)
class Region:
    """All of a photo's components that belong to one concept, or one that belongs to none."""

    concept: int | None
    components: list[int]
    share: float
    heat: np.ndarray


@dataclass(frozen=True)
class PhotoMatch:
    """A photo's components for one output, among the concepts of that output's class."""

    components: ImageComponents
    concepts: list[int | None]  # for each component; None if it is unfamiliar
    missing: dict[int, float]  # the class's usual concepts that the photo lacks, with their share in it

    @property
    def regions(self) -> list[Region]:
        """Each concept once, the largest share first."""
        shares, pixels = self.components.summary.shares, self.components.pixels
        groups: dict[object, list[int]] = {}
        for number in np.flatnonzero(shares > 0).tolist():
            groups.setdefault(
                (number,) if self.concepts[number] is None else self.concepts[number], []
            ).append(number)
        regions = [
            Region(self.concepts[own[0]], own, float(shares[own].sum()), united(pixels[own], shares[own]))
            for own in groups.values()
        ]
        return sorted(regions, key=lambda region: -region.share)


def match_photo(study: Study, result: GroupedRun, file: str) -> PhotoMatch:
    match = matched_components(study, result, file)
    return replace(match, missing=missing_concepts(study, result, file, match))


def matched_components(study: Study, result: GroupedRun, file: str) -> PhotoMatch:
    """Without `missing`, which takes a forward pass even for a photo of the run."""
    components = image_components(study, result.run.selection, file)
    if file in result.run.images:
        labels = result.found.labels[result.run.files.index(file)].tolist()
        return PhotoMatch(components, [None if label == NOISE else label for label in labels], {})
    present = {
        concept: heat for concept, heat in present_concepts(study, result, file).items() if heat is not None
    }
    return PhotoMatch(
        components, [_concept_under(sketch, present) for sketch in components.summary.sketches], {}
    )


def missing_concepts(study: Study, result: GroupedRun, file: str, match: PhotoMatch) -> dict[int, float]:
    lacking = [
        number
        for number, concept in enumerate(result.found.concepts)
        if concept.prevalence >= USUAL and concept.share >= NEGLIGIBLE_SHARE and number not in match.concepts
    ]
    # A mark can be there, yet its component have fallen to a neighbouring concept or to none.
    if lacking and not study.is_exported:
        present = present_concepts(study, result, file)
        lacking = [concept for concept in lacking if concept in present and present[concept] is None]
    return dict.fromkeys(lacking, 0.0)


def present_concepts(study: Study, result: GroupedRun, file: str) -> dict[int, np.ndarray | None]:
    """For each concept that can be searched for: where the photo has it, or None if it hasn't."""
    if not result.found.concepts:
        return {}
    arguments = (study, result.run.selection, result.grouping)
    found, searchable = margins(*arguments, [file]).by_file, presence_test(*arguments).searchable
    return {
        concept: heat_of(margin) if margin.max() > 0 else None
        for concept, margin in enumerate(found.get(file, ()))
        if searchable[concept]
    }


def rival_selection(study: Study, selection: Selection, file: str, output: int) -> Selection:
    """How to explain a photo for another output: among that output's class, or alone if it has none."""
    if (label := class_of_output(summarise_classes(study), output)) is None:
        return replace(selection, target=output, limit=None, only=file)
    last = last_selection(study, label)
    if last and (last.target, last.recipe) == (output, selection.recipe):
        return last
    return select(study, label, target=output, limit=FIRST_SAMPLE, recipe=selection.recipe)


def _concept_under(sketch: np.ndarray, present: dict[int, np.ndarray]) -> int | None:
    weight = sketch.astype(float) ** 2

    def covered(concept: int) -> float:
        heat = np.asarray(
            Image.fromarray(present[concept]).resize(sketch.shape[::-1], Image.Resampling.BILINEAR)
        )
        return float(weight[heat > REGION_THRESHOLD].sum() / max(weight.sum(), 1))

    covers = {concept: covered(concept) for concept in sorted(present)}
    least = max(COVERED, RIVAL * max(covers.values(), default=0))
    return next((concept for concept, cover in covers.items() if cover >= least), None)
