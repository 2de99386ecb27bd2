"""Suggested names for a class's concepts and for a basis's detectors."""

from collections import Counter
from dataclasses import dataclass

from fieldmarks.analyses.bases.exploring import browsed_state, detectors
from fieldmarks.analyses.concepts import GroupedRun, grouped_run
from fieldmarks.analyses.selection import Selection
from fieldmarks.analyses.words.encoding import descriptions, naming_state
from fieldmarks.concepts.recipe import Grouping
from fieldmarks.drawing import detector_heat
from fieldmarks.study.bases import BasisId
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.task import task
from fieldmarks.words.naming import Description, Suggestion

USUAL_PHOTOS, FEWEST_EXAMPLES = 8, 3  # for a class, and for each of its concepts
DETECTOR_PHOTOS = 3


@dataclass(frozen=True)
class Descriptions:
    each: list[Description]

    @property
    def suggestions(self) -> list[Suggestion]:
        return [description.suggestion for description in self.each]


@analysis("Suggest names for the concepts of {selection.label}", reads=naming_state)
def concept_words(study: Study, selection: Selection, grouping: Grouping) -> Descriptions:
    result = grouped_run(study, selection, grouping)
    regions = [result.sketches(concept) for concept in range(len(result.found.concepts))]
    files = _covering([list(heats) for heats in regions])
    return Descriptions(
        descriptions(
            study, [{file: heat for file, heat in heats.items() if file in files} for heats in regions]
        )
    )


def stored_suggestions(study: Study, result: GroupedRun) -> list[Suggestion] | None:
    found = concept_words.stored(study, result.run.selection, result.grouping)
    return found.suggestions if found else None


@analysis(reads=lambda study: (naming_state(study), browsed_state(study)))
def detector_words(study: Study, which: BasisId, detector: int) -> Suggestion:
    regions = list(detectors(study, which).regions(detector).items())[:DETECTOR_PHOTOS]
    heats = {file: detector_heat(distances) for file, distances in regions}
    return descriptions(study, [heats])[0].suggestion if heats else Suggestion([], False)


@task("Suggest names for the detectors")
def name_detectors(study: Study, which: BasisId, chosen: list[int]) -> dict[int, Suggestion]:
    steps = study.session.whole_steps("Naming detectors", chosen)
    return {detector: detector_words(study, which, detector) for detector in steps}


def _covering(exemplars: list[list[str]]) -> list[str]:
    """A few photos in which every concept is seen several times. Each list has its most typical first."""
    chosen: list[str] = []
    while True:
        seen = [sum(file in chosen for file in own) for own in exemplars]
        gains: Counter[str] = Counter()
        for own, count in zip(exemplars, seen, strict=True):
            for rank, file in enumerate(own):
                gains[file] += 0 if file in chosen else (2 - rank / len(own)) / (1 + count) ** 2  # type: ignore[assignment]
        is_covered = all(n >= min(FEWEST_EXAMPLES, len(own)) for own, n in zip(exemplars, seen, strict=True))
        if not +gains or (is_covered and len(chosen) >= USUAL_PHOTOS):
            return chosen
        chosen.append(gains.most_common(1)[0][0])
