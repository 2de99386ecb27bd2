"""The model's predictions for a sample of a study's photos."""

import time
from dataclasses import dataclass
from itertools import zip_longest

from fieldmarks.analyses.photos import logits_of
from fieldmarks.study.model import classifier_of
from fieldmarks.study.photos import photo_state, read_ahead, readable_pixels
from fieldmarks.study.study import Study
from fieldmarks.tasks.analysis import analysis
from fieldmarks.tasks.session import BACKGROUND, Progress
from fieldmarks.tasks.task import task

PER_GROUP, FEWEST_PER_GROUP, LABELLED_PHOTOS = 60, 5, 3000  # a group is one split of one class


@dataclass(frozen=True)
class Prediction:
    state: str  # of the photo
    outputs: list[int]  # the likeliest; of a multi-label model, all that it finds, which may be none
    problem: str | None = None  # why the photo can't be read


@dataclass(frozen=True)
class Predictions:
    by_file: dict[str, Prediction]


@task("Predict the photos", BACKGROUND)
def predict_sample(study: Study) -> dict[str, Prediction]:
    return predict(study, sampled_files(study))


def sampled_files(study: Study) -> list[str]:
    """A seeded sample of each split of each class, or the photos of an unlabelled folder."""
    catalogue = study.catalogue
    if not catalogue.classes:
        return list(catalogue.labels)
    splits: list[str | None] = [*catalogue.splits] or [None]
    groups = [catalogue.in_split(files, split) for split in splits for files in catalogue.classes.values()]
    depth = min(PER_GROUP, max(FEWEST_PER_GROUP, LABELLED_PHOTOS // sum(map(bool, groups))))
    # A round of every group at a time, so that all have an accuracy early.
    turns = zip_longest(*(files[:depth] for files in groups))
    return list(dict.fromkeys(file for turn in turns for file in turn if file))


def predictions_so_far(study: Study) -> dict[str, Prediction]:
    return {
        file: prediction
        for file, prediction in saved_predictions(study).by_file.items()
        if file in study.catalogue.labels and prediction.state == photo_state(study, file)
    }


def predict(study: Study, files: list[str]) -> dict[str, Prediction]:
    """An exported study gives those that it has."""
    known = predictions_so_far(study)
    if not study.is_exported and (missing := [file for file in files if file not in known]):
        batch, scope, saved_at = classifier_of(study).batch, study.scope, time.monotonic()

        def save() -> None:
            if study.scope == scope:
                saved_predictions.put(Predictions(predictions_so_far(study) | known), study)

        try:
            for start in range(0, len(missing), batch):
                study.session.report(Progress("Predicting the photos", start, len(missing)))
                read_ahead(study, missing[start : start + 2 * batch])
                known |= _predicted(study, missing[start : start + batch])
                # Saving rewrites all predictions, so it gets rarer as they grow.
                if time.monotonic() - saved_at > 1 + len(known) / 1000:
                    save()
                    saved_at = time.monotonic()
        finally:
            save()
    return {file: known[file] for file in files if file in known}


def keep_predictions(study: Study, made: dict[str, Prediction]) -> None:
    """Those of the sample, from a pass that was made for something else."""
    known = predictions_so_far(study)
    if new := {file: made[file] for file in sampled_files(study) if file in made and file not in known}:
        saved_predictions.put(Predictions(known | new), study)


@analysis(maker="nobody", reads=lambda study: study.record.images)
def saved_predictions(study: Study) -> Predictions:
    return Predictions({})


def _predicted(study: Study, files: list[str]) -> dict[str, Prediction]:
    states, pixels = {file: photo_state(study, file) for file in files}, readable_pixels(study, files)
    found = {
        file: Prediction(photo_state(study, file), [], study.seen.unreadable[file])
        for file in files
        if file not in pixels
    }
    for file, logits in zip(pixels, logits_of(study, [*pixels.values()]) if pixels else (), strict=True):
        found[file] = Prediction(states[file], study.record.outputs.predicted(logits))
    return found
