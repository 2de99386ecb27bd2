"""The model's predictions over a study's photos: accuracy, classes of unlabelled photos, and targets."""

import time
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from typing import Literal

import numpy as np

from fieldmarks.errors import FieldmarksError
from fieldmarks.images import UnreadableImageError
from fieldmarks.models.outputs import find_class
from fieldmarks.workflow.photos import see
from fieldmarks.workflow.session import BACKGROUND, QUICK, Progress, task
from fieldmarks.workflow.study import Study

PER_CLASS, FEWEST_PER_CLASS, LABELLED_PHOTOS = 60, 5, 3000
UNLABELLED_PHOTOS = 20_000
VOTERS = 30
BATCH = 8


class UnreadableClassError(FieldmarksError):
    """Not one photo of a class can be read."""


@dataclass(frozen=True)
class Guess:
    stamp: str
    output: int | None
    problem: str | None = None  # why the photo can't be read


@dataclass(frozen=True)
class Survey:
    guesses: dict[str, Guess]


@dataclass(frozen=True)
class Target:
    """The output that a class is explained for, and what settled it."""

    output: int
    reason: Literal["chosen", "name", "folder order", "most predicted"]

    @property
    def is_guess(self) -> bool:
        return self.reason in ("folder order", "most predicted")

    @property
    def why(self) -> str:
        return {
            "chosen": "it was chosen",
            "name": "it has the class's name",
            "folder order": "the outputs are taken to follow the classes in alphabetical order",
            "most predicted": (
                "the class's name doesn't settle it, and the model predicts this one most often"
            ),
        }[self.reason]


@dataclass(frozen=True)
class ClassSummary:
    label: str
    files: list[str]  # in the seeded order
    predictions: dict[str, int]  # for the files predicted so far
    target: Target | None  # None until some are

    @property
    def accuracy(self) -> float | None:
        if self.target is None or not self.predictions:
            return None
        return 1 - len(self.misclassified) / len(self.predictions)

    @property
    def misclassified(self) -> list[str]:
        return [
            file for file, output in self.predictions.items() if self.target and output != self.target.output
        ]


@task("Predict the photos", BACKGROUND)
def survey(study: Study) -> dict[str, Guess]:
    """Predictions for a seeded sample of each class, or for the photos of an unlabelled folder."""
    return predicted(study, planned_files(study))


@task("Predict the photos of {label}", QUICK)
def survey_class(study: Study, label: str) -> dict[str, Guess]:
    return predicted(study, study.catalogue.classes[label][:VOTERS])


def planned_files(study: Study) -> list[str]:
    classes = study.catalogue.classes
    if not classes:
        return list(islice(study.catalogue.labels, UNLABELLED_PHOTOS))
    depth = min(PER_CLASS, max(FEWEST_PER_CLASS, LABELLED_PHOTOS // len(classes)))
    # A round of every class at a time, so that all have an accuracy early.
    return [
        file for turn in zip_longest(*(files[:depth] for files in classes.values())) for file in turn if file
    ]


def guesses_so_far(study: Study) -> dict[str, Guess]:
    stored, labels = study.session.store.get(Survey, _key(study)), study.catalogue.labels
    guesses = stored.guesses if stored else {}
    return {
        file: guess
        for file, guess in guesses.items()
        if file in labels and guess.stamp == study.catalogue.stamp(file)
    }


def summarise_classes(study: Study) -> dict[str, ClassSummary]:
    """Every class, with the predictions that are stored. Unlabelled photos are grouped by prediction."""
    outputs = {
        file: guess.output for file, guess in guesses_so_far(study).items() if guess.output is not None
    }
    if study.catalogue.classes:
        return {
            label: _summary(study, label, files, outputs) for label, files in study.catalogue.classes.items()
        }
    groups: dict[int, list[str]] = {}
    for file in study.catalogue.labels:
        if file in outputs:
            groups.setdefault(outputs[file], []).append(file)
    names = study.record.outputs.names
    repeats = Counter(names)
    summaries = [
        ClassSummary(
            names[n] if repeats[names[n]] == 1 else f"{names[n]} ({n})", files, {}, Target(n, "name")
        )
        for n, files in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
    ]
    return {summary.label: summary for summary in summaries}


def class_summary(study: Study, name: str, *, needs_target: bool = True) -> ClassSummary:
    """One class, found by its name, after any predictions that settle its photos or its target."""
    if not study.catalogue.classes:
        survey(study)
        summaries = summarise_classes(study)
        return summaries[find_class(name, list(summaries))]
    label = find_class(name, list(study.catalogue.classes))
    if needs_target and _named_target(study, label) is None:
        guesses = survey_class(study, label)
        if all(guess.problem for guess in guesses.values()):
            raise UnreadableClassError(
                f"No photo of {label} can be read. {next(iter(guesses.values())).problem}"
            )
    outputs = {
        file: guess.output for file, guess in guesses_so_far(study).items() if guess.output is not None
    }
    return _summary(study, label, study.catalogue.classes[label], outputs)


def choose_target(study: Study, label: str, output: int) -> None:
    study.change(lambda record: replace(record, targets={**record.targets, label: output}))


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
    owner = {summary.target.output: label for label, summary in reversed(summaries.items()) if summary.target}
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


def predict(study: Study, pixels: np.ndarray) -> np.ndarray:
    """uint8 `[n, height, width, 3]` → `[n, outputs]` probabilities."""
    from fieldmarks.devices import exact_arithmetic

    network = study.network
    with exact_arithmetic():
        batches = (study.model_input(pixels[start : start + BATCH]) for start in range(0, len(pixels), BATCH))
        return np.concatenate([network(batch).softmax(1).cpu().numpy() for batch in batches])


def _summary(study: Study, label: str, files: list[str], outputs: dict[str, int]) -> ClassSummary:
    target = _named_target(study, label)
    if target is None:
        votes = Counter(outputs[file] for file in files[:VOTERS] if file in outputs)
        if candidates := study.record.outputs.matches(label) or sorted(votes):
            target = Target(max(candidates, key=votes.__getitem__), "most predicted") if votes else None
    return ClassSummary(label, files, {file: outputs[file] for file in files if file in outputs}, target)


def _named_target(study: Study, label: str) -> Target | None:
    if label in study.record.targets:
        return Target(study.record.targets[label], "chosen")
    outputs = study.record.outputs
    if len(found := outputs.matches(label)) == 1:
        return Target(found[0], "folder order" if outputs.source == "folders" else "name")
    return None


def _key(study: Study) -> str:
    return study.key(study.record.images)


def predicted(study: Study, files: list[str]) -> dict[str, Guess]:
    guesses = guesses_so_far(study)
    if missing := [file for file in files if file not in guesses]:
        study.session.require_computing()
        saved = time.monotonic()
        try:
            for start in range(0, len(missing), BATCH):
                study.session.report(Progress("Predicting the photos", start, len(missing)))
                guesses |= _guess(study, missing[start : start + BATCH])
                # Saving rewrites all guesses, so it gets rarer as they grow.
                if time.monotonic() - saved > 1 + len(guesses) / 1000:
                    _save(study, guesses)
                    saved = time.monotonic()
        finally:
            _save(study, guesses)
    return {file: guesses[file] for file in files}


def _save(study: Study, guesses: dict[str, Guess]) -> None:
    study.session.store.put(_key(study), Survey(guesses_so_far(study) | guesses))


def _guess(study: Study, files: list[str]) -> dict[str, Guess]:
    guesses, pixels = {}, {}
    for file in files:
        try:
            pixels[file] = see(study.path(file), study.record.preprocessing).pixels
        except UnreadableImageError as error:
            guesses[file] = Guess(study.catalogue.stamp(file), None, str(error))
    if pixels:
        outputs = predict(study, np.stack(list(pixels.values()))).argmax(1).tolist()
        guesses |= {
            file: Guess(study.catalogue.stamp(file), output)
            for file, output in zip(pixels, outputs, strict=True)
        }
    return guesses
