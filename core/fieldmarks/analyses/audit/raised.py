"""A concept that the user marked as spurious, tested as a finding. Their word makes it foreign."""

from dataclasses import replace

import numpy as np

from fieldmarks.analyses.audit.bench import Bench, audit_state
from fieldmarks.analyses.audit.listing import with_all_photos
from fieldmarks.analyses.audit.marks import tried_mark
from fieldmarks.audit.cues import Mark
from fieldmarks.audit.findings import Concerned, Finding, Kind, finding_id
from fieldmarks.audit.regions import LARGEST_MARK, box_of, piece
from fieldmarks.models.outputs import readable
from fieldmarks.study.notes import Note
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis

Anchors = dict[str, list[list[int]]]


def untested_finding(label: str, anchors: Anchors) -> Finding:
    regions = {file: np.array(heat, np.uint8) for file, heat in anchors.items()}
    pieces = {file: piece(heat) for file, heat in regions.items()}
    is_small = not pieces or np.median([mask.mean() for mask in pieces.values()]) <= LARGEST_MARK
    kind: Kind = "mark" if is_small else "background"
    return Finding(
        finding_id(kind, label, anchors),
        kind,
        "look",
        [label],
        "",
        "It has not been tested yet.",
        {file: Concerned(box_of(mask)) for file, mask in pieces.items()},
        0,
        ["it was marked as spurious"],
        cue=Mark(pieces),
        regions=regions,
        is_complete=False,
    )


@analysis("Test the spurious concept of {label}", reads=audit_state, shows=lambda _, found: found.shown_files)
def raised_finding(study: Study, label: str, anchors: Anchors) -> Finding:
    bench = Bench(study)
    finding = untested_finding(label, {file: heat for file, heat in anchors.items() if file in bench.row})
    finding = replace(finding, id=untested_finding(label, anchors).id)
    if not (isinstance(cue := finding.cue, Mark) and cue.pieces and label in bench.targets):
        return replace(finding, cue=None, size="It can't be tested: its photos are no longer in the class.")
    finding = replace(finding, size="Pasting it into other photos, or taking it out, changes no prediction.")
    if trial := tried_mark(bench, cue, label, bench.others(label), tests=1):
        effect = trial.effect
        finding = replace(
            finding, size=effect.sentence(readable(label)), effect=effect, examples=trial.examples
        )
        finding = replace(
            finding, weight=effect.excess, level="problem" if effect.shows_dependence else "look"
        )
    return bench.with_sizes(with_all_photos(bench, [finding])[0])


def named(finding: Finding, note: Note) -> Finding:
    name = f"“{note.name}”" if note.name else "A concept"
    return replace(finding, text=f"{name} of {readable(note.label)} was marked as spurious.")
