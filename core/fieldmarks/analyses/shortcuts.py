"""The evidence on each concept: whether it matters, where it lies, where else it turns up."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from fieldmarks.analyses.classes import summarise_classes
from fieldmarks.analyses.concepts import GroupedRun, grouped_run
from fieldmarks.analyses.features import coverage, masks
from fieldmarks.analyses.predictions import predict_sample
from fieldmarks.analyses.presence import Presence, search_classes, sighted_photos, whereabouts, without_label
from fieldmarks.analyses.removal import Removal, removals
from fieldmarks.analyses.selection import Selection
from fieldmarks.audit.findings import Finding
from fieldmarks.concepts.places import border_share, fixed_share
from fieldmarks.concepts.recipe import Grouping
from fieldmarks.study.annotations import AnnotationSourceOrNone
from fieldmarks.study.photos import photos_state
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis

SEARCHED_PHOTOS, SEARCHED_PER_CLASS, SEARCHED_CLASSES = 200, 20, 50


@dataclass(frozen=True)
class Evidence:
    concept: int
    removal: Removal
    outside: float | None  # the share of it outside the annotated object
    fixed: float
    border: float
    elsewhere: dict[str, Presence]
    finding: Finding | None = None  # of the audit, if the concept is its mark or in its surroundings

    @property
    def signs(self) -> list[str]:
        """The reasons to think it foreign to the class."""
        return self.finding.reasons if self.finding else []

    @property
    def flagged(self) -> bool:
        return self.finding is not None and self.finding.level == "problem"

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """The likeliest shortcut has the lowest."""
        return not self.flagged, self.finding is None, -self.removal.effect.mean


@dataclass(frozen=True)
class Shortcuts:
    ranking: list[Evidence]  # the likeliest shortcut first

    def of(self, concept: int) -> Evidence:
        return next(evidence for evidence in self.ranking if evidence.concept == concept)


def _other_photos_state(study: Study, selection: Selection) -> object:
    return {label: photos_state(study, files) for label, files in _other_classes(study, selection).items()}


def _sighted_photos(study: Study, found: Shortcuts) -> list[str]:
    return sighted_photos(presence for evidence in found.ranking for presence in evidence.elsewhere.values())


@analysis("Test the concepts of {selection.label}", reads=_other_photos_state, shows=_sighted_photos)
def shortcuts(
    study: Study, selection: Selection, grouping: Grouping, source: AnnotationSourceOrNone
) -> Shortcuts:
    """`source` names annotations that say where the object is, if there are any."""
    result = grouped_run(study, selection, grouping)
    effects, elsewhere = (
        removals(study, result, range(len(result.found.concepts))),
        search_classes(study, selection, grouping, _other_classes(study, selection)),
    )
    ranking = []
    for concept, removal in enumerate(effects):
        sketches = result.sketches(concept)
        stacked = np.stack(list(sketches.values()))
        outside = _outside_share(study, source, sketches) if source else None
        places = (outside, fixed_share(stacked), border_share(stacked))
        ranking.append(Evidence(concept, removal, *places, elsewhere[concept]))
    return Shortcuts(sorted(ranking, key=lambda evidence: evidence.rank))


def affected_rows(study: Study, result: GroupedRun, concept: int, name: str) -> list[dict[str, object]]:
    """A table of the study's photos that have the concept, with what removing it does where that was tried.

    For a concept that is too vague to search for, or an export without the search, it has the known ones.
    """
    arguments = (study, result.run.selection, result.grouping)
    tested = shortcuts(*arguments, study.record.annotations).of(concept)
    search = whereabouts.stored(*arguments) if study.is_exported else whereabouts(*arguments)
    presences = search.by_concept[concept] if search else tested.elsewhere
    files = [(label, file) for label, presence in presences.items() for file in presence.files]
    if not (search and all(presence.searchable for presence in presences.values())):
        files = [(result.run.selection.label, file) for file in result.sketches(concept)] + files
    rows: list[dict[str, object]] = []
    for label, file in files:
        before, after = (
            round(p, 4) if p is not None else None for p in tested.removal.by_file.get(file, (None, None))
        )
        rows.append(
            {
                "concept": name,
                "class": label,
                "file": file,
                "probability": before,
                "probability without": after,
            }
        )
    return rows


def _other_classes(study: Study, selection: Selection) -> dict[str, list[str]]:
    """A sample of each other class; among many classes, of those most often taken for this one."""
    classes = study.catalogue.classes
    if not 0 < len(classes) <= SEARCHED_CLASSES + 1:
        predict_sample(study)
        summaries = sorted(
            summarise_classes(study).values(),
            key=lambda summary: -list(summary.predictions.values()).count(selection.target),
        )
        classes = {summary.label: summary.files for summary in summaries}
    others = sorted([label for label in classes if label != selection.label][:SEARCHED_CLASSES])
    each = min(SEARCHED_PER_CLASS, SEARCHED_PHOTOS // max(1, len(others)))
    return {
        label: without_label(
            study, study.catalogue.in_split(classes[label], selection.split), selection.label
        )[:each]
        for label in others
    }


def _outside_share(study: Study, source: str, sketches: dict[str, np.ndarray]) -> float | None:
    annotated, shares = set(coverage(study, source).files), []
    for file, sketch in sketches.items():
        if file in annotated and (whole := masks(study, source, file).whole_object()) is not None:
            inside = (
                np.asarray(
                    Image.fromarray(whole).convert("F").resize(sketch.shape[::-1], Image.Resampling.BOX)
                )
                > 0
            )
            energy = sketch.astype(float) ** 2
            shares.append(energy[~inside].sum() / max(energy.sum(), 1e-12))
    return float(np.mean(shares)) if shares else None
