"""Two classes side by side, and one class under two models."""

from dataclasses import dataclass

import numpy as np

from fieldmarks.analyses.concepts import GroupedRun, grouped_run
from fieldmarks.analyses.presence import Presence, search_classes, sighted_photos, without_label
from fieldmarks.analyses.selection import Selection
from fieldmarks.concepts.places import agreement
from fieldmarks.concepts.recipe import Grouping
from fieldmarks.errors import FieldmarksError
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis

SHARED = 2 / 3  # as common in the other class as this share of how common it is in its own
SEARCHED_PHOTOS = 60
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
    own_photos: Presence | None = None

    @property
    def shared(self) -> bool:
        return self.other.searchable and self.other.share >= SHARED * self.own


@dataclass(frozen=True)
class Contrast:
    concepts: list[Difference]  # the top difference first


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


def _sighted_photos(study: Study, found: Contrast) -> list[str]:
    return sighted_photos(one for entry in found.concepts for one in (entry.other, entry.own_photos) if one)


@analysis("Compare {first.label} with {second.label}", shows=_sighted_photos)
def contrast(
    study: Study, first: Selection, second: Selection, first_grouping: Grouping, second_grouping: Grouping
) -> Contrast:
    sides = [grouped_run(study, first, first_grouping), grouped_run(study, second, second_grouping)]
    entries = []
    for side, (result, rival) in enumerate((sides, sides[::-1])):
        # Both classes are searched in the same way, so that their shares can be compared.
        others = without_label(study, rival.run.files, result.run.selection.label)
        photos = {"own": result.run.files[:SEARCHED_PHOTOS], "other": others[:SEARCHED_PHOTOS]}
        presences = search_classes(study, result.run.selection, result.grouping, photos)
        for number, (concept, found) in enumerate(zip(result.found.concepts, presences, strict=True)):
            own, other = found["own"].share, found["other"]
            entries.append(
                Difference(side, number, own, other, concept.share * (own - other.share), found["own"])
            )
    return Contrast(sorted(entries, key=lambda entry: -entry.weight))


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
