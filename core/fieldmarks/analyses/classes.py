"""A study's classes, each with its target and its accuracy by split."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from fieldmarks.analyses.predictions import Prediction, predict_sample, predictions_so_far
from fieldmarks.analyses.targets import Target, named_target, output_name, predict_voters, voted_target
from fieldmarks.errors import FieldmarksError
from fieldmarks.models.outputs import find_class
from fieldmarks.study.catalogue import SPLIT_NAMES
from fieldmarks.study.study import Study


class UnreadableClassError(FieldmarksError):
    """Not one photo of a class can be read."""


@dataclass(frozen=True)
class Tally:
    count: int
    photos: int

    @property
    def share(self) -> float:
        return self.count / self.photos


@dataclass(frozen=True)
class ClassSummary:
    label: str
    files: list[str]  # in the seeded order
    target: Target | None  # None until some photos are predicted
    # For the files predicted so far: the target if the model finds it, or else the output that it wrongly
    # finds in its place, or None if there is no such output.
    predictions: dict[str, int | None] = field(default_factory=dict)
    by_split: dict[str, Tally] = field(default_factory=dict)  # right answers, the most held-out split first
    # Of a multi-label model: the photos without the label, in `split`, in which it finds the class.
    false_alarms: Tally | None = None

    @property
    def split(self) -> str | None:
        """The one that `accuracy` is measured on. Training photos count only if there are no others."""
        return next(iter(self.by_split), None)

    @property
    def accuracy(self) -> float | None:
        return self.by_split[self.split].share if self.split else None

    @property
    def misclassified(self) -> list[str]:
        return [
            file for file, output in self.predictions.items() if self.target and output != self.target.output
        ]


def summarise_classes(study: Study, split: str | None = None) -> dict[str, ClassSummary]:
    """Every class, with the predictions that are stored. Unlabelled photos are grouped by prediction."""
    outcomes = _Outcomes(study, split)
    if not study.catalogue.classes:
        return outcomes.by_prediction()
    summaries = (outcomes.summary(label) for label in study.catalogue.classes)
    return {summary.label: summary for summary in summaries if summary.files}


def class_summary(
    study: Study, name: str, *, split: str | None = None, needs_target: bool = True
) -> ClassSummary:
    """One class, found by its name, after any predictions that settle its photos or its target."""
    if not study.catalogue.classes:
        predict_sample(study)
        summaries = summarise_classes(study, split)
        return summaries[find_class(name, list(summaries))]
    label = find_class(name, list(study.catalogue.classes))
    if needs_target and named_target(study, label) is None:
        problems = [prediction.problem for prediction in predict_voters(study, label).values()]
        if problems and all(problems):
            raise UnreadableClassError(f"No photo of {label} can be read. {problems[0]}")
    return _Outcomes(study, split).summary(label)


def accuracy_lines(study: Study, summary: ClassSummary) -> list[str]:
    """Each figure with the photos that it is of, the most held-out split first."""
    if summary.target is None:
        return []
    outputs, is_guess = study.record.outputs, summary.target.reason == "most predicted"
    verb = (
        f"“{output_name(study, summary.target.output)}”"
        if is_guess
        else "found"
        if outputs.multi_label
        else "right"
    )

    def photos(tally: Tally, split: str) -> str:
        kind = f"{SPLIT_NAMES[split]} " if study.catalogue.splits else ""
        return f"{tally.photos:,} {kind}photo{'' if tally.photos == 1 else 's'}"

    lines = [
        f"{tally.share:.0%} {verb} in {photos(tally, split)}" for split, tally in summary.by_split.items()
    ]
    if (alarms := summary.false_alarms) and summary.split:
        lines.append(f"{alarms.share:.0%} false alarms in {alarms.photos:,} without it")
    return lines


def class_of_output(summaries: dict[str, ClassSummary], output: int) -> str | None:
    """The class of the photos that this output stands for, if there is one."""
    return next(
        (label for label, summary in summaries.items() if summary.target and summary.target.output == output),
        None,
    )


def confusion(summaries: dict[str, ClassSummary], *, most: int = 20) -> tuple[list[str], np.ndarray]:
    """Classes, and `[true, predicted]` counts with a last column for all other outputs.

    Of more than `most` classes, it keeps the pairs that are most often confused.
    """
    owner: dict[int | None, str] = {
        summary.target.output: label for label, summary in reversed(summaries.items()) if summary.target
    }
    pairs = Counter(
        (label, label if summary.target and output == summary.target.output else owner.get(output))
        for label, summary in summaries.items()
        for output in summary.predictions.values()
    )
    confused = [label for pair, _ in pairs.most_common() if pair[1] not in (None, pair[0]) for label in pair]
    kept = set(list(dict.fromkeys([*confused, *summaries]))[:most])
    labels = [label for label in summaries if label in kept]
    counts = np.array([[pairs[true, predicted] for predicted in labels] for true in labels], int).reshape(
        len(labels), -1
    )
    return labels, np.column_stack(
        [counts, [len(summaries[label].predictions) for label in labels] - counts.sum(1)]
    )


def taken_for(study: Study, file: str, outputs: list[int], target: int) -> int | None:
    """What a photo of the target's class counts as, given the outputs that the model finds in it."""
    if target in outputs:
        return target
    labels = study.catalogue.labels.get(file, [])
    own = [named_target(study, label) for label in labels] if len(labels) > 1 else []
    return next((output for output in outputs if all(not one or one.output != output for one in own)), None)


class _Outcomes:
    """The stored predictions of the readable photos, in one split or in all."""

    def __init__(self, study: Study, split: str | None) -> None:
        self.study, self.split = study, split
        self.known: dict[str, Prediction] = {
            file: prediction
            for file, prediction in predictions_so_far(study).items()
            if not prediction.problem
        }

    def summary(self, label: str) -> ClassSummary:
        study, catalogue = self.study, self.study.catalogue
        files = catalogue.in_split(catalogue.classes[label], self.split)
        if (target := named_target(study, label) or voted_target(study, label, self.known)) is None:
            return ClassSummary(label, files, None)
        predictions = {
            file: taken_for(study, file, self.known[file].outputs, target.output)
            for file in files
            if file in self.known
        }
        by_split = {
            split: Tally(sum(predictions[file] == target.output for file in own), len(own))
            for split in SPLIT_NAMES
            if (own := catalogue.in_split(list(predictions), split))
        }
        false_alarms = self._false_alarms(label, target.output, next(iter(by_split), None))
        return ClassSummary(label, files, target, predictions, by_split, false_alarms)

    def by_prediction(self) -> dict[str, ClassSummary]:
        groups: dict[int, list[str]] = {}
        for file in self.study.catalogue.in_split(list(self.study.catalogue.labels), self.split):
            for output in self.known[file].outputs if file in self.known else ():
                groups.setdefault(output, []).append(file)
        names = self.study.record.outputs.names
        repeats = Counter(names)
        summaries = [
            ClassSummary(
                names[n] if repeats[names[n]] == 1 else f"{names[n]} ({n})", files, Target(n, "name")
            )
            for n, files in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
        ]
        return {summary.label: summary for summary in summaries}

    def _false_alarms(self, label: str, output: int, split: str | None) -> Tally | None:
        catalogue = self.study.catalogue
        if not self.study.record.outputs.multi_label:
            return None
        others = [
            file
            for file in catalogue.in_split(list(self.known), split)
            if label not in catalogue.labels[file]
        ]
        return (
            Tally(sum(output in self.known[file].outputs for file in others), len(others)) if others else None
        )
