"""What was understood of a setup, for the user to confirm or correct before a study is made of it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from fieldmarks.drawing import data_url, fitted_size
from fieldmarks.errors import FieldmarksError
from fieldmarks.images.readings import Reading, other_readings
from fieldmarks.models import orders
from fieldmarks.storage.files import digest
from fieldmarks.study.drafting import draft_study
from fieldmarks.study.opening import loaded_module, located
from fieldmarks.study.record import StudyRecord
from fieldmarks.study.remarks import omissions
from fieldmarks.study.setup import Setup
from fieldmarks.study.study import Study
from fieldmarks.study.trials import answers, tried_files, tried_pixels
from fieldmarks.tasks.session import QUICK, Session
from fieldmarks.tasks.task import task

SHOWN_PHOTOS = 6


@dataclass(frozen=True)
class ClassPreview:
    label: str
    splits: dict[str, int]  # its photos in each
    output: int | None  # None if only the model's answers can tell
    usual_answer: int | None  # None if none of its photos was tried


@dataclass(frozen=True)
class Sample:
    file: str
    labels: list[str]
    answer: int
    picture: str  # a data URL of what the model sees


@dataclass(frozen=True)
class Preview:
    record: StudyRecord
    layout: str
    splits: dict[str, int]
    classes: list[ClassPreview]
    samples: list[Sample]
    omissions: list[str]
    readings: list[Reading]
    hits: list[bool]  # for the tried photos whose class has an output
    beats_chance: bool
    better_names: list[str] | None  # the outputs' names in an order that the answers clearly prefer


@task("Look at the model and the photos", QUICK)
def make_preview(session: Session, setup: Setup) -> None:
    found, spec, catalogue = located(session, setup)
    study = draft_study(session, found, loaded_module(session, found, spec), catalogue)
    session.store.put(digest(setup), _preview(study))


def stored_preview(session: Session, setup: Setup) -> Preview | None:
    """As `make_preview` last left it, whatever has happened to the files since."""
    return session.store.get(Preview, digest(setup))


def _preview(study: Study) -> Preview:
    assert study.model is not None
    catalogue, outputs = study.catalogue, study.record.outputs
    pixels, problems = _read(study)
    given = answers(study, study.model.classifier, pixels)
    order = {label: found[0] for label in catalogue.classes if len(found := outputs.matches(label)) == 1}
    judged = [answer for answer in given if order.keys() & answer.labels]
    usual = _usual_answers(given)
    return Preview(
        study.record,
        catalogue.collection.layout.partition(", without")[0],
        Counter(catalogue.split_of.values()),
        [
            ClassPreview(
                label, Counter(map(catalogue.split_of.__getitem__, files)), order.get(label), usual.get(label)
            )
            for label, files in catalogue.classes.items()
        ],
        [
            Sample(file, answer.labels, answer.output, _thumbnail(pixels[file]))
            for file, answer in list(zip(pixels, given, strict=True))[:SHOWN_PHOTOS]
        ],
        omissions(catalogue.collection) + problems,
        other_readings(Path(study.record.images), catalogue.collection),
        orders.hits(order, judged),
        orders.beats_chance(order, judged, max(2, len(order))),
        _better_names(outputs.names, order, usual, judged),
    )


def _read(study: Study) -> tuple[dict[str, np.ndarray], list[str]]:
    files, problems = tried_files(study), list[str]()
    pixels = tried_pixels(study, files, problems)
    if not pixels:
        raise FieldmarksError(f"None of the first {len(files)} photos can be read. {problems[0]}")
    return pixels, [
        f"Unreadable: {len(problems)} of the {len(files)} photos tried. {one}" for one in problems[:1]
    ]


def _usual_answers(given: list[orders.Answer]) -> orders.Order:
    votes = Counter((label, answer.output) for answer in given for label in answer.labels)
    return dict(pair for pair, _ in reversed(votes.most_common()))


def _better_names(
    names: list[str], order: orders.Order, usual: orders.Order, judged: list[orders.Answer]
) -> list[str] | None:
    outputs = set(order.values())
    is_permutation = len(outputs) == len(order) and {usual.get(label) for label in order} == outputs
    if not (is_permutation and orders.beats(usual, order, judged)):
        return None
    moved = {usual[label]: names[output] for label, output in order.items()}
    return [moved.get(output, name) for output, name in enumerate(names)]


def _thumbnail(pixels: np.ndarray) -> str:
    photo = Image.fromarray(pixels)
    return data_url(photo.resize(fitted_size(photo)))
