"""An audit as the user has reviewed it: what they confirmed, dismissed and raised themselves."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from fieldmarks.analyses.audit.raised import named, raised_finding, untested_finding
from fieldmarks.analyses.audit.running import Audit, model_audit
from fieldmarks.audit.findings import Finding
from fieldmarks.audit.regions import lies_in
from fieldmarks.errors import FieldmarksError
from fieldmarks.study.decisions import Choice, Decision, change_decisions, saved_decisions
from fieldmarks.study.notes import Note, saved_notes
from fieldmarks.study.study import Study

REMEMBERED_PHOTOS = 200
SAME_FINDING, SAME_PLACE = 0.5, 0.15  # of the remembered photos; of the side, between a mark's boxes


@dataclass(frozen=True)
class Review:
    audit: Audit
    findings: list[Finding]  # the confirmed ones first, then the worst
    dismissed: list[Finding]
    confirmed: set[str]
    corrections: dict[str, str]  # file → the label that the user agreed to
    earlier: list[Decision]  # confirmed, but no longer found
    raised: dict[str, Note]  # by finding

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == "problem"]

    def find(self, id: str) -> Finding:
        every = {finding.id: finding for finding in (*self.findings, *self.dismissed)}
        if id not in every:
            known = f"It has {', '.join(every)}." if every else "It has none."
            raise FieldmarksError(f"The audit has no finding {id!r}. {known}")
        return every[id]

    def of(self, label: str) -> list[Finding]:
        return [finding for finding in self.findings if label in finding.labels]


def full_review(study: Study) -> Review:
    """It computes what is missing, or asks for it."""
    audit = model_audit(study)
    return review(study, audit, raised_finding.stored if study.is_exported else raised_finding)


def review(study: Study, audit: Audit, test: Callable[..., Any] = raised_finding.stored) -> Review:
    """By default, a raised concept whose test is not stored is listed as untested."""
    findings, raised, confirmed = list(audit.findings), {}, set()
    for note in (note for note in saved_notes(study) if note.verdict == "spurious"):
        anchors = {file: np.array(heat) for file, heat in note.anchors.items()}
        if same := [one.id for one in audit.findings if note.label in one.labels and is_about(one, anchors)]:
            confirmed.update(same[:1])
            continue
        finding = test(study, note.label, note.anchors) or untested_finding(note.label, note.anchors)
        findings.append(named(finding, note))
        raised[finding.id] = note
    confirmed.update(raised)
    dismissed, corrections, earlier = set[str](), dict[str, str](), []
    for decision in saved_decisions(study):
        same = [finding.id for finding in findings if _is_decided(finding, decision)]
        corrections |= decision.corrections
        (confirmed if decision.choice == "confirmed" else dismissed).update(same)
        earlier += [decision] * (decision.choice == "confirmed" and not same)
    confirmed -= dismissed
    standing = [replace(one, level="problem") if one.id in confirmed else one for one in findings]
    return Review(
        audit,
        sorted(
            (one for one in standing if one.id not in dismissed),
            key=lambda one: (one.id not in confirmed, one.rank),
        ),
        [finding for finding in findings if finding.id in dismissed],
        confirmed,
        corrections,
        earlier,
        raised,
    )


def is_about(finding: Finding, heats: dict[str, np.ndarray]) -> bool:
    """Whether a concept, as file → where it lies, is the finding's mark or lies in its surroundings."""
    if finding.kind == "mark":
        hits = [
            file in finding.photos and lies_in(heat, finding.photos[file].box) for file, heat in heats.items()
        ]
    else:
        shared = heats.keys() & finding.regions.keys() if finding.kind == "background" else set()
        hits = [lies_in(heats[file], finding.regions[file] > 0) for file in shared]
    return sum(hits) > (SAME_FINDING if finding.kind == "mark" else 0.75) * len(hits)


def decide(study: Study, finding: Finding, choice: Choice | None, *, spared: Collection[str] = ()) -> None:
    """None takes a decision back. Confirming agrees to each likely label, but those of `spared` files."""
    photos = finding.photos.items()
    corrections = {file: one.likely_label for file, one in photos if one.likely_label and file not in spared}
    boxes = {file: one.box for file, one in islice(photos, REMEMBERED_PHOTOS)}
    facts = (finding.id, finding.kind, finding.labels, finding.text, boxes)
    made = [Decision(choice, *facts, corrections if choice == "confirmed" else {})] if choice else []
    change_decisions(study, lambda saved: [one for one in saved if not _is_decided(finding, one)] + made)


def forget(study: Study, decision: Decision) -> None:
    change_decisions(study, lambda saved: [one for one in saved if one != decision])


def _is_decided(finding: Finding, decision: Decision) -> bool:
    """An id alone could pass a decision on to another mark, or to other photos."""
    is_mark = finding.kind == "mark"
    is_alike = (
        not {*finding.labels}.isdisjoint(decision.labels) if is_mark else finding.id == decision.finding
    )
    if finding.kind != decision.kind or not is_alike:
        return False
    shared = [file for file in decision.boxes if file in finding.photos]
    if len(shared) < SAME_FINDING * len(decision.boxes):
        return False
    if not is_mark:  # unless it has grown into something else
        return len(decision.boxes) >= REMEMBERED_PHOTOS or len(shared) >= SAME_FINDING * len(finding.photos)
    pairs = [(decision.boxes[file], finding.photos[file].box) for file in shared]
    apart = [np.abs(np.subtract(then, now)).mean() for then, now in pairs if then and now]
    return bool(apart and np.median(apart) < SAME_PLACE)
