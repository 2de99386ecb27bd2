"""Near-copies across splits, or under different labels."""

from collections import Counter

import numpy as np

from fieldmarks.analyses.audit.bench import Bench, Outcome
from fieldmarks.audit.duplicates import SAME_DETAIL, candidate_pairs, likeness
from fieldmarks.audit.findings import Concerned, Finding, finding_id
from fieldmarks.batches import batched
from fieldmarks.study.catalogue import SPLIT_NAMES
from fieldmarks.study.photos import read_photo
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.parallel import each_batch

PAIRS_AT_ONCE = 16


@analysis(exported=False)
def duplicate_findings(study: Study, bench: Bench) -> Outcome:
    files, catalogue = bench.survey.files, study.catalogue
    labels, splits = (
        [repr(sorted(catalogue.labels[file])) for file in files],
        [catalogue.split_of[file] for file in files],
    )
    groups = np.unique(np.char.add(labels, splits), return_inverse=True)[1]
    pairs: dict[bool, list[tuple[str, str]]] = {False: [], True: []}
    spaces = (bench.survey.embeddings, bench.survey.layouts)
    candidates = sorted({pair for space in spaces for pair in candidate_pairs(space, groups)})
    is_relabelled = {
        (files[first], files[second]): differ
        for first, second in candidates
        if (differ := labels[first] != labels[second] and "[]" not in (labels[first], labels[second]))
        or splits[first] != splits[second]
    }
    for copies in each_batch(
        study, "Comparing alike photos", _copies, batched([*is_relabelled], PAIRS_AT_ONCE)
    ):
        for pair in copies:
            pairs[is_relabelled[pair]].append(pair)
    return Outcome([_finding(bench, found, differ) for differ, found in pairs.items() if found])


def _copies(study: Study, pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return [pair for pair in pairs if likeness(*(read_photo(study, file) for file in pair)) >= SAME_DETAIL]


def _finding(bench: Bench, pairs: list[tuple[str, str]], is_relabelled: bool) -> Finding:
    catalogue, photos = bench.study.catalogue, dict[str, Concerned]()
    for one, other in pairs:
        photos.setdefault(one, Concerned(copy_of=other))
        photos.setdefault(other, Concerned(copy_of=one))
    where = "under another label" if is_relabelled else "in another split"
    size = "One label of each pair is wrong, or the classes overlap."
    if not is_relabelled:
        split = next(split for split in catalogue.splits if catalogue.in_split(list(photos), split))
        leaked, held = (len(catalogue.in_split(some, split)) for some in (list(photos), bench.survey.files))
        size = (
            f"They are {leaked:,} of the {held:,} {SPLIT_NAMES[split]} photos, whose accuracy they flatter."
        )
    return Finding(
        finding_id("duplicates", where),
        "duplicates",
        "problem",
        [
            label
            for label, _ in Counter(
                label for file in photos for label in catalogue.labels[file]
            ).most_common()
        ],
        f"{len(pairs):,} photos have a near-copy {where}."
        if len(pairs) > 1
        else f"One photo has a near-copy {where}.",
        size,
        photos,
        len(photos) / len(bench.row),
    )
