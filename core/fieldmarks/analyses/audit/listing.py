"""Every photo of the study that has a mark, and where. One pass serves all marks."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from fieldmarks.analyses.audit.bench import Bench
from fieldmarks.analyses.presence import CHUNK, activations_of, fitted_test
from fieldmarks.audit.copies import detail
from fieldmarks.audit.findings import Box, Concerned, Finding
from fieldmarks.audit.regions import PIECE_SIDE, around_peak, heat_at
from fieldmarks.audit.stamps import find_stamp
from fieldmarks.concepts.presence import SEARCHABLE_RECALL, PresenceTest
from fieldmarks.storage.files import digest
from fieldmarks.study.photos import pixels_of, read_ahead
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.session import Progress

# Set on the tuning half of benchmarks/audit.py.
DEVIATIONS, FEWEST_OTHERS = 4, 20  # above the other classes' photos, of which there must be so many
BOX_LEVEL = 0.85  # of the way from a photo's usual likeness to its peak


@dataclass(frozen=True)
class Sightings:
    each: list[dict[str, tuple[float, Box]]]  # for each mark: file → how clearly, and where


@dataclass(frozen=True)
class _Tests:
    each: list[PresenceTest]
    sizes: list[tuple[float, float]]

    def state(self, study: Study) -> str:
        return self._digest

    @cached_property
    def _digest(self) -> str:
        return digest([test.prototypes.tolist() for test in self.each], self.sizes)


def with_all_photos(bench: Bench, marks: list[Finding]) -> list[Finding]:
    if not marks:
        return []
    study, files = bench.study, bench.survey.files
    tests = _Tests(
        [fitted_test(study, list(mark.regions), [mark.regions]) for mark in marks], [*map(_usual_size, marks)]
    )
    found: list[dict[str, tuple[float, Box]]] = [{} for _ in marks]
    for start in range(0, len(files), CHUNK):
        study.session.report(Progress("Finding the marks in every photo", start, len(files)))
        if not _sighted.is_stored(study, bench, tests, files[start : start + CHUNK]):
            read_ahead(study, files[start : start + 2 * CHUNK])
        for seen, new in zip(
            found, _sighted(study, bench, tests, files[start : start + CHUNK]).each, strict=True
        ):
            seen |= new
    return [_listed(bench, mark, seen) for mark, seen in zip(marks, found, strict=True)]


def _listed(bench: Bench, mark: Finding, seen: dict[str, tuple[float, Box]]) -> Finding:
    """The presence test's bar is set for any photo. The study's other classes may show that less will do."""
    own, bar = set(bench.classes[mark.labels[0]]), 0.0
    if len(others := [peak for file, (peak, _) in seen.items() if file not in own]) >= FEWEST_OTHERS:
        usual, marked = np.median(others), np.median([seen[file][0] for file in mark.regions])
        spread = scipy.stats.median_abs_deviation(others, scale="normal")
        bar = min(bar, max(usual + DEVIATIONS * spread, (usual + marked) / 2))
    files = sorted((file for file in seen if seen[file][0] > bar), key=lambda file: -seen[file][0])
    if np.mean([seen[file][0] > bar for file in mark.regions]) < SEARCHABLE_RECALL:
        return mark
    details = [detail(bench.pixels(file)) for file in mark.regions] if mark.is_stamp else []
    stamp, boxes = find_stamp(details, [*mark.regions.values()]) if details else None, {}
    for file in bench.study.session.steps("Outlining a mark", files):
        boxes[file] = Concerned((stamp and stamp.box_in(detail(bench.pixels(file)))) or seen[file][1])
    return replace(mark, is_complete=True, is_stamp=stamp is not None, photos=boxes)


@analysis(exported=False)
def _sighted(study: Study, bench: Bench, tests: _Tests, files: list[str]) -> Sightings:
    activations, each = activations_of(study, pixels_of(study, files)), []
    for test, size in zip(tests.each, tests.sizes, strict=True):
        margins = dict(zip(files, test.margins(activations)[:, 0].cpu().numpy(), strict=True))
        each.append({file: (float(one.max()), _box(one, size)) for file, one in margins.items()})
    return Sightings(each)


def _usual_size(mark: Finding) -> tuple[float, float]:
    boxes = np.array([one.box for one in mark.photos.values() if one.box])
    width, height = np.median(boxes[:, 2:] - boxes[:, :2], 0).tolist()
    return width, height


def _box(margin: np.ndarray, size: tuple[float, float]) -> Box:
    """Of the mark's usual size, since wide receptive fields smear it, around where it is likeliest."""
    fine = heat_at(margin - np.median(margin), (PIECE_SIDE, PIECE_SIDE))
    down, across = np.argwhere(around_peak(fine, BOX_LEVEL * fine.max())).mean(0) + 0.5
    half = np.array(size) / 2
    centre = np.clip(np.array([across, down]) / PIECE_SIDE, half, 1 - half)
    (left, top), (right, bottom) = (centre - half).tolist(), (centre + half).tolist()
    return left, top, right, bottom
