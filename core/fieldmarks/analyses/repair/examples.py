"""Counter-examples: a cue put on the photos that lack it, and taken out of those that have it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fieldmarks.analyses.audit.bench import Bench
from fieldmarks.audit.cues import Backdrop, Cue, Frame, Mark, Restyle
from fieldmarks.audit.findings import Finding
from fieldmarks.audit.regions import box_mask, piece

DONORS, FEWEST_DONORS = 30, 3
CHANGED_PHOTOS = 150  # of the cue's class, and of the others
CUT_OUT_PHOTOS = 60  # the same for surroundings, as each needs the object finder
STRENGTHS = (0.7, 1.6)  # times that of the class's own style, which is only estimated


@dataclass(frozen=True)
class CounterExample:
    file: str
    pixels: np.ndarray
    group: str  # added, removed or control


def cue_among(bench: Bench, finding: Finding, files: list[str]) -> Cue | None:
    """The finding's cue, taken from these photos alone. None if too few of them have it."""
    cue = finding.cue
    own = [file for file in files if file in finding.photos and bench.label_of.get(file) in finding.labels]
    if isinstance(cue, Mark):
        pieces = {file: _mark_mask(finding, file) for file in own}
        return Mark(pieces) if len(pieces) >= FEWEST_DONORS else None
    if isinstance(cue, Frame):
        return Frame(own[:DONORS]) if own else None
    if isinstance(cue, Backdrop):
        rest = [
            file
            for file in files
            if file not in finding.photos and bench.label_of.get(file) not in finding.labels
        ]
        donors, strangers = (
            bench.objects.clear(some[:CUT_OUT_PHOTOS], bench.label_of) for some in (own, rest)
        )
        return (
            Backdrop(donors, strangers[::-1], cue.hidden)
            if min(map(len, (donors, strangers))) >= FEWEST_DONORS
            else None
        )
    return cue


def can_take(bench: Bench, cue: Cue, files: list[str]) -> list[str]:
    if isinstance(cue, Backdrop):
        return bench.objects.clear(files[:CUT_OUT_PHOTOS], bench.label_of)
    return files[:CHANGED_PHOTOS]


def counter_examples(bench: Bench, finding: Finding, cue: Cue, files: list[str]) -> Iterator[CounterExample]:
    """Each edit also goes on photos of the other side, so that its traces can't become the next shortcut."""
    random = np.random.default_rng(0)
    own = [file for file in files if bench.label_of.get(file) in finding.labels]
    others = [
        file
        for file in files
        if bench.label_of.get(file) not in finding.labels and file not in finding.photos
    ]
    for file in can_take(bench, cue, others):
        for group in ("added", "added", "control"):
            yield CounterExample(file, _varied(bench, cue, file, random, control=group == "control"), group)
    for file in can_take(bench, cue, own):
        if file not in finding.photos:
            yield CounterExample(file, _varied(bench, cue, file, random), "own, added")
        elif isinstance(cue, Mark):
            yield CounterExample(
                file, Mark({file: _mark_mask(finding, file)}).removed(bench, file, 0), "removed"
            )
        elif cue.can_be_undone:
            for _ in range(2):
                yield CounterExample(file, _varied(bench, cue, file, random, control=True), "removed")


def _varied(
    bench: Bench, cue: Cue, file: str, random: np.random.Generator, control: bool = False
) -> np.ndarray:
    turn = int(random.integers(10**6))
    if isinstance(cue, Restyle):
        cue = replace(cue, strength=min(1.0, cue.strength * random.uniform(*STRENGTHS)))
    if isinstance(cue, Mark):
        if control and random.random() < 0.5:
            return Mark({file: list(cue.pieces.values())[turn % len(cue.pieces)]}).removed(bench, file, 0)
        cue = replace(cue, wanders=bool(random.random() < 0.4))
    return cue.added(bench, file, turn, control=control)


def _mark_mask(finding: Finding, file: str) -> np.ndarray:
    box = finding.photos[file].box
    known = piece(finding.regions[file]) if file in finding.regions and not finding.is_stamp else False
    return known | box_mask(box) if box else np.asarray(known)
