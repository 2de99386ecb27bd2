"""Two classes side by side, one photo beside a class, and one class under two models."""

from dataclasses import dataclass, replace

import numpy as np

from fieldmarks.analyses.classes import class_of_output, summarise_classes
from fieldmarks.analyses.concepts import GroupedRun, grouped_run
from fieldmarks.analyses.discovery import ImageComponents, ImageSummary, image_components, profiles_of
from fieldmarks.analyses.selection import FIRST_SAMPLE, Selection, last_selection, select
from fieldmarks.analyses.sightings import Presence, search_classes, without_label
from fieldmarks.concepts.density import NOISE
from fieldmarks.concepts.embedding import unit
from fieldmarks.concepts.places import agreement
from fieldmarks.concepts.recipe import Grouping
from fieldmarks.errors import FieldmarksError
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis

SHARED = 2 / 3  # as common in the other class as this share of how common it is in its own
SEARCHED_PHOTOS = 60
USUAL = 0.6  # a concept that this share of a class's photos have
FAINT = 0.5  # of its usual share of a photo's relevance
RESEMBLING = 0.8  # a cosine
SAME_REGION = 0.35
# A concept with under a quarter of its counterpart's relevance, and next to none in all, is not kept.
KEPT_PART, NEGLIGIBLE_SHARE = 0.25, 0.03


@dataclass(frozen=True)
class Difference:
    side: int  # 0 for the first class, 1 for the second
    concept: int
    own: float  # the share of its own class's photos in which it is seen
    other: Presence
    weight: float  # its share of the relevance, times how much rarer it is in the other class

    @property
    def shared(self) -> bool:
        return self.other.share >= SHARED * self.own


@dataclass(frozen=True)
class Contrast:
    concepts: list[Difference]  # the top difference first


@dataclass(frozen=True)
class PhotoMatch:
    """A photo's components for one output, among the concepts of that output's class."""

    components: ImageComponents
    concepts: list[int | None]  # for each component; None if it is unfamiliar
    missing: dict[int, float]  # the class's usual concepts that are missing or faint here, with their share


@dataclass(frozen=True)
class Change:
    """Concepts by their number in the earlier and the later model."""

    kept: list[tuple[int, int]]
    lost: list[int]
    gained: list[int]

    @property
    def kept_groups(self) -> list[tuple[list[int], list[int]]]:
        """Earlier and later concepts that belong together, since retraining can merge and split them."""
        groups: list[tuple[set[int], set[int]]] = []
        for old, new in self.kept:
            linked = [group for group in groups if old in group[0] or new in group[1]]
            joined = ({old}.union(*(olds for olds, _ in linked)), {new}.union(*(news for _, news in linked)))
            groups = [*(group for group in groups if group not in linked), joined]
        return sorted((sorted(olds), sorted(news)) for olds, news in groups)


@analysis("Compare {first.label} with {second.label}")
def contrast(
    study: Study, first: Selection, second: Selection, first_grouping: Grouping, second_grouping: Grouping
) -> Contrast:
    sides = [grouped_run(study, first, first_grouping), grouped_run(study, second, second_grouping)]
    entries = []
    for side, (result, rival) in enumerate((sides, sides[::-1])):
        # Both classes are searched in the same way, so that their shares can be compared.
        others = without_label(study, rival.run.files, result.run.selection.label)
        photos = {"own": result.run.files[:SEARCHED_PHOTOS], "other": others[:SEARCHED_PHOTOS]}
        presences = search_classes(study, result, photos)
        for number, (concept, found) in enumerate(zip(result.found.concepts, presences, strict=True)):
            own, other = found["own"].share, found["other"]
            entries.append(Difference(side, number, own, other, concept.share * (own - other.share)))
    return Contrast(sorted(entries, key=lambda entry: -entry.weight))


def match_photo(study: Study, result: GroupedRun, file: str) -> PhotoMatch:
    components = image_components(study, result.run.selection, file)
    if file in result.run.images:
        labels = result.found.labels[result.run.files.index(file)]
    else:
        labels = result.found.match(profiles_of([components.summary]))
    summary, missing = components.summary, {}
    resembles = _resembling(result, summary)
    for number, concept in enumerate(result.found.concepts):
        if concept.prevalence >= USUAL and concept.share >= NEGLIGIBLE_SHARE:
            # A mark can be there, yet have fallen to a neighbouring concept or to none.
            share = float(summary.shares[(labels == number) | resembles[number]].sum())
            if share < FAINT * result.found.usual_share(number):
                missing[number] = share
    return PhotoMatch(components, [None if label == NOISE else label for label in labels.tolist()], missing)


def _resembling(result: GroupedRun, photo: ImageSummary) -> np.ndarray:
    """`[concepts, components]`: which of a photo's look like each concept to the middle of the network."""
    found, descriptors = result.found, unit(result.run.stacked("descriptors").astype(np.float32))
    mean = descriptors.mean((0, 1))
    weights = found.shares * (found.labels == np.arange(len(found.concepts))[:, None, None])
    looks = unit(np.tensordot(weights, descriptors - mean, 2))
    return looks @ unit(unit(photo.descriptors.astype(np.float32)) - mean).T >= RESEMBLING


def rival_selection(study: Study, selection: Selection, file: str, output: int) -> Selection:
    """How to explain a photo for another output: among that output's class, or alone if it has none."""
    summaries = summarise_classes(study)
    if (label := class_of_output(summaries, output)) is None:
        return replace(selection, target=output, limit=None, only=file)
    last = last_selection(study, label)
    if last and (last.target, last.recipe) == (output, selection.recipe):
        return last
    return select(study, label, target=output, limit=FIRST_SAMPLE, recipe=selection.recipe)


def concept_change(before: GroupedRun, after: GroupedRun) -> Change:
    """Two models' concepts are the same if they lie in the same places of the same photos."""
    # By the file's name, since the two studies may have opened the photos from different levels.
    earlier, later = (
        [
            {_name(file): sketch for file, sketch in result.sketches(n).items()}
            for n in range(len(result.found.concepts))
        ]
        for result in (before, after)
    )
    files = sorted(set(map(_name, before.run.files)) & set(map(_name, after.run.files)))
    if not files:
        raise FieldmarksError("The two studies share no photo of this class. Open both on the same images.")
    linked = np.zeros((len(earlier), len(later)), bool)
    for old, new in np.ndindex(linked.shape):
        overlap = max(agreement(earlier[old], later[new], files), agreement(later[new], earlier[old], files))
        linked[old, new] = overlap >= SAME_REGION
    old_shares, new_shares = ([one.share for one in side.found.concepts] for side in (before, after))
    kept = []
    for old, new in np.argwhere(linked).tolist():
        # The pieces of a merged or split concept are weighed together.
        low, high = sorted((linked[:, new] @ old_shares, linked[old] @ new_shares))
        if low >= min(KEPT_PART * high, NEGLIGIBLE_SHARE):
            kept.append((old, new))
    lost = [old for old in range(len(earlier)) if all(old != pair[0] for pair in kept)]
    return Change(kept, lost, [new for new in range(len(later)) if all(new != pair[1] for pair in kept)])


def _name(file: str) -> str:
    return file.rpartition("/")[2]
