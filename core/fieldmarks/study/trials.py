"""Trying a model on a few photos while a study is being opened. Nothing is stored or changed by it."""

from collections.abc import Sequence
from itertools import chain, islice, zip_longest
from typing import TYPE_CHECKING

import numpy as np

from fieldmarks.images import UnreadableImageError, load_photo
from fieldmarks.models.orders import Answer
from fieldmarks.study.study import Study

if TYPE_CHECKING:
    from fieldmarks.models.classifier import Classifier

TRIED_PHOTOS, MOST_OF_A_CLASS = 48, 16


def tried_files(study: Study, labels: Sequence[str] | None = None) -> list[str]:
    """Of each class in turn, or of these classes."""
    classes = study.catalogue.classes
    if not classes:
        return list(islice(study.catalogue.labels, TRIED_PHOTOS))
    labels = list(labels or classes)
    spread = labels[:: -(-len(labels) // TRIED_PHOTOS)]
    turns = chain.from_iterable(zip_longest(*(classes[label][:MOST_OF_A_CLASS] for label in spread)))
    return list(dict.fromkeys(islice(filter(None, turns), TRIED_PHOTOS)))


def tried_pixels(
    study: Study, files: Sequence[str], problems: list[str] | None = None
) -> dict[str, np.ndarray]:
    """The model's view of those that can be read. `problems` gets the reasons why the others can't."""
    found, preprocessing, value_range = {}, study.record.preprocessing, study.record.value_range
    windowed = preprocessing.value_range is None
    for file in study.session.steps("Reading a few photos", files):
        try:
            photo = load_photo(study.path(file), scale=lambda own: value_range or own, windowed=windowed)
            found[file] = preprocessing.render(photo)
        except UnreadableImageError as error:
            if problems is not None:
                problems.append(str(error).replace(f"{study.catalogue.collection.root}/", ""))
    return found


def tried_logits(study: Study, classifier: "Classifier", pixels: dict[str, np.ndarray]) -> np.ndarray:
    views, size = list(pixels.values()), classifier.batch
    starts = study.session.steps("Trying the model on a few photos", range(0, len(views), size))
    batches = (study.model_input(np.stack(views[start : start + size])) for start in starts)
    parts = [classifier.logits(batch).cpu().numpy() for batch in batches]
    return np.concatenate([np.zeros((0, classifier.outputs)), *parts])


def answers(study: Study, classifier: "Classifier", pixels: dict[str, np.ndarray]) -> list[Answer]:
    outputs = tried_logits(study, classifier, pixels).argmax(1).tolist()
    return [
        Answer(study.catalogue.labels[file], output) for file, output in zip(pixels, outputs, strict=True)
    ]
