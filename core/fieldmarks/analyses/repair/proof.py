"""Two models judged by behaviour: each finding's intervention on both, with photos that no repair saw."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from PIL import Image

from fieldmarks.analyses.audit.bench import FEWEST_PHOTOS, Bench, audit_state, shot
from fieldmarks.analyses.audit.review import full_review
from fieldmarks.analyses.photos import logits_of
from fieldmarks.analyses.repair.examples import can_take, cue_among
from fieldmarks.analyses.repair.parts import parts_of
from fieldmarks.analyses.repair.repairing import Plan, plan_for, right_labels
from fieldmarks.audit.cues import Mark
from fieldmarks.audit.findings import Example, Finding, Kind
from fieldmarks.errors import FieldmarksError
from fieldmarks.repair.verdicts import LEAST_COST, Dependence, Sway, Verdict, dependence
from fieldmarks.statistics import Estimate, change_estimate
from fieldmarks.study.catalogue import SPLIT_NAMES
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import Reads, analysis

EXAMPLES, TRIALS = 4, 120


@dataclass(frozen=True)
class Retrial:
    finding: str
    kind: Kind
    text: str
    is_problem: bool
    dependence: Dependence | None  # None if too few held-out photos have the cue, or could take it
    examples: list[Example]  # one changed photo, before the earlier model and the later

    @property
    def verdict(self) -> Verdict:
        return self.dependence.verdict if self.dependence else "untested"


@dataclass(frozen=True)
class Accuracy:
    label: str
    split: str
    photos: int
    before: float
    after: float


@dataclass(frozen=True)
class Proof:
    retrials: list[Retrial]
    accuracies: list[Accuracy]
    judged: int
    is_seeded: bool  # the judged photos are a seeded part, which either model may have been trained on
    accuracy: tuple[float, float]  # on the judged photos
    accuracy_change: Estimate
    lost: list[str]  # judged photos that only the earlier model gets right
    gained: list[str]
    unchecked_outputs: int  # that no class of the photos stands for
    uncovered: list[str]  # the audit's problems that have no cue to try, and that no repair was for

    @property
    def costs_accuracy(self) -> bool:
        return self.accuracy_change.mean < -LEAST_COST and len(self.lost) - len(self.gained) > 1


def _later_state(study: Study, later: str) -> object:
    other = study.relative(later)
    return other.scope, other.record.targets, other.record.outputs.names


LaterStudy = Annotated[str, Reads(_later_state)]


def _reviewed_state(study: Study) -> object:
    review = full_review(study)
    return audit_state(study), sorted(one.id for one in review.findings), sorted(review.corrections.items())


@analysis("Compare the two models", reads=_reviewed_state, exported=False)
def prove(study: Study, later: LaterStudy) -> Proof:
    other = study.relative(later)
    if other.record.images != study.record.images:
        raise FieldmarksError("The two studies are on different photos. Open both on the same ones.")
    benches, origin = (Bench(study), Bench(other)), other.record.origin
    review = full_review(study)
    known = {finding.id for finding in (*review.findings, *review.dismissed)}
    plan = plan_for(
        study, [id for id in origin.findings if id in known] if origin and origin.study == study.id else []
    )
    labels = [label for label in benches[0].targets if label in benches[1].targets]
    files = [file for file in benches[0].survey.files if {*right_labels(study, plan, file)} & {*labels}]
    parts = parts_of(study.catalogue, files)
    if not (judged := [file for file in parts.judged if file not in plan.leaked]):
        raise FieldmarksError("There are no labelled photos to judge by that a repair would not learn from.")
    findings = {
        finding.id: finding
        for finding in (*plan.findings, *review.findings)
        if finding.cue and finding.labels[0] in labels
    }
    retrials = [
        _retrial(benches, one, judged)
        for one in study.session.whole_steps("Trying each cue on both", [*findings.values()])
    ]
    right = np.array([[_is_right(bench, plan, file, labels) for file in judged] for bench in benches])
    return Proof(
        retrials,
        _accuracies(benches, plan, labels, files, {*judged} if parts.is_seeded else None),
        len(judged),
        parts.is_seeded,
        (float(right[0].mean()), float(right[1].mean())),
        change_estimate(*right),
        [judged[row] for row in np.flatnonzero(right[0] & ~right[1])],
        [judged[row] for row in np.flatnonzero(right[1] & ~right[0])],
        len(other.record.outputs.names) - len({benches[1].targets[label] for label in labels}),
        [one.text for one in review.problems if not (one.cue or (origin and one.id in origin.findings))],
    )


def _is_right(bench: Bench, plan: Plan, file: str, labels: list[str]) -> bool:
    own = right_labels(bench.study, plan, file)
    if bench.study.record.outputs.multi_label:
        return all(bench.finds(file, label) == (label in own) for label in labels)
    return any(bench.finds(file, label) for label in own if label in bench.targets)


def _accuracies(
    benches: tuple[Bench, Bench], plan: Plan, labels: list[str], files: list[str], judged: set[str] | None
) -> list[Accuracy]:
    study, groups = benches[0].study, defaultdict(list)
    for file in files:
        split = SPLIT_NAMES[study.catalogue.split_of[file]]
        if judged is not None:
            split = "held out" if file in judged else "the rest"
        for label in {*right_labels(study, plan, file)} & {*labels}:
            groups[label, split].append([bench.finds(file, label) for bench in benches])
    return [Accuracy(*key, len(rows), *np.mean(rows, 0).tolist()) for key, rows in sorted(groups.items())]


def _retrial(benches: tuple[Bench, Bench], finding: Finding, judged: list[str]) -> Retrial:
    bench, label = benches[0], finding.labels[0]
    untested = Retrial(finding.id, finding.kind, finding.text, finding.level == "problem", None, [])
    if (cue := cue_among(bench, finding, judged)) is None:
        return untested
    if removes := bool(finding.effect and finding.effect.removes and isinstance(cue, Mark)):
        assert isinstance(cue, Mark)
        files, change = list(cue.pieces), cue.removed
    else:
        shared = {own for own, target in bench.targets.items() if target == bench.targets[label]}
        lacking = [
            file
            for file in judged
            if file not in finding.photos and not shared & {*bench.study.catalogue.labels[file]}
        ]
        files, change = can_take(bench, cue, lacking), cue.added
    if len(files := files[:TRIALS]) < FEWEST_PHOTOS:
        return untested
    views = [
        np.stack([change(bench, file, n, control=control) for n, file in enumerate(files)])
        for control in (False, True)
    ]
    answers = [[logits_of(one.study, _fitted(one.study, part)) for part in views] for one in benches]

    def flips(one: Bench, logits: np.ndarray) -> np.ndarray:
        found = [one.targets[label] in one.study.record.outputs.predicted(row) for row in logits]
        return np.array(found) != removes

    # The earlier model's control serves both, or a later one that any edit upsets would look cured.
    sways, is_excused = [], flips(bench, answers[0][1])
    for one, logits in zip(benches, answers, strict=True):
        is_open = np.array([one.finds(file, label) for file in files]) == removes
        cued, plain = (one.study.record.outputs.probabilities(part)[:, one.targets[label]] for part in logits)
        sways.append(
            Sway(flips(one, logits[0]) & is_open & ~is_excused, plain - cued if removes else cued - plain)
        )
    # Chosen by the earlier model alone, so that they don't flatter the later.
    shown = np.argsort(~sways[0].turned, kind="stable")[:EXAMPLES].tolist()
    examples = [
        Example(
            files[n],
            *(shot(one.study, views[0][n], own[0][n]) for one, own in zip(benches, answers, strict=True)),
        )
        for n in shown
    ]
    return replace(untested, dependence=dependence(*sways), examples=examples)


def _fitted(study: Study, views: np.ndarray) -> np.ndarray:
    height, width = study.record.preprocessing.shape
    return np.stack(
        [
            np.asarray(Image.fromarray(view).resize((width, height), Image.Resampling.BICUBIC))
            for view in views
        ]
    )
